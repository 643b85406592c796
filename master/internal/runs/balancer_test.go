package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"orch/internal/plan"
	"orch/master/internal/step"
	"orch/proto"
)

// A load balancer is a whole extension in this file, and the core knows nothing of it.

// balancer has the settings "sick NODE", "stuck NODE", "refusing NODE" and "frozen all".
type balancer struct{ settings sync.Map }

func (b *balancer) is(setting, node string) bool {
	_, set := b.settings.Load(setting + " " + node)
	return set
}

func balancerOf(env *step.Env) *balancer {
	return step.Keep(env.Shared, func(step.Minions) *balancer { return &balancer{} })
}

type takeOut struct {
	plan.OnMaster
	plan.Target
	Pool string `arg:"pool" default:"front"`
}

func (*takeOut) Conduct() plan.Conduct { return plan.Conduct{Disruption: "take out", TakesOut: true} }

func (args *takeOut) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	switch b := balancerOf(env); {
	case b.is("refusing", env.Node):
		return step.Result{}, errors.New("the balancer refuses")
	case b.is("stuck", env.Node):
		env.Say("stuck")
		<-ctx.Done()
		return step.Result{}, errors.New("it still has connections")
	}
	return step.Changed("took %s out of %s", env.Node, args.Pool), nil
}

type crash struct{ plan.OnMaster }

func (*crash) Do(context.Context, *step.Env) (step.Result, error) { panic("a slip") }

func balancing() step.Extension {
	return step.Extension{
		Extension: plan.Extension{Due: "sick", Kinds: map[string]plan.Kind{"lb.take_out": step.KindOf[takeOut](), "lb.crash": step.KindOf[crash]()}},
		Select: func(_ context.Context, env *step.Env, spared []string) error {
			for _, node := range env.Minions.Nodes() {
				if balancerOf(env).is("sick", node.ID) && !slices.Contains(spared, node.ID) {
					env.Run.Preview.Due = append(env.Run.Preview.Due, &proto.DueNode{Node: node.ID})
				}
			}
			return nil
		},
		CheckStart: func(_ context.Context, env *step.Env, steps []*plan.Step) error {
			if balancerOf(env).is("frozen", "all") {
				return fmt.Errorf("the balancer is frozen, so %s cannot run", steps[len(steps)-1].ID)
			}
			return nil
		},
		CheckResume: func(_ context.Context, env *step.Env, _ []*plan.Step, leaving []string) error {
			if slices.ContainsFunc(leaving, func(node string) bool { return balancerOf(env).is("sick", node) }) {
				return fmt.Errorf("%v must not stay in the pool", leaving)
			}
			return nil
		},
	}
}
