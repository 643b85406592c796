package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
	"orch/proto"
)

// Exists reports whether a tree has the SLS of a name, or may have and cannot be read there.
func Exists(tree fs.FS, name string) bool {
	slashed := strings.ReplaceAll(name, ".", "/")
	return slices.ContainsFunc([]string{slashed + ".sls", slashed + "/init.sls", name + ".sls", name + "/init.sls"}, func(file string) bool {
		info, err := fs.Stat(tree, file)
		return err == nil && !info.IsDir() || source.IsUnreadable(err)
	})
}

// Render compiles and checks a plan that is about node, or about none. What is wrong with it is in its Error.
func (v *Vocabulary) Render(ctx context.Context, env *function.Env, name, node string, variables *value.Dict) *proto.RenderedPlan {
	program, err := sls.Compile(ctx, env, []string{name}, variables)
	var rendered *proto.RenderedPlan
	arguments := value.NewList()
	for i := 0; err == nil && i < len(program.Chunks); i++ {
		arguments.Append(program.Chunks[i].Args)
		err = cmp.Or(checkReported(env.Reported, program.Chunks[i]), checkEnvironment(env, program.Chunks[i]))
	}
	if err == nil {
		rendered, err = v.FromProgram(program, node)
	}
	if err != nil {
		return &proto.RenderedPlan{Sls: name, Error: strings.ToValidUTF8(env.Secrets.Mask(err.Error()), "?")}
	}
	rendered.Sls, rendered.Secrets, rendered.Reported = name, env.Secrets.Within(arguments), env.Reported.Within(arguments)
	return rendered
}

// checkEnvironment refuses a step that names another environment than the run's.
func checkEnvironment(env *function.Env, chunk *sls.Chunk) error {
	for _, argument := range []string{environment.StatesArgument, environment.PillarArgument} {
		if err := environment.Own(env.Environment, argument, chunk.Args.At(argument)); err != nil {
			return chunk.ArgPosition(argument).Errorf("%w", err)
		}
	}
	return nil
}

// CheckTop refuses a top file that gives env's node a missing SLS. One that does
// not render is left to the node, which has functions that the master lacks.
func CheckTop(ctx context.Context, env *function.Env) error {
	if _, err := sls.Top(ctx, env); err != nil {
		if _, unrendered := sls.ReadTop(ctx, env); unrendered == nil {
			return errors.New(env.Secrets.Mask(err.Error()))
		}
	}
	return nil
}

// FromProgram returns a program as a plan that is about node, or about none, and checks each step.
func (v *Vocabulary) FromProgram(program *sls.Program, node string) (*proto.RenderedPlan, error) {
	uses := map[string]int{}
	for _, chunk := range program.Chunks {
		uses[chunk.ID]++
	}
	rendered := &proto.RenderedPlan{}
	var steps []*Step
	var faults []error
	for _, chunk := range program.Chunks {
		written, err := fromChunk(chunk)
		if err != nil {
			return nil, err
		}
		// "names", or a second module, makes several steps of one ID.
		if uses[chunk.ID] > 1 {
			written.Id = fmt.Sprintf("%s (%s %s)", chunk.ID, written.Kind, chunk.Name)
		}
		step, err := v.load(written, node, steps)
		if unknown, is := errors.AsType[*unknownArgument](err); is && chunk.Args.Has(unknown.name) {
			err = chunk.ArgPosition(unknown.name).Errorf("%s has no argument %q%s", written.Kind, unknown.name, unknown.hint)
		}
		rendered.Steps, steps, faults = append(rendered.Steps, written), append(steps, step), append(faults, err)
	}
	return rendered, errors.Join(faults...)
}

func fromChunk(chunk *sls.Chunk) (written *proto.RenderedStep, err error) {
	written = &proto.RenderedStep{Id: strings.ToValidUTF8(chunk.ID, "?"), Kind: chunk.Module + "." + chunk.Function, Position: chunk.Position.String()}
	for _, requisite := range chunk.Requisites {
		if requisite.Kind == "prereq" || requisite.Kind == "listen" {
			return nil, chunk.Position.Errorf("a step cannot have the requisite %s; use require or onchanges", requisite.Kind)
		}
		ordered := &proto.StepRequisite{Kind: requisite.Kind}
		for _, target := range requisite.Targets {
			ordered.Steps = append(ordered.Steps, uint32(target))
		}
		written.Requisites = append(written.Requisites, ordered)
	}
	if written.Args, err = wire.Encode(chunk.Args); err != nil {
		return nil, chunk.Position.Errorf("%w", err)
	}
	return written, nil
}
