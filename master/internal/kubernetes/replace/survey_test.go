package replace

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/orchestrate"
	"orch/proto"
)

func load(t *testing.T, text string) *value.Dict {
	loaded, err := saltyaml.Load(text)
	require.NoError(t, err)
	return loaded.(*value.Dict)
}

// surveyOf returns a cluster on its way to v2, in which each machine of list is a node that has joined.
func surveyOf(t *testing.T, list string) *survey {
	s := &survey{cluster: "c", release: "v2", nodes: map[string]orchestrate.Node{}, begun: map[string]handover{}, pillar: load(t, `
releases: {v0: {kubernetes: 1.32.1}, v1: {kubernetes: 1.33.4}, v2: {kubernetes: 1.34.3}, v3: {kubernetes: 1.34.3}}
kubernetes: {masters: 3}
update: {replace: {list: a, create: b, delete: c, name: '{role}{index}'}}`)}
	var err error
	s.settings, err = readSettings(s.pillar)
	require.NoError(t, err)
	s.machines, err = parseList(strings.ReplaceAll(list, ",", "\n"))
	require.NoError(t, err)
	for _, m := range s.machines {
		s.nodes[m.name] = orchestrate.Node{ID: m.name, Connected: true,
			Grains: value.NewDict("cluster", "c", "roles", value.NewList(m.role), "release", m.release, "kubernetes_node", m.name)}
	}
	return s
}

func outcome(s *survey) string {
	var preview proto.RunPreview
	if err := s.decide(&preview); err != nil {
		return "refused: " + err.Error()
	}
	var slots []string
	for _, slot := range preview.Replacement.Slots {
		old := slot.Old
		if old != "" && !slot.OldIsNode {
			old = "(" + old + ")"
		}
		slots = append(slots, old+">"+slot.Name)
	}
	return fmt.Sprintf("%v %s %v", slots, strings.Join(preview.Replacement.Tallies, "; "), preview.Warnings)
}

func TestSurvey(t *testing.T) {
	const old, renewed = "a master 0 v1, b master 1 v1, c master 2 v1,", "a master 0 v2, b master 1 v2, c master 2 v2,"
	for name, c := range map[string]struct {
		list  string
		amend func(*survey)
		want  string
	}{
		"masters go first, by index": {"w pool 0 v1, b master 1 v1, a master 0 v1, c master 2 v2", nil,
			"[a>master0 b>master1 w>pool0] control-plane nodes: 1 of 3 done, 2 left; workers: 0 of 1 done, 1 left []"},
		"nothing is left":                       {renewed, nil, "[] control-plane nodes: 3 of 3 done, 0 left"},
		"missing ones take the lowest indexes":  {"b master 1 v1", nil, "[>master0 >master2 b>master1] control-plane nodes: 0 of 3 done, 3 left, 2 of them missing"},
		"indexes may start at 1":                {"b master 1 v2, c master 3 v2", func(s *survey) { s.FirstIndex = 1 }, "[>master2]"},
		"an emptied index is filled again":      {"a master 0 v2, b master 1 v2", func(s *survey) { s.begun["master-7"] = handover{} }, "[>master7]"},
		"a worker that was deleted is missing":  {renewed + "w pool 0 v1", func(s *survey) { s.begun["pool-4"] = handover{} }, "[>pool4 w>pool0]"},
		"a silent machine is not missing":       {renewed, func(s *survey) { s.nodes["a"] = orchestrate.Node{ID: "a", Grains: s.nodes["a"].Grains} }, "[] "},
		"nor is one that has yet to enrol":      {renewed, func(s *survey) { delete(s.nodes, "a") }, "[>a] control-plane nodes: 2 of 3 done, 1 left;"},
		"one that was not validated is resumed": {renewed, func(s *survey) { s.begun["master-1"] = handover{} }, "[>b]"},
		"one that has lost its key is deleted": {old, func(s *survey) { delete(s.nodes, "c"); s.begun["master-2"] = handover{Old: "c"} },
			"[(c)>master2 a>master0 b>master1]"},
		"the grain outranks the list":     {old, func(s *survey) { s.nodes["a"].Grains.Set("release", "v2") }, "[b>master1 c>master2]"},
		"a name may be used again":        {renewed + "pool0 pool 0 v0", nil, "[pool0>pool0]"},
		"a limit spares":                  {old, func(s *survey) { s.spared = []string{"a", "c"} }, "[b>master1] control-plane nodes: 0 of 3 done, 3 left, 2 of them not in this run"},
		"an unlisted worker is named":     {renewed + "w pool 0 v1", func(s *survey) { s.machines = s.machines[:3] }, "does not report w, so it stays"},
		"too many":                        {old + "d master 3 v2", nil, "refused: the command list reports 4 control-plane machines, and the pillar kubernetes:masters expects 3"},
		"no number":                       {old, func(s *survey) { s.pillar.Delete("kubernetes") }, "refused: the pillar kubernetes:masters must say"},
		"an unlisted master":              {old, func(s *survey) { s.machines = s.machines[1:] }, "refused: the command list does not report the control-plane node a"},
		"an old machine with no node":     {old, func(s *survey) { delete(s.nodes, "c") }, "refused: the command list reports c, which is not a node"},
		"another cluster's machine":       {old, func(s *survey) { s.nodes["a"].Grains.Set("cluster", "d") }, "refused: the command list reports a, which is not in the cluster c"},
		"a master listed as a worker":     {old + "w pool 0 v1", func(s *survey) { s.nodes["w"].Grains.Set("roles", value.NewList("master", "pool")) }, "refused: the command list reports w as pool"},
		"a name that is taken":            {old + "master0 pool 0 v2", nil, "refused: a new machine would be named master0"},
		"workers ahead of a master":       {old + "w pool 0 v1", func(s *survey) { s.spared = []string{"a"} }, "refused: new workers would be ahead of the control-plane node a"},
		"a skipped minor version":         {"a master 0 v0", nil, "refused: a would go from Kubernetes 1.32.1 to 1.34.3"},
		"a downgrade":                     {"a master 0 v3", nil, "refused: a is at v3, and going to v2 would be a downgrade"},
		"the only control-plane node":     {"a master 0 v1", func(s *survey) { s.pillar.Set("kubernetes", value.NewDict("masters", 1)) }, "refused: a is the only control-plane node"},
		"the node that runs the commands": {old, func(s *survey) { s.Runner = "b" }, "refused: b runs the commands"},
		"a host of the master": {old, func(s *survey) {
			s.nodes["b"] = orchestrate.Node{ID: "b", Grains: s.nodes["b"].Grains, HostsMaster: true}
		},
			"refused: b is a host of orch-master"},
	} {
		s := surveyOf(t, c.list)
		if c.amend != nil {
			c.amend(s)
		}
		assert.Contains(t, outcome(s), c.want, name)
	}
}

