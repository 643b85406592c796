//go:build lab && k8s

package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// bootWorker gives a guest the packages and images of the old version, which it would take long to unpack, and boots it.
func bootWorker(t *testing.T, c cluster, name string) guest {
	t.Helper()
	g := newGuest(t, c.Fleet, name)
	require.NoError(t, os.Mkdir(c.path("nodes", name, "var"), 0o755))
	c.preload(t, name)
	require.NoError(t, os.Rename(c.path("nodes", name, "var"), g.onHost(t, "/var")))
	repository := c.path("assets", "kubernetes", oldVersion)
	_, err := output(exec.CommandContext(t.Context(), "cp", repository+"/Packages", g.onHost(t, assets+oldVersion+"/Packages")))
	require.NoError(t, err)
	packageFiles, err := filepath.Glob(repository + "/*.deb")
	require.NoError(t, err)
	g.boot(t, "pool", "", packageFiles...)
	return g
}

func TestKernelOfAWorker(t *testing.T) {
	c := startCluster(t, "m1", func(cluster) map[string]string {
		return map[string]string{
			"*":  "kubernetes: {repository: {url: 'file:" + assets + "{version}/', signed: false}}",
			"w1": "linux: {modules: [dummy], sysctl: {vm.swappiness: 17}}",
		}
	})
	w1 := bootWorker(t, c, "w1")
	require.Equal(t, "60 0 /swap", w1.sh(t, `
		fallocate -l 16M /swap; chmod 600 /swap; mkswap -q /swap
		echo '/swap none swap sw 0 0' >>/etc/fstab; swapon --all
		`+kernelSettings))

	c.Master.Run(t, "orchctl", "run", "install", "--yes")

	c.servesFrom(t, w1)
	c.patchesTheKernelOf(t, w1)
}

// kernelSettings prints some modules if they are loaded, two parameters, and the swap that is on.
const kernelSettings = `echo $(grep -oE '^(br_netfilter|dummy|overlay) ' /proc/modules | sort) \
	$(sysctl -n vm.swappiness net.ipv4.ip_forward) $(grep -o '^/\S*' /proc/swaps)`

func (c cluster) servesFrom(t *testing.T, w1 guest) {
	t.Helper()
	c.kubectl(t, "rollout status deployment/web --timeout 5m")
	assert.Equal(t, "w1 w1", c.kubectl(t, "get pods -l app=web -o 'jsonpath={.items[*].spec.nodeName}'"))
	assert.Contains(t, c.kubectl(t, "exec deployment/web -- timeout 20 wget -qO- http://web.default.svc.cluster.local"), "web-")
	assert.Equal(t, "br_netfilter dummy overlay 17 1", w1.sh(t, kernelSettings))
	assert.Equal(t, "cgroup2fs\npopulated 1", w1.sh(t, "stat -fc %T /sys/fs/cgroup; grep populated /sys/fs/cgroup/kubepods.slice/cgroup.events"))
}

func (c cluster) patchesTheKernelOf(t *testing.T, w1 guest) {
	t.Helper()
	const boot = "uname -r; cat /proc/sys/kernel/random/boot_id"
	oldKernel := w1.sh(t, "uname -r")
	t.Log(c.Master.Run(t, "orchctl", "run", "patch", "--yes"))

	patched := w1.sh(t, boot)
	newKernel, _, _ := strings.Cut(patched, "\n")
	t.Logf("from %s to %s", oldKernel, newKernel)
	assert.NotEqual(t, oldKernel, newKernel)
	assert.Equal(t, "linux-image-"+newKernel, w1.sh(t, "dpkg-query --show --showformat '${Depends}' lab-kernel"))
	c.servesFrom(t, w1)

	t.Log(c.Master.Run(t, "orchctl", "run", "patch", "--yes"))

	assert.Equal(t, patched, w1.sh(t, boot), "a second patch has rebooted")
	assert.Equal(t, "Ready", c.kubectl(t, `get node w1 --no-headers | awk '{print $2}'`))
}

// labelled makes paths whose labels the policy knows. The disk starts with no labels, so none can come from a folder.
const labelled = `
/etc/resolv.conf.spare: {file.managed: [contents: new]}
/etc/issue: {file.managed: [contents: replaced]}
/var/www: file.directory
/srv/web/www: {file.copy: [source: /usr/share/base-files, makedirs: true]}
/opt/app: {archive.extracted: [source: /tmp/app.tar]}
/etc/localtime: {file.symlink: [target: /usr/share/zoneinfo/Europe/Oslo, force: true]}
key: {ssh_auth.present: [user: root, enc: ssh-ed25519, name: AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g]}
allow_execheap: {selinux.boolean: [value: true, persist: true]}
`

// TestKernelWithSELinux has Debian's policy, in permissive mode.
func TestKernelWithSELinux(t *testing.T) {
	f := StartFleet(t)
	f.State(t, "labelled.sls", labelled)
	f.Pillar(t, "top.sls", "base: {'*': [ssh]}")
	f.Pillar(t, "ssh.sls", "openssh: {settings: {Port: 2222}}")
	n1 := newGuest(t, f, "n1")
	n1.boot(t, "web", "security=selinux audit=0")
	n1.sh(t, "chcon system_u:object_r:tmp_t:s0 /etc/issue; tar -cf /tmp/app.tar -C /usr bin/true")
	apply := func() []string {
		var job stateJob
		f.JSON(t, &job, "apply", "n1", "labelled,openssh")
		return changed(job)
	}

	assert.Subset(t, apply(), []string{"n1 allow_execheap", "n1 openssh-selinux-tcp/2222"})

	assert.Equal(t, `/etc/resolv.conf.spare net_conf_t
/etc/issue tmp_t
/var/www httpd_sys_content_t
/srv/web/www/motd httpd_sys_content_t
/opt/app/bin/true bin_t
/etc/localtime etc_t
/root/.ssh/authorized_keys ssh_home_t`, n1.sh(t, `
		stat -c '%n %C' /etc/{resolv.conf.spare,issue} /var/www /srv/web/www/motd /opt/app/bin/true /etc/localtime /root/.ssh/authorized_keys |
			sed -E 's/ \w+:\w+:(\w+).*/ \1/'`))
	assert.Equal(t, "allow_execheap --> on\nportcon tcp 2222 system_u:object_r:ssh_port_t:s0", n1.sh(t,
		"getsebool allow_execheap; grep ^portcon /var/lib/selinux/default/active/ports.local"))
	assert.Empty(t, apply())
}
