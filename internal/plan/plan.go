// Package plan turns a compiled SLS into steps, and checks their kinds and arguments.
package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/source/suggest"
	"orch/proto"
)

// Step is a step with its arguments bound.
type Step struct {
	ID, Kind, Position string
	*Common
	Spec Spec
	// Target is nil for a step that has none.
	Target     *Target
	Requisites []*proto.StepRequisite
}

// Errorf returns an error that says where the step is written.
func (s *Step) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", s.Position, s.Kind, fmt.Errorf(format, args...))
}

// Conduct returns that of an operation, and the zero one for any other step.
func (s *Step) Conduct() Conduct {
	if operation, operates := s.Spec.(Operation); operates {
		return operation.Conduct()
	}
	return Conduct{}
}

// Name returns the SLS name of a plan as an operator may type it.
func Name(typed string) string {
	name := strings.ReplaceAll(strings.TrimSuffix(typed, ".sls"), "/", ".")
	return "orch." + strings.TrimPrefix(name, "orch.")
}

// Load binds the steps of a plan that was rendered for node, or for none.
func (v *Vocabulary) Load(rendered *proto.RenderedPlan, node string) ([]*Step, error) {
	if rendered.Error != "" {
		return nil, errors.New(rendered.Error)
	}
	steps := make([]*Step, len(rendered.Steps))
	for i, written := range rendered.Steps {
		var err error
		if steps[i], err = v.load(written, node, steps[:i]); err != nil {
			return nil, err
		}
	}
	return steps, nil
}

// load returns the step, though not bound, even with an error.
func (v *Vocabulary) load(written *proto.RenderedStep, node string, earlier []*Step) (*Step, error) {
	s := &Step{ID: written.Id, Kind: written.Kind, Position: written.Position, Requisites: written.Requisites}
	return s, s.bind(v, written, node, earlier)
}

func (s *Step) bind(v *Vocabulary, written *proto.RenderedStep, node string, earlier []*Step) (err error) {
	bind, known := v.Kinds[s.Kind]
	if !known {
		hint := suggest.Hint(s.Kind, slices.Collect(maps.Keys(v.Kinds)))
		if hint == "" {
			hint = "; to run a state on nodes, put it in an SLS file and apply that with salt.state"
		}
		return fmt.Errorf("%s: %s is not a kind of step%s", s.Position, s.Kind, hint)
	}
	if s.Spec, err = bind(wire.DecodeDict(written.Args)); err != nil {
		return s.Errorf("%w", err)
	}
	if selection, selects := s.Spec.(*Select); selects {
		if err := oneOf("due", selection.Due, v.dues...); err != nil {
			return s.Errorf("%w", err)
		}
	}
	s.Common = s.Spec.common()
	if gate, isGate := s.Spec.(*Gate); isGate && gate.Step != "" {
		return s.follow(gate.Step, earlier)
	}
	if targeted, ok := s.Spec.(interface{ target() *Target }); ok {
		s.Target = targeted.target()
		if err := s.Target.resolve(node); err != nil {
			return s.Errorf("%w", err)
		}
	}
	return nil
}

// follow makes s wait for the earlier step that it names.
func (s *Step) follow(id string, earlier []*Step) error {
	var ids []string
	for i, step := range earlier {
		if step.ID == id {
			s.Requisites = append(slices.Clone(s.Requisites), &proto.StepRequisite{Kind: "require", Steps: []uint32{uint32(i)}})
			return nil
		}
		ids = append(ids, step.ID)
	}
	return s.Errorf("there is no step %q before this one%s", id, suggest.Hint(id, ids))
}
