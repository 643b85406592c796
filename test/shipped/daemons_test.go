package shipped

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const joinedWorker = "{roles: [pool], on_disk: true, release: v2}"

func TestOnlyATurnReconfiguresTheDaemonsOfAJoinedNode(t *testing.T) {
	for pillar, inTurn := range map[string]bool{"{}": false, "kubernetes_turn: true": true, "update: {from: v2}": true} {
		states, err := compile(t, joinedWorker, dict(t, clusterPillar, pillar), runningMaster)
		require.NoError(t, err)
		for _, file := range []string{"file.serialize kubelet-settings", "file.managed kubelet-unit", "file.managed kubelet-command", "file.managed containerd-configuration"} {
			assert.Equal(t, !inTurn, strings.Contains(states[file], "kubernetes-daemon refuse"), "%s with %s", file, pillar)
		}
		for _, unit := range []string{"kubelet", "containerd"} {
			assert.Equal(t, inTurn, strings.Contains(states["cmd.run "+unit+"-restart"], "kubernetes-daemon restart "+unit), "%s with %s", unit, pillar)
		}
	}
}

func TestSoundQuantitiesPass(t *testing.T) {
	const kubelet = "kubernetes: {kubelet: {kubeReserved: {cpu: '0.5', pid: '1000', memory: 1Gi}, evictionHard: {nodefs.available: 7.5%}}}"
	_, err := compile(t, joinedWorker, dict(t, clusterPillar, kubelet), runningMaster, "kubernetes.check")
	assert.NoError(t, err)
}

func TestCgroupV1NeedsBothWaiversFrom135(t *testing.T) {
	for settings, allowed := range map[string]bool{
		"{}":                               false,
		"{kubelet: {failCgroupV1: false}}": false,
		"{ignore_preflight_errors: [SystemVerification]}":                                 false,
		"{kubelet: {failCgroupV1: false}, ignore_preflight_errors: [SystemVerification]}": true,
	} {
		_, err := compile(t, "roles: [master]", dict(t, clusterPillar, "releases: {v2: {kubernetes: 1.35.4}}", "kubernetes: "+settings), "{}", "kubernetes.check")
		if allowed {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "this node has cgroup v1", settings)
		}
	}
}

func TestPreflightFetchesTheNewProgramsAndInstallsNone(t *testing.T) {
	mine := runningMaster + "\nn1: {role: pool, address: 10.0.0.9, version: 1.33.4}"
	states, err := compile(t, joinedWorker, dict(t, clusterPillar, "update: {from: v1}"), mine, "kubernetes.upgrade.preflight")
	require.NoError(t, err)
	assert.Contains(t, states["cmd.script kubernetes-preflight"], "https://packages.example.org/v1.34/")
	for state := range states {
		assert.NotContains(t, state, "pkg")
	}
}

func TestPreflightFetchesRPMsUnlessThatIsWaived(t *testing.T) {
	const redHat = "{roles: [pool], on_disk: true, release: v2, os_family: RedHat}"
	mine := runningMaster + "\nn1: {role: pool, address: 10.0.0.9, version: 1.33.4}"
	states, err := compile(t, redHat, dict(t, clusterPillar, "update: {from: v1}"), mine, "kubernetes.upgrade.preflight")
	require.NoError(t, err)
	assert.Contains(t, states["cmd.script kubernetes-preflight"], "'FAMILY': 'RedHat'")
	assert.Contains(t, states["pkg.installed kubernetes-preflight-tools"], "cpio")

	waived := dict(t, clusterPillar, "{update: {from: v1}, kubernetes: {ignore_preflight_errors: [Download]}}")
	states, err = compile(t, redHat, waived, mine, "kubernetes.upgrade.preflight")
	require.NoError(t, err)
	assert.Len(t, states, 1)
	assert.Contains(t, states["test.configurable_test_state kubernetes-preflight"], "not checked")
}
