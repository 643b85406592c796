// Package shipped compiles the shipped states without running them. The lab runs them.
package shipped

import (
	"cmp"
	"context"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/sls"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

const clusterPillar = `
release: v2
releases: {v1: {kubernetes: 1.33.4}, v2: {kubernetes: 1.34.3}}
kubernetes:
  pod_network: bridge
  repository: {url: 'https://packages.example.org/v{minor}/', key: 'salt://kubernetes.asc'}
`

func dict(t *testing.T, texts ...string) *value.Dict {
	t.Helper()
	merged := value.NewDict()
	for _, text := range texts {
		v, err := saltyaml.Load(text)
		require.NoError(t, err)
		value.Merge(merged, v.(*value.Dict), false)
	}
	return merged
}

// fleet is the mine of nodes, given by their grains, that have each published just those.
type fleet struct {
	function.Mine
	nodes *value.Dict
}

func (f fleet) Get(_ context.Context, expression, _ string) (*value.Dict, error) {
	expr, err := target.Parse(expression, nil)
	if err != nil {
		return nil, err
	}
	found := value.NewDict()
	for id, grains := range f.nodes.All() {
		if matches, err := expr.Match(target.Node{ID: id.(string), Grains: grains.(*value.Dict)}); err != nil {
			return nil, err
		} else if matches {
			found.Set(id, grains)
		}
	}
	return found, nil
}

type anyArgs struct {
	Args   []any       `arg:"*args"`
	Kwargs *value.Dict `arg:"**kwargs"`
}

func answer(name string, v any) function.Func {
	return function.Reads(name, "", func(context.Context, *function.Env, anyArgs) (any, error) { return v, nil })
}

// compile returns the states of the node n1, each as text, by "module.function ID".
func compile(t *testing.T, grains string, pillar *value.Dict, others string, names ...string) (map[string]string, error) {
	t.Helper()
	own := dict(t, "{id: n1, nodename: N1, cluster: default, os_family: Debian, swap_total: 0, ipv4: [10.0.0.9], ip4_interfaces: {eth0: [10.0.0.9], docker0: [172.17.0.1]}}", grains)
	env := &function.Env{
		ID: "n1", Grains: own, Pillar: pillar, Files: os.DirFS("../../states"), Memo: &sync.Map{}, Secrets: &secret.Set{}, Mine: fleet{nodes: dict(t, others)},
		Functions: function.NewTable(builtin.Functions(), []function.Func{
			function.Reads("file.file_exists", "", func(_ context.Context, _ *function.Env, given anyArgs) (any, error) {
				// No other marker of unfinished work is there.
				path := value.Str(given.Args[0])
				return own.At("marker") == path || own.Has("on_disk") && !strings.HasPrefix(path, "/etc/kubernetes/orch"), nil
			}),
			answer("file.search", !own.Has("own_kubelet")),
			answer("cmd.which", own.At("own_kubelet")),
			answer("pkg.version", cmp.Or(own.At("containerd"), any(""))),
			answer("network.ip_in_subnet", true),
		}),
	}
	if names == nil {
		var err error
		names, err = sls.Top(t.Context(), env)
		require.NoError(t, err)
	}
	program, err := sls.Compile(t.Context(), env, names, nil)
	if err != nil {
		return nil, err
	}
	states := map[string]string{}
	for _, chunk := range program.Chunks {
		states[chunk.Module+"."+chunk.Function+" "+chunk.ID] = value.Repr(chunk.Args)
	}
	return states, nil
}

const runningMaster = "m1: {roles: [master], cluster: default, address: 10.0.0.1, joined: true, release: v1}"

func TestNothingHappensWithoutPillar(t *testing.T) {
	for _, roles := range []string{"[]", "[master]", "[pool]", "[etcd]"} {
		states, err := compile(t, "roles: "+roles, dict(t), "{}")
		require.NoError(t, err)
		assert.Empty(t, states)
	}
}

func TestNewNodeTakesTheRunningRelease(t *testing.T) {
	for family, repository := range map[string]string{
		"Debian": "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] https://packages.example.org/v1.33/ /",
		"RedHat": "'baseurl': 'https://packages.example.org/v1.33/', 'gpgcheck': 1",
		"Suse":   "'baseurl': 'https://packages.example.org/v1.33/', 'gpgcheck': 1",
	} {
		states, err := compile(t, "{roles: [pool], os_family: "+family+"}", dict(t, clusterPillar), runningMaster)
		require.NoError(t, err)
		assert.Contains(t, states["pkgrepo.managed kubernetes-repository"], repository)
		assert.Contains(t, states["pkg.installed kubernetes-packages"], "{'kubelet': '1.33.4-*'}")
		assert.Contains(t, states["grains.present kubernetes-release"], "'value': 'v1'")
		assert.NotContains(t, states, "cmd.script kubeadm-join", "only the install plans join")
	}
}

func TestOnlyOneNodeFoundsEachCluster(t *testing.T) {
	invited := dict(t, clusterPillar, "kubernetes_join: {invited: true}")
	_, err := compile(t, "roles: [master]", invited, runningMaster, "kubernetes.master")
	require.ErrorContains(t, err, "no control-plane node has given this node a join token")

	states, err := compile(t, "{roles: [master], cluster: second}", invited,
		runningMaster+"\nn1: {roles: [master], cluster: second, address: 10.0.0.9}", "kubernetes.master")
	require.NoError(t, err)
	assert.Contains(t, states["cmd.script kubeadm-init"], `"kubernetesVersion": "v1.34.3"`)
	assert.Contains(t, states["file.managed kubernetes-haproxy-configuration"], "10.0.0.9")
	assert.NotContains(t, states["file.managed kubernetes-haproxy-configuration"], "10.0.0.1")
}

func TestFoundingWaitsForOneThatHasBegun(t *testing.T) {
	_, err := compile(t, "roles: [master]", dict(t, clusterPillar, "kubernetes_join: {invited: true}"),
		"m1: {roles: [master], cluster: default, address: 10.0.0.1, joined: false, started: true}", "kubernetes.master")
	require.ErrorContains(t, err, "m1 has begun to found this cluster")
}

func TestRoleCannotChangeOnceJoined(t *testing.T) {
	_, err := compile(t, "{roles: [master], on_disk: true}", dict(t, clusterPillar), "n1: {role: pool}", "kubernetes.check")
	require.ErrorContains(t, err, "joined as pool and cannot become master")
}

func TestPublishedAddressStaysAnAddress(t *testing.T) {
	for _, address := range []string{`"10.0.0.1\n"`, `"..."`, "10.0"} {
		_, err := compile(t, "roles: [pool]", dict(t, clusterPillar), strings.Replace(runningMaster, "10.0.0.1", address, 1))
		require.ErrorContains(t, err, "m1 has published no address")
	}
	states, err := compile(t, "roles: [pool]", dict(t, clusterPillar), strings.Replace(runningMaster, "joined:", "extra: unchecked, joined:", 1))
	require.NoError(t, err)
	assert.NotContains(t, states["file.managed kubernetes-haproxy-configuration"], "unchecked")
}

func TestBadPillarIsRefusedByName(t *testing.T) {
	for bad, want := range map[string]string{
		"kubernetes: null":                                     "the pillar kubernetes is missing",
		"kubernetes: {pod_network: null}":                      "the pillar kubernetes:pod_network is missing",
		"kubernetes: {pod_network: manifest}":                  "the pillar kubernetes:pod_network_manifest is missing",
		"kubernetes: {pod_subent: 10.0.0.0/8}":                 `kubernetes:pod_subent is not a setting; did you mean "pod_subnet"?`,
		"kubernetes: {repository: null}":                       "neither kubernetes:repository nor kubernetes:files",
		"kubernetes: {repository: {key: null}}":                "the pillar kubernetes:repository:key is missing",
		"kubernetes: {labels: {a: 'b; reboot'}}":               "the pillar kubernetes:labels:a must be text like",
		"kubernetes: {taints: [{key: a}]}":                     "the pillar kubernetes:taints:0:effect is missing",
		"kubernetes: {api_port: 6443}":                         "the pillar kubernetes:api_port must be",
		"kubernetes: {kubelet: {containerLogMaxSize: 50MB}}":   "the pillar kubernetes:kubelet:containerLogMaxSize must be text like 50Mi",
		"kubernetes: {kubelet: {kubeReserved: {memory: 1GB}}}": "the pillar kubernetes:kubelet:kubeReserved:memory must be text like 50Mi",
		"release: v3":                             "the pillar release must be one of the keys of releases: v1, v2",
		"releases: {v2: {kubernetes: 1.34}}":      "the pillar releases:v2:kubernetes must be text like 1.33.4",
		"releases: {v1: {addons: {dex: {}}}}":     "the pillar releases:v1:addons:dex:source is missing",
		"docker: {host: {daemon: [dns]}}":         "the pillar docker:host:daemon must be a dict, not a list",
		"docker: {proxy: {http: 'a b'}}":          "the pillar docker:proxy:http must be text like",
		"containerd: {cri: 1}":                    "the pillar containerd:cri must be a dict",
		"helm: {client: {source: /usr/bin/helm}}": "the pillar helm:client:sha256 is missing",
		"helm: {client: {}}":                      "the pillar helm:client:source is missing",
		"openssh: []":                             "the pillar openssh must be",
		"helm: {client: true}":                    "the pillar helm:client:source is missing",
	} {
		_, err := compile(t, "roles: [pool]", dict(t, clusterPillar, bad), runningMaster, "kubernetes.check")
		assert.ErrorContains(t, err, want, bad)
	}
}
