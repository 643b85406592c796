package disk

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"orch/internal/salt/function/args"
)

// Mode is a mode as chmod takes it, such as 0o2755. As an argument it is read
// in octal, whether YAML made a number of it or not.
type Mode uint32

// UnmarshalArg reads 644, "0644" or "0o644".
func (m *Mode) UnmarshalArg(v any) error {
	bits, err := args.Octal(v)
	*m = Mode(bits)
	return err
}

func (m Mode) String() string { return fmt.Sprintf("%04o", uint32(m)) }

func specialBits() [3]fs.FileMode { return [3]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} }

// FileMode returns m as package os takes it.
func (m Mode) FileMode() fs.FileMode {
	mode := fs.FileMode(m).Perm()
	for i, bit := range specialBits() {
		if m&(0o1000<<i) != 0 {
			mode |= bit
		}
	}
	return mode
}

// ModeOf is the reverse of [Mode.FileMode].
func ModeOf(mode fs.FileMode) Mode {
	m := Mode(mode.Perm())
	for i, bit := range specialBits() {
		if mode&bit != 0 {
			m |= 0o1000 << i
		}
	}
	return m
}

// Perms is an owner and a mode. A nil field is left as it is.
type Perms struct {
	UID, GID *int
	Mode     *Mode
}

// PermsOf returns what a file on this machine has.
func PermsOf(info fs.FileInfo) Perms {
	stat := info.Sys().(*syscall.Stat_t)
	return Perms{UID: new(int(stat.Uid)), GID: new(int(stat.Gid)), Mode: new(ModeOf(info.Mode()))}
}

// Or fills what p leaves open from other.
func (p Perms) Or(other Perms) Perms {
	return Perms{cmp.Or(p.UID, other.UID), cmp.Or(p.GID, other.GID), cmp.Or(p.Mode, other.Mode)}
}

// WithMode returns p with another mode.
func (p Perms) WithMode(mode *Mode) Perms {
	p.Mode = mode
	return p
}

// IDs returns the owner as chown takes it.
func (p Perms) IDs() (uid, gid int) {
	unchanged := -1
	return *cmp.Or(p.UID, &unchanged), *cmp.Or(p.GID, &unchanged)
}

// Lacking returns the part of p that a file does not have. A link has no mode of its own.
func (p Perms) Lacking(info fs.FileInfo) Perms {
	stat := info.Sys().(*syscall.Stat_t)
	if p.UID != nil && *p.UID == int(stat.Uid) {
		p.UID = nil
	}
	if p.GID != nil && *p.GID == int(stat.Gid) {
		p.GID = nil
	}
	if p.Mode != nil && (*p.Mode == ModeOf(info.Mode()) || info.Mode().Type() == fs.ModeSymlink) {
		p.Mode = nil
	}
	return p
}

// Set gives p to path itself, without following a link.
func (p Perms) Set(path string) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return p.SetIn(root, cmp.Or(strings.Trim(filepath.Base(path), "/"), "."))
}

// SetIn gives p to a name in root. It touches nothing outside root, even if a user swaps in a link meanwhile.
func (p Perms) SetIn(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	lacking := p.Lacking(info)
	if lacking.UID != nil || lacking.GID != nil {
		uid, gid := lacking.IDs()
		if err := root.Lchown(name, uid, gid); err != nil {
			return err
		}
		if info.Mode().IsRegular() { // chown drops the set-ID bits, which only an explicit mode brings back.
			lacking.Mode = p.Mode
		}
	}
	if lacking.Mode == nil {
		return nil
	}
	return root.Chmod(name, lacking.Mode.FileMode())
}
