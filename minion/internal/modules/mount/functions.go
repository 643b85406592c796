package mount

import (
	"context"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

// Functions returns the mount functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("mount.active", "Describe what is mounted, by mount point.", listActive),
		function.Reads("mount.fstab", "Describe the entries of fstab, by mount point.", listFstab),
		function.Reads("mount.is_mounted", "Tell whether a path is a mount point.", isMounted),
		function.Reads("mount.swaps", "Describe the swap in use, by device.",
			func(context.Context, *function.Env, struct{}) (any, error) { return readSwaps() }),
		function.Changes("mount.rm_fstab", "Remove a line from fstab.", state.Succeeding(removeFromFstab)),
		function.Changes("mount.umount", "Unmount a file system.", state.Succeeding(unmounted)),
	}
}

func removeFromFstab(ctx context.Context, env *function.Env, args struct {
	Point  string `arg:"name,required" doc:"The mount point, or none for swap."`
	Device string `arg:"device,required" doc:"The device."`
	fstabArgs
}) (state.Change, error) {
	return fstabAbsent(ctx, env, fstabAbsentArgs{args.Device, args.Point, args.fstabArgs})
}

func listActive(context.Context, *function.Env, struct{}) (any, error) {
	mounts, err := readActive()
	listed := value.NewDict()
	for _, m := range mounts {
		listed.Set(m.point, value.NewDict("device", m.device, "fstype", m.fstype, "opts", value.ListOf(m.options), "superopts", value.ListOf(m.superOptions)))
	}
	return listed, err
}

func listFstab(_ context.Context, _ *function.Env, args fstabArgs) (any, error) {
	table, err := args.read()
	listed := value.NewDict()
	for _, line := range table.lines {
		if e, ok := parseEntry(line); ok {
			listed.Set(e.point, value.NewDict("device", e.device, "fstype", e.fstype,
				"opts", value.ListOf(strings.Split(e.options, ",")), "dump", strconv.Itoa(e.dump), "pass", strconv.Itoa(e.pass)))
		}
	}
	return listed, err
}

func isMounted(_ context.Context, _ *function.Env, args struct {
	Point string `arg:"name,required" doc:"The path."`
}) (any, error) {
	current, err := mountedAt(args.Point)
	return current != nil, err
}
