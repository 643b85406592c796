//go:build lab

package lab

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheMasterMovesToASmallDiskAndOutlivesItsFilling(t *testing.T) {
	t.Parallel()
	const data = "/var/lib/orch/master"
	f := StartFleet(t)
	n := f.Join(t, "orch")
	n.Sh(t, "orch-master backup /root/orch.zip && systemctl stop orch-master && mount -t tmpfs -o size=64m,mode=700,uid=orch,gid=orch small "+data+
		" && orch-master restore /root/orch.zip && systemctl start orch-master")
	n.Await(t, time.Minute, "orchctl exec orch cmd.run 'echo kept'")
	jobs := n.Run(t, "orchctl", "-o", "json", "jobs", "list")
	leave := func(kibibytes string) {
		n.Sh(t, "cd "+data+"; rm -f filler; fallocate -l $(( ($(df -k --output=avail . | tail -1) - "+kibibytes+") * 1024 )) filler")
	}

	leave("1024")
	refused := n.Try(t, "orchctl", "exec", "orch", "cmd.run", "true")
	assert.Equal(t, 2, refused.Code)
	assert.Contains(t, refused.Stderr, "the master's disk is full")
	assert.Equal(t, jobs, n.Run(t, "orchctl", "-o", "json", "jobs", "list"))

	leave("6000")
	assert.Contains(t, n.Try(t, "orchctl", "exec", "orch", "cmd.run", "yes | head -c 8000000").Stdout, "its return was dropped")

	// The job itself takes the last block, so its result is in the minion's journal alone until there is room.
	n.Sh(t, "systemd-run --unit filling -p StandardOutput=file:/root/result orchctl --reconnect-timeout 5m exec orch cmd.run "+
		"'echo once >>/root/ran; cat /dev/zero >>"+data+"/filler; yes | head -c 30000; echo the end'")
	n.Await(t, 2*time.Minute, "journalctl -u orch-master | grep 'the log cannot be written.*no space left'")
	n.Run(t, "rm", data+"/filler")
	n.Await(t, 2*time.Minute, "grep -q 'the end' /root/result")
	assert.Equal(t, "once", n.Run(t, "cat", "/root/ran"))
	n.Await(t, time.Minute, "orchctl exec orch test.ping")
}
