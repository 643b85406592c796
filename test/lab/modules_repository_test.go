//go:build lab

package lab

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	mirror = "http://127.0.0.1:8080"
	// A key of three days ago, which was good for one.
	makeExpiredKey = `gpg -q --batch --passphrase '' --faked-system-time $(($(date +%s) - 3 * 86400)) --quick-generate-key lab rsa2048 sign 1d
		gpg --armor --export >/srv/key`
	renewKey = `gpg -q --batch --quick-set-expire "$(gpg --with-colons --list-keys | awk -F: '$1 == "fpr" { print $10; exit }')" 1y
		gpg --armor --export >/srv/key`
)

// serveMirror serves the node's /srv until the unit mirror is stopped.
func serveMirror(n standalone) {
	n.sh("systemd-run -q --unit mirror busybox httpd -f -p 127.0.0.1:8080 -h /srv")
	n.Await(n.t, time.Minute, "curl -s "+mirror)
}

// provesAMirrorThatIsDownFails needs a node that has fetched the lists of its mirror, and has no sample package.
func provesAMirrorThatIsDownFails(n standalone, why string) {
	n.t.Helper()
	n.succeeds(`a: pkg.uptodate`)
	n.sh("systemctl stop mirror")
	for _, sls := range []string{`a: pkg.uptodate`, `a: {pkg.uptodate: [cache_valid_time: 3600]}`, `lab-one: pkg.latest`} {
		n.refuses(sls, why)
	}
	assert.NotZero(n.t, n.Try(n.t, localCall("pkg.refresh_db")...).Code)
	n.succeeds(`a: {pkg.uptodate: [refresh: false]}`)
	serveMirror(n)
	n.returns("true", "pkg.refresh_db")
}

func TestRepositoryOfApt(t *testing.T) {
	n := startStandalone(t, "gnupg", "apt-utils", "busybox-static")
	smallApt(n)
	serveMirror(n)
	n.sh(makeExpiredKey + `
		cp /srv/key /srv/expired; : >/etc/apt/sources.list; echo 'Acquire::Retries 0;' >/etc/apt/apt.conf.d/99quick`)
	n.sh(renewKey + `
		cp /srv/key /srv/renewed; mkdir /srv/pks; ln -s ../key /srv/pks/lookup
		cd /srv/repo; apt-ftparchive release . | gpg --clearsign >/tmp/InRelease; mv /tmp/InRelease .`)
	id := n.sh(`gpg --with-colons --list-keys | awk -F: '$1 == "pub" { print $5 }'`)
	const line, signedLine = "deb " + mirror + "/repo ./", "deb [signed-by=/etc/apt/keyrings/lab.asc] " + mirror + "/repo ./"
	byKeyserver := `repo: {pkgrepo.managed: [name: '` + line + `', keyid: '` + id + `', keyserver: 'hkp://127.0.0.1:8080']}`

	for _, sls := range []string{
		`key: {file.managed: [name: /etc/apt/keyrings/lab.asc, source: '` + mirror + `/key', skip_verify: true]}
		repo: {pkgrepo.managed: [name: '` + signedLine + `']}`,
		`repo: {pkgrepo.managed: [name: '` + line + `', key_url: '` + mirror + `/key']}`,
		byKeyserver,
	} {
		n.sh("rm -f /etc/apt/trusted.gpg.d/orch-*; cp /srv/expired /srv/key")
		assert.Contains(t, n.apply(sls)["repo"].Comment, "EXPKEYSIG", sls)
		n.sh("cp /srv/renewed /srv/key")
		assert.NotEmpty(t, n.succeeds(sls).changed(), sls)
		assert.Empty(t, n.succeeds(sls).changed(), sls)
	}

	provesAMirrorThatIsDownFails(n, "127.0.0.1")
	n.sh("systemctl stop mirror")
	assert.Empty(t, n.succeeds(byKeyserver).changed(), "a key that is still good does not need its keyserver")
}

func provesRPMRepository(n standalone, family, lenient string) {
	n.t.Helper()
	n.sh(buildRPMs + "\necho 'os_family: " + family + "' >/etc/orch/grains\n" + makeExpiredKey + "\nrpm --import /srv/key")
	serveMirror(n)
	sls := `lab: {pkgrepo.managed: [baseurl: '` + mirror + `/rpms', gpgcheck: false, gpgkey: '` + mirror + `/key'` + lenient + `]}`
	const validity = `rpm -q --queryformat '%{DESCRIPTION}' gpg-pubkey | gpg --with-colons --show-keys | awk -F: '$1 == "pub" { print $2 }'`
	n.succeeds(sls)
	assert.Equal(n.t, "e", n.sh(validity))

	n.sh("cp /srv/key /srv/expired\n" + renewKey)
	n.converges(sls, validity, "u")
	n.sh("cp /srv/expired /srv/key")
	assert.Empty(n.t, n.succeeds(sls).changed(), "an older copy takes nothing back")

	provesAMirrorThatIsDownFails(n, "'lab'")
}

func TestRepositoryOfDnf(t *testing.T) {
	n := startStandalone(t, "dnf", "rpm", "createrepo-c", "gnupg", "busybox-static")
	provesRPMRepository(n, "RedHat", ", skip_if_unavailable: true")
}

func TestRepositoryOfZypper(t *testing.T) {
	n := startStandalone(t, "zypper", "rpm", "createrepo-c", "gnupg", "busybox-static")
	provesRPMRepository(n, "Suse", "")
}
