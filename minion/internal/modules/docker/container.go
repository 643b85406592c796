package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type container struct {
	ID, Name, Image    string
	Config, HostConfig object
	Warnings           []string // only in the answer to its creation
	State              struct {
		Status          string
		Running, Paused bool
	}
	NetworkSettings struct {
		Networks endpoints
		Ports    object
	}
}

// findContainer goes by the name alone, where the daemon also takes the start of an ID.
func findContainer(ctx context.Context, name string) (*container, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	found, err := inspect[container](ctx, "/containers/"+name+"/json")
	if found == nil || found.Name != "/"+name {
		return nil, err
	}
	return found, nil
}

func (c *container) do(ctx context.Context, action string, query url.Values) error {
	return post(ctx, "/containers/"+c.ID+"/"+action, query, nil)
}

func (c *container) start(ctx context.Context) error {
	if c.State.Paused {
		return c.do(ctx, "unpause", nil)
	}
	return c.do(ctx, "start", nil)
}

func (c *container) stop(ctx context.Context, seconds *int) error {
	if seconds == nil {
		return c.do(ctx, "stop", nil)
	}
	return c.do(ctx, "stop", url.Values{"t": {strconv.Itoa(*seconds)}})
}

func (c *container) remove(ctx context.Context, seconds *int) error {
	if c.HostConfig["AutoRemove"] == true && c.State.Running { // The daemon removes it, and frees its name a moment later.
		if err := c.do(ctx, "rename", url.Values{"name": {"orch-" + rand.Text()}}); err != nil {
			return err
		}
		return c.stop(ctx, seconds)
	}
	if err := c.stop(ctx, seconds); err != nil {
		return err
	}
	return remove(ctx, "/containers/"+c.ID, false)
}

func transition(old, now string) *value.Dict { return value.NewDict("old", old, "new", now) }

type runningArgs struct {
	nameArgs
	Image       string `arg:"image,required" doc:"The image, which is pulled if it is not there."`
	Start       bool   `arg:"start" default:"true" doc:"With false, it is only created."`
	Force       bool   `arg:"force" doc:"Replace it in every run."`
	WatchAction string `arg:"watch_action" default:"force" doc:"What a watch does: force replaces it, and a signal such as SIGHUP is sent."`
	Shutdown    *int   `arg:"shutdown_timeout" doc:"Seconds that the old container has to stop."`
	settings
	Untranslated untranslated `arg:"skip_translate" doc:"May name ports, which has no effect."`

	Detach     any `arg:"detach" doc:"Has no effect."`
	Timeout    any `arg:"client_timeout" doc:"Has no effect."`
	Validate   any `arg:"validate_ip_addrs" doc:"Has no effect: the daemon checks them."`
	Collisions any `arg:"ignore_collisions" doc:"Has no effect: an argument in two spellings is refused."`
}

func running(ctx context.Context, _ *function.Env, args runningArgs) (state.Change, error) {
	_, configErr := args.config(nil)
	_, hostErr := args.hostConfig()
	if err := cmp.Or(configErr, hostErr); err != nil {
		return state.Change{}, err
	}
	have, err := findContainer(ctx, args.Name)
	if err != nil {
		return state.Change{}, err
	}
	change := state.Change{Summary: "create the container " + args.Name, Changes: value.NewDict("created", args.Name),
		Apply: func(ctx context.Context, done *state.Outcome) error { return args.replace(ctx, have, done) }}
	if have == nil {
		return change, nil
	}
	differences, err := args.differences(ctx, have)
	switch {
	case err != nil:
		return state.Change{}, err
	case len(differences) > 0:
		change.Summary, change.Changes = "replace the container "+args.Name, value.NewDict("replaced", value.ListOf(differences))
		return change, nil
	case !args.Start || have.State.Running && !have.State.Paused:
		return state.None("The container %s is as it should be", args.Name), nil
	}
	return state.Change{Summary: "start the container " + args.Name, Changes: value.NewDict("state", transition(have.State.Status, "running")),
		Apply: func(ctx context.Context, _ *state.Outcome) error { return have.start(ctx) }}, nil
}

// differences names no value, since a variable's may be a password.
func (a runningArgs) differences(ctx context.Context, have *container) ([]string, error) {
	if a.Force {
		return []string{"forced"}, nil
	}
	from, err := findImage(ctx, a.Image)
	if from == nil || from.ID != have.Image {
		return []string{"Image"}, err
	}
	// The daemon keeps the ID of a container whose namespace is shared.
	for _, mode := range []*string{&a.NetworkMode, &a.PidMode, &a.IpcMode} {
		if name, isShared := strings.CutPrefix(*mode, "container:"); isShared {
			other, err := findContainer(ctx, name)
			if err != nil {
				return nil, err
			} else if other != nil {
				*mode = "container:" + other.ID
			}
		}
	}
	config, _ := a.config(from.Config)
	host, _ := a.hostConfig()
	keys := slices.Concat(differing(have.Config, config), differing(have.HostConfig, host))
	if a.Networks != nil && !have.isOn(a.Networks, a.NetworkMode) {
		keys = append(keys, "Networks")
	}
	return keys, nil
}

// isOn reports whether the container is on these networks, and on no other but that of its mode.
func (c *container) isOn(wanted endpoints, mode string) bool {
	for name := range c.NetworkSettings.Networks {
		if _, isWanted := wanted[name]; !isWanted && name != mode && name != "bridge" {
			return false
		}
	}
	for name, want := range wanted {
		has, joined := c.NetworkSettings.Networks[name]
		lacks := func(alias string) bool { return !slices.Contains(has.Aliases, alias) }
		if !joined || has.IPAMConfig != want.IPAMConfig || slices.ContainsFunc(want.Aliases, lacks) {
			return false
		}
	}
	return true
}

