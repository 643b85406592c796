//go:build lab && sites

package lab

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSitesApt(t *testing.T) {
	n := startSite(t, "gnupg", "apt-utils", "busybox-static", "python3", "openssl")
	n.part("debconf", provesDebconf)
	smallApt(n)
	n.sh(buildArchive)
	n.serve("8080", "/srv/www")
	n.part("ppa", provesPPA)
	n.part("keys", provesKeyRemoval)
	n.part("deb822", provesDeb822)
}

func provesDebconf(n standalone) {
	const answers = `printf 'GET lab/%s\n' on text secret | debconf-communicate | cut -d' ' -f2-`
	const data = `lab: {debconf.set: [data: {lab/on: {type: boolean, value: true}, lab/text: {type: string, value: 'a #b'}, lab/secret: {type: password, value: s3cret}}]}`
	n.converges(data, answers, "true\na #b\ns3cret", "lab", `{"lab/on": "true", "lab/text": "a #b", "lab/secret": "(password hidden)"}`)
	n.sh("echo 'SET lab/secret ' | debconf-communicate")
	assert.Empty(n.t, n.succeeds(data).changed(), "a password that its package has wiped")
	n.refuses(`lab: {debconf.set: [data: {lab/x: {type: strng, value: a}}]}`, "strng")

	n.Write(n.t, "/srv/states/answers", "# mine\r\nlab\tlab/text  string {{ word }} \\\r\ntwo\r\n", 0o600)
	n.converges(`a: {debconf.set_file: [source: salt://answers, template: jinja, context: {word: one}]}`, answers+" | grep one", "one two")
	n.Write(n.t, "/srv/states/answers", "locales locales/locales_to_be_generated multiselect en_GB ISO-8859-1\n", 0o600)
	n.converges(`locales: {pkg.installed: [debconf: salt://answers]}`, "grep ^en /etc/locale.gen", "en_GB ISO-8859-1")
}

// buildArchive signs the sample packages, as the suites bookworm and other of /srv/www/team/tools/ubuntu.
const buildArchive = `gpg -q --batch --passphrase '' --quick-generate-key lab rsa2048 sign never
	mkdir -p /srv/www/{pks,team/tools/ubuntu}; gpg --armor --export | tee /srv/www/key >/srv/www/pks/lookup
	cd /srv/www/team/tools/ubuntu; cp /srv/repo/* .
	for suite in bookworm other; do
		for component in main more; do install -D Packages dists/$suite/$component/binary-$(dpkg --print-architecture)/Packages; done
		apt-ftparchive -o APT::FTPArchive::Release::Codename=$suite release dists/$suite | gpg --clearsign >/tmp/InRelease; mv /tmp/InRelease dists/$suite
	done
	: >/etc/apt/sources.list; echo 'Acquire::Retries 0;' >/etc/apt/apt.conf.d/99quick; apt-get -qq update`

const launchpad = `import http.server, json, os, ssl
class Launchpad(http.server.SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if (self.headers["Host"], self.path) == ("api.launchpad.net", "/devel/~team/+archive/ubuntu/tools?ws.op=getSigningKeyData"):
            self.path = "/key.json"
        super().do_GET()
os.chdir("/srv/www")
with open("key") as key, open("key.json", "w") as answer:
    json.dump(key.read(), answer)
server, tls = http.server.ThreadingHTTPServer(("127.0.0.1", 443), Launchpad), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/srv/tls.crt", "/srv/tls.key")
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
`

const aptSources = "cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null; echo -"

