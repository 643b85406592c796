package orchestrate_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/kubernetes/planning"
	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/review"
	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/glob"
	"orch/internal/salt/jinja"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/orchestrate"
	"orch/proto"
)

// simulator is a master and its nodes in memory. Like the real ones, it knows a job by its ID.
type simulator struct {
	nodes  []*orchestrate.Node
	rules  []rule
	tree   fstest.MapFS
	pillar *value.Dict
	ledger migration.Ledger
	// crashes says whether the master dies after so many records, before it has acted on the last.
	crashes func(records int) bool

	now     time.Duration
	runs    int
	run     *orchestrate.Run
	journal [][]byte
	asks    []orchestrate.Ask // not yet served; lost in a crash
	alarms  []alarm           // lost in a crash too
	jobs    map[string]bool
	tasks   []task
	held    []task
	// operations holds the IDs of the tasks that are the master's own.
	operations map[string]bool
	// effects is everything that was done to a node.
	effects []string
	// sent is the call of each job that was to be undoable.
	sent map[string]string
	// closed is set outside the maintenance window.
	closed bool

	vocabulary *plan.Vocabulary
	functions  function.Table
	templates  *jinja.Cache
}

// rule says what a node does with the calls that match.
type rule struct{ node, pattern, outcome, text string }

type task struct {
	id, node string
	job      *orchestrate.Job
}

type alarm struct {
	ask   string
	at    time.Duration
	await *orchestrate.Await
}

func newSimulator() *simulator {
	return &simulator{jobs: map[string]bool{}, sent: map[string]string{}, operations: map[string]bool{}, pillar: value.NewDict(), crashes: func(int) bool { return false },
		vocabulary: plan.NewVocabulary(planning.Extension()), functions: function.NewTable(builtin.Functions()), templates: jinja.NewCache()}
}