// replace leaves the old container, which may be nil, as it is until the daemon has accepted the new one.
func (a runningArgs) replace(ctx context.Context, old *container, done *state.Outcome) error {
	draft, err := a.create(ctx)
	if err == nil && old != nil {
		err = old.remove(ctx, a.Shutdown)
	}
	if err != nil && draft.ID != "" {
		query := url.Values{"v": {"true"}} // With the volumes that were made for it.
		return errors.Join(err, call(context.WithoutCancel(ctx), http.MethodDelete, "/containers/"+draft.ID, query, nil, nil))
	} else if err != nil {
		return err
	}
	done.Changes = done.Changes.Clone() // They stand, even if it does not start.
	ctx = context.WithoutCancel(ctx)
	if err := draft.do(ctx, "rename", url.Values{"name": {a.Name}}); err != nil || !a.Start {
		return err
	}
	return draft.start(ctx)
}

func (a runningArgs) create(ctx context.Context) (*container, error) {
	draft := &container{}
	from, err := findImage(ctx, a.Image)
	if err == nil && from == nil {
		_, err = client(ctx, "pull", "--quiet", a.Image)
	}
	if err != nil {
		return draft, err
	}
	body, _ := a.config(nil)
	body["Image"] = a.Image
	body["HostConfig"], _ = a.hostConfig()
	if point, isFirst := a.Networks[a.NetworkMode]; isFirst {
		body["NetworkingConfig"] = object{"EndpointsConfig": endpoints{a.NetworkMode: point}}
	}
	if err := call(ctx, http.MethodPost, "/containers/create", url.Values{"name": {"orch-" + rand.Text()}}, body, draft); err != nil {
		return draft, err
	}
	for _, warning := range draft.Warnings {
		// It would differ from its state for ever, and be replaced in each run.
		if strings.Contains(warning, "discarded") {
			return draft, fmt.Errorf("take out the argument that Docker cannot honour here: %s", warning)
		}
	}
	for name, point := range a.Networks {
		// The daemon would miss it only at the start, when the old container is gone.
		if found, err := findNetwork(ctx, name); found == nil {
			return draft, cmp.Or(err, fmt.Errorf("there is no network %s", name))
		}
		if name == a.NetworkMode {
			continue
		}
		if err := post(ctx, "/networks/"+name+"/connect", nil, object{"Container": draft.ID, "EndpointConfig": point}); err != nil {
			return draft, err
		}
	}
	return draft, nil
}

func notified(ctx context.Context, env *function.Env, args runningArgs) (state.Change, error) {
	if args.WatchAction == "force" {
		args.Force = true
		return running(ctx, env, args)
	}
	return state.Change{Summary: "send " + args.WatchAction + " to " + args.Name, Changes: value.NewDict("signal", args.WatchAction),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			return post(ctx, "/containers/"+args.Name+"/kill", url.Values{"signal": {args.WatchAction}}, nil)
		}}, nil
}

type stoppedArgs struct {
	Name         string   `arg:"name" doc:"The container, unless there is a list."`
	Containers   []string `arg:"containers" doc:"Several containers."`
	Shutdown     *int     `arg:"shutdown_timeout" doc:"Seconds that each has to stop."`
	Unpause      bool     `arg:"unpause" doc:"Stop one that is paused too. Otherwise that is a failure."`
	ErrorMissing bool     `arg:"error_on_absent" default:"true" doc:"Fail if one is not there."`
}

func stopped(ctx context.Context, _ *function.Env, args stoppedArgs) (state.Change, error) {
	if args.Containers == nil {
		args.Containers = []string{args.Name}
	}
	var due []*container
	changes := value.NewDict()
	for _, name := range args.Containers {
		have, err := findContainer(ctx, name)
		switch {
		case err != nil:
			return state.Change{}, err
		case have == nil && args.ErrorMissing:
			return state.Change{}, process.MissingError("there is no container " + name + "; set error_on_absent to false if that is no failure")
		case have == nil || !have.State.Running:
			continue
		case have.State.Paused && !args.Unpause:
			return state.Change{}, fmt.Errorf("the container %s is paused; set unpause to stop it", name)
		}
		due = append(due, have)
		changes.Set(name, value.NewDict("state", transition(have.State.Status, "stopped")))
	}
	if due == nil {
		return state.None("Not running: %s", strings.Join(args.Containers, ", ")), nil
	}
	return state.Change{Summary: "stop " + strings.Join(args.Containers, ", "), Changes: changes,
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			for _, c := range due {
				if err := c.stop(ctx, args.Shutdown); err != nil {
					return err
				}
			}
			return nil
		}}, nil
}

type absentArgs struct {
	nameArgs
	Force bool `arg:"force" doc:"Stop it if it is running. Otherwise that is a failure."`
}

func containerAbsent(ctx context.Context, env *function.Env, args absentArgs) (state.Change, error) {
	have, err := findContainer(ctx, args.Name)
	if have == nil {
		return state.None("There is no container %s", args.Name), err
	}
	change := state.Change{Summary: "remove the container " + args.Name, Changes: value.NewDict("removed", args.Name),
		Apply: func(ctx context.Context, _ *state.Outcome) error { return have.remove(ctx, nil) }}
	if have.State.Running && !args.Force {
		err = fmt.Errorf("the container %s is running; stop it first, or set force", args.Name)
	}
	if err != nil && env.Test { // An earlier state may stop it.
		change.Warnings, err = []string{err.Error()}, nil
	}
	return change, err
}
