package sls

import (
	"context"
	"errors"
	"slices"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// LowOfPart returns the lowstate of SLS files that may be applied only together with others.
// So an extend or a requisite whose target is not among them is logged, and is no error.
func LowOfPart(ctx context.Context, env *function.Env, names []string) (*value.List, error) {
	c := newCompiler(ctx, env, nil)
	c.load(names)
	program := &Program{}
	link := func() { program.Chunks = c.link(c.chunks()) }
	for _, stage := range []func(){c.applyExtensions, c.invertRequisites, link} {
		if len(c.errs) == 0 {
			stage()
			c.logMissingTargets()
		}
	}
	if len(c.errs) > 0 {
		return nil, c.err()
	}
	return program.Lowstate(), nil
}

// logMissingTargets moves those errors to the log.
func (c *compiler) logMissingTargets() {
	env := c.tree.env
	c.errs = slices.DeleteFunc(c.errs, func(err error) bool {
		_, isMissing := errors.AsType[NoTargetError](err)
		if isMissing {
			env.Log.Warn().Msgf("these SLS files cannot be applied alone: %q", env.Secrets.Mask(err.Error()))
		}
		return isMissing
	})
}
