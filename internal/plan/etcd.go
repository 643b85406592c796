package plan

import (
	"fmt"
	"time"
)

// Copying all of etcd's data may take long.
const etcdCopyTimeout = 30 * time.Minute

// EtcdHealthy waits until every member of etcd is healthy and caught up.
type EtcdHealthy struct {
	OnMaster
	Timeout time.Duration `arg:"timeout" default:"5m"`
}

// Conduct implements [Operation].
func (h *EtcdHealthy) Conduct() Conduct { return Conduct{Timeout: h.Timeout, Looks: true} }

// EtcdQuorum fails unless etcd can spare the members of some nodes, one after the other.
type EtcdQuorum struct {
	OnMaster
	Without []string `arg:"without"`
}

// Conduct implements [Operation].
func (*EtcdQuorum) Conduct() Conduct { return Conduct{Looks: true, Predicts: true} }

// EtcdSnapshot saves a snapshot on each dedicated etcd host, or else on the first control-plane node.
type EtcdSnapshot struct {
	OnMaster
	Keep      int    `arg:"keep" default:"5"`
	Directory string `arg:"directory"`
	// Without names nodes that are about to go, and so are no place for it.
	Without []string `arg:"without"`
}

func (s *EtcdSnapshot) check() error {
	if s.Keep < 1 {
		return fmt.Errorf("keep counts the new snapshot too, so it cannot be %d", s.Keep)
	}
	return nil
}

// Conduct implements [Operation].
func (*EtcdSnapshot) Conduct() Conduct { return Conduct{Timeout: etcdCopyTimeout} }

// EtcdHandOver copies the snapshots of a node that is about to go to another control-plane node.
type EtcdHandOver struct {
	OnMaster
	Target
}

// Conduct implements [Operation].
func (*EtcdHandOver) Conduct() Conduct { return Conduct{Timeout: 4 * etcdCopyTimeout} }

// EtcdRemoveMember removes a node's member from etcd.
type EtcdRemoveMember struct {
	OnMaster
	Target
}

// Conduct implements [Operation].
func (*EtcdRemoveMember) Conduct() Conduct {
	return Conduct{Disruption: "remove from etcd", Deletes: true}
}

// EtcdRestore starts stopped members anew: that of From on the snapshot prepared there, and any other as a copy of it.
type EtcdRestore struct {
	OnMaster
	Target
	From string `arg:"from,required"`
}

// Conduct implements [Operation].
func (*EtcdRestore) Conduct() Conduct {
	return Conduct{Timeout: etcdCopyTimeout, Disruption: "lose all that etcd has stored since the snapshot, on", Deletes: true}
}
