package document

import (
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// Key is an entry of `keys list`.
func Key(key *proto.Key) *value.Dict {
	document := value.NewDict("id", key.Id, "state", key.State.Word(), "roles", value.ListOf(key.Roles), "cluster", key.Cluster, "key", key.PublicKey)
	return WithAny(document, "env", key.Env)
}

// Drift is a node's part of `drift`.
func Drift(drift *proto.Drift) *value.Dict {
	return WithAny(value.NewDict("status", strings.ToLower(drift.Status.String())), "job", drift.Job, "time", Stamp(drift.TimeMs),
		"count", int(drift.Count), "states", value.ListOf(drift.States), "results", DriftResults(drift), "comment", drift.Comment)
}

// DriftResults returns nil where the master has none to show.
func DriftResults(drift *proto.Drift) any {
	results, _ := wire.Unmarshal(drift.Results) // the master wrote them
	return results
}

// Migration is an entry of `migrations list`.
func Migration(m *proto.MigrationInfo) *value.Dict {
	nodes := value.NewDict()
	for _, node := range m.Nodes {
		nodes.Set(node.Node, WithAny(value.NewDict("status", node.Status.Word()),
			"hooks", value.ListOf(node.Pending), "run", node.Run, "time", Stamp(node.TimeMs)))
	}
	return WithAny(value.NewDict("name", m.Name, "cluster", m.Cluster, "one_off", m.OneOff, "hooks", value.ListOf(m.Hooks), "nodes", nodes),
		"tgt", m.Target, "disruptive", m.Disruptive, "skipped", m.Skipped, "description", m.Description)
}

// Audit is an entry of `audit`.
func Audit(entry *proto.AuditEntry) *value.Dict {
	document := value.NewDict("time", Stamp(entry.TimeMs), "who", entry.Who, "call", entry.Call, "request", entry.Request,
		"nodes", value.ListOf(entry.Nodes), "allowed", entry.Refusal == "", "sequence", int(entry.Sequence))
	return WithAny(document, "started", entry.Started, "refusal", entry.Refusal, "approved_by", value.ListOf(entry.ApprovedBy))
}
