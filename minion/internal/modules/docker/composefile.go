package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/function"
	"orch/internal/salt/serializer"
	"orch/minion/internal/disk"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/state"
)

// write replaces the project's file, once compose has accepted the new text.
func (p project) write(ctx context.Context, env *function.Env, text string) error {
	if err := disk.MakeDirs(filepath.Dir(p.file()), disk.Perms{}); err != nil {
		return err
	}
	draft := disk.Sibling(p.file()) + ".yml"
	if err := os.WriteFile(draft, []byte(text), 0o600); err != nil {
		return err
	}
	defer os.Remove(draft)
	if _, err := (project{disk.Path(draft)}).compose(ctx, "config", "--quiet"); err != nil {
		return fmt.Errorf("%s is unchanged: %w", p.file(), err)
	}
	change, err := file.Editing(env, disk.Path(p.file()), func(string) (string, error) { return text, nil })
	if err != nil || change.Apply == nil {
		return err
	}
	return change.Apply(ctx, &state.Outcome{})
}

type createArgs struct {
	project
	Text string `arg:"docker_compose,required" doc:"The file's text."`
}

func composeCreate(ctx context.Context, env *function.Env, args createArgs) (any, error) {
	return succeeded("Wrote "+args.file(), nil), args.write(ctx, env, args.Text)
}

type serviceArgs struct {
	project
	Service string `arg:"service_name,required" doc:"The service."`
}

// valueAt returns the index of a key's value in a mapping, or -1.
func valueAt(mapping *yaml.Node, key string) int {
	for i := 1; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i-1].Value == key {
			return i
		}
	}
	return -1
}

// edit has change alter the mapping of services, in which at is this one's index or -1. The file keeps its comments.
func (a serviceArgs) edit(ctx context.Context, env *function.Env, change func(services *yaml.Node, at int) error) (any, error) {
	text, err := os.ReadFile(a.file())
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", a.file(), err)
	}
	if len(document.Content) == 0 || valueAt(document.Content[0], "services") < 0 {
		return nil, fmt.Errorf("%s has no services", a.file())
	}
	services := document.Content[0].Content[valueAt(document.Content[0], "services")]
	var before, after any
	if err := errors.Join(services.Decode(&before), change(services, valueAt(services, a.Service)), services.Decode(&after)); err != nil {
		return nil, err
	}
	if reflect.DeepEqual(before, after) {
		return succeeded(a.file()+" is as it should be", nil), nil
	}
	var edited strings.Builder
	encoder := yaml.NewEncoder(&edited)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(&document), encoder.Close()); err != nil {
		return nil, err
	}
	return succeeded("Changed the service "+a.Service, nil), a.write(ctx, env, edited.String())
}

type definitionArgs struct {
	serviceArgs
	Definition any `arg:"definition,required" doc:"The service, as a mapping or as YAML."`
}

func settingService(replace bool) func(context.Context, *function.Env, definitionArgs) (any, error) {
	return func(ctx context.Context, env *function.Env, args definitionArgs) (_ any, err error) {
		text, isText := args.Definition.(string)
		if !isText {
			if text, err = serializer.Dump("yaml", args.Definition, nil); err != nil {
				return nil, err
			}
		}
		var definition yaml.Node
		if err := yaml.Unmarshal([]byte(text), &definition); err != nil || len(definition.Content) == 0 {
			return nil, errors.Join(errors.New("the definition is not a service in YAML"), err)
		}
		return args.edit(ctx, env, func(services *yaml.Node, at int) error {
			if at < 0 {
				services.Kind, services.Tag = yaml.MappingNode, "!!map" // It may have been empty.
				services.Content = append(services.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: args.Service}, definition.Content[0])
				return nil
			}
			var have, want any
			if err := errors.Join(services.Content[at].Decode(&have), definition.Decode(&want)); err != nil {
				return err
			}
			if !replace && !reflect.DeepEqual(have, want) {
				return fmt.Errorf("%s has another service %s; use dockercompose.service_upsert to replace it", args.file(), args.Service)
			}
			services.Content[at] = definition.Content[0]
			return nil
		})
	}
}

func serviceRemove(ctx context.Context, env *function.Env, args serviceArgs) (any, error) {
	return args.edit(ctx, env, func(services *yaml.Node, at int) error {
		if at >= 0 {
			services.Content = slices.Delete(services.Content, at-1, at+1)
		}
		return nil
	})
}

type tagArgs struct {
	serviceArgs
	Tag string `arg:"tag,required" doc:"The tag."`
}

func serviceSetTag(ctx context.Context, env *function.Env, args tagArgs) (any, error) {
	return args.edit(ctx, env, func(services *yaml.Node, at int) error {
		if at < 0 || valueAt(services.Content[at], "image") < 0 {
			return fmt.Errorf("%s has no service %s with an image", args.file(), args.Service)
		}
		reference := services.Content[at].Content[valueAt(services.Content[at], "image")]
		if reference.Kind != yaml.ScalarNode || reference.Anchor != "" {
			return fmt.Errorf("the image of %s is shared through an anchor; change it in %s", args.Service, args.file())
		}
		repository, name := path.Split(reference.Value)
		name, _, _ = strings.Cut(strings.Replace(name, "@", ":", 1), ":")
		reference.Value = repository + name + ":" + args.Tag
		return nil
	})
}
