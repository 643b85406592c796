package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/state"
)

type image struct {
	ID     string
	Config map[string]any
}

func findImage(ctx context.Context, reference string) (*image, error) {
	if reference == "" || reference[0] == '-' || path.Clean("/"+reference) != "/"+reference {
		return nil, fmt.Errorf("%q is not the name of an image", reference)
	}
	return inspect[image](ctx, "/images/"+reference+"/json")
}

type imageArgs struct {
	Name       string    `arg:"name,required" doc:"The image."`
	Tag        string    `arg:"tag" doc:"Its tag, unless the name has one; latest by default."`
	Build      disk.Path `arg:"build" doc:"A directory to build it from."`
	Dockerfile string    `arg:"dockerfile" doc:"The Dockerfile, from that directory."`
	Load       string    `arg:"load" doc:"An archive that holds it: salt://, http(s) or a path."`
	Force      bool      `arg:"force" doc:"Pull, build or load it in every run. It counts as a change only if that gives another image."`
	Timeout    any       `arg:"client_timeout" doc:"Has no effect."`
}

func (a imageArgs) reference() string {
	if strings.ContainsAny(path.Base(a.Name), ":@") {
		return a.Name
	}
	return a.Name + ":" + cmp.Or(a.Tag, "latest")
}

func imagePresent(ctx context.Context, env *function.Env, args imageArgs) (state.Change, error) {
	if args.Build != "" && args.Load != "" {
		return state.Change{}, errors.New("give only one of build and load")
	}
	reference := args.reference()
	if args.Tag != "" && !strings.HasSuffix(reference, ":"+args.Tag) {
		return state.Change{}, fmt.Errorf("%s already has a tag, and it is not %s", args.Name, args.Tag)
	}
	old, err := findImage(ctx, reference)
	if err != nil || old != nil && !args.Force {
		return state.None("The image %s is there", reference), err
	}
	change := state.Change{Summary: "get the image " + reference}
	if old == nil {
		change.Changes = value.NewDict("image", reference)
	}
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		if err := args.get(ctx, env); err != nil {
			return err
		}
		now, err := findImage(ctx, reference)
		switch {
		case now == nil:
			return cmp.Or(err, fmt.Errorf("that gave no image %s", reference))
		case old != nil && old.ID == now.ID:
			done.Comment = "The image " + reference + " is up to date"
		default:
			done.Changes = value.NewDict("image", reference)
		}
		return nil
	}
	return change, nil
}

func imageNotified(ctx context.Context, env *function.Env, args imageArgs) (state.Change, error) {
	args.Force = true
	return imagePresent(ctx, env, args)
}

func (a imageArgs) get(ctx context.Context, env *function.Env) error {
	arguments := []string{"pull", "--quiet", a.reference()}
	if a.Load != "" {
		return a.load(ctx, env)
	} else if a.Build != "" {
		file := filepath.Join(string(a.Build), cmp.Or(a.Dockerfile, "Dockerfile"))
		if filepath.IsAbs(a.Dockerfile) {
			file = a.Dockerfile
		}
		arguments = []string{"build", "--quiet", "--tag=" + a.reference(), "--file=" + file, string(a.Build)}
	}
	_, err := client(ctx, arguments...)
	return err
}

// load gives the name to the archive's image, if it holds just one.
func (a imageArgs) load(ctx context.Context, env *function.Env) error {
	source, err := fetch.Find(ctx, env, fetch.Unverified(a.Load))
	if err != nil {
		return err
	}
	defer source.Close()
	content, err := source.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	archive, err := os.CreateTemp(env.Node.CacheDir(), "image-")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	_, err = io.Copy(archive, content)
	if err := errors.Join(err, archive.Close()); err != nil {
		return err
	}
	out, err := client(ctx, "load", "--quiet", "--input="+archive.Name())
	if words := strings.Fields(out); err == nil && strings.Count(out, "Loaded image") == 1 {
		_, err = client(ctx, "tag", words[len(words)-1], a.reference())
	}
	return err
}

type imageAbsentArgs struct {
	Name   string   `arg:"name" doc:"The image, unless there is a list."`
	Images []string `arg:"images" doc:"Several images."`
	Force  bool     `arg:"force" doc:"Remove it even if a stopped container uses it."`
}

func imageAbsent(ctx context.Context, _ *function.Env, args imageAbsentArgs) (state.Change, error) {
	if args.Images == nil {
		args.Images = []string{args.Name}
	}
	var present []string
	for _, reference := range args.Images {
		if found, err := findImage(ctx, reference); err != nil {
			return state.Change{}, err
		} else if found != nil && !slices.Contains(present, reference) {
			present = append(present, reference)
		}
	}
	if present == nil {
		return state.None("The images are not there"), nil
	}
	return state.Change{Summary: "remove " + strings.Join(present, ", "), Changes: value.NewDict("removed", value.ListOf(present)),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			for _, reference := range present {
				if err := remove(ctx, "/images/"+reference, args.Force); err != nil {
					return err
				}
			}
			return nil
		}}, nil
}
