// Package mount manages mounts, swap and /etc/fstab.
package mount

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// States returns the mount states.
func States() []state.Func {
	return []state.Func{
		state.New("mount.mounted", "Mount a file system, now and at boot. On a watch, remount it.", mounted).
			Watching(state.Typed(remountOnWatch)).Without("user"),
		state.New("mount.unmounted", "Unmount a file system.", unmounted).Without("user"),
		state.New("mount.swap", "Swap to a device or a file, now and at boot.", swap),
		state.New("mount.fstab_present", "Have a line in fstab.", fstabPresent).Without("mount_by"),
		state.New("mount.fstab_absent", "Keep a line out of fstab.", fstabAbsent).Without("mount_by"),
	}
}

type mountedArgs struct {
	Point     disk.Path `arg:"name,required" doc:"The mount point."`
	Device    string    `arg:"device,required" doc:"A device, UUID=, LABEL=, a share, or the folder to bind."`
	Type      string    `arg:"fstype,required" doc:"The type of file system."`
	MakePoint bool      `arg:"mkmnt" doc:"Create the mount point if it is missing."`
	Options   []string  `arg:"opts" default:"defaults" doc:"The mount options. It is remounted when they change in fstab, or when it lacks a general one such as ro or noexec."`
	Dump      int       `arg:"dump" doc:"The fifth field of fstab."`
	Pass      int       `arg:"pass_num" doc:"When fsck checks it at boot; 0 for never."`
	fstabArgs
	Persist bool     `arg:"persist" default:"true" doc:"Keep it in fstab."`
	Mount   bool     `arg:"mount" default:"true" doc:"Mount it now."`
	MatchOn []string `arg:"match_on" default:"auto" doc:"The fields that pick the line of fstab to replace: device, name, fstype, opts."`
	Aliases []string `arg:"device_name_regex" doc:"Patterns for other names that the kernel may show for the device."`
}

func (a mountedArgs) entry() entry {
	return entry{a.Device, string(a.Point), a.Type, joinOptions(a.Options), a.Dump, a.Pass}
}

func plainCommand(argv ...string) process.Command {
	return process.Command{Argv: argv, Env: []string{"LC_ALL=C"}}
}

func (e entry) remountCommand() process.Command {
	e.options = "remount," + e.options
	return e.mountCommand(helperFolder)
}

// commands returns what makes current into wanted, and notes it in changes.
func (a mountedArgs) commands(ctx context.Context, current *active, table *fstab, changes *value.Dict) ([]process.Command, error) {
	wanted := a.entry()
	if current == nil {
		changes.Set("mount", true)
		return []process.Command{wanted.mountCommand(helperFolder)}, nil
	}
	same, err := current.isOf(ctx, wanted)
	for _, pattern := range a.Aliases {
		alias, err := pyregex.Compile(pattern, 0)
		if err != nil {
			return nil, err
		}
		if match, _ := alias.Match(current.device); match != nil {
			same = true
		}
	}
	switch {
	case !same && err != nil:
		return nil, fmt.Errorf("%s is left as it is mounted: %w", wanted.point, err)
	case !same:
		changes.Set("umount", "Unmounted, because the device was "+current.device)
		changes.Set("mount", true)
		return []process.Command{plainCommand("umount", wanted.point), wanted.mountCommand(helperFolder)}, nil
	case len(current.lacks(wanted.options)) > 0 || table.edit == "update" && table.replaced.options != wanted.options:
		changes.Set("umount", "Remounted, because the options are now "+wanted.options)
		return []process.Command{wanted.remountCommand()}, nil
	}
	return nil, nil
}

func mounted(ctx context.Context, env *function.Env, args mountedArgs) (state.Change, error) {
	wanted := args.entry()
	wanted.maskPasswords(env.Secrets)
	if !filepath.IsAbs(wanted.point) || wanted.device == "" {
		return state.Change{}, fmt.Errorf("a mount needs a device and an absolute mount point, not %q and %q", wanted.device, wanted.point)
	}
	table, err := args.read()
	if err == nil && args.Persist {
		err = table.put(env.Memo, wanted, args.MatchOn)
	}
	if err != nil || !args.Mount {
		return table.change(), err
	}
	current, err := mountedAt(wanted.point)
	if err != nil {
		return state.Change{}, err
	}
	changes := value.NewDict()
	commands, err := args.commands(ctx, current, table, changes)
	change := table.after("mount "+wanted.device+" on "+wanted.point, changes, commands)
	if apply := change.Apply; current == nil && args.MakePoint {
		change.Undo = append(change.Undo, undo.MountPoint(wanted.point))
		change.Apply = func(ctx context.Context, done *state.Outcome) error {
			if _, err := os.Stat(wanted.point); err != nil {
				if err := disk.MakeDirs(wanted.point, disk.Perms{Mode: new(disk.Mode(0o755))}); err != nil {
					return err
				}
			}
			return apply(ctx, done)
		}
	}
	return change, err
}

