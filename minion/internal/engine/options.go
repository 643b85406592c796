package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

// options are the arguments that every state.* function takes.
type options struct {
	Test      bool        `arg:"test" doc:"Change nothing, and show what would change."`
	Pillar    *value.Dict `arg:"pillar" doc:"Laid over the node's pillar for this call."`
	Exclude   any         `arg:"exclude" doc:"SLS names to leave out, or a list of {sls: NAME} and {id: ID}."`
	Saltenv   string      `arg:"saltenv" doc:"The environment of the job. The default is the node's usual one."`
	Pillarenv string      `arg:"pillarenv" doc:"The environment of the job's pillar. The default is saltenv."`
	Queue     any         `arg:"queue|concurrent" doc:"No effect: jobs that change a node always wait their turn."`
}

func (o options) settings() options { return o }

// scoped gives a state.* function an Env of its own with the options applied, and
// turns its errors into Salt's list of messages.
func scoped[A interface{ settings() options }](call func(context.Context, *function.Env, A) (any, error)) func(context.Context, *function.Env, A) (any, error) {
	return func(ctx context.Context, env *function.Env, a A) (any, error) {
		o, own := a.settings(), *env
		ctx, release, err := function.Nested(ctx)
		defer release()
		err = cmp.Or(err, environment.Own(env.Environment, environment.StatesArgument, o.Saltenv),
			environment.Own(env.Environment, environment.PillarArgument, o.Pillarenv))
		switch {
		case err != nil:
			return nil, listed(err)
		case env.PillarErr != nil:
			return nil, listed(env.PillarErr, "The pillar failed to render, so no state was run:")
		}
		own.Test = env.Test || o.Test
		if o.Pillar.Len() > 0 {
			own.Pillar = value.DeepCopy(env.Pillar.Clone())
			value.Merge(own.Pillar, value.DeepCopy(o.Pillar), false)
		}
		v, err := call(ctx, &own, a)
		if _, hasReport := err.(*function.Failed); err != nil && !hasReport { //nolint:errorlint // One from deep in a template is not this call's report.
			return nil, listed(err)
		}
		return v, err
	}
}

// shown is scoped for a function that only shows states, whose templates may change nothing.
func shown[A interface{ settings() options }](view func(context.Context, *function.Env, A) (any, error)) func(context.Context, *function.Env, A) (any, error) {
	return scoped(func(ctx context.Context, env *function.Env, a A) (any, error) {
		env.Showing, env.Test = env.Showing || !env.Test, true
		ctx, denials := function.WithDenials(ctx)
		v, err := view(ctx, env, a)
		for _, warning := range deniedWarnings(denials) {
			env.Log.Warn().Msg(env.Secrets.Mask(warning)) // Salt's shape has no place for it.
		}
		return v, err
	})
}

func listed(err error, messages ...string) error {
	for _, one := range sls.Errors(err) {
		messages = append(messages, one.Error())
	}
	return &function.Failed{Value: value.ListOf(messages), Reason: err.Error()}
}

// nameList is a list of names, or one text with commas between them.
type nameList []string

func (n *nameList) UnmarshalArg(v any) error {
	for _, item := range oneOrMany(v) {
		if _, isDict := item.(*value.Dict); isDict {
			return fmt.Errorf("want names, not %.60s", value.Repr(item))
		}
		for name := range strings.SplitSeq(value.Str(item), ",") {
			if name = strings.TrimSpace(name); name != "" {
				*n = append(*n, name)
			}
		}
	}
	return nil
}
