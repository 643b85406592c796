package mount

import (
	"context"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/process"
	"orch/minion/internal/undo"
)

// UndoKind is something that was mounted where nothing was, or a device that was swapped to. Data is the command that ends that.
func UndoKind() *undo.Kind {
	return &undo.Kind{
		Name:     "mount",
		Look:     lookAtUse,
		Describe: func(r undo.Restoration) string { return r.Data + " " + r.Name },
		Put: func(ctx context.Context, _ *function.Env, r undo.Restoration) error {
			_, err := process.Output(ctx, r.Data, "--", r.Name)
			return err
		},
	}
}

func lookAtUse(ctx context.Context, _ *function.Env, name string) (undo.Facts, error) {
	current, err := mountedAt(name)
	if err != nil {
		return nil, err
	} else if current != nil {
		return undo.Facts{name: "mounted from " + current.device}, nil
	}
	device, _ := pathOfDevice(ctx, name) // What is no device is not swapped to.
	swaps, err := readSwaps()
	if slices.Contains(swaps.Keys(), any(device)) {
		return undo.Facts{name: "swap"}, err
	}
	return nil, err
}

// subjects returns what the table's edit and these commands change.
func (t *fstab) subjects(commands []process.Command) []undo.Subject {
	subjects := []undo.Subject{undo.File(t.path)}
	if len(commands) == 0 {
		return subjects
	}
	argv := commands[0].Argv
	name := argv[len(argv)-1]
	remounts := slices.ContainsFunc(argv, func(word string) bool { return strings.HasPrefix(word, "remount,") })
	switch {
	case argv[0] == "swapon":
		return append(subjects, undo.Subject{Kind: UndoKind(), Name: name, Data: "swapoff"})
	case argv[0] == "mount" && !remounts:
		return append(subjects, undo.Subject{Kind: UndoKind(), Name: name, Data: "umount"})
	}
	return append(subjects, undo.Lost("how "+name+" was mounted is not kept, but for its line in fstab"))
}
