package content

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
)

// Env returns what a template on the master sees. grains and pillar are copied; either may be nil.
func (l *Library) Env(files fs.FS, id string, grains, pillar *value.Dict) *function.Env {
	data := &reported.Set{}
	return &function.Env{
		ID: id, Grains: data.MarkGrains(grains), Pillar: value.DeepCopy(pillar), Secrets: &secret.Set{}, Reported: data,
		Files: files, Groups: l.fleet.Groups(), Functions: l.functions, Templates: l.templates,
		Log: l.config.Log, Memo: &sync.Map{}, Mine: masterMine{fleet: l.fleet}, CheckExclusions: l.fleet.CheckExclusions,
	}
}

type runnerArgs struct {
	Name     string      `arg:"name,required"`
	Args     []any       `arg:"*args"`
	Keywords *value.Dict `arg:"**kwargs"`
}

func (l *Library) masterFunctions() function.Table {
	runners := function.NewTable([]function.Func{
		function.Reads("mine.get", "", mineRunner),
		function.Reads("manage.up", "", l.presence(true)),
		function.Reads("manage.down", "", l.presence(false)),
	})
	run := func(ctx context.Context, env *function.Env, args runnerArgs) (any, error) {
		runner, found := runners[args.Name]
		if !found {
			return nil, fmt.Errorf("there is no runner %q; a template can use %v", args.Name, runners.Names())
		}
		// Who is up, like the mine, is not part of what a cached pillar is keyed by.
		if env.Fleeting != nil {
			env.Fleeting()
		}
		if follower, is := env.Mine.(*granted); is {
			return nil, follower.lacksFleet()
		}
		return runner.Call(ctx, env, args.Args, args.Keywords)
	}
	return function.NewTable(builtin.Functions(), []function.Func{function.Reads("saltutil.runner", "", run)})
}

type mineArgs struct {
	Target any    `arg:"tgt,required"`
	Name   string `arg:"fun,required"`
	Type   string `arg:"tgt_type" default:"compound"`
}

func mineRunner(ctx context.Context, env *function.Env, args mineArgs) (any, error) {
	expression, err := target.FromSalt(args.Target, args.Type)
	if err != nil {
		return nil, err
	}
	return env.Published(ctx, expression, args.Name)
}

type presenceArgs struct {
	Target any    `arg:"tgt" default:"*"`
	Type   string `arg:"tgt_type" default:"compound"`
}

func (l *Library) presence(connected bool) func(context.Context, *function.Env, presenceArgs) (any, error) {
	return func(_ context.Context, _ *function.Env, args presenceArgs) (any, error) {
		expression, err := target.FromSalt(args.Target, args.Type)
		if err != nil {
			return nil, err
		}
		census := l.fleet.Census()
		nodes, err := census.Select(expression, noPillar)
		ids := value.NewList()
		for _, node := range nodes {
			if census.IsUp(node) == connected {
				ids.Append(node.ID())
			}
		}
		return ids, err
	}
}

func noPillar(*fleet.Node) (*value.Dict, error) {
	return nil, errors.New("a template on the master cannot match on pillar; use a role or a grain")
}

// masterMine is the mine as a template on the master sees it.
type masterMine struct{ fleet *fleet.Fleet }

var errNoNode = errors.New("only a node can publish to the mine")

func (m masterMine) Send(context.Context, string, any) error { return errNoNode }
func (m masterMine) Delete(context.Context, string) error    { return errNoNode }

func (m masterMine) Get(_ context.Context, expression, name string) (*value.Dict, error) {
	expr, err := target.Parse(expression, m.fleet.Groups())
	if err != nil {
		return nil, err
	} else if err := m.fleet.CheckExclusions(expr); err != nil {
		return nil, err
	}
	nodes, err := m.fleet.Census().Match(expr, noPillar)
	if err != nil {
		return nil, err
	}
	return m.fleet.MineGet(nodes, name)
}
