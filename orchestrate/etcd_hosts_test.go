package orchestrate_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/proto"
)

func TestOnlyTheControlPlaneIsSentTheKeyToEtcd(t *testing.T) {
	s := &scenario{simulator: newSimulator()}
	s.tree = must(snapshot("../states"))
	s.pillar = must(saltyaml.Load(`
release: v2
releases: {v1: {kubernetes: 1.33.4}, v2: {kubernetes: 1.34.3}}
kubernetes: {pod_network: none, repository: {url: 'file:/repository', signed: false}}`)).(*value.Dict)
	for id, role := range map[string]string{"e1": "etcd", "e2": "etcd", "m1": "master", "w1": "pool"} {
		require.NoError(t, s.enrol([]string{id, role, "release=v1", "kubernetes_joined=true"}))
	}
	s.rules = []rule{{"e1", "cmd.run_stdout *", "ok", "the-key"}}
	require.NoError(t, s.start(&proto.RunRequest{Plan: "update"}))
	s.settle()
	require.Equal(t, proto.RunStatus_RUN_STATUS_SUCCEEDED, s.run.Summary().Status, s.run.View(proto.RunWaitRequest_SUMMARY).Reason)

	sent := regexp.MustCompile(`(?m)^.*the-key`).FindAllString(strings.Join(s.effects, "\n"), -1)
	require.Len(t, sent, 1)
	assert.Contains(t, sent[0], "m1: state.apply etcd.client")
}
