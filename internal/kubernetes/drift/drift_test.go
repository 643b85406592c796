package drift

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &parsed))
	return parsed
}

func TestOnlyWhatThePillarNamesOrNamedChanges(t *testing.T) {
	for _, c := range []struct{ live, before, wanted, merged, differences string }{
		{"{a: {b: 1, own: 2}}", "{}", "{a: {b: 3}}", "{a: {b: 3, own: 2}}", "[x:a:b: 1 -> 3]"},
		{"{a: {b: 1, own: 2}}", "{a: {b: 1}}", "{}", "{a: {own: 2}}", "[x:a:b: 1 -> not set]"},
		{"{}", "{}", "{dns: {disabled: false}, certSANs: null}", "{}", "[]"},
		{"{period: 87600h0m0s}", "{}", "{period: 87600h}", "{period: 87600h0m0s}", "[]"},
		{"{period: 1m0s}", "{}", "{period: 2m}", "{period: 2m}", `[x:period: "1m0s" -> "2m"]`},
		{"{maxPerCore: null}", "{}", "{maxPerCore: 0}", "{maxPerCore: 0}", "[x:maxPerCore: not set -> 0]"},
		{"{certSANs: [own, gone]}", "{certSANs: [gone]}", "{certSANs: [new]}", "{certSANs: [own, new]}",
			`[x:certSANs:gone: "gone" -> not set x:certSANs:new: not set -> "new"]`},
		{"{extraArgs: [{name: own, value: a}, {name: v, value: b}]}", "{}", "{extraArgs: [{name: v, value: b}, {name: v, value: c}]}",
			"{extraArgs: [{name: own, value: a}, {name: v, value: b}, {name: v, value: c}]}", `[x:extraArgs:v: "b" -> ["b","c"]]`},
		{"{extraVolumes: [{name: v, hostPath: /a}]}", "{}", "{extraVolumes: [{name: v, hostPath: /a, readOnly: false}]}", "{extraVolumes: [{name: v, hostPath: /a}]}", "[]"},
	} {
		live := parse[Document](t, c.live)
		merged, differences := Merge("x", live, parse[Document](t, c.before), parse[Document](t, c.wanted))
		assert.Equal(t, parse[Document](t, c.merged), merged, c.wanted)
		assert.Equal(t, c.differences, fmt.Sprint(differences))
		assert.Equal(t, parse[Document](t, c.live), live, "it is the way back")
	}
}

func TestTheAPIsNamesAreInLowerCase(t *testing.T) {
	p := parse[Pillar](t, "{api_names: [API.example.org], kubeadm: {apiServer: {certSANs: [Other]}}}")
	assert.Equal(t, Document{"certSANs": []any{"api.example.org", "other"}}, p.Cluster()["apiServer"])
}

func TestTaintsAndLabelsFollowThePillar(t *testing.T) {
	node := parse[Node](t, `
metadata: {labels: {`+controlPlaneRole+`: ''}}
spec: {taints: [{key: `+controlPlaneRole+`, effect: NoSchedule}, {key: own, effect: NoExecute}]}`)
	for _, c := range [][2]string{
		{"{}", "[] []"},
		{"{labels: {a: 1}, taints: [{key: k, value: v, effect: NoSchedule}]}", "[label a=1] [taint " + controlPlaneRole + ":NoSchedule removed taint k=v:NoSchedule]"},
		{"{labels: {a: '1'}, taints: [{key: k, value: w, effect: NoSchedule}]}", "[] [taint k=v:NoSchedule removed taint k=w:NoSchedule]"},
		{"{taints: []}", "[label a removed] [taint k=w:NoSchedule removed]"},
		{"{}", "[] [taint " + controlPlaneRole + ":NoSchedule]"},
	} {
		p := parse[Pillar](t, c[0])
		assert.Equal(t, c[1], fmt.Sprint(p.label(&node), p.taint(&node)), c[0])
	}
	assert.Len(t, node.Spec.Taints, 2)
	assert.Empty(t, node.Metadata.Annotations)
}
