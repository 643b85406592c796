package backup

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"orch/internal/daemon/datadir"
)

// Sums is in the data folder, and guards the files that never change. It reads as sha256sum writes.
const Sums = "checksums"

// ErrSums means that Sums itself is damaged, and so says nothing of any other file.
var ErrSums = errors.New("it is damaged; delete it, and the master writes it again")

var sumsFormat = regexp.MustCompile(`^[0-9a-f]{64}  seal\.key\n[0-9a-f]{64}  ca\.pem\n([0-9a-f]{64}  restored\.log\n)?$`)

func sumOf(from fs.FS, name string) (string, error) {
	hash := sha256.New()
	err := copyFile(hash, from, name)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// WriteSums records the files as they are.
func WriteSums(dir string) error {
	var lines []byte
	for _, name := range []string{"seal.key", "ca.pem", Log} {
		sum, err := sumOf(os.DirFS(dir), name)
		if name == Log && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		lines = fmt.Appendf(lines, "%s  %s\n", sum, name)
	}
	return datadir.WriteFile(filepath.Join(dir, Sums), lines)
}

// recordedSum returns "" for a file that has none.
func recordedSum(dir, name string) (string, error) {
	path := filepath.Join(dir, Sums)
	lines, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !sumsFormat.Match(lines):
		return "", fmt.Errorf("%s: %w", path, ErrSums)
	}
	for line := range strings.Lines(string(lines)) {
		if sum, found := strings.CutSuffix(line, "  "+name+"\n"); found {
			return sum, nil
		}
	}
	return "", nil
}

// CheckSum refuses a file that is not as it was recorded.
func CheckSum(dir, name string) error {
	recorded, err := recordedSum(dir, name)
	if recorded == "" {
		return err
	}
	sum, err := sumOf(os.DirFS(dir), name)
	if err != nil || sum == recorded {
		return err
	}
	// A file that has changed at all has a sum that is nothing like the old one.
	if sum[:16] == recorded[:16] || sum[48:] == recorded[48:] {
		return fmt.Errorf("%s: %w", filepath.Join(dir, Sums), ErrSums)
	}
	return fmt.Errorf("%s is damaged: it does not match its line in %s", filepath.Join(dir, name), filepath.Join(dir, Sums))
}

// WasRestored reports whether the data folder was filled from a backup.
func WasRestored(dir string) bool {
	sum, _ := recordedSum(dir, Log)
	return sum != ""
}
