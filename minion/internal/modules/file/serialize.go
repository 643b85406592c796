package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/serializer"
	"orch/internal/salt/value"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
)

type serializeArgs struct {
	placement
	Dataset    any           `arg:"dataset" doc:"The data."`
	FromPillar string        `arg:"dataset_pillar" doc:"The pillar key that holds the data."`
	Format     string        `arg:"serializer|formatter" default:"yaml" doc:"yaml, json or toml."`
	Merge      bool          `arg:"merge_if_exists" doc:"Merge the data into what the file holds."`
	Options    []*value.Dict `arg:"serializer_opts" doc:"Any of indent and sort_keys; for JSON ensure_ascii and separators; for YAML default_flow_style, width, allow_unicode, explicit_start and explicit_end."`
}

func serialize(ctx context.Context, env *function.Env, args serializeArgs) (state.Change, error) {
	data, format := args.Dataset, strings.ToLower(args.Format)
	if args.FromPillar != "" {
		if value.Truthy(data) {
			return state.Change{}, errors.New("give only one of dataset and dataset_pillar")
		}
		var found bool
		if data, found = value.Lookup(env.Pillar, args.FromPillar, ":"); !found {
			return state.Change{}, fmt.Errorf("there is no pillar key %q", args.FromPillar)
		}
	}
	if data == nil {
		return state.Change{}, errors.New("give dataset or dataset_pillar")
	}
	args.merged, args.secret = args.Merge, env.Secrets.HeldIn(data)
	return args.look(ctx, env, true, func() (content, error) {
		if args.Merge {
			return args.merge(format, data)
		}
		text, err := serializer.Dump(format, data, args.options(format))
		if format == "toml" { // Salt ends it with a blank line.
			text += "\n"
		}
		return literal(endLine(text)), err
	})
}

// merge returns nil if the file has all of data.
func (a serializeArgs) merge(format string, data any) (content, error) {
	old, err := readText(string(a.Name))
	if unlessMissing(err) != nil {
		return nil, err
	}
	plain := lines.Plain(old)
	text, err := serializer.Merge(format, plain, data, a.options(format))
	if err != nil {
		return nil, fmt.Errorf("cannot merge into %s: %w", a.Name, err)
	}
	if text == plain {
		return nil, nil
	}
	return literal(lines.Restore(old, endLine(text))), nil
}

func (a serializeArgs) options(format string) *value.Dict {
	options := value.NewDict("default_flow_style", false, "allow_unicode", bool(a.Encoding))
	if format == "json" {
		options = value.NewDict("indent", 2, "sort_keys", true, "separators", value.NewList(",", ": "))
	}
	if format == "toml" {
		options = value.NewDict()
	}
	for _, given := range a.Options {
		options.Update(given)
	}
	return options
}
