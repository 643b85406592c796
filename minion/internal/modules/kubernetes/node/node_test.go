package node

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/jinja"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/sls"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/minion/internal/modules/network"
	"orch/states"
)

const (
	download = "{source: /program, sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}"
	sound    = `
grains: {id: n1, nodename: N1, cluster: default, os_family: Debian, swap_total: 0, roles: [pool],
  ipv4: [10.0.0.9, 172.17.0.1], ip4_interfaces: {lo: [127.0.0.1], eth0: [10.0.0.9], docker0: [172.17.0.1]}}
pillar:
  release: v2
  releases: {v0: {}, v1: {kubernetes: 1.33.4}, v2: {kubernetes: 1.34.3}}
  kubernetes: {pod_network: bridge, repository: {url: 'https://packages.example.org/v{minor}/', signed: false}}
mine:
  m1: {roles: [master], cluster: default, address: 10.0.0.1, joined: true, release: v2}
`
	onDisk = "disk: {/etc/kubernetes/kubelet.conf: 1, /etc/kubernetes/manifests/etcd.yaml: 1}"
)

// variations are laid over sound. A case takes at most one of each row, and the first row always.
var variations = [][]string{
	{"{}", "{" + onDisk + ", grains: {release: v1}}", "{" + onDisk + ", grains: {release: v2}, pillar: {update: {from: v1}}}"},
	{"grains: {roles: [master, pool]}", "grains: {roles: [master, etcd]}", "grains: {roles: [etcd]}", "grains: {roles: [etcd, pool]}"},
	{"grains: {os_family: RedHat}", "grains: {os_family: Suse}", "grains: {os_family: Suse, osmajorrelease: 15}", "grains: {os_family: Arch}"},
	{"grains: {nodename: n_1}", "grains: {kubernetes_node: old}", "pillar: {kubernetes: {node_name: given}}"},
	{"grains: {ip4_interfaces: {eth1: [10.1.0.9]}}", "grains: {ip4_interfaces: {eth0: []}}"},
	{"pillar: {kubernetes: {address: 10.0.0.7}}", "pillar: {kubernetes: {node_subnet: 10.0.0.0/24}}"},
	{"grains: {release: v0}", "grains: {release: gone}", onDisk, "disk: {/etc/kubernetes/kubelet.conf: 1}"},
	{"disk: {" + joiningMarker + ": 1}", "disk: {" + upgradeMarker + ": 1}"},
	{"own_kubelet: /usr/bin/kubelet", "own_kubelet: /opt/bin/kubelet", "own_kubelet: null"},
	{"pillar: {kubernetes_adopting: true}", "pillar: {update: {joins_at: v1}}", "pillar: {kubernetes_join: {invited: true, token: !secret abcdef.0123, ca: Q0E=}}"},
	{"pillar: {kubernetes: {repository: null, files: {1.34.3: {kubeadm: " + download + ", kubelet: " + download + ", kubectl: " + download + "}}}}"},
	{"mine: {n1: {role: pool, address: 10.0.0.9, version: 1.33.4}}", "mine: {n1: {role: etcd, address: 10.9.9.9, version: 1.34.3}}"},
	{"mine: {m1: {adopted: true}}", "mine: {m1: {release: gone}}", "mine: {m1: {address: '10.0'}}", "mine: {m1: {joined: false}}", "mine: {m1: {cluster: other}}",
		"mine: {m2: {roles: [master], cluster: default, address: 10.0.0.2, joined: true, release: v1}}"},
}

// mine holds nodes whose grains are what they have published.
type mine struct {
	function.Mine
	nodes *value.Dict
}

func (m mine) Get(_ context.Context, expression, _ string) (*value.Dict, error) {
	expr, err := target.Parse(expression, nil)
	if err != nil {
		return nil, err
	}
	found := value.NewDict()
	for id, facts := range m.nodes.All() {
		matches, err := expr.Match(target.Node{ID: value.Str(id), Grains: dictOf(facts)})
		if err != nil {
			return nil, err
		} else if matches {
			found.Set(id, facts)
		}
	}
	return found, nil
}

var templates = jinja.NewCache()

