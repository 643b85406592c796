//go:build lab && k8s

package lab

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const pki = "/etc/kubernetes/pki/"

// TestKubernetesUpkeep is a small cluster's life between releases, and then its update from a repository with no reboot.
func TestKubernetesUpkeep(t *testing.T) {
	t.Parallel()
	const nodes = "m1 w1 w2"
	c := startBareCluster(t, nodes, func(c cluster) map[string]string { return map[string]string{"*": c.fromRepository(t)} })
	c.Master.Run(t, "orchctl", "run", "install", "--yes")
	run := func(t *testing.T, args ...string) string {
		t.Helper()
		return c.Master.Run(t, append([]string{"orchctl", "run", "--yes"}, args...)...)
	}
	m1, w1, w2 := c.Node("m1"), c.Node("w1"), c.Node("w2")
	stopTraffic := c.traffic(t)

	t.Run("patch", func(t *testing.T) {
		// w1 has a package to upgrade, which asks for a reboot. It is offered a newer Kubernetes too, and has lost its holds.
		w1.Install(t, "lab-two=1.0")
		w1.Write(t, "/etc/apt/apt.conf.d/90kernel", `DPkg::Post-Invoke {"touch /run/reboot-required";};`, 0o644)
		w1.Write(t, "/etc/apt/sources.list.d/next.list", "deb [trusted=yes] file:"+assets+newVersion+" ./\n", 0o644)
		w1.Run(t, "apt-mark", "unhold", "kubeadm", "kubelet", "kubectl")
		w2.Install(t, "lab-two=1.0")
		stop := c.observe(t, "m1")

		run(t, "patch")

		seen := stop()
		seen.oneAtATime(t, "")
		assert.Equal(t, []string{"w1", "w2"}, seen.cordons(), "m1 has nothing to install")
		assert.Equal(t, []string{"w1"}, seen.reboots())
		assert.Equal(t, "2.0 2.0", w1.Run(t, "lab-two")+" "+w2.Run(t, "lab-two"))
		assert.Contains(t, w1.Run(t, "kubelet", "--version"), oldVersion)
		c.serves(t, nodes)
		w1.Run(t, "rm", "/etc/apt/apt.conf.d/90kernel", "/etc/apt/sources.list.d/next.list")
	})

	t.Run("a missing CA stops everything", func(t *testing.T) {
		m1.Run(t, "mv", pki+"etcd/ca.key", "/root/ca.key")
		defer m1.Run(t, "mv", "/root/ca.key", pki+"etcd/ca.key")
		boot := m1.BootID(t)

		failed := c.Master.Try(t, "orchctl", "run", "reboot", "--yes")

		assert.NotZero(t, failed.Code)
		assert.Contains(t, failed.Stdout+failed.Stderr, pki+"etcd/ca.key is missing")
		assert.Equal(t, boot, m1.BootID(t))
	})

	t.Run("reboot, with signers to make and certificates to renew", func(t *testing.T) {
		m1.Run(t, "rm", pki+"sa.key", pki+"front-proxy-ca.key", pki+"front-proxy-ca.crt")
		oldTokens, oldAdmin := m1.Run(t, "cat", pki+"sa.pub"), m1.Run(t, "cat", "/etc/kubernetes/admin.conf")
		stop := c.observe(t, "m1")

		t.Log(run(t, "reboot", "--limit", "m1 or w2", "--pillar", "update:renew_days=400"))

		seen := stop()
		seen.oneAtATime(t, "")
		assert.Equal(t, []string{"m1", "w2"}, seen.reboots())
		m1.Run(t, "openssl", "verify", "-CAfile", pki+"front-proxy-ca.crt", pki+"front-proxy-client.crt")
		assert.Equal(t, oldTokens+"\n"+m1.Run(t, "openssl", "pkey", "-pubout", "-in", pki+"sa.key"), m1.Run(t, "cat", pki+"sa.pub"))
		assert.NotEqual(t, oldAdmin, m1.Run(t, "cat", "/etc/kubernetes/admin.conf"))
		assert.Contains(t, c.kubectl(t, `--kubeconfig /dev/null --server https://`+m1.Address()+`:6443 --certificate-authority `+pki+`ca.crt `+
			`--token "$(kubectl create token default)" auth whoami`), "system:serviceaccount:default:default")
		c.serves(t, nodes)
	})

	t.Run("the manual's commands for a cluster in trouble harm no sound one", func(t *testing.T) {
		c.Master.Run(t, "orchctl", "exec", "m1", "etcd.alarms")
		c.Master.Run(t, "orchctl", "exec", "master or etcd", "etcd.start")
		assert.Contains(t, c.Master.Run(t, "orchctl", "apply", "master", "kubernetes.master.certificates"), "1 ok")
		c.refuses(t, "run reboot --yes --limit G@reboot_required:true", "reboot_required")
		c.serves(t, nodes)
	})

	t.Run("update, after a failure and with no reboot", func(t *testing.T) {
		c.setPillar(t, "{release: v2, update: {restart: services, hook: check}}")
		c.State(t, "check.sls", "test -e /lab/share/go: cmd.run")
		c.refuses(t, "run update --yes --pillar update:drain_timeout=soon", "drain_timeout")
		run(t, "update", "--test")
		assert.Contains(t, m1.Run(t, "kubeadm", "version"), oldVersion)
		stop := c.observe(t, "m1")

		first := run(t, "update", "--detach", "--limit", "master", "--pillar", "update:strategy=upgrade")
		failed := c.Master.Try(t, "orchctl", "runs", "watch", first)
		t.Log(failed.Stdout)
		assert.Equal(t, 1, failed.Code)
		assert.Equal(t, "true", c.kubectl(t, "get node m1 -o 'jsonpath={.spec.unschedulable}'"), "it failed after its drain")
		assert.Contains(t, c.Master.Try(t, "orchctl", "apply", "m1").Stdout, "a run of update that finishes", "a highstate must not take it back")

		c.Master.Run(t, "touch", "/lab/share/go")
		second := run(t, "update", "--detach")
		t.Log(c.Master.Run(t, "orchctl", "runs", "watch", second))

		seen := stop()
		seen.oneAtATime(t, "")
		assert.Empty(t, seen.reboots())
		assert.Empty(t, applied(c.stateJobs(t, second)), "kubeadm upgrade apply ran again")
		c.isAtNewRelease(t, nodes)
		assert.Equal(t, strings.Fields("kubeadm kubectl kubelet"), strings.Fields(w1.Run(t, "apt-mark", "showhold")))
		assert.Empty(t, c.highstate(t))
	})

	stopTraffic()
}
