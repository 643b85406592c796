package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/kubernetes/quorum"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
)

// fleet is minions whose members have the ID "id-NODE", and no name that gives them away.
type fleet struct {
	step.Minions
	nodes  []orchestrate.Node
	report quorum.Report
	// cutOff is a node whose member reaches no other.
	cutOff string
	// known is the members that the API servers were founded with.
	known   string
	changes []string
}

// newFleet reads IDs, of which "m3!" is dead. Those that start with memberRole have a member.
func newFleet(ids, memberRole string) (*fleet, *step.Env) {
	f := &fleet{}
	for word := range strings.FieldsSeq(ids) {
		id, dead := strings.CutSuffix(word, "!")
		role := map[byte]string{'m': "master", 'e': "etcd", 'w': "pool"}[id[0]]
		f.nodes = append(f.nodes, orchestrate.Node{ID: id, Connected: !dead,
			Grains: value.NewDict("roles", value.NewList(role), "ipv4", value.NewList("at-"+id), "kubernetes_api", "there")})
		if role == memberRole {
			m := quorum.Member{ID: "id-" + id, Name: "member-" + id, PeerURLs: []string{"https://at-" + id + ":2380"}}
			m.ClientURLs = []string{"https://at-" + id + ":2379"}
			if dead {
				m.Problem = "does not answer"
			}
			f.report = append(f.report, m)
		}
	}
	return f, &step.Env{Minions: f, Shared: step.Sharing(&client.Client{Minions: f})}
}

func (f *fleet) Nodes() []orchestrate.Node { return f.nodes }

func (f *fleet) Call(_ context.Context, minion, function string, keywords *value.Dict) (any, error) {
	var answer any
	switch function {
	case "etcd.health":
		if answer = f.report; minion == f.cutOff {
			answer = quorum.Report{{ID: "id-" + minion, Problem: "has no leader"}}
		}
	case "etcd.local":
		for _, m := range f.report {
			if m.ID == "id-"+minion {
				answer = m
			}
		}
	default:
		f.changes = append(f.changes, minion+" "+function+" "+value.Repr(keywords))
	}
	encoded, err := json.Marshal(answer)
	returned, parseErr := value.ParseJSON(encoded)
	return returned, errors.Join(err, parseErr)
}

func (f *fleet) CallSealed(context.Context, string, string, *value.Dict) (any, error) {
	return "command:\n- --etcd-servers=" + f.known + "\n- --secure-port=6443\n", nil
}

func TestTheLastMemberThatTheAPIServersKnowStays(t *testing.T) {
	f, env := newFleet("e1 e2 e3 e4 m1", "etcd")
	without := func(ids ...string) error {
		_, err := (&Quorum{Without: ids}).Do(t.Context(), env)
		return err
	}
	f.known = "https://at-e1:2379,https://at-e2:2379"
	require.NoError(t, without("e1"))
	require.ErrorContains(t, without("e1", "e2"), "the API server of m1 would be left with no etcd; first add https://at-e3:2379,https://at-e4:2379")
	f.known = "https://balancer:2379"
	assert.NoError(t, without("e1", "e2"))
}

func TestProbeGoesOnToAHostThatCanTell(t *testing.T) {
	f, env := newFleet("m1! m2 m3 m4 m5", "master")
	f.cutOff = "m2"
	assert.ErrorContains(t, Probe(t.Context(), env), "the etcd member member-m1 does not answer. Fix it")

	_, env = newFleet("m1! w1", "master")
	assert.ErrorContains(t, Probe(t.Context(), env), "no node can say how etcd stands: m1 is not connected")

	_, env = newFleet("e1 m1!", "etcd")
	assert.NoError(t, Probe(t.Context(), env))
}

func TestRemoveMemberTakesOnlyTheNodesOwn(t *testing.T) {
	remove := func(f *fleet, env *step.Env, node string) ([]string, error) {
		env.Node = node
		_, err := new(RemoveMember).Do(t.Context(), env)
		return f.changes, err
	}
	for _, c := range []struct {
		ids, role, node string
		want            []string
	}{
		{"m1! m2 m3", "master", "m1", []string{"m2 etcd.remove_member {'id': 'id-m1'}"}},
		{"m1 m2 m3", "master", "m1", []string{"m2 etcd.remove_member {'id': 'id-m1'}"}},
		{"e1 e2! e3 m1", "etcd", "e2", []string{"e1 etcd.remove_member {'id': 'id-e2'}"}},
		{"e1 m1 m2!", "etcd", "m2", nil},
		{"m1! w1", "master", "w1", nil},
	} {
		f, env := newFleet(c.ids, c.role)
		changes, err := remove(f, env, c.node)
		require.NoError(t, err, c)
		assert.Equal(t, c.want, changes, c)
	}

	f, env := newFleet("m1 m2 m3!", "master")
	changes, err := remove(f, env, "m2")
	assert.ErrorContains(t, err, "would have no quorum")
	assert.Empty(t, changes)

	// Its address has since gone to a node that is alive.
	f.nodes[2].Grains.Set("ipv4", value.NewList("at-m2"))
	changes, err = remove(f, env, "m3")
	require.NoError(t, err)
	assert.Empty(t, changes)
}

func TestSnapshotsAreTakenOnTheEtcdHostsOrElseOnOneMaster(t *testing.T) {
	for _, c := range []struct{ ids, role, want string }{
		{"e1 e2 m1", "etcd", "e1 e2"},
		{"m1! m2 m3", "master", "m2"},
		{"e1 m1 m2", "none", "m1"},
	} {
		f, env := newFleet(c.ids, c.role)
		_, err := (&Snapshot{Keep: 2}).Do(t.Context(), env)
		require.NoError(t, err)
		assert.Equal(t, c.want, strings.ReplaceAll(strings.Join(f.changes, " "), " etcd.snapshot {'keep': 2}", ""))
	}
	_, env := newFleet("e1 e2! m1", "etcd")
	_, err := (&Snapshot{Keep: 2}).Do(t.Context(), env)
	assert.ErrorContains(t, err, "e2 is not connected")
}

func TestASnapshotIsNotLeftOnANodeThatIsToGo(t *testing.T) {
	f, env := newFleet("m1 m2 m3", "master")
	_, err := (&Snapshot{Keep: 2, Without: []string{"m1"}}).Do(t.Context(), env)
	require.NoError(t, err)
	assert.Equal(t, []string{"m2 etcd.snapshot {'keep': 2}"}, f.changes)
}
