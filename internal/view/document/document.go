// Package document is the JSON that orchctl prints and the HTTP API sends. Its keys are promised: add, and never change.
package document

import (
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// Stamp is a time for a document; nil for none.
func Stamp(ms int64) any {
	if ms == 0 {
		return nil
	}
	return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z")
}

// WithAny sets the keys whose values are not empty.
func WithAny(dict *value.Dict, pairs ...any) *value.Dict {
	for key, v := range value.NewDict(pairs...).All() {
		if value.Truthy(v) {
			dict.Set(key, v)
		}
	}
	return dict
}

// Node is an entry of `nodes`.
func Node(node *proto.NodeInfo) *value.Dict {
	grains := wire.DecodeDict(node.Grains)
	clones := value.NewList()
	for _, clone := range node.Key.Clones {
		clones.Append(value.NewDict("address", clone.Address, "seen", Stamp(clone.SeenMs)))
	}
	return WithAny(value.NewDict(
		"id", node.Key.Id, "roles", value.ListOf(node.Key.Roles), "connected", node.Connected, "cluster", node.Key.Cluster,
		"release", grains.At("release"), "version", node.Version, "enrolled", Stamp(node.Key.EnrolledMs), "grains", grains), "env", node.Key.Env, "clones", clones, "hold", hold(node.Key.Hold))
}

// Operator is an entry of `operators list`.
func Operator(operator *proto.Operator) *value.Dict {
	rules := value.NewList()
	for _, rule := range operator.Rules {
		rules.Append(WithAny(value.NewDict("target", rule.Target, "functions", value.ListOf(rule.Functions), "states", value.ListOf(rule.States),
			"plans", value.ListOf(rule.Plans), "overrides", rule.Overrides), "envs", value.ListOf(rule.Envs), "hooks", value.ListOf(rule.Hooks)))
	}
	return WithAny(value.NewDict("name", operator.Name, "admin", operator.Admin, "rules", rules, "key", operator.PublicKey),
		"suspended", operator.Suspended, "needs_review", operator.GetNeedsReview(),
		"full_name", operator.FullName, "groups", value.ListOf(operator.Groups))
}

// Event is a line of `events`.
func Event(event *proto.Event) *value.Dict {
	return value.NewDict("tag", event.Tag, "time", Stamp(event.TimeMs), "data", wire.Decode(event.Data), "sequence", int(event.Sequence))
}
