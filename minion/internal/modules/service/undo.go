package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// UndoKinds returns what of a unit can be put back.
func UndoKinds() []*undo.Kind {
	return []*undo.Kind{activity(), reaction(), revival(), installation(), bystanders()}
}

const isSo = "yes"

// activity is whether a unit runs. It is stopped before its files go, and started once they are back.
func activity() *undo.Kind {
	verb := func(r undo.Restoration) string {
		if r.Facts["running"] == isSo {
			return "start"
		}
		return "stop"
	}
	return &undo.Kind{
		Name: "service",
		Look: func(ctx context.Context, _ *function.Env, name string) (undo.Facts, error) {
			u, err := inspect(ctx, name)
			if u.stopped() {
				return nil, err
			}
			return undo.Facts{"running": isSo}, err
		},
		Describe: func(r undo.Restoration) string { return verb(r) + " " + r.Name },
		Last:     func(r undo.Restoration) bool { return verb(r) == "start" },
		Put: func(ctx context.Context, env *function.Env, r undo.Restoration) error {
			return putBack(ctx, env, r.Name, verb(r))
		},
	}
}

// reaction is a restart or a reload for something that a unit watches.
func reaction() *undo.Kind {
	return &undo.Kind{
		Name: "restart", Reacts: activity().Name,
		Describe: func(r undo.Restoration) string { return r.Data + " " + r.Name },
		Put: func(ctx context.Context, env *function.Env, r undo.Restoration) error {
			return putBack(ctx, env, r.Name, r.Data)
		},
		Stopped: func(ctx context.Context, name string) bool {
			u, _ := inspect(ctx, name) // The restart says why it cannot be seen.
			return u.properties["LoadState"] == "loaded" && u.properties["ActiveState"] == "inactive"
		},
	}
}

// revival is the reaction of a unit that had failed when something that it watches changed. That change may be why.
func revival() *undo.Kind {
	kind := reaction()
	kind.Name, kind.Reacts = "revival", "revival"
	return kind
}

// installation is whether a unit starts at boot, and its masks.
func installation() *undo.Kind {
	return &undo.Kind{
		Name: "unit",
		Look: lookAtInstallation,
		Describe: func(r undo.Restoration) string {
			return strings.Join(installationVerbs(r.Facts), " and ") + " " + r.Name
		},
		Put: func(ctx context.Context, _ *function.Env, r undo.Restoration) error {
			u, err := inspect(ctx, r.Name)
			for _, verb := range installationVerbs(r.Facts) {
				if err == nil {
					_, err = systemctl(ctx, append(strings.Fields(verb), "--", u.id())...)
				}
			}
			return err
		},
	}
}

func lookAtInstallation(ctx context.Context, _ *function.Env, name string) (undo.Facts, error) {
	u, err := inspect(ctx, name)
	if err != nil {
		return nil, err
	}
	now, err := fileState(ctx, u.id())
	facts := undo.Facts{}
	for key, holds := range map[string]bool{
		"enabled": now == "enabled" || strings.HasPrefix(now, "masked") && isWanted(u.id()),
		"mask":    u.hasMask(false), "runtime mask": u.hasMask(true),
	} {
		if holds {
			facts[key] = isSo
		}
	}
	return facts, err
}

// installationVerbs puts enable and disable where no mask is in their way.
func installationVerbs(facts undo.Facts) (verbs []string) {
	for _, step := range [][3]string{
		{"mask", "", "unmask"}, {"runtime mask", "", "unmask --runtime"},
		{"enabled", isSo, "enable"}, {"enabled", "", "disable"},
		{"mask", isSo, "mask"}, {"runtime mask", isSo, "mask --runtime"},
	} {
		if fact, changes := facts[step[0]]; changes && fact == step[1] {
			verbs = append(verbs, step[2])
		}
	}
	return verbs
}

// Bystanders is for a change that may stop services which it does not name, as a package does.
func Bystanders() undo.Subject { return undo.Subject{Kind: bystanders()} }

func bystanders() *undo.Kind {
	stopped := func(r undo.Restoration) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Facts)), func(name string) bool { return r.Facts[name] == "" })
	}
	return &undo.Kind{
		Name: "services",
		Look: runningServices,
		Describe: func(r undo.Restoration) string {
			if len(stopped(r)) == 0 {
				return ""
			}
			return "start " + strings.Join(stopped(r), ", ")
		},
		Last: func(undo.Restoration) bool { return true },
		Put: func(ctx context.Context, env *function.Env, r undo.Restoration) (err error) {
			for _, name := range stopped(r) {
				err = errors.Join(err, putBack(ctx, env, name, "start"))
			}
			return err
		},
	}
}

func runningServices(ctx context.Context, _ *function.Env, _ string) (undo.Facts, error) {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return nil, nil // The node was not booted with systemd.
	}
	out, err := systemctl(ctx, "list-units", "--type=service", "--state=running", "--plain", "--full", "--no-legend")
	facts := undo.Facts{}
	for line := range strings.Lines(out) {
		// An instance comes and goes with a login or a connection.
		if name, _, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.Contains(name, "@") {
			facts[name] = isSo
		}
	}
	return facts, err
}

// putBack gives a verb to a unit. Its log is not quoted, since an undo has no pillar by which to mask it.
func putBack(ctx context.Context, env *function.Env, name, verb string) error {
	u, err := inspect(ctx, name)
	if err == nil {
		u, err = u.current(ctx)
	}
	if err != nil || verb != "stop" && verb != "start" && (u.missing() || u.properties["LoadState"] == "masked") {
		return err // It went with its package.
	}
	if verb != "stop" && !u.running() {
		// After it has crashed often enough, systemd would refuse to start it.
		_, _ = systemctl(ctx, "reset-failed", "--", u.id())
		verb = "restart"
	}
	later, err := u.control(ctx, env, verb, false)
	if err == nil && !later {
		err = u.verify(ctx, verb, 0)
	}
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), logHeading)
		return fmt.Errorf("%s; see `journalctl --unit=%s` on the node", cause, u.id())
	}
	return nil
}

// subjects returns what a plan's verbs may change.
func (p *plan) subjects(ctx context.Context) []undo.Subject {
	subjects, name := undo.Nothing(), p.unit.name
	for _, verb := range p.verbs {
		switch {
		case verb == "enable" || verb == "disable":
			subjects = append(subjects, undo.Subject{Kind: installation(), Name: name})
		case verb != "stop" && p.unit.crashed() && len(state.Watched(ctx)) > 0:
			subjects = append(subjects, undo.Subject{Kind: revival(), Name: name, Data: "restart"})
		case verb == "start" || verb == "stop":
			subjects = append(subjects, undo.Subject{Kind: activity(), Name: name})
		default:
			subjects = append(subjects, undo.Subject{Kind: reaction(), Name: name, Data: verb}, undo.Subject{Kind: activity(), Name: name})
		}
	}
	return subjects
}

func (u unit) crashed() bool {
	return u.properties["ActiveState"] == "failed" || u.properties["SubState"] == "auto-restart"
}
