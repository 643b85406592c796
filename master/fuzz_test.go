package master_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// These stand in a request for the IDs of a job that the node has been given, and of a run that waits.
const (
	openJob = "JOBJOBJOBJ"
	openRun = "RUNRUN"
)

// methods returns every method there is, so that a new one is fuzzed without being listed here.
func methods(f *testing.F) (all []wire.Method) {
	files, err := filepath.Glob("../internal/rpc/wire/*.go")
	require.NoError(f, err)
	for _, file := range files {
		declared, err := os.ReadFile(file)
		require.NoError(f, err)
		for _, match := range regexp.MustCompile(`Method = "(.*)"`).FindAllStringSubmatch(string(declared), -1) {
			all = append(all, wire.Method(match[1]))
		}
	}
	require.Contains(f, all, wire.Hello)
	return append(all, calls.Methods()...)
}

func addSeeds(f *testing.F, all []wire.Method) {
	data, err := wire.Marshal(value.NewDict("os", value.NewList(1, "a")))
	require.NoError(f, err)
	apply, err := wire.NewCall("state.apply", []any{"linux"}, value.NewDict("test", true))
	require.NoError(f, err)
	requests := map[wire.Method]protobuf.Message{
		wire.Enrol:                   &proto.EnrolRequest{Id: "w2", Roles: []string{"pool"}, Cluster: "c"},
		wire.Hello:                   &proto.Hello{Session: "t", Grains: data, Jobs: []string{openJob}},
		wire.Grains:                  &proto.GrainsReport{Grains: data},
		wire.Hooks:                   &proto.HookRecord{Done: []*proto.HookRun{{Migration: "v1-v2", Hook: "init"}}, Whole: true},
		wire.Heartbeat:               &proto.Heartbeat{Running: []string{openJob}},
		wire.JobOffer:                &proto.JobRef{Job: openJob},
		wire.JobStart:                &proto.StartRequest{Job: openJob, Session: "s"},
		wire.JobResult:               &proto.Result{Job: openJob, Status: proto.NodeStatus_NODE_STATUS_OK, Return: data},
		wire.Context:                 &proto.ContextRequest{Job: openJob},
		wire.File:                    &proto.FileRequest{Snapshot: strings.Repeat("0", 64), Path: "top.sls", Offset: 1},
		wire.MineGet:                 &proto.MineRequest{Target: "E@w.* or G@os:a", Name: "a"},
		wire.MineSend:                &proto.MineRequest{Name: "a", Data: data},
		wire.EventSend:               &proto.EventRequest{Tag: "a/b", Data: data},
		wire.OwnCall:                 &proto.CallRequest{Function: "test.ping", Context: &proto.ContextRequest{Job: openJob}},
		calls.DriftList.Method:       &proto.DriftRequest{Target: "w*", Results: true},
		wire.Sign:                    &proto.SignRequest{Policy: "web", DnsNames: []string{"a"}},
		calls.TokenCreate.Method:     &proto.TokenCreateRequest{Secret: strings.Repeat("s", 30), TtlMs: 1},
		calls.NodesSet.Method:        &proto.Assignment{Id: "w1", SetRoles: true, Roles: []string{"pool"}},
		calls.NodesList.Method:       &proto.NodesRequest{Target: "I@a:b or w*"},
		calls.JobsStart.Method:       &proto.JobRequest{Target: "w*", Call: apply, Batch: "50%"},
		calls.JobsWait.Method:        &proto.JobWaitRequest{Job: openJob, Cursor: 1},
		calls.JobsKill.Method:        &proto.Name{Name: openJob},
		calls.RunsStart.Method:       &proto.RunRequest{Plan: "ask", Limit: "w*"},
		calls.RunsPreview.Method:     &proto.RunRequest{Plan: "remove", Cluster: "default", Pillar: apply.Kwargs, Test: true},
		calls.RunsWait.Method:        &proto.RunWaitRequest{Run: openRun, Cursor: 1},
		calls.RunsPause.Method:       &proto.RunOrder{Run: openRun},
		calls.RunsResume.Method:      &proto.RunOrder{Run: openRun, Skip: []string{"w1"}},
		calls.RunsApprove.Method:     &proto.RunOrder{Run: openRun, IdempotencyKey: openRun},
		calls.RunsAbort.Method:       &proto.RunOrder{Run: openRun},
		calls.EventsWait.Method:      &proto.EventsRequest{Glob: "salt/[j]*", Cursor: 1},
		wire.NewKey:                  &proto.NewKey{PublicKey: "U", Signature: data},
		calls.KeysReject.Method:      &proto.Name{Name: "w1"},
		calls.KeysRotate.Method:      &proto.NodesRequest{Target: "w1"},
		calls.SecretImportKey.Method: &proto.Text{Text: "# a\nAGE-SECRET-KEY-1"},
		calls.OperatorsAllow.Method:  &proto.Operator{Name: "ann", Rules: []*proto.Rule{{Target: "*"}}},
		calls.AuditList.Method:       &proto.AuditRequest{Limit: 5, Node: "w1"},
	}
	for i, method := range all {
		body, err := protobuf.Marshal(requests[method])
		require.NoError(f, err)
		for who := range uint8(asAdmin + 1) {
			if len(body) > 0 || who != asStranger {
				f.Add(who, uint8(i), body)
			}
			// With none of the messages that a request holds.
			if len(body) > 0 && who != asStranger {
				f.Add(who, uint8(i), []byte{})
			}
		}
	}
}

