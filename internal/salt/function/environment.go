package function

import (
	"slices"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
)

// checkEnvironment refuses a call whose saltenv or pillarenv names another than the job's, which is all that it can see.
func (e *Env) checkEnvironment(params []args.Param, positional []any, keywords *value.Dict) error {
	if e == nil || e.Environment == nil {
		return nil
	}
	for i, param := range params {
		if strings.HasPrefix(param.Name, "*") {
			positional = nil
		}
		if !slices.Contains([]string{environment.StatesArgument, environment.PillarArgument}, param.Name) {
			continue
		}
		given := keywords.At(param.Name)
		if i < len(positional) {
			given = positional[i]
		}
		if err := environment.Own(e.Environment, param.Name, given); err != nil {
			return err
		}
	}
	return nil
}

// chosenEnvironment returns opts.saltenv and opts.pillarenv, which in Salt are None until someone sets them.
func (e *Env) chosenEnvironment() (states, pillar any) {
	if e.Environment.GetChosen() {
		states = e.Environment.States
	}
	if name := e.Environment.GetPillar(); e.Environment.GetChosen() || name != "" && name != environment.Base {
		pillar = name
	}
	return states, pillar
}
