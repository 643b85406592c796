// Package helm manages chart repositories and releases, with the node's own helm.
package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the helm states.
func States() []state.Func {
	return state.Tentative(
		state.New("helm.repo_managed", "Add and remove chart repositories.", repoManaged),
		state.New("helm.repo_updated", "Fetch the repositories' lists of charts, which counts as no change.", repoUpdated),
		state.New("helm.release_present", "Install a release, or upgrade it if its chart or its values differ.", releasePresent),
		state.New("helm.release_absent", "Uninstall a release.", releaseAbsent),
	)
}

// client holds the arguments of every state.
type client struct {
	Namespace string      `arg:"namespace" doc:"The namespace."`
	Flags     []string    `arg:"flags" doc:"Flags of helm that take no value, such as create-namespace."`
	KVFlags   *value.Dict `arg:"kvflags" doc:"Flags of helm with their values, such as kubeconfig."`
}

// all returns every flag, as NAME or NAME=VALUE.
func (c client) all() (all []string) {
	for _, name := range c.Flags {
		all = append(all, strings.TrimPrefix(name, "--"))
	}
	for key, v := range c.KVFlags.All() {
		values, isList := value.Items(v)
		if !isList {
			values = []any{v}
		}
		for _, v := range values {
			all = append(all, strings.TrimPrefix(value.Str(key), "--")+"="+value.Str(v))
		}
	}
	return all
}

// flag returns the values of one.
func (c client) flag(name string) (values []string) {
	for _, flag := range c.all() {
		if text, found := strings.CutPrefix(flag, name+"="); found {
			values = append(values, text)
		}
	}
	return values
}

// flags returns those that every command of helm takes, and those that are for the command that changes something.
// It leaves out the ones that may hold a password, which go another way.
func (c client) flags() (global, own []string) {
	for _, flag := range c.all() {
		name, _, _ := strings.Cut(flag, "=")
		if slices.Contains([]string{"values", "set", "set-string", "set-literal", "password", "kube-token"}, name) {
			continue
		}
		isGlobal := slices.ContainsFunc([]string{"kube", "namespace=", "repository-", "registry-config"}, func(start string) bool {
			return strings.HasPrefix(flag, start)
		})
		if isGlobal {
			global = append(global, "--"+flag)
		} else {
			own = append(own, "--"+flag)
		}
	}
	return append(global, process.Flags("--namespace", c.Namespace)...), own
}

func (c client) command(arguments ...[]string) process.Command {
	global, _ := c.flags()
	return process.Command{
		Argv: slices.Concat([]string{"helm"}, slices.Concat(arguments...), global),
		User: process.WithHome(""), Env: process.Flags("HELM_KUBETOKEN", c.flag("kube-token")),
	}
}

// ask decodes what helm prints.
func (c client) ask(ctx context.Context, into any, arguments ...string) error {
	out, err := c.command(arguments, []string{"--output=json"}).Output(ctx)
	if err != nil {
		return err
	}
	// Before the document, helm tells what it pulled from a registry.
	last := strings.TrimSpace(out)
	last = last[strings.LastIndexByte(last, '\n')+1:]
	if err := json.Unmarshal([]byte(last), into); err != nil {
		return fmt.Errorf("the answer of helm %s: %w", arguments[0], err)
	}
	return nil
}
