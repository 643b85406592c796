package orchestrate_test

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"orch/internal/rpc/wire"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/orchestrate"
	"orch/proto"
)

// TestScenarios plays testdata/*.txtar, once as written and once with a master that
// dies after every record. Both must tell the same story. UPDATE=1 rewrites what they expect.
//
//	node ID [ROLE]... [GRAIN=VALUE]...     enrol or change a node; "hosts-master" marks the master's host,
//	                                       and "cannot-undo" a minion of the first release
//	down ID, up ID, forget ID              its minion leaves or returns, or its key is deleted
//	on NODE CALL OUTCOME [TEXT]            what nodes do with calls; both may be globs. OUTCOME is a status,
//	                                       or unchanged, false, hold, differs, or for a reboot vanish or ignore
//	finish NODE                            let the node's held job succeed
//	elapse [deadline]                      the shortest wait is over, or the longest
//	event TAG ID
//	window open, window closed             the maintenance window
//	run, resume, pause, approve, abort     as orchctl has them
//	effects, show, preview, migrations     print what was done to nodes since last asked, and the views
//
// Each of the commands that make something happen prints the run's new lines of progress.
func TestScenarios(t *testing.T) {
	for name, crashes := range map[string]bool{"steady": false, "crashing": true} {
		t.Run(name, func(t *testing.T) {
			testscript.Run(t, testscript.Params{
				Dir: "testdata", UpdateScripts: os.Getenv("UPDATE") != "" && !crashes, Cmds: commands(),
				Setup: func(env *testscript.Env) error {
					s := newSimulator()
					s.crashes = func(int) bool { return crashes }
					env.Values["scenario"] = &scenario{simulator: s}
					return nil
				},
			})
		})
	}
}

type scenario struct {
	*simulator
	ts   *testscript.TestScript
	out  io.Writer
	told int // how many lines of progress have been printed
}

func commands() map[string]func(*testscript.TestScript, bool, []string) {
	order := func(entry *proto.RunEntry) func(*scenario, []string) error {
		return func(s *scenario, _ []string) error { return s.order(&proto.RunEntry{Fact: entry.Fact}) }
	}
	all := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range map[string]func(*scenario, []string) error{
		"node": (*scenario).enrol, "down": connect(false), "up": connect(true), "forget": (*scenario).forget,
		"on": (*scenario).on, "finish": (*scenario).finish, "elapse": (*scenario).wait, "event": (*scenario).event,
		"window": (*scenario).window, "run": (*scenario).begin, "resume": (*scenario).resume,
		"pause":   order(&proto.RunEntry{Fact: &proto.RunEntry_Paused{Paused: true}}),
		"approve": order(&proto.RunEntry{Fact: &proto.RunEntry_Approved{Approved: true}}),
		"abort":   order(&proto.RunEntry{Fact: &proto.RunEntry_Aborted{Aborted: true}}),
		"effects": (*scenario).printEffects, "show": (*scenario).show, "preview": (*scenario).preview, "migrations": (*scenario).migrations,
	} {
		all[name] = func(ts *testscript.TestScript, refused bool, args []string) {
			s := ts.Value("scenario").(*scenario)
			s.ts, s.out = ts, ts.Stdout()
			err := command(s, args)
			if (err != nil) != refused {
				ts.Fatalf("refused: %v", err)
			} else if refused {
				fmt.Fprintln(ts.Stderr(), err)
			}
			s.tell()
		}
	}
	return all
}

func (s *scenario) tell() {
	if s.run == nil {
		return
	}
	s.settle()
	for _, event := range s.run.Events()[s.told:] {
		fmt.Fprintln(s.out, event.Text)
	}
	s.told = len(s.run.Events())
}

func (s *scenario) enrol(args []string) error {
	node := s.node(args[0])
	for _, word := range args[1:] {
		switch key, text, isGrain := strings.Cut(word, "="); {
		case isGrain:
			node.Grains.Set(key, saltyaml.ParseArg(text))
		case word == "cannot-undo":
			node.CannotUndo = true
		case word == "hosts-master":
			node.HostsMaster = true
		default:
			node.Grains.At("roles").(*value.List).Append(word)
		}
	}
	return nil
}

func connect(connected bool) func(*scenario, []string) error {
	return func(s *scenario, args []string) error {
		s.node(args[0]).Connected = connected
		return nil
	}
}

func (s *scenario) forget(args []string) error {
	s.nodes = slices.DeleteFunc(s.nodes, func(node *orchestrate.Node) bool { return node.ID == args[0] })
	return nil
}

func (s *scenario) on(args []string) error {
	s.rules = append(s.rules, rule{args[0], args[1], args[2], strings.Join(args[3:], " ")})
	return nil
}