// FuzzCalls sends any bytes to any handler, as any kind of peer. Each must answer, none may panic, and the master must go on.
func FuzzCalls(f *testing.F) {
	all := methods(f)
	addSeeds(f, all)
	m := startFuzzed(f)
	waiting := []wire.Method{wire.Enrol, calls.KeysRotate.Method, calls.CAPrepare.Method, calls.CASwitch.Method}
	f.Fuzz(func(t *testing.T, who, which uint8, body []byte) {
		m.mendNode(t)
		if bytes.Contains(body, []byte(openJob)) {
			body = bytes.ReplaceAll(body, []byte(openJob), []byte(m.startJob(t)))
		}
		if bytes.Contains(body, []byte(openRun)) {
			body = bytes.ReplaceAll(body, []byte(openRun), []byte(m.startRun(t, "ask")))
		}
		method, wait := all[int(which)%len(all)], patience
		if slices.Contains(waiting, method) || calls.Has(method, calls.Waits) {
			wait = 200 * time.Millisecond
		}
		conn := m.connection(t, int(who%(asAdmin+1)))
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		defer cancel()
		// Unknown fields are sent as they are.
		request := &proto.Empty{}
		request.ProtoReflect().SetUnknown(body)
		err := conn.Call(ctx, method, request, &proto.Empty{})
		if err != nil {
			require.NotContains(t, err.Error(), "the master failed", "%s panicked", method)
			require.False(t, wait == patience && errors.Is(err, context.DeadlineExceeded), "%s hangs", method)
		}
		if who%(asAdmin+1) == asAdmin && !wire.IsRefusal(err) {
			m.dropNode()
		}
		require.NoError(t, call(m.connection(t, asAdmin), calls.KeysList.Method, &proto.Empty{}))
	})
}

// FuzzReturns has the node answer a step of a run with any bytes. The run must end.
func FuzzReturns(f *testing.F) {
	plans := []string{"state", "function", "secret"}
	failure := value.NewDict("result", false, "comment", value.NewList("a", 1), "changes", value.NewDict("stderr", "\xff"))
	for _, returned := range []any{false, "text", value.NewDict("file_|-a_|-a_|-managed", failure, 1, value.NewDict("result", nil))} {
		data, err := wire.Marshal(returned)
		require.NoError(f, err)
		for which := range uint8(len(plans)) {
			f.Add(which, true, data)
			f.Add(which, false, data)
		}
	}
	m := startFuzzed(f)
	f.Fuzz(func(t *testing.T, which uint8, ok bool, returned []byte) {
		m.mendNode(t)
		result := &proto.Result{Status: proto.NodeStatus_NODE_STATUS_FAILED, Return: returned}
		if ok {
			result.Status = proto.NodeStatus_NODE_STATUS_OK
		}
		request := &proto.RunWaitRequest{Run: m.startRun(t, plans[int(which)%len(plans)])}
		for deadline := time.Now().Add(patience); ; request.Wait = true {
			require.True(t, time.Now().Before(deadline), "the run is stuck")
			progress, err := calls.RunsWait.Ask(t.Context(), m.connection(t, asAdmin).Call, request)
			require.NoError(t, err)
			if request.Cursor = progress.Cursor; progress.View.Summary.EndedMs != 0 {
				return
			}
			for _, node := range progress.View.Steps[0].Nodes {
				result.Job = node.Job
				require.NoError(t, call(m.connection(t, asNode), wire.JobResult, result))
			}
		}
	})
}