// snapshot reads the shipped plans, and over them the trees in dirs.
func snapshot(dirs ...string) (fstest.MapFS, error) {
	tree := fstest.MapFS{}
	for i, dir := range append([]string{"../states"}, dirs...) {
		root := os.DirFS(dir)
		err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || i == 0 && !strings.HasPrefix(name, "orch/") {
				return err
			}
			data, err := fs.ReadFile(root, name)
			tree[name] = &fstest.MapFile{Data: data}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return tree, nil
}

func (s *simulator) node(id string) *orchestrate.Node {
	at, found := slices.BinarySearchFunc(s.nodes, id, func(node *orchestrate.Node, id string) int { return strings.Compare(node.ID, id) })
	if !found {
		s.now += time.Second
		node := &orchestrate.Node{ID: id, Connected: true, EnrolledMs: s.now.Milliseconds(), Enrolment: s.now.String(),
			Grains: value.NewDict("id", id, "roles", value.NewList(), "boot_id", "first")}
		s.nodes = slices.Insert(s.nodes, at, node)
	}
	return s.nodes[at]
}

func (s *simulator) fleet() orchestrate.Fleet {
	fleet := orchestrate.Fleet{Cluster: "default"}
	var known []string
	for _, node := range s.nodes {
		fleet.Nodes, known = append(fleet.Nodes, *node), append(known, node.ID)
	}
	fleet.Parse = func(expression string) (*target.Expr, error) {
		expr, err := target.Parse(expression, nil)
		if err != nil {
			return nil, err
		}
		return expr, expr.CheckWords(known)
	}
	fleet.Match = func(expr *target.Expr) (ids []string, _ error) {
		for _, node := range s.nodes {
			if picked, err := expr.Match(target.Node{ID: node.ID, Grains: node.Grains}); err != nil {
				return nil, err
			} else if picked {
				ids = append(ids, node.ID)
			}
		}
		return ids, nil
	}
	return fleet
}

func (s *simulator) world() orchestrate.World {
	return orchestrate.World{Fleet: s.fleet(), Tree: s.tree, Pillar: s.pillar, Ledger: &s.ledger, Render: s.render, CheckTop: s.checkTop,
		EachPillar: s.eachPillar, Vocabulary: s.vocabulary}
}

func (s *simulator) eachPillar(nodes []orchestrate.Node, visit func(orchestrate.Node, *value.Dict, error) error) error {
	for _, node := range nodes {
		if err := visit(node, s.pillar, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulator) env() *function.Env {
	return &function.Env{Files: s.tree, Pillar: value.DeepCopy(s.pillar), Grains: value.NewDict(), Secrets: &secret.Set{},
		Functions: s.functions, Templates: s.templates, Memo: &sync.Map{}}
}

func (s *simulator) checkTop(node orchestrate.Node, overrides *value.Dict) error {
	env := s.env()
	env.ID, env.Grains = node.ID, node.Grains
	value.Merge(env.Pillar, overrides, false)
	return plan.CheckTop(context.Background(), env)
}

func (s *simulator) render(ask *orchestrate.Render) *proto.RenderedPlan {
	env := s.env()
	if ask.Node != "" {
		env.Reported = &reported.Set{}
		env.Grains = env.Reported.MarkGrains(value.DeepCopy(s.node(ask.Node).Grains))
	}
	return s.vocabulary.Render(context.Background(), env, ask.SLS, ask.Node, ask.Variables)
}

func (s *simulator) start(request *proto.RunRequest) error {
	started, _, err := orchestrate.Prepare(s.world(), request)
	if err != nil {
		return err
	}
	s.runs++
	started.Run, s.run, s.journal = fmt.Sprint("RUN", s.runs), orchestrate.New(s.vocabulary), nil
	s.record(&proto.RunEntry{Fact: &proto.RunEntry_Started{Started: started}})
	return nil
}

func (s *simulator) order(entry *proto.RunEntry) error {
	err := s.run.Check(entry)
	if err == nil {
		s.record(entry)
	}
	return err
}

func (s *simulator) record(entry *proto.RunEntry) {
	entry.TimeMs = s.now.Milliseconds()
	output, taken := s.run.Apply(entry)
	if !taken {
		return
	}
	s.journal = append(s.journal, must(protobuf.Marshal(entry)))
	for _, line := range output.Ledger {
		s.ledger.Record(line)
	}
	s.held = slices.DeleteFunc(s.held, func(t task) bool {
		killed := slices.Contains(output.Kill, t.id)
		if killed {
			s.rules, s.tasks = append(s.rules, rule{t.node, describe(t.job), "interrupted", ""}), append(s.tasks, t)
		}
		return killed
	})
	if s.asks = append(s.asks, output.Asks...); s.crashes(len(s.journal)) {
		s.restart()
	}
}

func (s *simulator) restart() {
	journal := make([]*proto.RunEntry, len(s.journal))
	for i, data := range s.journal {
		journal[i] = new(proto.RunEntry)
		must(0, protobuf.Unmarshal(data, journal[i]))
	}
	s.run = must(orchestrate.Replay(s.vocabulary, journal))
	s.asks, s.alarms = s.run.Open(), nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// settle goes on until the run can only wait.
func (s *simulator) settle() {
	for {
		back := slices.IndexFunc(s.alarms, func(a alarm) bool {
			return a.await != nil && s.node(a.await.Node).Connected && s.node(a.await.Node).Grains.At("boot_id") != a.await.BootID
		})
		switch {
		case len(s.asks) > 0:
			ask := s.asks[0]
			s.asks = s.asks[1:]
			s.serve(ask)
		case back >= 0:
			s.ring(back, &proto.RunEntry{Fact: &proto.RunEntry_Returned{Returned: true}})
		case len(s.tasks) > 0:
			next := s.tasks[0]
			s.tasks = s.tasks[1:]
			s.perform(next)
		default:
			return
		}
	}
}

func (s *simulator) ring(at int, entry *proto.RunEntry) {
	entry.Ask = s.alarms[at].ask
	s.alarms = slices.Delete(s.alarms, at, at+1)
	s.record(entry)
}

// elapse rings the alarm that is due first, even one that a restart has set afresh.
func (s *simulator) elapse(longest bool) {
	open := s.run.Open()
	s.alarms = slices.DeleteFunc(s.alarms, func(a alarm) bool {
		return !slices.ContainsFunc(open, func(ask orchestrate.Ask) bool { return ask.ID == a.ask })
	})
	slices.SortStableFunc(s.alarms, func(a, b alarm) int { return int(a.at - b.at) })
	at := 0
	if longest {
		at = len(s.alarms) - 1
	}
	s.ring(at, &proto.RunEntry{Fact: &proto.RunEntry_Elapsed{Elapsed: true}})
}

func (s *simulator) serve(ask orchestrate.Ask) {
	switch what := ask.What.(type) {
	case *orchestrate.Job:
		if !s.jobs[ask.ID] {
			s.jobs[ask.ID] = true
			for _, node := range what.Nodes {
				s.tasks = append(s.tasks, task{ask.ID, node, what})
			}
		}
	case *orchestrate.Render:
		s.record(&proto.RunEntry{Ask: ask.ID, Fact: &proto.RunEntry_Rendered{Rendered: s.render(what)}})
	case *orchestrate.Resolve:
		s.record(&proto.RunEntry{Ask: ask.ID, Fact: &proto.RunEntry_Resolved{Resolved: s.fleet().Resolve(what)}})
	case *orchestrate.Sleep:
		s.alarms = append(s.alarms, alarm{ask: ask.ID, at: what.For})
	case *orchestrate.Await:
		s.alarms = append(s.alarms, alarm{ask.ID, what.Timeout, what})
	case *orchestrate.Opening:
		s.lookAtTheClock(ask.ID)
	case *orchestrate.Query:
		s.operate(ask.ID, &orchestrate.Operation{Kind: "prometheus " + what.Text})
	case *orchestrate.Action:
		s.answer(ask.ID, "", proto.NodeStatus_NODE_STATUS_OK, what.Name)
	case *orchestrate.Operation:
		s.operate(ask.ID, what)
	}
}

// operate is the master's part of a step. It follows the rules as a job does, with the step's kind
// for the call and "cluster" for the node where it has none. It needs no minion.
func (s *simulator) operate(id string, operation *orchestrate.Operation) {
	t := task{id, cmp.Or(operation.Node, "cluster"), &orchestrate.Job{Call: &proto.Call{Function: operation.Kind}}}
	if s.jobs[id] {
		return
	}
	if s.jobs[id], s.operations[id] = true, true; operation.Cancelled {
		s.answer(id, t.node, proto.NodeStatus_NODE_STATUS_INTERRUPTED, nil)
		return
	}
	s.tasks = append(s.tasks, t)
}

func (s *simulator) answer(ask, node string, status proto.NodeStatus, returned any) {
	s.record(&proto.RunEntry{Ask: ask, Fact: &proto.RunEntry_Result{Result: s.run.Digest(ask, node, status, returned, "")}})
}

func describe(job *orchestrate.Job) string {
	positional, keywords := wire.Arguments(job.Call)
	words := []string{job.Call.Function}
	for _, v := range positional {
		words = append(words, value.Str(v))
	}
	if keywords.At("test") == true {
		words = append(words, "test=True")
	}
	pillar, _ := keywords.At("pillar").(*value.Dict)
	if job.Call.Grains != nil {
		words = append(words, fmt.Sprintf("(as %v)", wire.DecodeDict(job.Call.Grains).At("release")))
	} else if pillar != nil {
		words = append(words, "pillar="+value.Repr(pillar))
	}
	if len(job.Call.Secrets) > 0 || job.Sealed {
		words = append(words, fmt.Sprintf("(sealed %t, secrets %v)", job.Sealed, job.Call.Secrets))
	}
	return strings.Join(words, " ")
}

// perform is a minion.
func (s *simulator) perform(t task) {
	node, call, applies := &orchestrate.Node{Connected: true}, describe(t.job), rule{outcome: "ok"}
	if !s.operations[t.id] {
		node = s.node(t.node)
	}
	for _, r := range s.rules {
		if glob.Match(r.node, t.node) && glob.Match(r.pattern, call) {
			applies = r
		}
	}
	switch {
	case !node.Connected:
		s.answer(t.id, t.node, proto.NodeStatus_NODE_STATUS_UNREACHABLE, nil)
		return
	case applies.outcome == "hold":
		s.held = append(s.held, t)
		return
	case applies.outcome == "differs":
		s.answer(t.id, t.node, proto.NodeStatus_NODE_STATUS_FAILED, value.NewList(review.Differs, applies.text))
		return
	}
	status := proto.NodeStatus(proto.NodeStatus_value["NODE_STATUS_"+strings.ToUpper(applies.outcome)])
	if !status.Final() {
		status = proto.NodeStatus_NODE_STATUS_OK
	}
	if t.job.Call.Function != "grains.item" {
		s.effects = append(s.effects, t.node+": "+s.spellOut(t, call))
	}
	s.answer(t.id, t.node, status, s.effect(node, t.job, applies))
}

func (s *simulator) effect(node *orchestrate.Node, job *orchestrate.Job, applies rule) any {
	positional, _ := wire.Arguments(job.Call)
	switch name := job.Call.Function; {
	case name == "system.reboot" && applies.outcome != "failed":
		node.Connected = applies.outcome != "vanish"
		if applies.outcome != "ignore" {
			node.Grains.Update(value.NewDict("boot_id", fmt.Sprint("boot", len(s.effects)), "reboot_required", false))
		}
	case applies.outcome == "interrupted" || applies.outcome == "timeout":
		return nil
	case name == "state.apply" || name == "state.undo":
		changes := value.NewDict("file", "new")
		if applies.outcome != "ok" {
			changes = value.NewDict()
		}
		return value.NewDict("test_|-it_|-it_|-run", value.NewDict("result", applies.outcome != "failed", "changes", changes, "comment", applies.text))
	case applies.text != "":
		return applies.text
	case name == "grains.item":
		return node.Grains.Clone()
	case name == "grains.setval":
		node.Grains.Set(positional[0], positional[1])
	}
	return applies.outcome != "false"
}
