package runs

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/nats-io/nats.go"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/bus"
	"orch/master/internal/content"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/pki"
	"orch/master/internal/step"
	"orch/master/internal/store"
	"orch/proto"
)

// TestScenarios plays testdata/*.txtar on a driver with a real log, the nodes a, b and c, and the extension
// of balancer_test.go. A command that is refused prints why, and needs a `!`.
//
//	run PLAN [--limit TARGET] [--key KEY] [FLAG]...           the commands below are about this run
//	resume [NODE]..., approve, abort                          resume goes on without those nodes
//	until TEXT                                                wait for a line of progress, and print all so far
//	list, nodes                                               print each run's plan and status, and the nodes
//	set SETTING NODE, unset SETTING NODE                      change the balancer; a restart resets it
//	hold NODE, release NODE                                   as the operator ann
//	restart                                                   the master starts again from its log
func TestScenarios(t *testing.T) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range map[string]func(*scene, []string) error{
		"run": (*scene).run, "resume": order((*Driver).Resume), "approve": order((*Driver).Approve), "abort": order((*Driver).Abort),
		"until": (*scene).until, "list": (*scene).list, "nodes": (*scene).nodes, "set": (*scene).set, "unset": (*scene).unset, "restart": (*scene).restart,
		"hold": (*scene).hold, "release": (*scene).release,
	} {
		commands[name] = func(ts *testscript.TestScript, refused bool, words []string) {
			s := ts.Value("scene").(*scene)
			s.out = ts.Stdout()
			if err := command(s, words); (err != nil) != refused {
				ts.Fatalf("refused: %v", err)
			} else if refused {
				fmt.Fprintln(ts.Stderr(), err)
			}
		}
	}
	scripts, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			s := newScene(t)
			testscript.Run(t, testscript.Params{Files: []string{script}, Cmds: commands, Setup: func(env *testscript.Env) error {
				env.Values["scene"], s.states = s, filepath.Join(env.WorkDir, "states")
				return s.restart(nil)
			}})
		})
	}
}

type scene struct {
	t           *testing.T
	out         io.Writer
	dir, states string
	conn        *nats.Conn
	driver      *Driver
	stop        func()
	latest      string
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, dir: t.TempDir(), stop: func() {}}
	ca, err := pki.Open(filepath.Join(s.dir, "ca.pem"))
	require.NoError(t, err)
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: s.dir, TLS: ca.ServerTLS(), Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	s.conn, err = server.StoreConn()
	require.NoError(t, err)
	t.Cleanup(func() { s.stop() })
	return s
}

func (s *scene) restart([]string) error {
	s.stop()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s.stop = func() {
		cancel()
		running.Wait()
	}
	c := Config{Clock: &store.Clock{}, Extensions: []step.Extension{balancing()}, CutOff: func(string) {}, OtherHosts: func(*store.Tx) []string { return nil }}
	var err error
	if c.Store, err = store.Open(ctx, s.conn); err != nil {
		return err
	} else if c.Sealer, err = store.OpenSealer(filepath.Join(s.dir, "seal.key")); err != nil {
		return err
	}
	c.Feed = events.NewFeed(c.Store)
	c.Fleet = fleet.New(fleet.Config{Revoked: func(string) {}}, c.Store, c.Clock, c.Feed)
	c.Jobs = jobs.New(c.Store, c.Sealer, c.Clock, c.Fleet, c.Feed)
	trees := content.Config{Dir: filepath.Join(s.dir, "snapshots"), Shipped: fstest.MapFS{},
		Trees: &content.Trees{States: []string{s.states}, Private: s.dir}, Keyring: content.NewKeyring(c.Store, c.Sealer)}
	if c.Content, err = content.Open(ctx, trees, c.Fleet); err != nil {
		return err
	}
	isFirst := s.driver == nil
	s.driver = New(ctx, c)
	if err := c.Store.Load(ctx, c.Fleet, c.Jobs, s.driver, c.Feed); err != nil {
		return err
	}
	running.Go(func() { assert.NoError(s.t, c.Store.Run(ctx)) })
	for _, id := range []string{"a", "b", "c"} {
		if err := s.visit(id, isFirst); err != nil {
			return err
		}
	}
	c.Store.Submit(s.driver.Recover)
	return nil
}

