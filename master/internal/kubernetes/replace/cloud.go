// Package replace updates a cluster by replacing its machines, with the operator's commands.
package replace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"orch/internal/salt/function/args"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/step"
	"orch/orchestrate"
)

const (
	master, pool = "master", "pool"
	// How much of a failed command's output is shown.
	shownLines = 10
)

// settings is the pillar update:replace.
type settings struct {
	List       string `arg:"list,required"`
	Create     string `arg:"create,required"`
	Delete     string `arg:"delete,required"`
	Runner     string `arg:"runner"`
	Name       string `arg:"name" default:"{cluster}-{role}-{index}"`
	FirstIndex int    `arg:"first_index"`
	// Timeout is read by the plan.
	Timeout time.Duration `arg:"timeout"`
}

func readSettings(pillar *value.Dict) (settings, error) {
	written, _ := value.Lookup(pillar, "update:replace", ":")
	section, isDict := written.(*value.Dict)
	if !isDict {
		return settings{}, errors.New("the pillar update:replace must be a dict with the commands list, create and delete")
	}
	params := args.Params[settings]()
	if unknown := args.Unknown(params, section); len(unknown) > 0 {
		return settings{}, fmt.Errorf("the pillar update:replace:%s is not a setting%s", unknown[0], suggest.Hint(unknown[0], args.Names(params)))
	}
	s, err := args.Bind[settings](params, nil, section)
	switch {
	case err != nil:
	case !strings.Contains(s.Name, "{role}") || !strings.Contains(s.Name, "{index}"):
		err = errors.New("name must hold {role} and {index}, so that no two machines have the same")
	case s.FirstIndex < 0 || s.FirstIndex > maxIndex:
		err = fmt.Errorf("first_index must be from 0 to %d", maxIndex)
	case slices.ContainsFunc([]string{s.List, s.Create, s.Delete}, func(command string) bool { return strings.TrimSpace(command) == "" }):
		err = errors.New("none of list, create and delete can be empty")
	}
	if err != nil {
		return s, fmt.Errorf("the pillar update:replace: %w", err)
	}
	return s, nil
}

// place is an index of a role, which holds one machine.
type place struct {
	role  string
	index int
}

const maxIndex = 1<<16 - 1

func (p place) String() string { return fmt.Sprintf("%s-%d", p.role, p.index) }

func parsePlace(role, index string) (place, bool) {
	number, err := strconv.Atoi(index)
	return place{role, number}, err == nil && number >= 0 && number <= maxIndex && (role == master || role == pool)
}

// machine is a line of what the command list prints.
type machine struct {
	place
	name, release string
}

func parseList(output string) ([]machine, error) {
	var machines []machine
	names, places := map[string]bool{}, map[place]bool{}
	for number, line := range strings.Split(source.Text([]byte(output)), "\n") {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		words = append(words, "", "")
		at, valid := parsePlace(words[1], words[2])
		if len(words) != 6 || !valid || target.ValidateID(words[0]) != nil {
			return nil, fmt.Errorf(`line %d of what the command list printed is %.80q; it must be a node's ID, master or pool, an index and a release, such as "m0 master 0 v1"`,
				number+1, strings.TrimSpace(line))
		} else if names[words[0]] || places[at] {
			return nil, fmt.Errorf("the command list reports a second machine named %s, or with the role %s and the index %d; delete the one that is not in use", words[0], at.role, at.index)
		}
		names[words[0]], places[at] = true, true
		machines = append(machines, machine{at, words[0], words[3]})
	}
	return machines, nil
}

// cloud runs the operator's commands, as jobs of one node. They take turns there, so
// after a crash of the master, list waits for a create or a delete that is still under way.
type cloud struct {
	settings
	env *step.Env
}

func openCloud(env *step.Env) (cloud, error) {
	s, err := readSettings(env.Pillar)
	if err != nil || s.Runner != "" {
		return cloud{s, env}, err
	}
	nodes := env.Fleet.Nodes()
	at := slices.IndexFunc(nodes, func(node orchestrate.Node) bool { return node.HostsMaster && node.Connected })
	if at < 0 {
		return cloud{}, errors.New("no connected node is the host of orch-master, so name the node that is to run the commands in the pillar update:replace:runner")
	}
	s.Runner = nodes[at].ID
	return cloud{s, env}, nil
}

func (c cloud) list(ctx context.Context) ([]machine, error) {
	output, err := c.run(ctx, "list", c.List, value.NewDict())
	if err != nil {
		return nil, err
	}
	return parseList(output)
}

// variables returns the environment that names a machine to a command.
func (m machine) variables() *value.Dict {
	return value.NewDict("MACHINE_NAME", m.name, "MACHINE_ROLE", m.role, "MACHINE_INDEX", strconv.Itoa(m.index), "MACHINE_RELEASE", m.release)
}

// run returns what a command printed. Values reach it only through its environment.
func (c cloud) run(ctx context.Context, what, command string, variables *value.Dict, secrets ...string) (string, error) {
	variables.Set("MACHINE_CLUSTER", c.env.Cluster)
	returned, err := c.env.Fleet.Call(ctx, c.Runner, "cmd.run_all",
		value.NewDict("cmd", command, "shell", "/bin/sh", "python_shell", true, "env", variables, "ignore_retcode", true), secrets...)
	if err != nil {
		return "", fmt.Errorf("the command %s: %w", what, err)
	}
	result, _ := returned.(*value.Dict)
	stdout := value.Str(result.At("stdout"))
	if status := result.At("retcode"); status != 0 {
		lines := strings.Split(cmp.Or(value.Str(result.At("stderr")), stdout), "\n")
		return "", fmt.Errorf("the command %s exited with %s on %s: %s", what, value.Str(status), c.Runner, strings.Join(lines[max(len(lines)-shownLines, 0):], "\n"))
	}
	return stdout, nil
}