// after is the change that runs commands and then saves the table. So fstab never gets a line that
// does not mount, which would stop the next boot.
func (t *fstab) after(summary string, changes *value.Dict, commands []process.Command) state.Change {
	if len(commands) == 0 {
		return t.change()
	}
	if t.edit != "" {
		changes.Set("persist", t.edit)
	}
	return state.Change{Summary: summary, Changes: changes, Undo: t.subjects(commands), Apply: func(ctx context.Context, done *state.Outcome) error {
		for i, command := range commands {
			if _, err := command.Output(ctx); err != nil {
				if i > 0 {
					done.Changes = value.NewDict("umount", changes.At("umount"))
				}
				return err
			}
		}
		return t.save()
	}}
}

func remountOnWatch(_ context.Context, _ *function.Env, args mountedArgs) (state.Change, error) {
	if !args.Mount {
		return state.None("%s is only in fstab", args.Point), nil
	}
	return state.Change{
		Summary: "remount " + string(args.Point),
		Changes: value.NewDict("umount", "Remounted, because something watched changed"),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			_, err := args.entry().remountCommand().Output(ctx)
			return err
		},
	}, nil
}

type unmountedArgs struct {
	Point  disk.Path `arg:"name,required" doc:"The mount point."`
	Device string    `arg:"device" doc:"Only if this is what is mounted there."`
	fstabArgs
	Persist bool `arg:"persist" doc:"Also remove it from fstab."`
}

func unmounted(ctx context.Context, _ *function.Env, args unmountedArgs) (state.Change, error) {
	point := string(args.Point)
	table, err := args.read()
	if err != nil {
		return state.Change{}, err
	}
	if args.Persist {
		table.remove("purged", func(e entry) bool { return e.point == point && (args.Device == "" || e.device == args.Device) })
	}
	current, err := mountedAt(point)
	if current == nil {
		return table.change(), err
	}
	if args.Device != "" && args.Device != current.device {
		// A device that is not there is not what is mounted.
		asDisk, _ := current.isOf(ctx, entry{device: args.Device})
		asBind, _ := current.isOf(ctx, entry{device: args.Device, options: "bind"})
		if !asDisk && !asBind {
			return table.change(), nil
		}
	}
	return table.after("unmount "+point, value.NewDict("umount", true), []process.Command{plainCommand("umount", point)}), nil
}

type swapArgs struct {
	Device string `arg:"name,required" doc:"A device, UUID=, LABEL= or a file, which mkswap has prepared."`
	fstabArgs
	Persist bool `arg:"persist" default:"true" doc:"Keep it in fstab."`
}

func swap(ctx context.Context, env *function.Env, args swapArgs) (state.Change, error) {
	table, err := args.read()
	// A line that is there keeps its options, such as a priority.
	if err == nil && args.Persist && table.find(func(e entry) bool { return e.device == args.Device && e.fstype == "swap" }) < 0 {
		err = table.put(env.Memo, entry{device: args.Device, point: "none", fstype: "swap", options: "defaults"}, nil)
	}
	if err != nil {
		return state.Change{}, err
	}
	path, err := pathOfDevice(ctx, args.Device)
	if err != nil && !env.Test {
		return state.Change{}, err
	}
	swaps, err := readSwaps()
	if err != nil || slices.Contains(swaps.Keys(), any(path)) {
		return table.change(), err
	}
	return table.after("swap to "+args.Device, value.NewDict("swap", true), []process.Command{plainCommand("swapon", "--", args.Device)}), nil
}

func readSwaps() (*value.Dict, error) {
	text, err := disk.Read("/proc/swaps")
	swaps := value.NewDict()
	for line := range strings.Lines(text) {
		if f := strings.Fields(line); len(f) == 5 && f[0] != "Filename" {
			swaps.Set(unescape(f[0]), value.NewDict("type", f[1], "size", f[2], "used", f[3], "priority", f[4]))
		}
	}
	return swaps, err
}