// visit has a minion say hello and leave. Steps that act from the master need none.
func (s *scene) visit(id string, enrols bool) error {
	link := &bus.Link{Peer: wire.Peer{Kind: wire.Node, Name: id}}
	defer s.driver.Fleet.Left(link)
	grains, err := wire.Marshal(value.NewDict("os", "Debian"))
	return errors.Join(err, s.driver.Store.Update(func(tx *store.Tx) error {
		if enrols {
			key := &proto.Key{Id: id, PublicKey: id, Enrolment: id, Cluster: fleet.DefaultCluster, State: proto.KeyState_KEY_STATE_ACCEPTED}
			tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: key}})
		}
		_, err := s.driver.Fleet.Hello(tx, link, &proto.Hello{Session: "s", Grains: grains})
		return err
	}))
}

func (s *scene) run(words []string) error {
	request, flags := &proto.RunRequest{Plan: words[0]}, flag.NewFlagSet("run", flag.PanicOnError)
	flags.StringVar(&request.Limit, "limit", "", "")
	flags.StringVar(&request.IdempotencyKey, "key", "", "")
	flags.BoolVar(&request.Test, "test", false, "")
	flags.BoolVar(&request.SkipUnreachable, "skip-unreachable", false, "")
	flags.BoolVar(&request.Confirmed, "yes", false, "")
	if err := flags.Parse(words[1:]); err != nil {
		return err
	}
	response, err := s.driver.Start(s.t.Context(), "admin", request)
	if err == nil {
		s.latest = response.Run
	}
	return err
}

func order(give func(*Driver, context.Context, string, *proto.RunOrder) (*proto.RunOrderResponse, error)) func(*scene, []string) error {
	return func(s *scene, skip []string) error {
		_, err := give(s.driver, s.t.Context(), "admin", &proto.RunOrder{Run: s.latest, Skip: skip})
		return err
	}
}

func (s *scene) until(words []string) error {
	for request, seen := (&proto.RunWaitRequest{Run: s.latest, Wait: true}), false; !seen; {
		progress, err := s.driver.Wait(s.t.Context(), request)
		if err != nil {
			return err
		} else if len(progress.Events) == 0 {
			return fmt.Errorf("the run says no more: %v", progress.View)
		}
		for _, event := range progress.Events {
			fmt.Fprintln(s.out, event.Text)
		}
		request.Cursor = progress.Cursor
		seen = slices.ContainsFunc(progress.Events, func(event *proto.RunEvent) bool { return strings.Contains(event.Text, words[0]) })
	}
	return nil
}

func (s *scene) list([]string) error {
	list, err := s.driver.List(s.t.Context(), &proto.RunListRequest{})
	for _, summary := range list.Runs {
		fmt.Fprintln(s.out, summary.Plan, summary.Status.Word())
	}
	return err
}

func (s *scene) nodes([]string) error {
	for _, node := range s.driver.Fleet.Census().Nodes {
		fmt.Fprintln(s.out, node.ID())
	}
	return nil
}

func (s *scene) hold(words []string) error {
	_, err := s.driver.Fleet.Hold("ann", &proto.HoldRequest{Id: words[0], Reason: "an incident"})
	return err
}

func (s *scene) release(words []string) error {
	_, err := s.driver.Fleet.Release(words[0], func(*proto.Hold) error { return nil })
	return err
}

func (s *scene) set(words []string) error {
	env, err := s.driver.Env(s.t.Context(), "")
	if err == nil {
		balancerOf(env).settings.Store(strings.Join(words, " "), true)
	}
	return err
}

func (s *scene) unset(words []string) error {
	env, err := s.driver.Env(s.t.Context(), "")
	if err == nil {
		balancerOf(env).settings.Delete(strings.Join(words, " "))
	}
	return err
}
