package sls

import (
	"context"
	"maps"
	"slices"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// Inspection is all that can be learnt from SLS files, be they sound or not.
type Inspection struct {
	// Chunks holds those that could be read. Their requisites are sound only if there are no Errors.
	Chunks           []*Chunk
	Errors, Warnings []error
	// Files holds the paths of the SLS files that were read.
	Files []string
}

// Inspect is [Compile] for lint. It goes on after an error, and also warns of numbers that look like text.
func Inspect(ctx context.Context, env *function.Env, names []string, vars *value.Dict) Inspection {
	c := newCompiler(ctx, env, vars)
	c.load(names)
	c.applyExtensions()
	c.invertRequisites()
	chunks := c.link(c.chunks())
	files := slices.Sorted(maps.Keys(c.units))
	for _, file := range files {
		c.warnings = append(c.warnings, c.units[file].document.warnings()...)
	}
	for _, chunk := range chunks {
		for _, requisite := range chunk.Requisites {
			if requisite.Err != nil {
				c.errs = append(c.errs, requisite.Err)
			}
		}
	}
	return Inspection{Chunks: chunks, Errors: c.errs, Warnings: c.warnings, Files: files}
}

// InspectData renders one file of any mapping, such as a pillar's. It returns the warnings of [Inspect], or an error.
func InspectData(ctx context.Context, env *function.Env, name, path string) (warnings []error, err error) {
	_, rendered, err := newTree(ctx, env).mapping(file{name, path}, nil)
	return rendered.warnings(), err
}

func (d document) warnings() []error {
	var warnings []error
	for _, surprise := range d.surprises {
		warnings = append(warnings, d.at.origin(surprise.Line).Errorf("%s", surprise))
	}
	return warnings
}

// Find returns the paths of the files that an SLS name, or a pattern of them, stands for.
func Find(env *function.Env, name string) ([]string, error) {
	t := newTree(context.Background(), env)
	files, err := t.find(name)
	var paths []string
	for _, f := range files {
		paths = append(paths, f.path)
	}
	return paths, t.explain(name, err)
}
