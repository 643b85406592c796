package saltconfig

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/plan/trigger"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

// The reactor's rules and the schedule are part of the state tree, so they get a folder of states to themselves.
const (
	ownStates  = "states"
	eventsFile = trigger.Dir + "/from-salt.yaml"
	copiedDir  = "reactor-from-salt"
)

func (i *Import) events() {
	rules, schedules := value.NewList(), value.NewDict()
	for _, entry := range items(i.take("reactor")) {
		tag, files := named(entry)
		if files == nil {
			i.leave("reactor", "%s is left out; write its rules in the state tree's %s", tag, trigger.Dir)
			continue
		}
		var reactions []string
		for _, file := range texts(files) {
			reactions = append(reactions, i.reactions(file)...)
		}
		rule := value.NewDict(tag, value.ListOf(reactions))
		if len(reactions) > 0 && i.accepts("reactor", tag, value.NewList(rule)) {
			rules.Append(rule)
		}
	}
	for name, entry := range options(i.take("schedule")).All() {
		if entry := i.schedule(value.Str(name), options(entry)); entry != nil {
			schedules.Set(name, entry)
		}
	}
	if len(rules.Items)+schedules.Len() == 0 {
		return
	}
	i.Files[path.Join(ownStates, eventsFile)] = File{Text: dump(value.NewDict("reactor", rules, "schedule", schedules))}
	states, _ := value.Items(i.Settings.At("states"))
	i.Settings.Set("states", value.NewList(append(states, filepath.Join(i.folder, ownStates))...))
	i.Steps = append(i.Steps, "Rules and schedules act as soon as the master starts, and every node can read them. Look through "+
		filepath.Join(i.folder, ownStates)+" first, and turn off Salt's. `orchctl schedules` names their faults.")
}

func dump(v any) string {
	written, _ := saltyaml.Dump(v, saltyaml.DumpOptions{Width: -1}) // it was read from YAML
	return written
}

// accepts reports whether the master would take an entry, and notes why not.
func (i *Import) accepts(section, name string, entry any) bool {
	faults := trigger.Parse(trigger.Files{eventsFile: dump(value.NewDict(section, entry))}, nil).Faults
	if len(faults) > 0 {
		line, _, _ := strings.Cut(faults[0].Error(), "\n")
		_, why, _ := strings.Cut(line, ": ")
		i.leave(section, "%s is left out: %s", name, why)
	}
	return len(faults) == 0
}

// reactions returns a rule's file as salt:// addresses. Files outside the state tree are copied into it.
func (i *Import) reactions(written string) (addresses []string) {
	if strings.HasPrefix(written, "salt://") {
		return []string{written}
	}
	for _, root := range i.baseRoots {
		if inside, err := filepath.Rel(root, written); err == nil && filepath.IsLocal(inside) {
			return []string{"salt://" + inside}
		}
	}
	files, _ := filepath.Glob(written) // a malformed pattern matches nothing in Salt either
	if len(files) == 0 {
		i.leave("reactor", "%s is left out, since it is not there", written)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			i.leave("reactor", "a file is left out: %v", err)
			continue
		}
		name := path.Join(copiedDir, path.Clean("/"+file))
		i.Files[path.Join(ownStates, name)] = File{Text: string(data)}
		addresses = append(addresses, "salt://"+name)
	}
	return addresses
}

// schedule returns an entry of a master's schedule, whose function is a runner, as one of orch's. It is nil if there can be none.
func (i *Import) schedule(name string, entry *value.Dict) *value.Dict {
	// orch starts no turn while the last one runs, and keeps every job.
	for _, key := range []string{"name", "jid_include", "return_job", "maxrunning"} {
		entry.Delete(key)
	}
	switch function := text(entry.At("function")); {
	case function == "salt.execute":
		return i.checked(name, asJob(entry))
	case !slices.Contains([]string{"state.orchestrate", "state.orch", "state.sls"}, function):
		i.leave("schedule", "%s is left out, since orch has no runner %q", name, function)
		return nil
	}
	entry.Set("function", "state.orchestrate")
	plan := text(append(items(entry.At("args")), options(entry.At("kwargs")).At("mods"))[0])
	if !strings.HasPrefix(plan, "orch.") && !strings.HasPrefix(plan, "orch/") {
		i.leave("schedule", "%s: a plan is looked for under orch/, so move %s there", name, plan)
	}
	return i.checked(name, entry)
}

func (i *Import) checked(name string, entry *value.Dict) *value.Dict {
	if !i.accepts("schedule", name, value.NewDict(name, entry)) {
		return nil
	}
	return entry
}

// asJob turns a call of the runner salt.execute into the job that it starts.
func asJob(entry *value.Dict) *value.Dict {
	given := options(entry.At("kwargs"))
	for at, v := range items(entry.At("args")) {
		given.Set([]string{"tgt", "fun", "arg", "timeout", "tgt_type", "ret", "jid", "kwarg"}[min(at, 7)], v)
	}
	for _, pair := range [][2]string{{"function", "fun"}, {"args", "arg"}, {"kwargs", "kwarg"}, {"tgt", "tgt"}} {
		if entry.Delete(pair[0]); given.At(pair[1]) != nil {
			entry.Set(pair[0], given.At(pair[1]))
		}
	}
	entry.Set("tgt_type", "glob")
	if kind := given.At("tgt_type"); kind != nil {
		entry.Set("tgt_type", kind)
	}
	return entry
}
