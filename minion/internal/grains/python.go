package grains

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"orch/internal/salt/value"
)

// pythonFacts describes the node's python3. It is read from the files, since a tree with no Python must start none.
type pythonFacts struct {
	program      string // with its links followed
	modified     int64
	minor, micro int
}

// A node with no Python has the version that comes with the Salt of the grain saltversion.
const bundledMinor, bundledMicro = 10, 14

func (d *detector) python(grains *value.Dict) {
	executable, now := "", pythonFacts{minor: bundledMinor, micro: bundledMicro}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		name := filepath.Join(folder, "python3")
		info, err := os.Stat(name)
		if err != nil {
			continue
		}
		program, _ := filepath.EvalSymlinks(name)
		_, digits, _ := strings.Cut(filepath.Base(program), "python3.")
		if digits == "" { // It is a script, which would have to be run.
			continue
		}
		executable, now = name, pythonFacts{program: program, modified: info.ModTime().UnixNano(), minor: leadingNumber(digits)}
		if now.micro = d.lastPython.micro; now != d.lastPython {
			now.micro = microVersion(program, now.minor)
		}
		break
	}
	d.lastPython = now
	grains.Set("pythonexecutable", cmp.Or(executable, "/usr/bin/python3"))
	grains.Set("pythonversion", value.NewList(3, now.minor, now.micro, "final", 0))
	grains.Set("saltpath", saltPath("/", now.minor))
}

// saltPath returns the folder of a Salt that is installed under root, or else where that of the grain saltversion would be.
func saltPath(root string, minor int) string {
	const bundled = "opt/saltstack/salt/lib/python3.%v/site-packages/salt"
	for _, pattern := range []string{fmt.Sprintf(bundled, "*"), "usr/lib/python3/dist-packages/salt", fmt.Sprintf("usr/lib/python3.%d/site-packages/salt", minor)} {
		if found, _ := filepath.Glob(filepath.Join(root, pattern)); found != nil {
			return found[0]
		}
	}
	return filepath.Join(root, fmt.Sprintf(bundled, bundledMinor))
}

// microVersion finds the version as a text in the interpreter, or in the library that it links.
func microVersion(program string, minor int) int {
	prefix := fmt.Appendf(nil, "3.%d.", minor)
	if micro, found := numberAfter(program, prefix); found {
		return micro
	}
	library := fmt.Sprintf("libpython3.%d*.so.1.0", minor)
	for _, folder := range []string{"lib64", "lib", "lib/*-linux-*"} {
		names, _ := filepath.Glob(filepath.Join(filepath.Dir(program), "..", folder, library))
		for _, name := range names {
			if micro, found := numberAfter(name, prefix); found {
				return micro
			}
		}
	}
	return 0
}

// numberAfter returns the number that ends the first C string in a file that is prefix and a number.
func numberAfter(name string, prefix []byte) (int, bool) {
	file, err := os.Open(name)
	if err != nil {
		return 0, false
	}
	defer file.Close()
	// A text that straddles two parts is whole in the second.
	const overlap = 64
	part := make([]byte, 32<<10)
	for at := int64(0); ; at += int64(len(part) - overlap) {
		size, err := file.ReadAt(part, at)
		if number, found := numberIn(part[:size], prefix); found || err != nil {
			return number, found
		}
	}
}

func numberIn(data, prefix []byte) (int, bool) {
	for {
		before, after, found := bytes.Cut(data, prefix)
		if !found {
			return 0, false
		}
		digits, _, isWhole := bytes.Cut(after, []byte{0})
		number, err := strconv.Atoi(string(bytes.TrimRight(digits, "+")))
		if err == nil && isWhole && bytes.HasSuffix(before, []byte{0}) {
			return number, true
		}
		data = after
	}
}

func leadingNumber(text string) int {
	number, _ := strconv.Atoi(strings.TrimRight(text, "abcdefghijklmnopqrstuvwxyz"))
	return number
}
