//go:build lab

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func invocation(t *testing.T, node *Node, unit string) string {
	t.Helper()
	return node.Run(t, "systemctl", "show", "--value", "--property", "InvocationID", unit)
}

func awaitPing(t *testing.T, f *Fleet, id string) {
	t.Helper()
	f.Master.Await(t, time.Minute, "orchctl exec L@"+id+" test.ping")
}

var programs = []string{"orchctl", "orch-master", "orch-minion"}

// checkShared checks the man page and the completions of a program that is installed under prefix.
func checkShared(t *testing.T, node *Node, program, prefix, zshFolder string) {
	t.Helper()
	share := prefix + "/share/"
	page, err := os.ReadFile(filepath.Join(checkout(t), "deploy", "man", program+".1"))
	require.NoError(t, err)
	assert.Equal(t, strings.TrimSpace(string(page)), node.Run(t, "zcat", share+"man/man1/"+program+".1.gz"))
	assert.Contains(t, node.Run(t, "bash", "-c", `. "$0"; complete -p`, share+"bash-completion/completions/"+program), program)
	assert.Contains(t, node.Run(t, "cat", share+"zsh/"+zshFolder+"/_"+program), "#compdef "+program)
	assert.Contains(t, node.Run(t, "cat", share+"fish/vendor_completions.d/"+program+".fish"), "complete -c "+program)
	// All three shells get their words in this way.
	assert.Contains(t, node.Run(t, prefix+"/bin/"+program, "__complete", "--conf"), "--config\t")
}

func TestPackagedDaemons(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "n1")
	node := f.Node("n1")

	t.Run("a refused join changes nothing", func(t *testing.T) {
		node.Install(t, f.Package("orch-minion", Version))
		foreign := f.Master.Run(t, "orchctl", "token", "create", "--id", "another")

		result := node.Try(t, "orch-minion", "join", "--master", f.Endpoint(), "--token", foreign)

		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, "token")
		assert.NotZero(t, node.Try(t, "test", "-e", "/etc/orch/minion.yaml").Code)
		assert.Equal(t, "disabled", node.Try(t, "systemctl", "is-enabled", "orch-minion").Stdout)
	})

	f.Join(t, "n1", "web")

	t.Run("the node has joined when join returns", func(t *testing.T) {
		f.Master.Run(t, "orchctl", "exec", "web", "test.ping")
		assert.Equal(t, "600", node.Run(t, "stat", "-c", "%a", "/etc/orch/minion.yaml"))
		assert.NotContains(t, node.Run(t, "cat", "/etc/orch/minion.yaml"), "token")
	})

	t.Run("a join that no master answers leaves the node with its old one", func(t *testing.T) {
		before := node.Run(t, "cat", "/etc/orch/minion.yaml")

		result := node.Try(t, "orch-minion", "join", "--master", HubAddress+":1", "--timeout", "1s")

		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, "its settings are as they were")
		assert.Equal(t, before, node.Run(t, "cat", "/etc/orch/minion.yaml"))
		awaitPing(t, f, "n1")
	})

	t.Run("the master is confined", func(t *testing.T) {
		pid := f.Master.Run(t, "systemctl", "show", "--value", "--property", "MainPID", "orch-master")
		assert.Equal(t, "orch", f.Master.Run(t, "ps", "-o", "user=", pid))
		status := f.Master.Run(t, "cat", "/proc/"+pid+"/status")
		assert.Contains(t, status, "CapBnd:\t0000000000000000")
		assert.Contains(t, status, "Seccomp:\t2")
		assert.Regexp(t, `^ro,`, f.Master.Run(t, "findmnt", "--task", pid, "-no", "VFS-OPTIONS", "/"))
	})

	t.Run("what a job started outlives the minion", func(t *testing.T) {
		f.Master.Run(t, "orchctl", "exec", "n1", "cmd.shell", "sleep 600 >/dev/null 2>&1 & echo $! >/run/sleeper")
		node.Sh(t, `systemctl restart orch-minion; kill -0 "$(cat /run/sleeper)"`)
		awaitPing(t, f, "n1")
	})

	t.Run("both come back after a crash", func(t *testing.T) {
		for unit, host := range map[string]*Node{"orch-master": f.Master, "orch-minion": node} {
			before := invocation(t, host, unit)
			host.Run(t, "systemctl", "kill", "--kill-who", "main", "--signal", "KILL", unit)
			host.Await(t, time.Minute, fmt.Sprintf(`[ "$(systemctl show --value -p InvocationID %s)" != %s ] && systemctl is-active %[1]s`, unit, before))
		}
		awaitPing(t, f, "n1")
	})

	t.Run("the watchdog replaces a minion that hangs", func(t *testing.T) {
		const dropIn = "/run/systemd/system/orch-minion.service.d/watchdog.conf"
		node.Write(t, dropIn, "[Service]\nWatchdogSec=3\n", 0o644)
		node.Sh(t, "systemctl daemon-reload; systemctl restart orch-minion; rm "+dropIn)

		node.Run(t, "systemctl", "kill", "--kill-who", "main", "--signal", "STOP", "orch-minion")

		node.Await(t, time.Minute, `journalctl --unit orch-minion | grep "Watchdog timeout"`)
		node.Run(t, "systemctl", "daemon-reload")
		awaitPing(t, f, "n1")
	})

	t.Run("each package has its man page and completions", func(t *testing.T) {
		// The lab's dpkg installs no man pages, so this looks into the packages.
		for _, program := range programs {
			f.Master.Run(t, "dpkg-deb", "--extract", f.Package(program, Version), "/tmp/"+program)
			checkShared(t, f.Master, program, "/tmp/"+program+"/usr", "vendor-completions")
		}
	})

	t.Run("removal stops the minion and keeps its key", func(t *testing.T) {
		node.Run(t, "apt-get", "remove", "-qq", "orch-minion")
		node.Await(t, time.Minute, "! systemctl is-active orch-minion")
		assert.NotEmpty(t, node.Run(t, "ls", "/var/lib/orch/minion"))
	})

	t.Run("both come back when they are installed again", func(t *testing.T) {
		f.Master.Run(t, "apt-get", "remove", "-qq", "orch-master")
		for unit, host := range map[string]*Node{"orch-master": f.Master, "orch-minion": node} {
			host.Install(t, f.Package(unit, Version))
			assert.Equal(t, "enabled", host.Try(t, "systemctl", "is-enabled", unit).Stdout, unit)
		}
		awaitPing(t, f, "n1")
	})

	t.Run("a unit that the operator disabled stays so", func(t *testing.T) {
		for unit, host := range map[string]*Node{"orch-master": f.Master, "orch-minion": node} {
			status := func() string {
				return host.Try(t, "sh", "-c", `systemctl is-enabled "$0"; systemctl is-active "$0"`, unit).Stdout
			}
			host.Run(t, "systemctl", "disable", "--now", unit)
			host.Run(t, "dpkg", "--install", f.Package(unit, Version))
			assert.Equal(t, "disabled\ninactive", status(), "%s after an upgrade", unit)
			host.Run(t, "apt-get", "remove", "-qq", unit)
			host.Install(t, f.Package(unit, Version))
			assert.Equal(t, "disabled\ninactive", status(), "%s after a removal", unit)
		}
	})
}

