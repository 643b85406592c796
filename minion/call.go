package minion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/serializer"
	"orch/internal/salt/sls"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/minion/internal/confine"
	"orch/minion/internal/grains"
	"orch/minion/internal/runner"
	"orch/proto"
)

// The exit statuses of [Call], which are salt-call's.
const (
	callFailed     = 1
	callMisused    = 2
	callNoFunction = 255
)

// CallConfig says where [Call] finds things, and where it writes.
type CallConfig struct {
	// ID is the node's ID. The default is the one in DataDir, or else the host's name.
	ID string
	// ConfigDir holds the file "grains". Without a DataDir, that also receives the grains that the call sets.
	ConfigDir string
	// DataDir, if set, is the minion's. The call then shares its ID and the grains that jobs set.
	DataDir string
	// FileRoot and PillarRoot are the state tree and the pillar tree.
	FileRoot, PillarRoot tree.Dir
	// Ignore is what is no part of them.
	Ignore tree.Ignore
	// RebootCommand is the shell command that reboots the node.
	RebootCommand string
	// Format is "json", "yaml", or "text" for people.
	Format string
	// Color and Verbose apply to text. Verbose also lists the states that had nothing to do.
	Color, Verbose bool
	Stdout, Stderr io.Writer
	Log            zerolog.Logger
	// WithMaster has the minion that is running in DataDir make the call, with the master's tree and its own settings.
	WithMaster bool
}

// Call runs one function on this node, writes its result, and returns
// an exit status. words are its arguments, as ARG or KEY=VALUE.
func Call(ctx context.Context, config CallConfig, name string, words []string) int {
	status, err := config.call(ctx, name, words)
	if err != nil {
		fmt.Fprintln(config.Stderr, "orch-minion:", display.Text(err.Error()))
	}
	return status
}

func (c CallConfig) call(ctx context.Context, name string, words []string) (status int, err error) {
	if !slices.Contains([]string{"text", "json", "yaml"}, c.Format) {
		return callMisused, fmt.Errorf("--out is text, json or yaml, not %q", c.Format)
	}
	positional, keywords, err := saltyaml.ParseArgs(words)
	if err != nil {
		return callMisused, err
	}
	functions := runner.New()
	if c.WithMaster && confine.Inside() && !functions.ReadOnly(name) {
		return callFailed, fmt.Errorf("%s may change the node, so a command that a test runs cannot have the minion call it", name)
	} else if c.WithMaster {
		return c.callWithMaster(ctx, name, positional, keywords)
	}
	cache, release, err := localCache()
	if err != nil {
		return callFailed, err
	}
	defer release()
	node := &localNode{cacheDir: cache, rebootCommand: c.RebootCommand}
	env, err := c.env(node)
	if err != nil {
		return callFailed, err
	}
	functions.Prepare(env)
	defer functions.OpenPython(ctx, env)()
	onlyLooks := functions.OnlyLooks(name, keywords)
	if err := node.useTreeGrains(ctx, functions, env, onlyLooks); err != nil && runner.NeedsTreeGrains(name) {
		return callFailed, err
	}
	c.renderPillar(ctx, env, onlyLooks)
	if _, err := env.Find(name); err != nil {
		return callNoFunction, errors.New(env.Secrets.Mask(err.Error()))
	}

	result := functions.Run(ctx, env, name, positional, keywords)
	err = c.show(result.Value, result.Errored)
	for _, action := range node.afterJob {
		err = errors.Join(err, action(ctx))
	}
	if err != nil || !result.OK {
		return callFailed, err
	}
	return 0, nil
}

func (c CallConfig) callWithMaster(ctx context.Context, name string, positional []any, keywords *value.Dict) (status int, err error) {
	call, err := wire.NewCall(name, positional, keywords)
	if err != nil {
		return callMisused, err
	}
	answer, err := askMinion(ctx, c.DataDir, call)
	if err != nil {
		return callFailed, err
	}
	returned, err := wire.Unmarshal(answer.Result.GetReturn())
	if err == nil {
		err = c.show(returned, answer.Errored)
	}
	if answer.NoFunction {
		return callNoFunction, err
	} else if err != nil || answer.Result.GetStatus() != proto.NodeStatus_NODE_STATUS_OK {
		return callFailed, err
	}
	return 0, nil
}