func (s *scenario) finish(args []string) error {
	at := slices.IndexFunc(s.held, func(t task) bool { return t.node == args[0] })
	if at < 0 {
		return fmt.Errorf("%s has no job in hand", args[0])
	}
	if held := s.held[at]; len(args) == 1 {
		s.rules = append(s.rules, rule{held.node, describe(held.job), "ok", ""})
	} else {
		s.rules = append(s.rules, rule{held.node, describe(held.job), args[1], ""})
	}
	s.tasks = append(s.tasks, s.held[at])
	s.held = slices.Delete(s.held, at, at+1)
	return nil
}

func (s *scenario) wait(args []string) error {
	s.elapse(len(args) > 0)
	return nil
}

func (s *scenario) event(args []string) error {
	data, err := wire.Encode(value.NewDict("id", args[1]))
	s.record(&proto.RunEntry{Fact: &proto.RunEntry_Event{Event: &proto.SeenEvent{Tag: args[0], Data: data}}})
	return err
}

// pin reads states/ and pillar.yaml as they are now.
func (s *scenario) pin() {
	s.tree = must(snapshot(s.ts.MkAbs("states")))
	if text, err := os.ReadFile(s.ts.MkAbs("pillar.yaml")); err == nil {
		s.pillar = must(saltyaml.Load(string(text))).(*value.Dict)
	}
}

func (s *scenario) request(args []string) *proto.RunRequest {
	request, flags := &proto.RunRequest{Plan: args[0]}, flag.NewFlagSet("run", flag.PanicOnError)
	flags.BoolVar(&request.Test, "test", false, "")
	flags.BoolVar(&request.SkipUnreachable, "skip-unreachable", false, "")
	flags.BoolVar(&request.Confirmed, "yes", false, "")
	flags.StringVar(&request.Limit, "limit", "", "")
	flags.Func("pillar", "", func(text string) error {
		value.Merge(s.pillar, must(saltyaml.Load(text)).(*value.Dict), false)
		return nil
	})
	s.pin()
	s.ts.Check(flags.Parse(args[1:]))
	return request
}

func (s *scenario) begin(args []string) error {
	err := s.start(s.request(args))
	if err == nil {
		s.told = 0
	}
	return err
}

func (s *scenario) resume(args []string) error {
	order := &proto.RunOrder{}
	if len(args) > 0 {
		order.Skip = args[1:]
	}
	s.pin()
	resumed, _, err := s.run.Revision(order)(s.world())
	if err != nil {
		return err
	}
	return s.order(&proto.RunEntry{Fact: &proto.RunEntry_Resumed{Resumed: resumed}})
}

func (s *scenario) printEffects([]string) error {
	for _, effect := range s.effects {
		fmt.Fprintln(s.out, effect)
	}
	s.effects = nil
	return nil
}

func (s *scenario) show([]string) error {
	view := s.run.View(proto.RunWaitRequest_FULL)
	fmt.Fprintln(s.out, strings.TrimSpace(view.Summary.Status.Word()+" "+view.Reason))
	for _, step := range view.Steps {
		fmt.Fprintf(s.out, "%s: %s\n", step.Id, step.Status.Word())
		for _, node := range step.Nodes {
			status := node.Status.Word()
			if node.RolledBack {
				status += " rolled_back"
			}
			fmt.Fprintln(s.out, " ", strings.Join(strings.Fields(node.Node+" "+status+" "+node.Step+" "+node.Comment), " "))
			for _, change := range node.Changes {
				fmt.Fprintln(s.out, "   ", change)
			}
		}
	}
	if view.Next != "" {
		fmt.Fprintln(s.out, "next:", view.Next)
	}
	return nil
}

func (s *scenario) preview(args []string) error {
	request := s.request(args)
	started, locks, err := orchestrate.Prepare(s.world(), request)
	if err != nil {
		return err
	}
	for _, step := range started.Preview.Steps {
		if len(step.Nodes) > 0 {
			fmt.Fprintf(s.out, "%s: %v, window %d\n", step.Id, step.Nodes, step.Window)
		}
	}
	for _, disruption := range started.Preview.Disruptions {
		fmt.Fprintf(s.out, "%s %s, only if needed: %t\n", disruption.Action, disruption.Node, disruption.IfNeeded)
	}
	for _, warning := range started.Preview.Warnings {
		fmt.Fprintln(s.out, "warning:", warning)
	}
	fmt.Fprintf(s.out, "migrations: %v\nlocks: %v\n", started.Preview.Migrations, locks)
	return nil
}

func (s *scenario) migrations([]string) error {
	s.pin()
	for _, m := range orchestrate.Migrations(s.world()).Migrations {
		for _, node := range m.Nodes {
			fmt.Fprintf(s.out, "%s %s %s %v\n", m.Name, node.Node, node.Status.Word(), node.Pending)
		}
	}
	return nil
}
