package sls

import (
	"orch/internal/salt/environment"
	"orch/internal/salt/function"
)

// section returns the part of a top file that is for the job: its environment's if there is one, and else base.
func (r *topReader) section() string {
	if name := environment.Of(r.tree.env.Environment); r.sections[name] {
		return name
	}
	return environment.Base
}

// sortSections marks the entries of other environments. Sections are never merged.
func (r *topReader) sortSections() {
	own := r.section()
	for i := range r.entries {
		r.entries[i].foreign = r.entries[i].environment != own
	}
}

// isPassedOver reports whether an entry of another environment is surely not meant for this job. Salt would merge
// any other into it, so to leave that out unsaid would take states or pillar from a node that has had them.
func (e TopEntry) isPassedOver(env *function.Env) bool {
	return e.foreign && env.Environment != nil && (env.Environment.Chosen || e.Target.String() == "*")
}

func (e TopEntry) foreignError(env *function.Env) error {
	return e.Position.Errorf("this target is in the environment %q, and the job is in %s alone; "+
		"say which one the node is in, with `orchctl nodes set %s --env NAME`", e.environment, environment.Of(env.Environment), env.ID)
}

// IsForeign reports whether the entry is in another section than the job's.
func (e TopEntry) IsForeign() bool { return e.foreign }
