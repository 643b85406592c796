package iptables

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// saving adds to change what the argument save asks for.
func (t table) saving(ctx context.Context, env *function.Env, change state.Change) (state.Change, error) {
	if !value.Truthy(t.Save) {
		return change, nil
	}
	path := map[string]disk.Path{
		"Debian ipv4": "/etc/iptables/rules.v4", "Debian ipv6": "/etc/iptables/rules.v6",
		"RedHat ipv4": "/etc/sysconfig/iptables", "RedHat ipv6": "/etc/sysconfig/ip6tables",
	}[value.Str(env.Grains.At("os_family"))+" "+t.Family]
	if t.Save != true {
		if err := path.UnmarshalArg(t.Save); err != nil {
			return state.Change{}, fmt.Errorf("save: %w", err)
		}
	} else if path == "" {
		return state.Change{}, errors.New("this system has no usual file for rules; give save a path")
	}
	return file.Saving(ctx, env, change, path, t.dump)
}

// dump leaves out the times and the counters, which differ in every run.
func (t table) dump(ctx context.Context) (string, error) {
	program, err := t.program()
	if err != nil {
		return "", err
	}
	out, err := process.Output(ctx, program+"-save")
	var text strings.Builder
	for line := range strings.Lines(out) {
		if chain, _, counted := strings.Cut(line, " ["); counted && line[0] == ':' {
			text.WriteString(chain + " [0:0]\n")
		} else if line[0] != '#' {
			text.WriteString(line)
		}
	}
	return text.String(), err
}

type saveArgs struct {
	File   disk.Path `arg:"filename" doc:"The file; by default the one that the system loads them from."`
	Family string    `arg:"family" default:"ipv4" doc:"ipv4 or ipv6."`
}

func saved(ctx context.Context, env *function.Env, args saveArgs) (state.Change, error) {
	t := table{Family: args.Family, Save: true}
	if args.File != "" {
		t.Save = string(args.File)
	}
	return t.saving(ctx, env, state.Change{})
}
