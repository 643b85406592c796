//go:build lab && k8s

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/mark/secret"
)

// replacePillar's commands leave a request for the test, and wait for its exit status. They trace themselves, token and all.
const replacePillar = `
release: v2
kubernetes: {masters: 2}
update:
  strategy: replace
  replace:
    name: '{role}-{index}'
    list: cat /lab/share/cloud/machines/*
    create: sh -x /lab/share/cloud/ask create
    delete: sh -x /lab/share/cloud/ask delete
`

const askCloud = `cd /lab/share/cloud
echo "$1 $MACHINE_NAME $MACHINE_ROLE $MACHINE_INDEX $MACHINE_RELEASE $MACHINE_TOKEN" >draft && mv draft request
set +x
until [ -s answer ]; do sleep 1; done
read -r status <answer; rm answer; exit "$status"
`

// cloud creates and deletes lab nodes. A lab uses no name twice, so a machine's hostname is not its name.
type cloud struct {
	cluster
	hosts  map[string]*Node
	asked  []string
	tokens []string
}

func (c *cloud) file(name string) string { return filepath.Join(c.Share(), "cloud", name) }

func (c *cloud) write(t *testing.T, name, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(c.file(name)), 0o755))
	require.NoError(t, os.WriteFile(c.file(name), []byte(text+"\n"), 0o644))
}

// create boots a machine that list will describe by words: its name, role, index and release.
func (c *cloud) create(t *testing.T, host, token string, words []string) {
	t.Helper()
	require.NoError(t, c.Add(t.Context(), host))
	c.preload(t, host)
	node := c.Node(host)
	node.Install(t, c.Package("orch-minion", Version))
	node.Run(t, "orch-minion", "join", "--master", c.Endpoint(), "--token", token, "--id", words[0])
	c.hosts[words[0]] = node
	c.write(t, "machines/"+words[0], strings.Join(words, " "))
}

func (c *cloud) delete(t *testing.T, name string) {
	t.Helper()
	c.hosts[name].Try(t, "systemctl", "poweroff", "--force", "--force")
	require.Eventually(t, func() bool {
		_, err := os.Stat(c.path("nodes", c.hosts[name].Name, "off"))
		return err == nil
	}, time.Minute, time.Second)
	require.NoError(t, os.Remove(c.file("machines/"+name)))
}

// update runs the update, and serves its commands. It asks allow before each, and calls then before the command returns.
func (c *cloud) update(t *testing.T, allow func(request string) bool, then func(request string)) Result {
	t.Helper()
	ended := make(chan Result, 1)
	go func() { ended <- c.Master.Try(t, "orchctl", "run", "update", "--yes") }()
	for {
		select {
		case result := <-ended:
			t.Log(result.Stdout, result.Stderr)
			return result
		case <-time.After(time.Second):
		}
		text, err := os.ReadFile(c.file("request"))
		if err != nil {
			continue
		}
		require.NoError(t, os.Remove(c.file("request")))
		words := strings.Fields(string(text))
		request := strings.Join(words[:5], " ")
		c.asked, c.tokens = append(c.asked, request), append(c.tokens, words[5:]...)
		switch {
		case !allow(request):
			c.write(t, "answer", "7")
			continue
		case words[0] == "create":
			c.create(t, fmt.Sprint("n", len(c.asked)), words[5], words[1:5])
		default:
			c.delete(t, words[1])
		}
		then(request)
		c.write(t, "answer", "0")
	}
}