func TestMakeInstallNeedsNoCheckout(t *testing.T) {
	t.Parallel()
	l := Start(t, "n1")
	node := l.Node("n1")
	install := exec.CommandContext(t.Context(), "make", "install", "DESTDIR="+l.Share())
	install.Dir = checkout(t)
	_, err := output(install)
	require.NoError(t, err)

	node.Sh(t, `cp -r /lab/share/usr/local /usr; systemd-sysusers; systemctl daemon-reload; systemctl enable --now orch-master
		orch-minion join --master 127.0.0.1 --token "$(orchctl token create)"`)

	assert.Contains(t, node.Run(t, "orchctl", "apply", "n1", "linux"), "n1")
	for _, program := range programs {
		checkShared(t, node, program, "/usr/local", "site-functions")
	}
}

func TestPlanRebootsANode(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "n1")
	node := f.Join(t, "n1")
	f.State(t, "orch/restart.sls", `
reboot:
  orch.reboot:
    - tgt: n1
afterwards:
  salt.function:
    - name: cmd.run
    - tgt: n1
    - arg: [cp /proc/sys/kernel/random/boot_id /root/seen]
`)
	before := node.BootID(t)

	f.Master.Run(t, "orchctl", "run", "restart", "--yes")

	assert.NotEqual(t, before, node.BootID(t))
	assert.Equal(t, node.BootID(t), node.Run(t, "cat", "/root/seen"))
}

func TestMinionUpgradesItselfInMidRun(t *testing.T) {
	t.Parallel()
	const next = "0.2.0"
	f := StartFleet(t, "n1")
	node := f.Join(t, "n1")
	f.Offer(t, next)
	f.State(t, "upgrade.sls", `
upgrade:
  cmd.run:
    - name: apt-get install -qq `+f.Package("orch-minion", next)+`
same-job:
  cmd.run:
    - name: sleep 1; echo "same job $(/proc/$PPID/exe --version)" >>/root/trail
`)
	f.State(t, "orch/upgrade.sls", `
upgrade:
  salt.state:
    - tgt: n1
    - sls: upgrade
afterwards:
  salt.function:
    - name: cmd.shell
    - tgt: n1
    - arg: ['echo "next step $(/proc/$PPID/exe --version)" >>/root/trail']
`)

	f.Master.Run(t, "orchctl", "run", "upgrade", "--yes")

	assert.Regexp(t, `^same job .*`+Version+`.*\nnext step .*`+next+`.*$`, node.Run(t, "cat", "/root/trail"))
}

func TestMinionAsATransientUnit(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "n1")
	node := f.Node("n1")
	node.Run(t, "dpkg-deb", "--extract", f.Package("orch-minion", Version), "/opt/orch")

	node.Run(t, "systemd-run", "--unit", "trial", "--property", "Type=notify", "--property", "KillMode=process",
		"/opt/orch/usr/bin/orch-minion", "--master", f.Endpoint(), "--token", f.Token(t))

	awaitPing(t, f, "n1")
	f.State(t, "greeting.sls", "/root/greeting: {file.managed: [contents: hello]}")
	f.Master.Run(t, "orchctl", "apply", "n1", "greeting")
	assert.Equal(t, "hello", node.Run(t, "cat", "/root/greeting"))
	node.Run(t, "systemctl", "stop", "trial")
	assert.Empty(t, node.Run(t, "systemctl", "--failed", "--no-legend"))
}

func TestACommandRestartsTheMinionInMidRun(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "n1")
	node := f.Join(t, "n1")
	f.State(t, "bounce.sls", "systemctl restart orch-minion: cmd.run\n")
	f.State(t, "orch/bounce.sls", `
restart:
  salt.state: [{tgt: n1}, {sls: bounce}, {timeout: 60}]
afterwards:
  salt.function: [{tgt: n1}, {name: cmd.run}, {arg: [touch /root/afterwards]}]
`)
	before := invocation(t, node, "orch-minion")

	f.Master.Run(t, "orchctl", "run", "bounce")

	node.Run(t, "test", "-e", "/root/afterwards")
	node.Await(t, time.Minute, fmt.Sprintf(`[ "$(systemctl show --value -p InvocationID orch-minion)" != %s ]`, before))
}
