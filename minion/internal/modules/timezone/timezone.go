// Package timezone sets the node's time zone.
package timezone

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

const (
	zoneFolder = "/usr/share/zoneinfo/"
	zoneLink   = "/etc/localtime"
	// zoneNote is Debian's second record of the zone.
	zoneNote = "/etc/timezone"
	// clockFile says on its third line whether the hardware clock is in UTC.
	clockFile = "/etc/adjtime"
)

// States returns the timezone states.
func States() []state.Func {
	return []state.Func{state.New("timezone.system", "Set the node's time zone.", system)}
}

// Functions returns the timezone functions.
func Functions() []function.Func {
	return []function.Func{function.Reads("timezone.get_zone", "Return the node's time zone.",
		func(context.Context, *function.Env, struct{}) (any, error) { return currentZone(), nil })}
}

// currentZone is "" when the zone is a copy of a file, whose name is lost.
func currentZone() string {
	target, err := os.Readlink(zoneLink)
	if os.IsNotExist(err) {
		return "UTC"
	}
	_, zone, _ := strings.Cut(target, "zoneinfo/")
	return zone
}

type systemArgs struct {
	Zone string `arg:"name,required" doc:"The zone, such as Europe/Berlin."`
	UTC  bool   `arg:"utc" default:"true" doc:"Whether the hardware clock is in UTC."`
}

func system(_ context.Context, env *function.Env, args systemArgs) (state.Change, error) {
	// Under test, an earlier state may be about to install the zones.
	_, noZones := os.Stat(zoneFolder)
	data, _ := os.ReadFile(zoneFolder + args.Zone)
	if !fs.ValidPath(args.Zone) || !strings.HasPrefix(string(data), "TZif") && (noZones == nil || !env.Test) {
		return state.Change{}, fmt.Errorf("there is no time zone %q in %s; check its spelling, and that tzdata is installed", args.Zone, zoneFolder)
	}
	note, err := lines.Read(zoneNote)
	if err != nil {
		return state.Change{}, err
	}
	clock, err := lines.Read(clockFile)
	changes := value.NewDict()
	if currentZone() != args.Zone || len(note) > 0 && note[0] != args.Zone {
		changes.Set("timezone", args.Zone)
	}
	if slices.Contains(clock, "LOCAL") == args.UTC {
		changes.Set("utc", args.UTC)
	}
	if err != nil || changes.Len() == 0 {
		return state.None("The time zone is already %s", args.Zone), err
	}
	subjects := []undo.Subject{undo.Path(zoneLink), undo.File(zoneNote), undo.File(clockFile)}
	return state.Change{Summary: "set the time zone to " + args.Zone, Changes: changes, Undo: subjects, Apply: func(context.Context, *state.Outcome) error {
		if changes.Has("utc") {
			if err := setClock(clock, args.UTC); err != nil {
				return err
			}
		}
		if len(note) > 0 {
			if err := lines.Write(zoneNote, []string{args.Zone}); err != nil {
				return err
			}
		}
		draft := disk.Sibling(zoneLink)
		if err := os.Symlink(zoneFolder+args.Zone, draft); err != nil {
			return err
		}
		defer os.Remove(draft)
		if err := os.Rename(draft, zoneLink); err != nil {
			return err
		}
		return disk.Label(zoneLink)
	}}, nil
}

func setClock(current []string, utc bool) error {
	clock := []string{"0.0 0 0", "0", "LOCAL"}
	copy(clock[:2], current)
	if utc {
		clock[2] = "UTC"
	}
	return lines.Write(clockFile, clock)
}
