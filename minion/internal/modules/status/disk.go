package status

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/value"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
)

// fileSystem has its sizes in KiB.
type fileSystem struct{ kind, size, used, available, capacity, device, point string }

// df is asked, and not the kernel, because a program that hangs on a dead server's mount can be ended.
func df(ctx context.Context, paths ...string) (systems []fileSystem, _ error) {
	out, err := process.Output(ctx, append([]string{"df", "-k", "--output=fstype,size,used,avail,pcent,source,target", "--"}, paths...)...)
	table := lines.Split(out)
	for _, line := range table[min(1, len(table)):] {
		if fields := strings.Fields(line); len(fields) >= 7 {
			at := 6 + max(0, slices.IndexFunc(fields[6:], func(field string) bool { return field[0] == '/' }))
			systems = append(systems, fileSystem{
				fields[0], fields[1], fields[2], fields[3], fields[4], strings.Join(fields[5:at], " "), strings.Join(fields[at:], " "),
			})
		}
	}
	if len(systems) > 0 && ctx.Err() == nil { // It also fails for a user's own mount, which root may not read.
		return systems, nil
	}
	return nil, err
}

func usage(ctx context.Context, _ *function.Env, _ struct{}) (any, error) {
	systems, err := df(ctx)
	described := value.NewDict()
	for _, s := range systems {
		described.Set(s.point, value.NewDict("filesystem", s.device, "1K-blocks", s.size, "used", s.used, "available", s.available, "capacity", s.capacity))
	}
	return described, err
}

type percentArgs struct {
	Point string `arg:"args" doc:"A mount point."`
}

func percent(ctx context.Context, _ *function.Env, args percentArgs) (any, error) {
	systems, err := df(ctx)
	capacities := value.NewDict()
	for _, s := range systems {
		capacities.Set(s.point, s.capacity)
	}
	if err != nil || args.Point == "" {
		return capacities, err
	} else if !capacities.Has(args.Point) {
		return nil, fmt.Errorf("nothing is mounted at %s", args.Point)
	}
	return capacities.At(args.Point), nil
}

type usageArgs struct {
	Wanted []string `arg:"*args" doc:"Paths, and globs for types of file system; by default all."`
}

func diskusage(ctx context.Context, _ *function.Env, args usageArgs) (any, error) {
	if len(args.Wanted) == 0 {
		args.Wanted = []string{"*"}
	}
	bytes := func(kibibytes string) int {
		count, _ := strconv.Atoi(kibibytes) // One with no size has a dash.
		return count << 10
	}
	described := value.NewDict()
	for _, wanted := range args.Wanted {
		isPath := strings.HasPrefix(wanted, "/")
		var paths []string
		if isPath {
			paths = []string{wanted}
		}
		systems, err := df(ctx, paths...)
		if err != nil {
			return nil, err
		}
		for _, s := range systems {
			if isPath {
				s.point = wanted
			}
			if isPath || glob.Match(wanted, s.kind) {
				described.Set(s.point, value.NewDict("available", bytes(s.available), "total", bytes(s.size)))
			}
		}
	}
	return described, nil
}
