// Package kmod loads and unloads kernel modules.
package kmod

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// bootFile is Salt's own, so that kmod.absent undoes what Salt did.
const bootFile = "/etc/modules-load.d/salt_managed.conf"

// States returns the kmod states.
func States() []state.Func {
	return []state.Func{
		state.New("kmod.present", "Load kernel modules. One that is built in counts as loaded.", present),
		state.New("kmod.absent", "Unload kernel modules.", absent),
	}
}

// Functions returns the kmod functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("kmod.is_loaded", "Tell whether a module is loaded or built in.", isLoadedFunction),
		function.Changes("kmod.load", "Load a module. Returns what changed.", state.Applying(present)),
		function.Changes("kmod.remove", "Unload a module. Returns what changed.", state.Applying(absent)),
	}
}

type nameArgs struct {
	Name string `arg:"name|mod,required" doc:"The module, unless there is a list."`
}

type presentArgs struct {
	nameArgs
	Persist bool     `arg:"persist" doc:"Do the same at every boot."`
	Mods    []string `arg:"mods" doc:"Several modules."`
}

func (a presentArgs) modules() ([]string, error) {
	if a.Mods == nil {
		a.Mods = []string{a.Name}
	}
	for _, name := range a.Mods {
		if name == "" || name[0] == '-' || strings.ContainsAny(name, "/# \t\r\n") {
			return nil, fmt.Errorf("%q is not the name of a kernel module", name)
		}
	}
	return a.Mods, nil
}

// canonical is the kernel's spelling, in which a dash is an underscore.
func canonical(name string) string { return strings.ReplaceAll(strings.TrimSpace(name), "-", "_") }

func names(module string) func(string) bool {
	return func(line string) bool { return canonical(line) == canonical(module) }
}

// inserted is true of a module that was loaded, and false of one that is built in.
func inserted(name string) bool {
	_, err := os.Stat(filepath.Join("/sys/module", canonical(name), "initstate"))
	return err == nil
}

// loaded leaves aliases and built-in modules to modprobe, which prints what it would have to insert.
func loaded(ctx context.Context, name string) bool {
	if inserted(name) {
		return true
	}
	out, err := process.Output(ctx, "modprobe", "--dry-run", "--verbose", "--", name)
	return err == nil && out == ""
}

func isLoadedFunction(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
	return loaded(ctx, args.Name), nil
}

// change has modprobe load or unload the modules in due, and then saves the boot file if it differs.
func change(verb string, changes *value.Dict, due, before, after []string) state.Change {
	if changes.Len() == 0 {
		return state.None("There is no module to %s", verb)
	}
	var modules []string
	for name := range changes.All() {
		modules = append(modules, value.Str(name))
	}
	return state.Change{
		Summary: verb + " " + strings.Join(modules, ", "),
		Changes: changes,
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			for _, name := range due {
				argv := []string{"modprobe", "--", name}
				if verb == "unload" {
					argv = []string{"modprobe", "--remove", "--", name}
				}
				if _, err := process.Output(ctx, argv...); err != nil {
					return err
				}
				if verb == "load" && !loaded(ctx, name) {
					return fmt.Errorf("modprobe succeeded, but %s is not loaded; look for an install line in modprobe.d", name)
				}
			}
			if slices.Equal(before, after) {
				return nil
			}
			return lines.Write(bootFile, after)
		},
	}
}

func present(ctx context.Context, _ *function.Env, args presentArgs) (state.Change, error) {
	modules, err := args.modules()
	if err != nil {
		return state.Change{}, err
	}
	before, err := lines.Read(bootFile)
	after, changes := slices.Clone(before), value.NewDict()
	var toLoad []string
	for _, name := range modules {
		if args.Persist && !slices.ContainsFunc(after, names(name)) {
			after = append(after, name)
			changes.Set(name, "loaded")
		}
		if !loaded(ctx, name) {
			toLoad = append(toLoad, name)
			changes.Set(name, "loaded")
		}
	}
	return change("load", changes, toLoad, before, after), err
}

type absentArgs struct {
	presentArgs
	Comment bool `arg:"comment" default:"true" doc:"With persist, comment its line out and do not delete it."`
}

func absent(ctx context.Context, _ *function.Env, args absentArgs) (state.Change, error) {
	modules, err := args.modules()
	if err != nil {
		return state.Change{}, err
	}
	before, err := lines.Read(bootFile)
	after, changes := slices.Clone(before), value.NewDict()
	var toUnload, warnings []string
	for _, name := range modules {
		if args.Persist && slices.ContainsFunc(after, names(name)) {
			if args.Comment {
				after = lines.Put(after, "# "+name, names(name))
			}
			after = slices.DeleteFunc(after, names(name))
			changes.Set(name, "removed")
		}
		if inserted(name) {
			toUnload = append(toUnload, name)
			changes.Set(name, "removed")
		} else if loaded(ctx, name) {
			warnings = append(warnings, name+" is built into the kernel, or is an alias, and so stays loaded")
		}
	}
	result := change("unload", changes, toUnload, before, after)
	result.Warnings = warnings
	return result, err
}
