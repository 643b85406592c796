package sls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/mark/standin"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// PillarOptions says how far the node is trusted. The zero value trusts it.
type PillarOptions struct {
	// Restrict keeps a node from choosing its own pillar: the top file sees and
	// matches only its ID, its assigned grains and HarmlessGrains. Errors then
	// leave out the text of their line, which may be meant for another node.
	Restrict       bool
	HarmlessGrains []string
}

// Pillar renders the node's pillar from the tree env.Files, and adds what is tagged !secret to env.Secrets.
func Pillar(ctx context.Context, env *function.Env, options PillarOptions) (*value.Dict, error) {
	env.InPillar = true
	entries, err := options.top(ctx, env)
	if err != nil {
		return nil, options.withoutLines(err)
	}
	slices.SortStableFunc(entries, func(a, b TopEntry) int { return cmp.Compare(a.order, b.order) })
	r := pillarReader{tree: newTree(ctx, env), own: map[string]*value.Dict{}}
	pillar := value.NewDict()
	done := map[string]bool{}
	for _, entry := range entries {
		for _, name := range entry.Names {
			if done[name.Name] {
				continue
			}
			files, err := r.tree.find(name.Name)
			if err != nil && (!entry.IgnoreMissing || !errors.Is(err, errNoSLS)) {
				r.errs = append(r.errs, name.Position.Errorf("%w", r.tree.explain(name.Name, err)))
			}
			for _, f := range files {
				value.Merge(pillar, value.DeepCopy(r.read(f, nil)), false)
			}
			done[name.Name] = true
		}
	}
	if len(r.errs) > 0 {
		return nil, options.withoutLines(errors.Join(r.errs...))
	}
	return pillar, nil
}

// withoutLines removes from errors the text of the lines that must not be shown.
func (o PillarOptions) withoutLines(err error) error {
	var errs []error
	for _, err := range Errors(err) {
		if fault, ok := errors.AsType[*source.Error](err); ok && (o.Restrict || strings.Contains(fault.Position.Text, "!secret")) {
			err = source.Position{File: fault.Position.File, Line: fault.Position.Line}.Errorf("%w", fault.Err)
		}
		errs = append(errs, fmt.Errorf("pillar: %w", err))
	}
	return errors.Join(errs...)
}

// Errors returns the errors that err joins, or err alone.
func Errors(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var errs []error
	for _, err := range joined.Unwrap() {
		errs = append(errs, Errors(err)...)
	}
	return errs
}

var errReportedKey = errors.New("what a node reported cannot be a top-level key of the pillar; put it under a key of your own")

type pillarReader struct {
	tree *tree
	// own holds what each file that was rendered sets itself. As in Salt, that is what a second include of it gives.
	own  map[string]*value.Dict
	errs []error
}

// read returns a file's data, laid over that of its includes.
func (r *pillarReader) read(f file, defaults *value.Dict) *value.Dict {
	body, rendered, err := r.tree.mapping(f, defaults)
	if err != nil {
		r.errs = append(r.errs, err)
	}
	for m, at := range rendered.at.members(body) {
		if r.tree.env.Reported.IsAll(m.key) {
			r.errs = append(r.errs, at.errorf("%w", errReportedKey))
		}
	}
	own := body.Clone()
	r.own[f.path] = own
	includes, found := own.Delete("include")
	if !found {
		return own
	}
	at := rendered.at.child(slices.Index(body.Keys(), any("include")))
	items, ok := value.Items(includes)
	if !ok {
		r.errs = append(r.errs, at.errorf("include must be a list, but it is %s", describe(includes)))
	}
	data := value.NewDict()
	for i, item := range items {
		if err := r.include(data, f, item, defaults); err != nil {
			r.errs = append(r.errs, at.child(i).errorf("%w", err))
		}
	}
	value.Merge(data, value.DeepCopy(own), false)
	return data
}

// include merges one entry of an include into data.
func (r *pillarReader) include(data *value.Dict, from file, item any, defaults *value.Dict) error {
	var key any
	if m, ok := sole(item); ok {
		options, ok := m.value.(*value.Dict)
		if !ok {
			return fmt.Errorf("the options of an include must be a mapping of defaults and key, but they are %s", describe(m.value))
		}
		if defaults, ok = options.At("defaults").(*value.Dict); !ok && options.At("defaults") != nil {
			return fmt.Errorf("defaults must be a mapping, but it is %s", describe(options.At("defaults")))
		}
		item, key = m.key, options.At("key")
		shadow, _ := r.tree.env.Reported.Shadow(value.Str(key))
		if top, _, _ := strings.Cut(shadow, ":"); top == standin.Word {
			return errReportedKey
		}
	}
	name, ok := item.(string)
	if !ok {
		return fmt.Errorf("an include must be the name of an SLS, but it is %s", describe(item))
	}
	name, err := absolute(name, from)
	if err != nil {
		return err
	}
	files, err := r.tree.find(name)
	for _, f := range files {
		included, rendered := r.own[f.path]
		if !rendered {
			included = r.read(f, defaults)
		}
		if included = value.DeepCopy(included); included.Len() > 0 && value.Truthy(key) {
			for _, level := range slices.Backward(strings.Split(value.Str(key), ":")) {
				included = value.NewDict(level, included)
			}
		}
		value.Merge(data, included, false)
	}
	return r.tree.explain(name, err)
}
