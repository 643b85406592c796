package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"orch/internal/salt/value"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// attributes are the flags of an inode that chattr sets.
type attributes uint32

// attributeLetters has chattr's letter for each bit, from the lowest. A dash is one that a state leaves alone.
const attributeLetters = "sucSiadA------j--------C"

// locking are i and a, under which a file can be neither replaced nor given another owner or mode.
const locking attributes = 0x10 | 0x20

func (a *attributes) UnmarshalArg(v any) error {
	// ext4 sets e by itself.
	for _, letter := range strings.ReplaceAll(value.Str(v), "e", "") {
		bit := strings.IndexRune(attributeLetters, letter)
		if bit < 0 || letter == '-' {
			return fmt.Errorf("want some of chattr's letters %s, not %q", ^attributes(0), letter)
		}
		*a |= 1 << bit
	}
	return nil
}

func (a attributes) String() string {
	var letters []rune
	for bit, letter := range attributeLetters {
		if letter != '-' && a&(1<<bit) != 0 {
			letters = append(letters, letter)
		}
	}
	return string(letters)
}

// settable returns those of a that have a letter.
func (a attributes) settable() (known attributes) {
	for bit, letter := range attributeLetters {
		if letter != '-' {
			known |= a & (1 << bit)
		}
	}
	return known
}

func openInode(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}

// flagsOf returns none on a file system that has none.
func flagsOf(file *os.File) (attributes, error) {
	flags, err := unix.IoctlGetUint32(int(file.Fd()), unix.FS_IOC_GETFLAGS)
	if errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EOPNOTSUPP) {
		return 0, nil
	}
	return attributes(flags), err
}

func attributesOf(path string) (attributes, error) {
	file, err := openInode(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	flags, err := flagsOf(file)
	return flags.settable(), err
}

func (a attributes) giveTo(path string) error {
	file, err := openInode(path)
	if err != nil {
		return err
	}
	defer file.Close()
	flags, err := flagsOf(file)
	if err != nil || flags.settable() == a {
		return err
	}
	if err := unix.IoctlSetPointerInt(int(file.Fd()), unix.FS_IOC_SETFLAGS, int(flags&^flags.settable()|a)); err != nil {
		return fmt.Errorf("cannot give %s the attributes %q: %w", path, a, err)
	}
	if flags, err = flagsOf(file); err == nil && flags.settable() != a {
		return fmt.Errorf("the file system gave %s the attributes %q, and not %q", path, flags, a)
	}
	return err
}

// withAttributes returns change, which is p's, with the file left with just the wanted attributes.
func (p placement) withAttributes(change state.Change, wanted attributes) (state.Change, error) {
	path, info, err := p.target()
	inner := change.Apply
	if err != nil || info == nil && inner == nil {
		return change, err
	}
	var had attributes
	if isLink(info) {
		return state.Change{}, fmt.Errorf("%s is a link, which has no attributes; remove it, or set follow_symlinks", path)
	} else if info != nil {
		if had, err = attributesOf(path); err != nil {
			return state.Change{}, err
		}
	}
	if inner == nil && had == wanted {
		return change, nil
	} else if inner == nil {
		change.Summary, change.Changes = "update "+string(p.Name), value.NewDict()
	}
	report := func(changes *value.Dict) {
		if had != wanted {
			changes.Set("attrs", value.NewDict("old", had.String(), "new", wanted.String()))
		}
	}
	report(change.Changes)
	if (had|wanted)&locking != 0 {
		change.Undo = []undo.Subject{undo.Lost("how " + path + " was is not kept, since its attributes lock it")}
	} else if had|wanted != 0 {
		change.Undo = append(change.Undo, undo.Lost("the attributes of "+path+" are not kept"))
	}
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		if inner != nil {
			if err := unlocked(path, had, func() error { return inner(ctx, done) }); err != nil {
				return err
			}
		}
		if err := wanted.giveTo(path); err != nil {
			return err
		}
		report(done.Changes)
		return nil
	}
	return change, nil
}

// unlocked runs write with the file's lock lifted. If that fails, the file gets its lock back.
func unlocked(path string, had attributes, write func() error) error {
	if had&locking == 0 {
		return write()
	}
	if err := (had &^ locking).giveTo(path); err != nil {
		return err
	}
	if err := write(); err != nil {
		return errors.Join(err, had.giveTo(path))
	}
	return nil
}
