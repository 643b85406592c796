//go:build lab

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSnapshotsAreHandedOverWhole(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "m1", "m2")
	for _, name := range []string{"m1", "m2"} {
		f.Node(name).Write(t, "/etc/orch/grains", "kubernetes_api: 127.0.0.1:6443\n", 0o644)
		f.Join(t, name, "master")
	}
	// So short a secret is likely to turn up in the encoded pieces, which must not be masked.
	f.Pillar(t, "top.sls", "base: {'*': [pin]}")
	f.Pillar(t, "pin.sls", "pin: !secret AbCd")
	f.State(t, "orch/leave.sls", "snapshots: {etcd.hand_over: [tgt: m1]}")
	const sums = "cd /var/backups/orch-etcd; sha256sum *; stat -c %a ."
	want := f.Node("m1").Sh(t, `install -d -m 700 /var/backups/orch-etcd
		head -c 9M /dev/urandom >/var/backups/orch-etcd/etcd-20260101T000000.000Z.db; `+sums)

	f.Master.Run(t, "orchctl", "run", "leave")

	assert.Equal(t, want, f.Node("m2").Sh(t, sums))
	assert.Equal(t, "600", f.Node("m2").Sh(t, "stat -c %a /var/backups/orch-etcd/*"))
	assert.NotContains(t, f.Master.Run(t, "orchctl", "jobs", "list"), "cmd.run_all")
}
