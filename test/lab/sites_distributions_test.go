//go:build lab && sites

package lab

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// offerRPM is a shell function: offer REPOSITORY NAME VERSION [LINE]... adds a package like the samples, with more lines in its head.
const offerRPM = `offer() {
	{ printf '%s\n' "${@:4}"; sed "s/lab-one/$2/; s/1\.0/$3/" /tmp/lab-one-1.0.spec; } >/root/offer.spec
	rpmbuild --quiet -bb --define "_rpmdir /srv/$1" --define '__os_install_post %nil' /root/offer.spec
	createrepo_c -q "/srv/$1"
}
`

const installedRPMs = "rpm -qa --queryformat '%{NAME}-%{VERSION}\n' | sort | xargs"

// provesTheSolver checks that the package states choose and predict as the package manager would. upgrade is the SLS of an upgrade.
func provesTheSolver(n standalone, family, upgrade string) {
	n.t.Helper()
	n.sh(buildRPMs + "\necho 'os_family: " + family + "' >/etc/orch/grains\n" + offerRPM + `
		offer preferred lab-one 1.5; offer rpms lab-stuck 1.0`)
	n.succeeds(`
		lab: {pkgrepo.managed: [baseurl: 'file:///srv/rpms', gpgcheck: false]}
		preferred: {pkgrepo.managed: [humanname: Our own, baseurl: 'file:///srv/preferred', gpgcheck: false, priority: 10]}
		a: {pkg.installed: [pkgs: [lab-two, lab-stuck]]}
		b: {pkg.installed: [name: lab-three, version: '1.0', hold: true]}`)

	n.converges(`lab-one: pkg.latest`, installedRPMs, "lab-one-1.5 lab-stuck-1.0 lab-three-1.0 lab-two-2.0")
	assert.Empty(n.t, n.succeeds(upgrade).changed(), "the newer versions are held, or of a worse priority")

	n.sh(offerRPM + `offer rpms lab-new 3.0 'Obsoletes: lab-two < 3' 'Provides: lab-two = 3.0'`)
	n.returns("true", "pkg.refresh_db")
	n.converges(upgrade, installedRPMs, "lab-new-3.0 lab-one-1.5 lab-stuck-1.0 lab-three-1.0")
	assert.Empty(n.t, n.apply(`lab-two: pkg.installed`, "test=True").changed(), "lab-new has taken its place")
}

func TestSitesSolverOfDnf(t *testing.T) {
	n := startStandalone(t, "dnf", "dnf-plugins-core", "rpm", "createrepo-c")
	n.sh(`find /usr/lib/python3/dist-packages/dnf-plugins -name '*.py' ! -name versionlock.py -delete`)
	provesTheSolver(n, "RedHat", `a: pkg.uptodate`)

	n.sh(offerRPM + `offer rpms lab-stuck 2.0 'Requires: lab-none'; offer rpms lab-new 4.0; echo exclude=lab-three >>/etc/yum.repos.d/lab.repo`)
	n.refuses(`a: {pkg.uptodate: [setopt: [best=True]]}`, "lab-none")
	n.converges(`
		a: {pkg.uptodate: [pkgs: [lab-new, lab-stuck]]}
		b: {pkg.installed: [name: lab-three, version: 2.0-*, hold: true, update_holds: true, disableexcludes: all]}`,
		installedRPMs, "lab-new-4.0 lab-one-1.5 lab-stuck-1.0 lab-three-2.0")
}

func TestSitesSolverOfZypper(t *testing.T) {
	n := startStandalone(t, "zypper", "rpm", "createrepo-c")
	provesTheSolver(n, "Suse", `a: {pkg.uptodate: [dist_upgrade: true]}`)
}

func TestSitesPhasedUpdates(t *testing.T) {
	n := startStandalone(t)
	smallApt(n)
	n.sh(`sed -i '/^Version: 2.0/a Phased-Update-Percentage: 0' /srv/repo/Packages; rm /var/lib/apt/lists/*Packages*; apt-get -qq update
		apt-get -qq install lab-one=1.0; echo 'APT::Get::Never-Include-Phased-Updates true;' >/etc/apt/apt.conf.d/90phased`)
	require.Contains(t, n.sh("apt-cache policy lab-one"), "(phased 0%)")

	assert.Empty(t, n.succeeds(`a: {pkg.uptodate: [dist_upgrade: true]}`).changed(), "it is not this node's turn")
	n.refuses(`lab-one: {pkg.installed: [version: '9']}`, "on offer are 2.0, 1.0")
	n.converges(`lab-one: {pkg.installed: [version: '2.0']}`, "lab-one", "2.0")
}

func TestSitesKubernetesThroughFirewalld(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "m1")
	m1 := f.Join(t, "m1", "master")
	repository, err := output(exec.CommandContext(t.Context(), "bash", f.path("scripts", "sites.sh"), f.path("base")))
	require.NoError(t, err)
	// A namespace stands in for a pod, and the master's host for another node.
	m1.Sh(t, `ln -s `+repository+` /lab/sites; echo 'deb [trusted=yes] file:/lab/sites ./' >/etc/apt/sources.list.d/sites.list
		apt-get -qq update; apt-get -qq install firewalld netbase busybox-static; systemctl start firewalld
		ip netns add pod; ip link add cni0 type veth peer name eth0 netns pod
		ip address add 10.244.0.1/24 dev cni0; ip link set cni0 up; sysctl -q net.ipv4.ip_forward=1
		printf '%s\n' 'address add 10.244.0.2/24 dev eth0' 'link set eth0 up' 'route add default via 10.244.0.1' | ip -netns pod -batch -
		systemd-run -q ip netns exec pod busybox httpd -f -p 8080
		for port in 2380 6443 8080 10250; do systemd-run -q busybox httpd -f -p $port; done`)
	m1.Await(t, time.Minute, "firewall-cmd --state; for at in 10.244.0.2:8080 localhost:{2380,6443,8080,10250}; do curl -s $at; done")
	f.Master.Run(t, "ip", "route", "add", "10.244.0.0/24", "via", m1.Address())
	f.Pillar(t, "top.sls", "base: {'*': [cluster]}")
	f.Pillar(t, "cluster.sls", `
release: v1
releases: {v1: {kubernetes: 1.34.3}}
kubernetes: {pod_network: bridge, address: `+m1.Address()+`, repository: {url: 'file:/none', signed: false}}`)
	reached := func() string {
		const try = `; do curl -so /dev/null --max-time 5 $at && echo -n "${at##*.} "; done; true`
		return f.Master.Sh(t, "for at in "+m1.Address()+":{2380,6443,8080,10250} 10.244.0.2:8080"+try) + ", " +
			m1.Run(t, "ip", "netns", "exec", "pod", "bash", "-c", "for at in "+m1.Address()+":8080"+try)
	}
	require.Equal(t, ", ", reached())

	f.Master.Run(t, "orchctl", "apply", "m1", "kubernetes.firewalld")

	assert.Equal(t, "12:2380 12:6443 12:10250 2:8080, 12:8080", reached())
}