// show writes what a function gave, unless that is only the message of an error.
func (c CallConfig) show(returned any, errored bool) error {
	if message, isText := returned.(string); isText && errored {
		return errors.New(message)
	}
	return c.write(returned)
}

func (c CallConfig) env(node *localNode) (env *function.Env, err error) {
	if c.ID == "" && c.DataDir != "" {
		c.ID = Config{DataDir: c.DataDir}.rememberedID()
	}
	if c.ID == "" {
		if c.ID, err = os.Hostname(); err != nil {
			return nil, err
		}
	}
	if node.grains, err = grains.NewMachine().Open(c.ID, c.ConfigDir, c.DataDir); err != nil {
		return nil, err
	}
	node.grains.UseTree(nil) // Those that the minion keeps came from another tree.
	env = &function.Env{ID: c.ID, Files: c.FileRoot.Without(c.Ignore), Node: node, Log: c.Log}
	env.Grains, err = node.grains.Gather()
	return env, err
}

func (c CallConfig) renderPillar(ctx context.Context, env *function.Env, onlyLooks bool) {
	forPillar := *env
	forPillar.Test, forPillar.Showing = onlyLooks, onlyLooks
	forPillar.Files, forPillar.Grains = c.PillarRoot.Without(c.Ignore), value.DeepCopy(env.Grains)
	env.Pillar, env.PillarErr = sls.Pillar(ctx, &forPillar, sls.PillarOptions{})
	if env.PillarErr != nil {
		c.Log.Warn().Msg(display.Text(env.Secrets.Mask("the pillar failed to render: " + env.PillarErr.Error())))
	}
}

func (c CallConfig) write(v any) (err error) {
	var text string
	switch document := value.NewDict("local", v); c.Format {
	case "json":
		text, err = serializer.Dump("json", document, value.NewDict("indent", 4))
		text += "\n"
	case "yaml":
		text, err = saltyaml.Dump(document, saltyaml.DumpOptions{})
	default:
		if _, err = io.WriteString(c.Stdout, "local:\n"); err == nil {
			display.Value(c.Stdout, v, display.Options{Color: c.Color, Verbose: c.Verbose, Indent: 4})
		}
	}
	if err == nil {
		_, err = io.WriteString(c.Stdout, text)
	}
	return err
}

// localCache returns the user's folder for downloads, or a temporary one for a user without a home.
func localCache() (folder string, release func(), err error) {
	if home, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(home, "orch"), 0o700) == nil {
		return filepath.Join(home, "orch"), func() {}, nil
	}
	folder, err = os.MkdirTemp("", "orch-call-")
	return folder, func() { _ = os.RemoveAll(folder) }, err
}

// localNode is the [function.Node] of a call.
type localNode struct {
	grains                  *grains.Store
	cacheDir, rebootCommand string

	mu       sync.Mutex
	afterJob []func(context.Context) error
}

func (n *localNode) SetGrain(key string, v any) error   { return n.grains.Set(key, v) }
func (n *localNode) DeleteGrain(key string) error       { return n.grains.Delete(key) }
func (n *localNode) ReloadGrains() (*value.Dict, error) { return n.grains.Gather() }
func (n *localNode) Master() string                     { return n.grains.Master }
func (n *localNode) CacheDir() string                   { return n.cacheDir }
func (n *localNode) RebootCommand() string              { return n.rebootCommand }

func (n *localNode) useTreeGrains(ctx context.Context, functions *runner.Runner, env *function.Env, isTest bool) error {
	own, err := n.grains.WithoutTree()
	if err != nil {
		return err
	}
	found, err := functions.TreeGrains(ctx, env, own, isTest)
	if found == nil {
		return err
	}
	n.grains.UseTree(found)
	env.Grains, err = n.grains.Gather()
	return err
}

func (n *localNode) AfterJob(action func(context.Context) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.afterJob = append(n.afterJob, action)
}