func provesPPA(n standalone) {
	n.Write(n.t, "/srv/launchpad.py", launchpad, 0o600)
	n.sh(selfSigned("api.launchpad.net", "ppa.launchpadcontent.net", "ppa.launchpad.net") + "systemd-run -q python3 /srv/launchpad.py")
	n.Await(n.t, time.Minute, "curl -sf https://api.launchpad.net/key")
	n.converges(`a: {pkgrepo.managed: [ppa: team/tools]}`, aptSources,
		"deb [signed-by=/etc/apt/keyrings/orch-team-ubuntu-tools.gpg] https://ppa.launchpadcontent.net/team/tools/ubuntu bookworm main\n-")
	n.succeeds("lab-one: pkg.installed")
	n.refuses(`a: {pkgrepo.managed: [ppa: team/none]}`, "404")
	n.converges(`a: {pkgrepo.absent: [ppa: team/tools, keyid_ppa: true]}`, aptSources+"; ls /etc/apt/keyrings", "-")

	for file, text := range map[string]string{
		"a.list":    "deb http://ppa.launchpad.net/team/tools/ubuntu bookworm main\n# deb-src http://ppa.launchpad.net/team/tools/ubuntu bookworm main\n",
		"a.sources": "Types: deb\nURIs: https://ppa.launchpadcontent.net/team/tools/ubuntu/\nSuites: bookworm\nComponents: main\nSigned-By:\n a\n .\n b\n",
	} {
		n.Write(n.t, "/etc/apt/sources.list.d/"+file, text, 0o644)
		assert.Empty(n.t, n.succeeds(`ppa:team/tools: pkgrepo.managed`).changed(), "as add-apt-repository writes it: %s", file)
		n.converges(`ppa:team/tools: pkgrepo.absent`, aptSources, "-")
	}
}

const labArchive = "http://127.0.0.1:8080/team/tools/ubuntu"

func provesKeyRemoval(n standalone) {
	id := n.sh(`gpg --with-colons --list-keys | awk -F: '$1 == "pub" { print $5 }'`)
	const line = "name: deb " + labArchive + " bookworm main"
	n.succeeds(`a: {pkgrepo.managed: [` + line + `, keyid: '` + id + `', keyserver: 'hkp://127.0.0.1:8080']}`)
	n.sh("(cat /usr/share/keyrings/debian-archive-bookworm-stable.gpg; gpg --export) >/etc/apt/trusted.gpg; cp /srv/www/key /etc/apt/trusted.gpg.d/own.asc")
	n.converges(`a: {pkgrepo.absent: [`+line+`, keyid: '0x`+id[8:]+`']}`,
		"ls /etc/apt/trusted.gpg.d | grep -v debian; cmp /etc/apt/trusted.gpg /usr/share/keyrings/debian-archive-bookworm-stable.gpg && echo same", "same")
}

func provesDeb822(n standalone) {
	const key, file = "/etc/apt/keyrings/lab.asc", "file: /etc/apt/sources.list.d/lab.sources"
	const rest = "\nSigned-By: " + key
	stanza := func(suites, components string) string {
		return "Types: deb\nURIs: " + labArchive + "\nSuites: " + suites + "\nComponents: " + components + rest
	}
	n.converges(`a: {pkgrepo.managed: [name: 'deb [signed-by=`+key+`] `+labArchive+` bookworm main', key_url: 'http://127.0.0.1:8080/key', `+file+`]}`,
		aptSources, stanza("bookworm", "main")+"\n-")
	n.succeeds("lab-two: pkg.installed")

	n.Write(n.t, "/etc/apt/sources.list.d/lab.sources", "# mine\n\n"+stanza("bookworm other", "main more")+"\n", 0o644)
	assert.Empty(n.t, n.succeeds(`deb `+labArchive+` other more: pkgrepo.managed`).changed(), "a stanza of several sources")
	n.converges(`deb `+labArchive+` other more: {pkgrepo.managed: [enabled: false]}`, aptSources,
		"# mine\n\n"+stanza("bookworm", "main more")+"\n\n"+stanza("other", "main")+"\n\n"+stanza("other", "more")+"\nEnabled: no\n-")
	n.converges(`deb `+labArchive+` bookworm main: pkgrepo.absent`, "apt-get indextargets --no-release-info --format '$(RELEASE) $(COMPONENT)' | sort -u", "bookworm more\nother main")
	n.converges(`deb [signed-by=`+key+`] `+labArchive+` other more: {pkgrepo.managed: [clean_file: true, `+file+`]}`, aptSources, stanza("other", "more")+"\n-")
}
