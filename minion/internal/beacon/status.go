package beacon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
)

type lookFunc = func(context.Context) ([]event, error)

type service struct {
	OnChange *bool         `arg:"onchangeonly"`
	AtStart  bool          `arg:"emitatstartup" default:"true"`
	Delay    time.Duration `arg:"delay"`
	PIDFile  string        `arg:"uncleanshutdown"`

	name       string
	seen, told *bool
	since      time.Time // when seen last changed
}

func services(o options, node Node) (lookFunc, error) {
	settings, err := bind[struct {
		Services *value.Dict `arg:"services,required"`
	}](o.Rest)
	if err != nil {
		return nil, err
	}
	var all []*service
	for name, written := range settings.Services.All() {
		s, err := bind[service](written)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", value.Str(name), err)
		}
		s.name, s.OnChange = value.Str(name), cmp.Or(s.OnChange, &o.OnChange)
		all = append(all, &s)
	}
	return func(ctx context.Context) (events []event, faults error) {
		for _, s := range all {
			if running, err := node.Running(ctx, s.name); err != nil {
				faults = errors.Join(faults, err)
			} else if s.isNews(running, time.Now()) {
				status := value.NewDict("running", running)
				if _, err := os.Stat(s.PIDFile); s.PIDFile != "" && !running {
					status.Set("uncleanshutdown", err == nil)
				}
				events = append(events, event{s.name, value.NewDict(s.name, status, "service_name", s.name)})
			}
		}
		return events, faults
	}, nil
}

func (s *service) isNews(running bool, now time.Time) bool {
	if s.seen == nil && !s.AtStart {
		s.told = &running
	}
	if s.seen == nil || *s.seen != running {
		s.seen, s.since = &running, now
	}
	if *s.OnChange && (s.told != nil && *s.told == running || now.Sub(s.since) < s.Delay) {
		return false
	}
	s.told = &running
	return true
}

type diskLimit struct {
	path    string
	mounts  *pyregex.Regexp // nil for a plain path
	percent float64
}

func disks(o options) (lookFunc, error) {
	var limits []diskLimit
	for key, v := range o.Rest.All() {
		limit := diskLimit{path: value.Str(key)}
		var err error
		limit.percent, err = strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value.Str(v), "%")), 64)
		if inRange := limit.percent >= 0 && limit.percent <= 100; err != nil || !inRange || !strings.HasPrefix(limit.path, "/") && !strings.HasPrefix(limit.path, "^") {
			return nil, fmt.Errorf(`want a path and a percentage, as in "- /var: 90%%", not "%.60s: %.60s"`, limit.path, value.Str(v))
		} else if strings.ContainsAny(limit.path, `^$*[(\`) {
			if limit.mounts, err = pyregex.Compile(limit.path, 0); err != nil {
				return nil, err
			}
		}
		limits = append(limits, limit)
	}
	if len(limits) == 0 {
		return nil, errors.New(`want a path and a percentage, as in "- /var: 90%"`)
	}
	full := map[string]bool{}
	return func(context.Context) (events []event, faults error) {
		wasFull := full
		full = map[string]bool{}
		for _, limit := range limits {
			for _, mount := range limit.paths() {
				if used, err := diskUse(mount); err != nil {
					faults = errors.Join(faults, fmt.Errorf("%s: %w", mount, err))
				} else if used >= limit.percent && !full[mount] {
					if full[mount] = true; !wasFull[mount] || !o.OnChange {
						events = append(events, event{"", value.NewDict("diskusage", used, "mount", mount)})
					}
				}
			}
		}
		return events, faults
	}, nil
}

func (l diskLimit) paths() (paths []string) {
	if l.mounts == nil {
		return []string{l.path}
	}
	table, _ := os.ReadFile("/proc/self/mounts") // without it there are none
	for line := range strings.Lines(string(table)) {
		// The kernel writes a space as \040.
		if fields := strings.Fields(line); len(fields) > 1 {
			mount := strings.ReplaceAll(fields[1], `\040`, " ")
			if match, _ := l.mounts.FullMatch(mount); match != nil {
				paths = append(paths, mount)
			}
		}
	}
	return paths
}

// diskUse is the percentage that df shows, in which root's reserve is neither used nor free.
func diskUse(path string) (float64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(path, &disk); err != nil {
		return 0, err
	}
	used := float64(disk.Blocks - disk.Bfree)
	return math.Round(1000*used/max(used+float64(disk.Bavail), 1)) / 10, nil
}

func reboot(o options, node Node) (lookFunc, error) {
	_, err := bind[struct{}](o.Rest)
	required := false
	return func(context.Context) ([]event, error) {
		was := required
		if required = value.Truthy(node.Grains().At("reboot_required")); !required || was && o.OnChange {
			return nil, nil
		}
		return []event{{"", value.NewDict("reboot_required", true)}}, nil
	}, err
}