func TestLifecycleReplace(t *testing.T) {
	t.Parallel()
	c := &cloud{hosts: map[string]*Node{}}
	c.cluster = startCluster(t, "", func(c cluster) map[string]string { return map[string]string{"*": c.fromFiles(t)} })
	c.Join(t, "orch")
	c.write(t, "ask", askCloud)
	// The first has the name that its replacement will have.
	for host, line := range map[string]string{"m1": "master-0 master 0 v1", "m2": "m2 master 1 v1", "w1": "w1 pool 0 v1"} {
		words := strings.Fields(line)
		c.create(t, host, c.Token(t, words[1]), words)
	}
	c.Master.Run(t, "orchctl", "run", "install", "--yes")
	c.kubectl(t, "label --overwrite node w1 tier=gold node-role.kubernetes.io/shop=")
	c.kubectl(t, "taint --overwrite node w1 tier=gold:PreferNoSchedule")
	c.kubectl(t, "create configmap kept --from-literal text=precious")
	c.setPillar(t, replacePillar)
	for _, hook := range []string{"pre-reboot", "init", "post-orchestration"} {
		c.State(t, "migrations/v1-v2/"+hook+".sls", "note:\n  cmd.run:\n    - name: echo {{ grains.nodename }} "+hook+" {{ salt['pillar.get']('update:from') }} >>/lab/share/hooks\n")
	}

	t.Log("nothing changes in a test, if there are too many, or if a drain could never end")
	assert.Contains(t, c.Master.Run(t, "orchctl", "run", "update", "--test"), "control-plane nodes: 0 of 2 done, 2 left")
	c.write(t, "machines/extra", "extra master 2 v2")
	c.refuses(t, "run update --yes", "reports 3 control-plane machines")
	require.NoError(t, os.Remove(c.file("machines/extra")))
	c.kubectl(t, "rollout status deployment/web --timeout 30s")
	c.kubectl(t, "create poddisruptionbudget web --selector app=web --max-unavailable 0")
	c.refuses(t, "run update --yes", "the disruption budget default/web can never allow an eviction")
	c.kubectl(t, "delete poddisruptionbudget web")

	t.Log("the master is killed after a delete and during a create, and the cloud refuses the worker")
	first := c.update(t, func(request string) bool { return request != "create pool-0 pool 0 v2" }, func(request string) {
		if request == "delete master-0 master 0 v1" || request == "create master-1 master 1 v2" {
			c.Master.Run(t, "systemctl", "kill", "--signal", "KILL", "orch-master")
		}
	})
	require.Contains(t, first.Stdout, "the command create exited with 7")

	t.Log("another run finds the worker missing")
	second := c.update(t, func(string) bool { return true }, func(string) {})
	require.Zero(t, second.Code)
	assert.Contains(t, second.Stdout, "control-plane nodes: 2 of 2 done, 0 left; workers: 0 of 1 done, 1 left, 1 of them missing")
	assert.Contains(t, c.update(t, func(string) bool { return false }, nil).Stdout, "workers: 1 of 1 done")
	assert.Equal(t, []string{
		"delete master-0 master 0 v1", "create master-0 master 0 v2", "delete m2 master 1 v1", "create master-1 master 1 v2",
		"delete w1 pool 0 v1", "create pool-0 pool 0 v2", "create pool-0 pool 0 v2",
	}, c.asked)

	assert.Equal(t, "m1 pre-reboot v1\nn2 init v1\nm2 pre-reboot v1\nn4 init v1\nw1 pre-reboot v1\nn7 init v1", c.Master.Sh(t, "grep -v post- /lab/share/hooks"))
	assert.Equal(t, "n2 n4 n7", c.Master.Sh(t, "grep post- /lab/share/hooks | cut -d' ' -f1 | sort | xargs"))

	kubectl := func(args string) string {
		return c.hosts["master-0"].Await(t, 3*time.Minute, "kubectl --kubeconfig /etc/kubernetes/admin.conf "+args)
	}
	assert.Equal(t, "n2 Ready v1.34.3\nn4 Ready v1.34.3\nn7 Ready v1.34.3", kubectl(`get nodes --no-headers | awk '{print $1, $2, $5}'`))
	assert.Equal(t, "n7 gold tier=gold:PreferNoSchedule", kubectl(`get nodes -l node-role.kubernetes.io/shop -o `+
		`'jsonpath={.items[*].metadata.labels.kubernetes\.io/hostname} {.items[*].metadata.labels.tier} {range .items[*].spec.taints[*]}{.key}={.value}:{.effect}{end}'`))
	assert.Equal(t, "precious", kubectl("get configmap kept -o jsonpath={.data.text}"))
	assert.Equal(t, "v1.34.3", kubectl(`-n kube-system get daemonset/kube-proxy pod/kube-apiserver-n2 pod/kube-apiserver-n4 -o jsonpath={..image} | tr ' ' '\n' | cut -d: -f2 | sort -u`))
	assert.Empty(t, kubectl("-n kube-system get configmap orch-replace -o jsonpath={.data}"))
	kubectl("wait --for jsonpath={.status.availableReplicas}=2 deployment/web --timeout 30s")
	assert.Equal(t, "2", c.hosts["master-0"].Sh(t, "grep -c '^ *server ' /etc/haproxy/kubernetes.cfg"))
	// The three runs saved eight, and the first of them was on a machine that has gone.
	assert.Equal(t, "5", c.hosts["master-0"].Sh(t, "ls /var/backups/orch-etcd/*Z.db | wc -l"))
	c.hosts["master-0"].Sh(t, assets+"etcdutl snapshot status /var/backups/orch-etcd/*.before-update-to-v2.db")
	assert.Equal(t, "master-0\nmaster-1\norch\npool-0", c.Master.Sh(t, "orchctl keys list | awk 'NR > 1 {print $1}'"))

	t.Log("no token was shown or stored")
	shown := first.Stdout + first.Stderr + c.Master.Run(t, "journalctl", "--no-pager")
	var jobs []struct{ Job, Target string }
	c.JSON(t, &jobs, "jobs", "list", "--last", "5000")
	for _, job := range jobs {
		if job.Target == "orch" {
			shown += c.Master.Run(t, "orchctl", "-o", "json", "jobs", "show", job.Job)
		}
	}
	require.Contains(t, shown, "create master-0 master 0 v2 "+secret.Masked)
	for _, token := range c.tokens {
		hidden := token[strings.LastIndex(token, ".")+1:]
		assert.False(t, strings.Contains(shown, hidden), "a token was shown")
		assert.Equal(t, Result{Code: 1}, c.Master.Try(t, "grep", "-rlF", hidden, "/var/lib/orch"))
	}
}
