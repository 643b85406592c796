package api

import (
	"fmt"
	"slices"
	"strings"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/proto"
)

// How many refusals of peers that are not operators are audited. Anyone who can reach the master can cause one.
const (
	outsidersBurst     = 100
	outsidersPerSecond = 1
)

// noteRequest puts in an entry what was asked for. It names the fields, since others are secret.
func noteRequest(entry *proto.AuditEntry, request protobuf.Message) {
	switch request := request.(type) {
	case *proto.JobRequest:
		entry.Request = strings.TrimSpace(request.Call.GetFunction()+" "+jobs.Describe(request.Call)) + " on " + request.Target
	case *proto.RunRequest:
		entry.Request = words(request.Plan, "cluster", request.Cluster, "limit", request.Limit, "test", request.Test,
			"pillar", value.NewList(wire.DecodeDict(request.Pillar).Keys()...), "skip-unreachable", request.SkipUnreachable)
	case *proto.RunOrder:
		entry.Request = words(request.Run, "skip", value.ListOf(request.Skip), "skip-unreachable", request.SkipUnreachable)
	case *proto.TokenCreateRequest:
		entry.Request = words("", "roles", value.ListOf(request.Roles), "cluster", request.Cluster, "id", request.Node, "uses", int(request.MaxUses))
	case *proto.Assignment:
		entry.Request = words(request.Id, "roles", value.ListOf(request.Roles), "cluster", request.Cluster)
	case *proto.Operator:
		entry.Request = request.Name + ": " + display.Grant(request)
	case *proto.DriftRequest:
		entry.Request = request.Target
	case *proto.HTTPTokenRequest:
		entry.Request = "ttl=" + (time.Duration(request.TtlMs) * time.Millisecond).Round(time.Second).String()
	case *proto.NodesRequest:
		entry.Request = request.Target
	case *proto.Name:
		if _, err := wire.ParseToken(request.Name); err != nil {
			entry.Request = request.Name
		}
	}
}

// withoutArguments returns what a request asks for, less the arguments that it has. It is "" for one that has none.
func withoutArguments(request protobuf.Message) string {
	switch request := request.(type) {
	case *proto.JobRequest:
		// Misplaced quotes make the arguments a part of the function's name.
		function, rest, _ := strings.Cut(request.Call.GetFunction(), " ")
		if rest != "" || jobs.Describe(request.Call) != "" {
			return function + " on " + request.Target
		}
	case *proto.RunRequest:
		if value.Truthy(wire.Decode(request.Pillar)) {
			return words(request.Plan, "cluster", request.Cluster, "limit", request.Limit, "test", request.Test)
		}
	}
	return ""
}

// words returns a subject, followed by those of the settings that are not empty.
func words(subject string, settings ...any) string {
	for name, v := range value.NewDict(settings...).All() {
		if value.Truthy(v) {
			subject += fmt.Sprintf(" %s=%s", name, value.Str(v))
		}
	}
	return strings.TrimSpace(subject)
}

// noteResponse puts in an entry what is known only afterwards.
func noteResponse(entry *proto.AuditEntry, response protobuf.Message) {
	switch response := response.(type) {
	case *proto.Key:
		entry.Nodes = []string{response.Id}
	case *proto.JobRef:
		entry.Started = response.Job
	case *proto.RunStartResponse:
		for _, step := range response.Preview.GetSteps() {
			entry.Nodes = append(entry.Nodes, step.Nodes...)
		}
		slices.Sort(entry.Nodes)
		entry.Started, entry.Nodes = response.Run, slices.Compact(entry.Nodes)
	}
}

// auditOutsider notes the refusal of a peer that is no operator, or is one no longer.
func (a *API) auditOutsider(peer wire.Peer, call wire.Method, refusal string) {
	if !a.outsiders.Allow() {
		return
	}
	entry := &proto.AuditEntry{Who: peer.String(), Call: string(call), Refusal: refusal}
	if peer.Kind == wire.Node && target.ValidateID(peer.Name) == nil {
		entry.Nodes = []string{peer.Name}
	}
	a.Store.Submit(func(tx *store.Tx) { a.Audit.Record(tx, entry) })
	a.Audit.Tell(entry, "")
}
