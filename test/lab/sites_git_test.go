//go:build lab && sites

package lab

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSitesGitAndPythonUnderTheMastersUnit(t *testing.T) {
	t.Parallel()
	f := StartFleet(t)
	node := f.Join(t, "orch", "web")
	node.Install(t, "git", "openssh-server", "python3", "sudo")
	node.Sh(t, `useradd -m -p '*' git; systemctl start ssh
		sudo -u git -i sh -ec 'git init -q -b main ops; mkdir ops/salt ops/pillar .ssh'`)
	node.Write(t, "/home/git/ops/salt/motd.sls", "/tmp/motd:\n  file.managed: [contents: {{ pillar.word }} {{ pillar.rack }}]\n", 0o644)
	node.Write(t, "/home/git/ops/pillar/top.sls", "base: {'*': [word]}\n", 0o644)
	node.Write(t, "/home/git/ops/pillar/word.sls", "#!py\ndef run():\n    return {'word': 'hello'}\n", 0o644)
	node.Write(t, "/etc/orch/master.yaml", `states: ['git+ssh://git@127.0.0.1/~/ops#main:salt']
pillar: ['git+git@127.0.0.1:ops#main:pillar']
ext-pillar: ['cmd_yaml: "echo rack: rack-%s"']
`, 0o644)
	node.Sh(t, `sudo -u git git -C /home/git/ops add -A
		sudo -u git git -C /home/git/ops -c user.name=test -c user.email=test@example.org commit -qm first
		systemctl restart orch-master`)
	node.Await(t, time.Minute, "orchctl exec orch test.ping")
	assert.Contains(t, node.Try(t, "orchctl", "apply", "orch", "motd").Stderr, "Host key verification failed")

	// As docs/reference/trees.md has it.
	node.Sh(t, `cd /; echo | sudo -u orch ssh-keygen -q -t ed25519 -N ''
		cp /var/lib/orch/master/.ssh/id_ed25519.pub /home/git/.ssh/authorized_keys; chown git /home/git/.ssh/authorized_keys
		sudo -u orch git -c core.sshCommand='ssh -o StrictHostKeyChecking=accept-new' ls-remote git@127.0.0.1:ops`)
	node.Run(t, "orchctl", "apply", "orch", "motd")
	assert.Equal(t, "hello rack-orch", node.Run(t, "cat", "/tmp/motd"))

	node.Run(t, "systemctl", "restart", "orch-master")
	node.Await(t, time.Minute, "orchctl apply orch motd")
}
