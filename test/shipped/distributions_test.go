package shipped

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	rocky     = "os_family: RedHat, os: Rocky, kernelrelease: 6.12.0-55.el10_0.x86_64, cpuarch: x86_64"
	enforcing = ", selinux: {enabled: true, enforced: Enforcing}"
)

func TestWhatEachDistributionNeeds(t *testing.T) {
	const (
		repository  = "pkgrepo.managed containerd-repository"
		versionlock = "pkg.installed kubernetes-packages-versionlock"
		modules     = "pkg.installed kubernetes-kernel-modules"
		boolean     = "selinux.boolean kubernetes-haproxy-selinux"
		ctr         = "pkg.installed containerd-ctr"
	)
	for grains, want := range map[string]map[string]string{
		"os_family: Debian, os: Ubuntu" + enforcing: {},
		rocky + enforcing: {
			repository: "linux/centos/$releasever/$basearch/stable", versionlock: "python3-dnf-plugin-versionlock",
			modules: "'6.12.0-55.el10_0'", boolean: "haproxy_connect_any", "pkg.installed kubernetes-packages": "'disableexcludes': 'all'",
		},
		"os_family: RedHat, os: Fedora": {repository: "linux/fedora/gpg", modules: "kernel-modules-extra"},
		"os_family: Suse, osmajorrelease: 15": {
			ctr: "", "file.managed containerd-configuration": "'/usr/lib/cni'", "file.managed kubernetes-haproxy-configuration": "'tmp_dir': '/etc/haproxy'",
		},
		"os_family: Suse, osmajorrelease: 16" + enforcing: {ctr: "", boolean: "", "file.managed containerd-configuration": "'/usr/libexec/cni'"},
	} {
		states, err := compile(t, "{roles: [pool], "+grains+"}", dict(t, clusterPillar), runningMaster)
		require.NoError(t, err, grains)
		for id, text := range want {
			require.Contains(t, states, id, grains)
			assert.Contains(t, states[id], text, grains)
		}
		for _, id := range []string{repository, versionlock, modules, boolean, ctr} {
			if _, wanted := want[id]; !wanted {
				assert.NotContains(t, states, id, grains)
			}
		}
	}
}

func TestADockerHostOfRedHatGetsDockersRepository(t *testing.T) {
	states, err := compile(t, "{os_family: RedHat, os: RedHat}", dict(t, "docker: {host: true}"), "{}")
	require.NoError(t, err)
	assert.Contains(t, states["pkgrepo.managed containerd-repository"], "https://download.docker.com/linux/rhel/gpg")
	assert.Contains(t, states["pkgrepo.managed containerd-repository"], `|| ! found=$(dnf -q -y repoquery docker-ce) || [ -n "$found" ]`, "not where dnf fails")

	states, err = compile(t, "{"+rocky+"}", dict(t, "{docker: {host: {package: moby-engine}}, containerd: {package: containerd}}"), "{}")
	require.NoError(t, err)
	assert.NotContains(t, states, "pkgrepo.managed containerd-repository")
}

func TestSELinuxLearnsThePortsOfSSH(t *testing.T) {
	pillar := dict(t, "openssh: {settings: {port: [22, 2222], ListenAddress: ['10.0.0.9:2200', '[::1]:2222', 'fd00::5', 10.0.0.8]}}")
	for grains, want := range map[string][]string{rocky + enforcing: {"tcp/2200", "tcp/2222"}, rocky: nil} {
		states, err := compile(t, "{"+grains+"}", pillar, "{}", "openssh")
		require.NoError(t, err)
		var ports []string
		for id := range states {
			if port, found := strings.CutPrefix(id, "selinux.port_policy_present openssh-selinux-"); found {
				ports = append(ports, port)
			}
		}
		assert.ElementsMatch(t, want, ports)
	}
}
