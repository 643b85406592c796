package work

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/minion/internal/cache"
	"orch/minion/internal/hooks"
	"orch/minion/internal/journal"
	"orch/minion/internal/undo"
	"orch/proto"
)

// TestScenarios runs the scripts in testdata, in which a real worker meets a master that does as it is told:
//
//	start [REBOOT-COMMAND]             starts the minion, on $WORK as its data folder
//	shutdown                           stops it, and waits
//	offer JOB [OPTION] FUNCTION ARG... the options are -sealed, -hook, -denied and -faulty-tree
//	cancel JOB                         kills it
//	result [-provisional] JOB          waits for that result, and prints its status and return
//	stores true|false                  whether the master answers results from now on
//	hello                              prints the jobs and hooks that a hello would name
//	await FILE
func TestScenarios(t *testing.T) {
	machine := NewMachine()
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range map[string]func(*scene, []string){
		"start": (*scene).start, "shutdown": (*scene).shutdown, "offer": (*scene).offer, "cancel": (*scene).cancel,
		"result": (*scene).result, "stores": (*scene).stores, "hello": (*scene).hello, "await": (*scene).awaitFile,
	} {
		commands[name] = func(ts *testscript.TestScript, _ bool, words []string) {
			s := ts.Value("scene").(*scene)
			s.ts = ts
			command(s, words)
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: commands, Setup: func(env *testscript.Env) error {
		s := &scene{machine: machine, end: func() {}}
		env.Values["scene"] = s
		env.Defer(func() { s.end() })
		return nil
	}})
}

var testSeal = bytes.Repeat([]byte{7}, 32)

type scene struct {
	ts      *testscript.TestScript
	machine *Machine
	master  *scriptedMaster
	worker  *Worker
	end     func()
}

type scriptedMaster struct {
	answering // has no files

	mu      sync.Mutex
	denied  []string
	silent  bool
	results []*proto.Result
}

func (m *scriptedMaster) Call(ctx context.Context, method wire.Method, request, response protobuf.Message) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch request := request.(type) {
	case *proto.StartRequest:
		response.(*proto.StartResponse).GoAhead = !slices.Contains(m.denied, request.Job)
	case *proto.ContextRequest:
		panic("a fault in " + method)
	case *proto.Result:
		m.results = append(m.results, request)
		if m.silent {
			return context.Canceled
		}
	}
	return ctx.Err()
}

func (m *scriptedMaster) Tell(method wire.Method, request protobuf.Message) error {
	return m.Call(context.Background(), method, request, nil)
}

func (*scriptedMaster) AwaitOnline(context.Context) bool { return true }

func (*scriptedMaster) Redial(context.Context) bool { return true }

func (s *scene) start(words []string) {
	s.master = &scriptedMaster{}
	dir := s.ts.MkAbs(".")
	config := Config{ID: "w1", Uplink: s.master, Runner: s.machine.Runner, RebootCommand: strings.Join(words, " "), StopTimeout: time.Minute}
	config.Undo = undo.NewStore(s.ts.MkAbs("undo"), undo.DefaultLimit, nil)
	var owed []*proto.Result
	var err error
	config.Journal, owed, err = journal.Open(s.ts.MkAbs("journal"))
	s.ts.Check(err)
	config.Hooks, err = hooks.Open(s.ts.MkAbs("hooks"), true)
	s.ts.Check(err)
	config.Grains, err = s.machine.Grains.Open("w1", dir, dir)
	s.ts.Check(err)
	config.Cache, err = cache.Open(s.ts.MkAbs("files"), s.master)
	s.ts.Check(err)
	worker, err := New(config, owed)
	s.ts.Check(err)

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { worker.Run(ctx) })
	s.worker, s.end = worker, sync.OnceFunc(func() {
		stop()
		running.Wait()
		_ = config.Journal.Close()
	})
}

func (s *scene) shutdown([]string) { s.end() }

func (s *scene) offer(words []string) {
	offer, words := &proto.Offer{Job: words[0]}, words[1:]
	var option string
	if strings.HasPrefix(words[0], "-") {
		option, words = words[0], words[1:]
	}
	arguments, _ := value.Items(value.ListOf(words[1:]))
	var err error
	offer.Call, err = wire.NewCall(words[0], arguments, value.NewDict())
	s.ts.Check(err)
	switch option {
	case "-sealed":
		offer.Seal = testSeal
	case "-hook":
		offer.Call.Hook = &proto.HookRun{Migration: "v1-v2", Hook: "init"}
	case "-faulty-tree":
		offer.Snapshot = "any"
	case "-denied":
		s.master.mu.Lock()
		s.master.denied = append(s.master.denied, offer.Job)
		s.master.mu.Unlock()
	}
	s.worker.Order(&proto.Order{Kind: &proto.Order_Offer{Offer: offer}})
}

func (s *scene) cancel(words []string) {
	s.worker.Order(&proto.Order{Kind: &proto.Order_Kill{Kill: words[0]}})
}

func (s *scene) stores(words []string) {
	s.master.mu.Lock()
	defer s.master.mu.Unlock()
	s.master.silent = words[0] == "false"
}

func (s *scene) await(what string, condition func() bool) {
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.ts.Fatalf("%s never came", what)
		}
	}
}

func (s *scene) awaitFile(words []string) {
	s.await(words[0], func() bool {
		_, err := os.Stat(s.ts.MkAbs(words[0]))
		return err == nil
	})
}

func (s *scene) result(words []string) {
	var found *proto.Result
	s.await("the result", func() bool {
		s.master.mu.Lock()
		defer s.master.mu.Unlock()
		for _, result := range s.master.results {
			if result.Job == words[len(words)-1] && result.Provisional == (words[0] == "-provisional") {
				found = result
			}
		}
		return found != nil
	})
	encoded := found.Return
	if found.Sealed {
		plain, err := found.Unseal(testSeal)
		s.ts.Check(err)
		encoded = plain
	}
	returned, err := wire.Unmarshal(encoded)
	s.ts.Check(err)
	fmt.Fprintln(s.ts.Stdout(), found.Status.Word(), value.Str(returned))
}

func (s *scene) hello([]string) {
	hello := s.worker.Hello()
	slices.Sort(hello.Jobs)
	fmt.Fprintf(s.ts.Stdout(), "jobs: %s\nhooks: %d\n", strings.Join(hello.Jobs, " "), len(hello.Hooks.Done))
}
