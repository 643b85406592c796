package file

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type mknodArgs struct {
	Name  disk.Path `arg:"name,required" doc:"The path."`
	Type  string    `arg:"ntype,required" doc:"p for a named pipe, c for a character device, or b for a block device."`
	Major int       `arg:"major" doc:"A device's major number."`
	Minor int       `arg:"minor" doc:"Its minor number."`
	disk.Owner
	Mode *disk.Mode `arg:"mode" default:"0600" doc:"The mode in octal."`
}

// The kernel has 12 bits for a major number, and 20 for a minor one.
const maxMajor, maxMinor = 1<<12 - 1, 1<<20 - 1

// node returns the type and the device number, as mknod(2) takes them.
func (a mknodArgs) node() (kind uint32, device uint64, _ error) {
	kind, known := map[string]uint32{"p": unix.S_IFIFO, "c": unix.S_IFCHR, "b": unix.S_IFBLK}[a.Type]
	switch {
	case !known:
		return 0, 0, fmt.Errorf("ntype is p, c or b, not %.20q", a.Type)
	case kind == unix.S_IFIFO && (a.Major != 0 || a.Minor != 0):
		return 0, 0, errors.New("a named pipe has no major or minor number")
	case a.Major < 0 || a.Major > maxMajor || a.Minor < 0 || a.Minor > maxMinor:
		return 0, 0, fmt.Errorf("major is from 0 to %d, and minor from 0 to %d", maxMajor, maxMinor)
	}
	return kind, unix.Mkdev(uint32(a.Major), uint32(a.Minor)), nil
}

func mknod(_ context.Context, env *function.Env, args mknodArgs) (state.Change, error) {
	name := string(args.Name)
	kind, device, nodeErr := args.node()
	want, ownerErr := args.Perms(env, args.Mode)
	have, nameErr := lstat(name)
	if err := errors.Join(nodeErr, ownerErr, nameErr); err != nil {
		return state.Change{}, err
	}
	if have == nil {
		return state.Change{Summary: "create " + name, Changes: args.Describe(want, value.NewDict("new", name)), Undo: []undo.Subject{undo.Path(name)},
			Apply: func(context.Context, *state.Outcome) error {
				// Nobody may open it until it has its owner.
				if err := unix.Mknod(name, kind, int(device)); err != nil {
					return fmt.Errorf("cannot create %s: %w", name, err)
				}
				return errors.Join(want.Set(name), disk.Label(name))
			}}, nil
	}
	if stat := have.Sys().(*syscall.Stat_t); stat.Mode&unix.S_IFMT != kind || stat.Rdev != device {
		return state.Change{}, fmt.Errorf("%s exists, with another type or device number; remove it first", name)
	}
	changes := args.Describe(want.Lacking(have), value.NewDict())
	if changes.Len() == 0 {
		return state.None("%s is in the correct state", name), nil
	}
	return state.Change{Summary: "update " + name, Changes: changes, Undo: []undo.Subject{undo.Perms(name)},
		Apply: func(context.Context, *state.Outcome) error { return want.Set(name) }}, nil
}
