package service

import (
	"context"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// Functions returns the service functions.
func Functions() []function.Func {
	return []function.Func{
		verbFunction("start", "Start a unit."),
		verbFunction("stop", "Stop a unit. The minion's own stops when the job is over."),
		verbFunction("restart", "Restart a unit. The minion's own restarts when the job is over."),
		verbFunction("reload", "Have a unit read its configuration again."),
		verbFunction("force-reload", "Reload a unit, or restart one that cannot reload."),
		verbFunction("enable", "Have a unit start at boot."),
		verbFunction("disable", "Keep a unit from starting at boot."),
		maskFunction(true, "Keep a unit from being started at all."),
		maskFunction(false, "Remove a unit's mask."),
		function.Changes("service.systemctl_reload", "Have systemd read every unit file again.", daemonReload),
		question("status", "Tell whether a unit is running.", unit.running),
		question("available", "Tell whether a unit exists.", func(u unit) bool { return !u.missing() }),
		question("missing", "Tell whether there is no such unit.", unit.missing),
		function.Reads("service.enabled", "Tell whether a unit starts at boot.", isEnabled(true)),
		function.Reads("service.disabled", "Tell whether a unit does not start at boot.", isEnabled(false)),
		function.Reads("service.masked", "Tell whether a unit is masked.",
			func(ctx context.Context, _ *function.Env, args maskArgs) (any, error) { return isMasked(ctx, args) }),
		function.Reads("service.show", "Return a unit's properties.", showAll),
		listing("get_all", "List every unit that has a file.", "list-unit-files"),
		listing("get_enabled", "List the units that start at boot.", "list-unit-files", "--state=enabled"),
		listing("get_disabled", "List the units that are disabled.", "list-unit-files", "--state=disabled"),
		listing("get_running", "List the units that are running.", "list-units", "--state=running"),
	}
}

type verbArgs struct {
	nameArgs
	NoBlock bool `arg:"no_block" doc:"Queue the change, and do not wait for it."`
}

func verbFunction(verb, doc string) function.Func {
	return function.Changes("service."+strings.ReplaceAll(verb, "-", "_"), doc,
		func(ctx context.Context, env *function.Env, args verbArgs) (any, error) {
			u, err := inspect(ctx, args.Name)
			if err == nil {
				u, err = u.current(ctx)
			}
			if err == nil {
				_, err = u.control(ctx, env, verb, args.NoBlock)
			}
			return true, err
		})
}

func maskFunction(mask bool, doc string) function.Func {
	return function.Changes("service."+maskVerb(mask), doc, func(ctx context.Context, _ *function.Env, args maskArgs) (any, error) {
		return true, setMask(ctx, args, mask)
	})
}

func daemonReload(ctx context.Context, _ *function.Env, _ struct{}) (any, error) {
	_, err := systemctl(ctx, "daemon-reload")
	return true, err
}

func question(name, doc string, answer func(unit) bool) function.Func {
	return function.Reads("service."+name, doc, func(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
		u, err := inspect(ctx, args.Name)
		return answer(u), err
	})
}

func isEnabled(wanted bool) func(context.Context, *function.Env, nameArgs) (any, error) {
	return func(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
		u, err := inspect(ctx, args.Name)
		if err != nil {
			return nil, err
		}
		now, err := fileState(ctx, u.id())
		return startsAtBoot(now) == wanted, err
	}
}

func showAll(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
	properties, err := show(ctx, args.Name)
	return value.FromMap(properties), err
}

func listing(name, doc string, arguments ...string) function.Func {
	return function.Reads("service."+name, doc, func(ctx context.Context, _ *function.Env, _ struct{}) (any, error) {
		out, err := systemctl(ctx, slices.Concat(arguments, []string{"--plain", "--full", "--no-legend"})...)
		var names []string
		for line := range strings.Lines(out) {
			first, _, _ := strings.Cut(strings.TrimSpace(line), " ")
			names = append(names, strings.TrimSuffix(first, ".service"))
		}
		slices.Sort(names)
		return value.ListOf(names), err
	})
}
