package orchestrate_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/plan"
	"orch/internal/salt/function"
	"orch/internal/salt/jinja"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/orchestrate"
	"orch/proto"
)

// oldRun is a run as the code and the states of the release 9ebabeb played it.
type oldRun struct {
	Name, Pillar   string
	Nodes, Effects []string
	// Fails is a node and a call that failed until the run was resumed.
	Fails   [2]string
	Journal [][]byte

	tree      fstest.MapFS
	templates *jinja.Cache
}

func eachOldRun(t *testing.T, test func(*testing.T, oldRun)) {
	t.Parallel()
	var stored struct {
		Tree map[string]string
		Runs []oldRun
	}
	packed := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/release/runs.json.gz")))))
	require.NoError(t, json.NewDecoder(packed).Decode(&stored))
	require.NotEmpty(t, stored.Runs)
	tree := fstest.MapFS{}
	for name, text := range stored.Tree {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	for _, old := range stored.Runs {
		old.tree, old.templates = tree, jinja.NewCache()
		t.Run(old.Name, func(t *testing.T) {
			t.Parallel()
			test(t, old)
		})
	}
}

// cutOff returns a master of today that has taken up so many records, and nodes that have done what those tell of.
func (old oldRun) cutOff(t *testing.T, records int) *simulator {
	s := &scenario{simulator: newSimulator()}
	s.tree, s.templates, s.pillar = old.tree, old.templates, must(saltyaml.Load(old.Pillar)).(*value.Dict)
	s.run, s.rules = orchestrate.New(s.vocabulary), []rule{{old.Fails[0], old.Fails[1], "failed", ""}}
	s.listsNodes()
	for _, node := range old.Nodes {
		require.NoError(t, s.enrol(strings.Fields(node)))
	}
	answered := map[[2]string]bool{}
	for i, data := range old.Journal[:records] {
		entry := &proto.RunEntry{}
		require.NoError(t, protobuf.Unmarshal(data, entry))
		if result := entry.GetResult(); result != nil {
			s.haveDone(entry.Ask, result.Node)
			answered[[2]string{entry.Ask, result.Node}] = true
		} else if entry.GetResumed() != nil {
			s.rules = nil
		}
		s.record(entry)
		require.Len(t, s.journal, i+1, "the record is refused: %v", entry)
	}
	s.restart()
	for _, ask := range s.asks {
		if _, isJob := ask.What.(*orchestrate.Job); isJob {
			s.serve(ask)
		}
	}
	s.tasks = slices.DeleteFunc(s.tasks, func(t task) bool { return answered[[2]string{t.id, t.node}] })
	return s.simulator
}

// listsNodes gives templates the runners manage.up and manage.down, for a fleet that is up.
func (s *simulator) listsNodes() {
	s.functions["saltutil.runner"] = function.Func{Name: "saltutil.runner", ReadOnly: true,
		Call: func(_ context.Context, _ *function.Env, positional []any, keywords *value.Dict) (any, error) {
			expr, err := target.Parse(value.Str(keywords.At("tgt")), nil)
			if err != nil || positional[0] != "manage.up" {
				return value.NewList(), err
			}
			ids, err := s.fleet().Match(expr)
			return value.ListOf(ids), err
		}}
}

// haveDone has a node do what an open ask says, and tell nobody.
func (s *simulator) haveDone(id, node string) {
	for _, ask := range s.run.Open() {
		if operation, operates := ask.What.(*orchestrate.Operation); operates && ask.ID == id {
			s.effects = append(s.effects, node+": "+operation.Kind)
		} else if job, isJob := ask.What.(*orchestrate.Job); isJob && ask.ID == id && job.Call.Function != "grains.item" {
			s.effects = append(s.effects, node+": "+describe(job))
			s.effect(s.node(node), job, rule{outcome: "ok"})
		}
	}
}

func (s *simulator) mustSucceed(t *testing.T, records int) {
	s.heal()
	s.resume()
	s.settle()
	view := s.run.View(proto.RunWaitRequest_SUMMARY)
	require.Equal(t, "succeeded", view.Summary.Status.Word(), "cut off after %d records: %s", records, view.Reason)
}

func TestARunOfTheReleaseFinishesAsItWouldHave(t *testing.T) {
	eachOldRun(t, func(t *testing.T, old oldRun) {
		for records := len(old.Journal); records > 0; records -= 3 {
			s := old.cutOff(t, records)
			s.settle()
			s.mustSucceed(t, records)
			require.ElementsMatch(t, old.Effects, s.effects, "cut off after %d records", records)
		}
	})
}

func TestARunOfTheReleaseThatFailsIsResumedOnTodaysStates(t *testing.T) {
	once := func(effects []string) []string {
		return slices.DeleteFunc(slices.Clone(effects), func(effect string) bool {
			return !slices.ContainsFunc([]string{"system.reboot", "migrations/", "grains.setval", "machine.delete", "kube.delete_node"},
				func(call string) bool { return strings.Contains(effect, call) })
		})
	}
	eachOldRun(t, func(t *testing.T, old oldRun) {
		today := must(snapshot("../states"))
		for name, file := range old.tree {
			if strings.HasPrefix(name, "migrations/v0-v2/") {
				today[name] = file
			}
		}
		for records := 1; records < len(old.Journal); records += 5 {
			s := old.cutOff(t, records)
			done := len(s.effects)
			s.rules = []rule{{"*", "*", "failed", ""}}
			s.settle()
			for s.run.Summary().EndedMs == 0 { // a step waits to be tried again
				s.elapse(false)
				s.settle()
			}
			s.tree, s.effects = today, s.effects[:done]
			s.mustSucceed(t, records)
			require.ElementsMatch(t, once(old.Effects), once(s.effects), "cut off after %d records", records)
		}
	})
}

func TestAJournalOfANewerMasterIsNotGuessedAt(t *testing.T) {
	started := &proto.RunEntry{Fact: &proto.RunEntry_Started{Started: &proto.RunStarted{Format: 1000}}}
	_, err := orchestrate.Replay(plan.NewVocabulary(), []*proto.RunEntry{started})
	assert.ErrorContains(t, err, "a newer version of orch started it")
}
