package grains

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"strings"

	"orch/internal/daemon/datadir"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// The file of grains that jobs have set says which release a node is on, so it is not taken on trust.
// Its first line is a checksum, and an empty file beside it says that there has been one.
const (
	sumPrefix  = "# crc32 "
	keptSuffix = ".kept"
)

func sumLine(text string) string {
	return fmt.Sprintf("%s%08x", sumPrefix, crc32.ChecksumIEEE([]byte(text)))
}

func readJobFile(path string) (file, error) {
	if path == "" {
		return file{}, nil
	}
	fix := fmt.Sprintf("put it back from a backup, or delete it and %s%s to go on without the grains that jobs have set", path, keptSuffix)
	// In this order, since a first write may come in between.
	_, neverKept := os.Stat(path + keptSuffix)
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && neverKept == nil:
		return file{}, fmt.Errorf("%s is missing; %s", path, fix)
	case errors.Is(err, fs.ErrNotExist):
		return file{path: path}, nil
	case err != nil:
		return file{}, fmt.Errorf("read the grains: %w", err)
	}
	text := source.Text(data)
	first, rest, _ := strings.Cut(text, "\n")
	// One from before there were checksums does not start with a comment.
	if text == "" || strings.HasPrefix(text, "#") && first != sumLine(rest) {
		return file{}, fmt.Errorf("%s is damaged; %s. If it was edited on purpose, delete its first line", path, fix)
	}
	return file{path, text}, nil
}

func writeJobFile(path string, content *value.Dict) error {
	text, err := saltyaml.Dump(content, saltyaml.DumpOptions{})
	if err != nil {
		return err
	}
	if err := writeText(path, sumLine(source.Text([]byte(text)))+"\n"+text, 0o600); err != nil {
		return err
	}
	if _, err := os.Stat(path + keptSuffix); err == nil {
		return nil
	}
	return datadir.WriteFile(path+keptSuffix, nil)
}
