package trigger

import (
	"slices"
	"strings"
	"time"

	"orch/internal/plan"
	"orch/internal/rpc/wire"
	"orch/internal/salt/source"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/proto"
)

// Action is a request that the master makes of itself. One of Job, Run and Key is set.
type Action struct {
	// ID tells it from the others of its file.
	ID  string
	At  source.Position
	Job *proto.JobRequest
	Run *proto.RunRequest
	Key *proto.Assignment
	// KeyMethod is what is done with Key.
	KeyMethod wire.Method
}

// call is a function with its arguments, on its way to being an Action.
type call struct {
	function   string
	positional []any
	keywords   settings
	secrets    []string
	reported   []string // the texts that were printed into it
	at         spot
}

func isPlan(function string) bool {
	return slices.Contains([]string{"state.orchestrate", "state.orch"}, function)
}

// batching is how a job goes through its nodes. Either may be empty.
type batching struct{ size, maxFailures string }

func (c call) job(expression string, batch batching, timeout time.Duration, given settings) (Action, error) {
	// Only the master knows the node groups.
	if _, err := target.Parse(expression, nil); err != nil && !strings.Contains(expression, "N@") {
		return Action{}, given.spotOf("tgt").errorf("%w", err)
	}
	if batch.size != "" {
		if err := new(plan.Batch).UnmarshalArg(batch.size); err != nil {
			return Action{}, given.spotOf("batch").errorf("batch: %w", err)
		}
	}
	if batch.maxFailures != "" {
		if err := new(plan.Amount).UnmarshalArg(batch.maxFailures); err != nil {
			return Action{}, given.spotOf("max_failures").errorf("max_failures: %w", err)
		} else if batch.size == "" {
			return Action{}, given.spotOf("max_failures").errorf("max_failures needs batch, since otherwise every node starts at once")
		}
	}
	request := &proto.JobRequest{Target: expression, Batch: batch.size, MaxFailures: batch.maxFailures, TimeoutMs: timeout.Milliseconds()}
	var err error
	if request.Call, err = wire.NewCall(c.function, c.positional, c.keywords.Dict); err != nil {
		return Action{}, c.at.errorf("%w", err)
	}
	request.Call.Secrets, request.Call.Reported = c.secrets, c.reported
	if c.function == "state.apply" || c.function == "state.sls" || c.function == "state.test" {
		mods := slices.Concat(c.positional, []any{c.keywords.At("mods")})[0]
		// An event with an empty field must not turn into the highstate.
		if request.States = stateNames(mods); len(request.States) == 0 && (len(c.positional) > 0 || c.keywords.Has("mods")) {
			return Action{}, c.at.errorf("the list of states is empty; leave it out to apply the highstate")
		}
	}
	return Action{At: c.at.position(), Job: request}, nil
}

func stateNames(mods any) (names []string) {
	items, isList := value.Items(mods)
	if !isList && mods != nil {
		items = []any{mods}
	}
	for _, item := range items {
		names = append(names, strings.FieldsFunc(value.Str(item), func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	return names
}

type planArgs struct {
	Name            string      `arg:"mods,required"`
	Saltenv         string      `arg:"saltenv"`
	Pillarenv       string      `arg:"pillarenv"`
	Test            bool        `arg:"test"`
	Pillar          *value.Dict `arg:"pillar"`
	Cluster         string      `arg:"cluster"`
	Limit           string      `arg:"limit"`
	SkipUnreachable bool        `arg:"skip_unreachable"`
	Confirm         bool        `arg:"confirm"`
}

func (c call) plan() (Action, error) {
	a, err := bind[planArgs](c.function, c.positional, c.keywords)
	if err != nil {
		return Action{}, err
	}
	request := &proto.RunRequest{Plan: a.Name, Cluster: a.Cluster, Limit: a.Limit, Test: a.Test, SkipUnreachable: a.SkipUnreachable,
		Env: a.Saltenv, PillarEnv: a.Pillarenv, Confirmed: a.Confirm, Secrets: c.secrets, Reported: c.reported}
	if a.Pillar != nil {
		if request.Pillar, err = wire.Encode(a.Pillar); err != nil {
			return Action{}, c.at.errorf("%w", err)
		}
	}
	return Action{At: c.at.position(), Run: request}, nil
}

type keyArgs struct {
	ID      string   `arg:"match,required"`
	Roles   []string `arg:"roles"`
	Cluster string   `arg:"cluster" default:"default"`
}

// key never grants what a node claims, since nobody has looked at that.
func (c call) key(method wire.Method) (Action, error) {
	a, err := bind[keyArgs](c.function, c.positional, c.keywords)
	if err != nil {
		return Action{}, err
	} else if err := target.ValidateID(a.ID); err != nil {
		return Action{}, c.keywords.spotOf("match").errorf("match takes one ID: %w", err)
	}
	return Action{At: c.at.position(), KeyMethod: method, Key: &proto.Assignment{Id: a.ID, Unattended: true, SetRoles: true, Roles: a.Roles, Cluster: a.Cluster}}, nil
}