func TestParseList(t *testing.T) {
	listed, err := parseList("\ufeffm0\tmaster 0 v1\r\n\r\n  w7 pool 07 v2  \r\n")
	require.NoError(t, err)
	assert.Equal(t, []machine{{place{master, 0}, "m0", "v1"}, {place{pool, 7}, "w7", "v2"}}, listed)
	for _, bad := range []string{"m0", "m0 master 0", "m0 master 0 v1 running", "m0 worker 0 v1", "m0 master -1 v1", "a,b master 0 v1", "NAME ROLE INDEX RELEASE"} {
		_, err := parseList("\n" + bad)
		assert.ErrorContains(t, err, "line 2 of what the command list printed", bad)
	}
	for _, twice := range []string{"a master 0 v1\nb master 0 v2", "a master 0 v1\na pool 0 v1"} {
		_, err := parseList(twice)
		assert.ErrorContains(t, err, "a second machine")
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "update:replace must be a dict",
		"{list: a, create: b}":              `"delete" is required`,
		"{list: a, craete: b}":              `did you mean "create"?`,
		"{list: ' ', create: b, delete: c}": "can be empty",
		"{list: a, create: b, delete: c, name: 'm{index}'}": "name must hold {role} and {index}",
		"{list: a, create: b, delete: c, first_index: -1}":  "first_index must be",
	} {
		_, err := readSettings(load(t, "update:\n  replace: "+text))
		assert.ErrorContains(t, err, want)
	}
}

func TestHandover(t *testing.T) {
	gpu := corev1.Taint{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}
	var h handover
	h.take(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kubernetes.io/hostname": "old", "tier": "gold"}},
		Spec:       corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: corev1.TaintNodeUnschedulable}, gpu}},
	})
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kubernetes.io/hostname": "new"}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: joiningTaint}}},
	}
	h.give(node)
	h.give(node)
	assert.Equal(t, map[string]string{"kubernetes.io/hostname": "new", "tier": "gold"}, node.Labels)
	assert.Equal(t, corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{gpu}}, node.Spec)
}
