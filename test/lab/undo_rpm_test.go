//go:build lab && sites

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSitesUndoOfRPMPackages(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "dnf", "zypper")
	f.State(t, "old.sls", `
lab: {pkgrepo.managed: [baseurl: 'file:///srv/rpms', gpgcheck: false]}
lab-one: {pkg.installed: [version: '1.0', hold: true]}
lab-two: pkg.installed`)
	f.State(t, "new.sls", `
lab-one: {pkg.installed: [version: '2.0', update_holds: true]}
lab-two: pkg.removed
lab-three: {pkg.installed: [hold: true]}`)
	for _, manager := range []struct{ name, family, prepare, locks string }{
		{"dnf", "RedHat", "apt-get -qq install dnf-plugins-core\n" +
			"find /usr/lib/python3/dist-packages/dnf-plugins -name '*.py' ! -name versionlock.py ! -name repoquery.py -delete", "/etc/dnf/plugins/versionlock.list"},
		{"zypper", "Suse", "", "/etc/zypp/locks"},
	} {
		t.Run(manager.name, func(t *testing.T) {
			t.Parallel()
			id := manager.name
			n := f.Join(t, id, "web")
			n.Install(t, manager.name, "rpm", "createrepo-c")
			n.Sh(t, manager.prepare+"\nmkdir -p /srv/states"+buildRPMs+"\necho 'os_family: "+manager.family+"' >/etc/orch/grains")
			runLabJob(t, f, id, "apply", id, "old").is(t, "ok")
			picture := "rpm -qa | sort; grep -o 'lab-[a-z]*' " + manager.locks

			job := runLabJob(t, f, id, "apply", id, "new", "--confirm", "1m").is(t, "ok")
			runLabJob(t, f, id, "jobs", "undo", job.id).is(t, "ok")
			assert.Equal(t, "lab-one-1.0-1.noarch\nlab-two-2.0-1.noarch\nlab-one", n.Sh(t, picture))

			n.Sh(t, "rm /srv/rpms/noarch/lab-one-1.0-*; createrepo_c -q /srv/rpms")
			refused := runLabJob(t, f, id, "apply", id, "new", "--confirm", "1m").is(t, "failed")
			assert.Contains(t, refused.text, "no repository offers lab-one 1.0-1")
			assert.Equal(t, "1.0", n.Run(t, "lab-one"))
		})
	}
}