func envOf(t *testing.T, layers []string, more []function.Func) *function.Env {
	t.Helper()
	world, secrets := value.NewDict(), &secret.Set{}
	for _, layer := range append([]string{sound}, layers...) {
		document, err := saltyaml.ParseRendered(layer, nil, secrets)
		require.NoError(t, err)
		value.Merge(world, dictOf(document.Value), false)
	}
	type anyArgs struct {
		Args   []any       `arg:"*args"`
		Kwargs *value.Dict `arg:"**kwargs"`
	}
	answer := func(name string, to func(first any) any) function.Func {
		return function.Reads(name, "", func(_ context.Context, _ *function.Env, given anyArgs) (any, error) { return to(given.Args[0]), nil })
	}
	return &function.Env{
		ID: "n1", Grains: dictOf(world.At("grains")), Pillar: dictOf(world.At("pillar")), Mine: mine{nodes: dictOf(world.At("mine"))},
		Files: states.FS(), Templates: templates, Memo: &sync.Map{}, Secrets: secrets, Reported: &reported.Set{},
		Functions: function.NewTable(builtin.Functions(), network.Functions(), more, []function.Func{
			answer("file.file_exists", func(path any) any { return dictOf(world.At("disk")).Has(path) }),
			answer("file.search", func(any) any { return !world.Has("own_kubelet") }),
			answer("cmd.which", func(any) any { return world.At("own_kubelet") }),
		}),
	}
}

// outcome returns what map.jinja makes of the node, or its refusal without the place.
func outcome(t *testing.T, env *function.Env) string {
	t.Helper()
	text, err := sls.Template(t.Context(), env, "test", "{% from 'kubernetes/map.jinja' import node with context %}{{ node }}", nil)
	if err == nil {
		return text
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return regexp.MustCompile(`^(\S+: )+`).ReplaceAllString(line, "refused: ")
}

func TestAnOlderMinionComesToTheSameNode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var seen []string
	for range 600 {
		var layers []string
		for i, row := range variations {
			if i == 0 || random.IntN(4) == 0 {
				layers = append(layers, row[random.IntN(len(row))])
			}
		}
		got := outcome(t, envOf(t, layers, Functions()))
		require.Equal(t, outcome(t, envOf(t, layers, nil)), got, layers)
		seen = append(seen, got)
	}
	for _, want := range []string{
		"'behind': True", "'adopted': True", "'cut_off': True", "'bin': '/usr/local/bin'", "'bin': '/opt/bin'", "'release': 'v1', 'version'",
		"cannot be in the pool", "OS family Arch", "cannot become", "cannot name a Kubernetes node", "has 0 addresses", "has 2 addresses",
		"kubeadm did not set it up", "lost its grain release", "a cluster that it adopted", "no longer has the release", "has published no address",
		"this node needs that release", "upgrade of this node has begun", "needs a new release", "there is no kubernetes:repository",
		"no kubelet on the minion's PATH", "no package would replace it",
	} {
		assert.True(t, slices.ContainsFunc(seen, func(text string) bool { return strings.Contains(text, want) }), "no case led to %q", want)
	}
}

func TestTheMapAsksThisMinion(t *testing.T) {
	own := function.Reads("kubelet.node", "", func(context.Context, *function.Env, describeArgs) (any, error) {
		return value.NewDict("name", "own"), nil
	})
	assert.Equal(t, "{'name': 'own'}", outcome(t, envOf(t, nil, []function.Func{own})))
}

// What the mine gives is marked as a node's, and the states print it in many places.
func TestStatesTakeWhatNodesHavePublished(t *testing.T) {
	const (
		invited = "pillar: {kubernetes_join: {invited: true, token: !secret abcdef.0123, ca: !secret Q0E=, certificate_key: !secret 0f0f0f}}"
		etcd    = "mine: {e1: {roles: [etcd], cluster: default, address: 10.0.0.5, joined: true, release: v2}}"
	)
	for state, layers := range map[string][]string{
		"kubeadm-join": {invited, "grains: {roles: [master]}"},
		"kubeadm-init": {"pillar: {kubernetes_join: {invited: true}}", "grains: {roles: [master]}", "mine: {m1: {joined: false}}", etcd},
		"etcd-member":  {invited, "grains: {roles: [etcd]}", etcd},
		"kubelet-command": {onDisk, "grains: {release: v1}",
			"mine: {n1: {role: pool, address: 10.0.0.9, release: v1, version: 1.33.4, joined: true, started: true}}"},
	} {
		env := envOf(t, layers, Functions())
		names, err := sls.Top(t.Context(), env)
		require.NoError(t, err)
		program, err := sls.Compile(t.Context(), env, names, nil)
		require.NoError(t, err, state)
		assert.True(t, slices.ContainsFunc(program.Chunks, func(chunk *sls.Chunk) bool { return chunk.ID == state }), state)
		for _, chunk := range program.Chunks {
			if chunk.Module == "module" || chunk.Module == "grains" {
				assert.NoError(t, env.RefuseSecrets("it is published", chunk.Args), chunk.ID)
			}
		}
	}
}
