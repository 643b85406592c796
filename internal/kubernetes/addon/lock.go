package addon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// LockFile is the lock's name, at the top of the state tree.
const LockFile = "addons.lock"

// Lock has every edition that each add-on has had, by name.
type Lock map[string][]Addon

// ParseLock reads a lock file.
func ParseLock(data []byte) (Lock, error) {
	var written Lock
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&written); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w; fix the file, or delete it and run `orchctl addons lock`", err)
	} else if written == nil {
		return Lock{}, nil
	}
	return written, nil
}

// Add locks an add-on, and reports whether its numbers are new. It refuses other content under numbers that it has.
func (l Lock) Add(a Addon) (added bool, err error) {
	at := slices.IndexFunc(l[a.Name], func(locked Addon) bool { return locked.sameNumbers(a.Edition) })
	if at < 0 {
		l[a.Name] = append(l[a.Name], a)
	} else if l[a.Name][at].SHA256 != a.SHA256 {
		return false, fmt.Errorf("the manifest of the add-on %s changed, but neither number was raised; raise its version or its manifest_version, then run `orchctl addons lock`", a.Name)
	}
	return at < 0, nil
}

// Format returns the text of the lock file.
func (l Lock) Format() ([]byte, error) {
	text := bytes.NewBufferString("# Written by `orchctl addons lock`, and checked by `orchctl lint`.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(l), encoder.Close())
	return text.Bytes(), err
}
