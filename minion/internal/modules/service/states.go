// Package service manages systemd units.
package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// States returns the service states.
func States() []state.Func {
	return []state.Func{
		state.New("service.running", "Keep a unit running, and restart or reload it when something that it watches changes.", running).
			Watching(state.Typed(restartOnWatch)),
		state.New("service.dead", "Keep a unit stopped. One that does not exist is fine.", dead).Watching(state.Typed(dead)),
		state.New("service.enabled", "Have a unit start at boot.", atBoot(true)),
		state.New("service.disabled", "Keep a unit from starting at boot. One that does not exist is fine.", atBoot(false)),
		state.New("service.masked", "Keep a unit from being started at all. It does not stop one that runs.", masking(true)),
		state.New("service.unmasked", "Remove a unit's mask.", masking(false)),
	}
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"The unit. Without a suffix it is a service."`
}

type deadArgs struct {
	nameArgs
	Enable    *bool         `arg:"enable" doc:"Whether it starts at boot. By default that is left as it is."`
	Signature string        `arg:"sig" doc:"Has no effect: systemd knows a unit's processes."`
	InitDelay time.Duration `arg:"init_delay" doc:"How long to wait after a change, before checking that it took."`
	NoBlock   bool          `arg:"no_block" doc:"Queue the change, and neither wait for it nor check it."`
}

type runningArgs struct {
	deadArgs
	Reload        bool `arg:"reload" doc:"On a watch, reload instead of restarting."`
	Force         bool `arg:"force" doc:"With reload, restart a unit that cannot reload."`
	FullRestart   bool `arg:"full_restart" doc:"Has no effect: a restart under systemd is always a full one."`
	Unmask        bool `arg:"unmask" doc:"Remove a mask first."`
	UnmaskRuntime bool `arg:"unmask_runtime" doc:"Remove a runtime mask first."`
}

// plan is the verbs that a unit needs, in order.
type plan struct {
	unit  unit
	verbs []string
}

// enabling adds the verb that makes the unit start at boot or not, if it needs one.
func (p *plan) enabling(ctx context.Context, enable *bool) (err error) {
	if enable == nil {
		return nil
	}
	now := p.unit.knownFileState
	if now == "" {
		now, err = fileState(ctx, p.unit.id())
	}
	if *enable && !startsAtBoot(now) {
		p.verbs = append(p.verbs, "enable")
	} else if !*enable && now == "enabled" {
		p.verbs = append(p.verbs, "disable")
	}
	return err
}

func (p *plan) change(ctx context.Context, env *function.Env, args deadArgs, already string) state.Change {
	name, starts, stops := p.unit.name, slices.Contains(p.verbs, "start"), slices.Contains(p.verbs, "stop")
	change := state.Change{
		Summary:    strings.Join(p.verbs, " and ") + " " + name,
		Changes:    value.NewDict(name, !stops),
		StillWatch: !starts,
		Undo:       p.subjects(ctx),
	}
	switch {
	case len(p.verbs) > 0 && p.unit.missing():
		change.Summary += ", which is not installed yet"
	case len(p.verbs) == 0 && p.unit.stale():
		change.Summary, change.Changes = "have systemd read the changed files of "+name, nil
	case len(p.verbs) == 0:
		return state.None("%s is already %s", name, already)
	}
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		u, err := p.unit.current(ctx)
		if err != nil {
			return err
		}
		for _, verb := range p.verbs {
			later, err := u.control(ctx, env, verb, args.NoBlock)
			if later {
				done.Comment = fmt.Sprintf("%s is this minion, so it will %s when the job is over", name, verb)
			} else if err == nil && !args.NoBlock {
				err = u.verify(ctx, verb, args.InitDelay)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return change
}

// verify checks that a verb had its effect, since systemctl also succeeds for a program that dies at once.
func (u unit) verify(ctx context.Context, verb string, delay time.Duration) error {
	if verb == "enable" || verb == "disable" {
		now, err := fileState(ctx, u.id())
		if err == nil && startsAtBoot(now) != (verb == "enable") {
			return fmt.Errorf("%s is %s after systemctl %s; check its [Install] section", u.name, now, verb)
		}
		return err
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	now, err := inspect(ctx, u.name)
	if err != nil || verb == "stop" && now.stopped() || verb != "stop" && now.running() {
		return err
	}
	return fmt.Errorf("%s is %s (%s) after systemctl %s%s", u.name, now.properties["ActiveState"], now.properties["SubState"], verb, u.logTail(ctx))
}

func running(ctx context.Context, env *function.Env, args runningArgs) (state.Change, error) {
	u, err := inspectAhead(ctx, args.Name, args.Enable != nil)
	if err != nil {
		return state.Change{}, err
	}
	p := plan{unit: u}
	if err := p.enabling(ctx, args.Enable); err != nil {
		return state.Change{}, err
	}
	if !u.running() {
		p.verbs = append(p.verbs, "start")
	}
	change := p.change(ctx, env, args.deadArgs, "running")
	if apply := change.Apply; apply != nil && (args.Unmask || args.UnmaskRuntime) && u.properties["LoadState"] == "masked" {
		change.Summary = "unmask and " + change.Summary
		if !slices.Contains(p.verbs, "enable") {
			change.Undo = slices.Insert(change.Undo, 0, undo.Subject{Kind: installation(), Name: args.Name})
		}
		change.Apply = func(ctx context.Context, done *state.Outcome) error {
			for runtime, wanted := range map[bool]bool{false: args.Unmask, true: args.UnmaskRuntime} {
				if !wanted {
					continue
				}
				if err := setMask(ctx, maskArgs{args.nameArgs, runtime}, false); err != nil {
					return err
				}
			}
			return apply(ctx, done)
		}
	}
	return change, nil
}

func restartOnWatch(ctx context.Context, env *function.Env, args runningArgs) (state.Change, error) {
	u, err := inspect(ctx, args.Name)
	if err != nil {
		return state.Change{}, err
	}
	verb := "restart"
	if args.Reload && args.Force && u.running() {
		verb = "force-reload"
	} else if args.Reload && u.running() {
		verb = "reload"
	}
	p := plan{unit: u, verbs: []string{verb}}
	return p.change(ctx, env, args.deadArgs, ""), nil
}

func dead(ctx context.Context, env *function.Env, args deadArgs) (state.Change, error) {
	u, err := inspectAhead(ctx, args.Name, args.Enable != nil)
	if err != nil {
		return state.Change{}, err
	}
	if u.missing() && u.stopped() {
		return state.None("There is no unit %s", u.id()), nil
	}
	p := plan{unit: u}
	if !u.stopped() {
		p.verbs = append(p.verbs, "stop")
	}
	err = p.enabling(ctx, args.Enable)
	return p.change(ctx, env, args, "stopped"), err
}

func atBoot(enable bool) func(context.Context, *function.Env, nameArgs) (state.Change, error) {
	return func(ctx context.Context, env *function.Env, args nameArgs) (state.Change, error) {
		u, err := inspectAhead(ctx, args.Name, true)
		if err != nil {
			return state.Change{}, err
		}
		p, already := plan{unit: u}, "disabled, or has no way to be enabled"
		if enable {
			already = "enabled"
		}
		err = p.enabling(ctx, &enable)
		return p.change(ctx, env, deadArgs{}, already), err
	}
}

type maskArgs struct {
	nameArgs
	Runtime bool `arg:"runtime" doc:"The mask that lasts until the next boot, not the permanent one."`
}

func masking(mask bool) func(context.Context, *function.Env, maskArgs) (state.Change, error) {
	return func(ctx context.Context, _ *function.Env, args maskArgs) (state.Change, error) {
		now, err := isMasked(ctx, args)
		verb := maskVerb(mask)
		if err != nil || now == mask {
			return state.None("%s is already %sed", args.Name, verb), err
		}
		return state.Change{
			Summary: verb + " " + args.Name,
			Changes: value.NewDict("masked", mask),
			Undo:    []undo.Subject{{Kind: installation(), Name: args.Name}},
			Apply:   func(ctx context.Context, _ *state.Outcome) error { return setMask(ctx, args, mask) },
		}, nil
	}
}
