//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const digestOfEtc = `find /etc /var/lib/dpkg/status ! -type d -printf '%p %i %T@ %m\n' | sort | sha256sum`

// shipped is a node that gets the shipped states from its master.
type shipped struct {
	*Node
	fleet *Fleet
}

// stateResults is what a state job returns for a node that compiled its SLS.
type stateResults map[string]struct {
	Changes map[string]any
}

// apply gives the node a pillar and applies one SLS. It returns orchctl's exit status and the node's return.
func (s shipped) apply(t *testing.T, sls, pillar string, flags ...string) (int, json.RawMessage) {
	t.Helper()
	s.fleet.Pillar(t, "node.sls", "#!yaml\n"+pillar)
	result := s.fleet.Master.Try(t, append([]string{"orchctl", "-o", "json", "apply", s.Name, sls}, flags...)...)
	var job struct {
		Nodes map[string]struct{ Return json.RawMessage }
	}
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &job), "%+v", result)
	return result.Code, job.Nodes[s.Name].Return
}

// succeed applies an SLS that must succeed, and returns the states that it has and those that changed something.
func (s shipped) succeed(t *testing.T, sls, pillar string) (all int, changed []string) {
	t.Helper()
	code, returned := s.apply(t, sls, pillar)
	require.Zero(t, code, "%s", returned)
	var results stateResults
	require.NoError(t, json.Unmarshal(returned, &results), "%s", returned)
	for key, result := range results {
		if len(result.Changes) > 0 {
			changed = append(changed, key)
		}
	}
	return len(results), changed
}

// converge applies an SLS that must pass a test run, change something, and then change nothing.
func (s shipped) converge(t *testing.T, sls, pillar string) {
	t.Helper()
	before := s.Sh(t, digestOfEtc)
	code, returned := s.apply(t, sls, pillar, "--test")
	assert.Zero(t, code, "%s", returned)
	assert.Equal(t, before, s.Sh(t, digestOfEtc))
	_, changed := s.succeed(t, sls, pillar)
	require.NotEmpty(t, changed)
	_, changed = s.succeed(t, sls, pillar)
	require.Empty(t, changed)
}

// refuses applies an SLS with each pillar, which must fail with its message and leave /etc as it was.
func (s shipped) refuses(t *testing.T, sls string, messages map[string]string) {
	t.Helper()
	before := s.Sh(t, digestOfEtc)
	for pillar, message := range messages {
		code, returned := s.apply(t, sls, pillar)
		assert.Equal(t, 1, code, pillar)
		assert.Contains(t, string(returned), message, pillar)
	}
	assert.Equal(t, before, s.Sh(t, digestOfEtc))
}

// awaitRestart waits until the minion is another process than it was, and takes jobs.
func (s shipped) awaitRestart(t *testing.T, before string) {
	t.Helper()
	s.Await(t, time.Minute, fmt.Sprintf(`[ "$(systemctl show --value -p InvocationID orch-minion)" != %s ] && systemctl is-active orch-minion`, before))
	awaitPing(t, s.fleet, s.Name)
}

func TestShippedStates(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "n1")
	s := shipped{f.Join(t, "n1", "web"), f}
	f.Pillar(t, "top.sls", "base: {'*': [node]}")

	t.Run("no pillar does nothing", func(t *testing.T) {
		for _, sls := range []string{"linux", "openssh", "ntp", "minion", "minion.cert"} {
			all, _ := s.succeed(t, sls, "other: 1")
			assert.Zero(t, all, sls)
		}
	})
	t.Run("linux", s.testLinux)
	t.Run("swap", s.testSwap)
	t.Run("openssh", s.testOpenSSH)
	t.Run("ntp", s.testNTP)
	t.Run("minion.cert", s.testCert)
	t.Run("minion", s.testMinion)
	t.Run("other families", s.testOtherFamilies)
}

func (s shipped) testLinux(t *testing.T) {
	const sound = "linux: {packages: {lab-one: installed}, "
	s.refuses(t, "linux", map[string]string{
		"linux: [vim]":                                   "the pillar linux must be a dict",
		"linux: {packages: {lab-one: 1.0}}":              "linux:packages:lab-one must be text",
		"linux: {packages: {--purge: installed}}":        "linux:packages:--purge",
		sound + "timezon: UTC}":                          "linux:timezon is not a setting",
		sound + "users: {ops: {uid: one}}}":              "linux:users:ops:uid must be a whole number",
		sound + "users: {ops: {password: plain}}}":       "linux:users:ops:password must be text like a hash",
		sound + `sysctl: {net.core.somaxconn: "1\n2"}}`:  "linux:sysctl:net.core.somaxconn must be",
		sound + "hosts: {db: [10.77.0.300]}}":            "linux:hosts:db must be a list of IP addresses",
		sound + "repositories: {own: {url: 'file:/r'}}}": "linux:repositories:own:key is missing",
	})

	s.Install(t, "lab-three", "gpg", "gpg-agent", "apt-utils")
	s.Sh(t, `mkdir /srv/{own,signed}; cp /lab/repo/{Packages,lab-*} /srv/own; cp /srv/own/* /srv/signed; cd /srv/signed
		gpg --batch --passphrase '' --quick-generate-key lab ed25519
		gpg --armor --export >key.asc
		release=$(apt-ftparchive release .); gpg --clearsign <<<"$release" >InRelease`)
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g ops: {{ laptop }}"
	const fullname = `Zoë "$(id)" {{ 1 }} # 🔑`
	s.converge(t, "linux", `
linux:
  repositories:
    own: {url: 'file:/srv/own', signed: false}
    signed: {url: 'file:/srv/signed', key: 'file:///srv/signed/key.asc'}
  packages: {lab-one: '1.0', lab-two: latest, lab-three: absent}
  groups: {deploy: {gid: 4000}}
  users:
    'no': {uid: 4001, groups: [deploy], shell: /bin/bash, fullname: '`+fullname+`', ssh_keys: ['`+key+`']}
    deploy:
    games: {absent: true}
  modules: [dummy]
  sysctl: {net.core.somaxconn: 777, net.ipv4.ip_local_port_range: 20000 60000}
  hosts: {db.example.org: [10.77.0.50, 'fd00::50']}
  timezone: Asia/Tokyo
`)

	offers := s.Run(t, "apt-cache", "policy", "lab-one")
	assert.Contains(t, offers, "file:/srv/own")
	assert.Contains(t, offers, "file:/srv/signed")
	assert.Equal(t, "1.0\n2.0", s.Sh(t, "lab-one; lab-two; ! command -v lab-three"))
	assert.Regexp(t, `^no:x:4001:\d+:\Q`+fullname+`\E,*:/home/no:/bin/bash$`, s.Run(t, "getent", "passwd", "no"))
	assert.Equal(t, "deploy:x:4000:no\n4000", s.Sh(t, "getent group deploy; id -g deploy; ! id games"))
	assert.Equal(t, key, s.Run(t, "cat", "/home/no/.ssh/authorized_keys"))
	assert.Equal(t, "777\n20000\t60000", s.Run(t, "sysctl", "-n", "net.core.somaxconn", "net.ipv4.ip_local_port_range"))
	assert.Equal(t, "dummy", s.Sh(t, "grep -Rhx dummy /etc/modules-load.d"))
	assert.Equal(t, []string{"10.77.0.50", "db.example.org", "fd00::50", "db.example.org"}, strings.Fields(s.Run(t, "grep", "db.example", "/etc/hosts")))
	assert.Equal(t, "JST", s.Run(t, "date", "+%Z"))
}

func (s shipped) testSwap(t *testing.T) {
	// Swap belongs to the host's kernel, so swapoff is a stand-in that empties the lab's stand-in for /proc/swaps.
	s.Write(t, "/sbin/swapoff", "#!/bin/sh\necho \"$@\" >>/root/swapoff\necho Filename >/run/lab/swaps\n", 0o755)
	s.Sh(t, "echo '/swapfile file 1024 0 -2' >>/run/lab/swaps")
	s.Write(t, "/etc/fstab", "tmpfs /mnt/swap tmpfs noauto 0 0\n/swapfile none swap noauto 0 0\n", 0o644)

	s.converge(t, "linux", "linux: {swap: false}")

	assert.Equal(t, "--all", s.Run(t, "cat", "/root/swapoff"))
	assert.Equal(t, "tmpfs /mnt/swap tmpfs noauto 0 0\n#/swapfile none swap noauto 0 0", s.Run(t, "cat", "/etc/fstab"))
	assert.Equal(t, "masked", s.Try(t, "systemctl", "is-enabled", "swap.target").Stdout)
}

func (s shipped) testOpenSSH(t *testing.T) {
	s.refuses(t, "openssh", map[string]string{
		`openssh: {settings: {Banner: "none\nPermitRootLogin yes"}}`: "openssh:settings:Banner must be a line of text",
		"openssh: {match: {User backup: {Port: {a: b}}}}":            "openssh:match:User backup:Port must be",
	})

	s.converge(t, "openssh", `
openssh:
  settings: {Port: [22, 2222], X11Forwarding: no}
  match:
    User backup: {ForceCommand: 'echo "a: b" {{ c }}'}
`)

	const answers = `exec 3<>/dev/tcp/127.0.0.1/2222; head -c4 <&3`
	assert.Equal(t, "SSH-", s.Await(t, time.Minute, answers))
	effective := s.Run(t, "sshd", "-T", "-C", "user=root")
	assert.Contains(t, effective, "x11forwarding no")
	assert.Contains(t, effective, "forcecommand none")
	assert.Contains(t, effective, "usepam yes", "the system's own settings stay")
	assert.Contains(t, s.Run(t, "sshd", "-T", "-C", "user=backup"), `forcecommand echo "a: b" {{ c }}`)

	s.refuses(t, "openssh", map[string]string{
		"openssh: {settings: {PermitRootLogin: perhaps}}": "perhaps",
		// Sound by itself, but not together with the system's file.
		"openssh: {settings: {Subsystem: sftp internal-sftp}}": "already defined",
	})
	assert.Equal(t, "SSH-", s.Sh(t, answers))

	s.Sh(t, "sed -i /^Include/d /etc/ssh/sshd_config")
	s.refuses(t, "openssh", map[string]string{"openssh: true": "sshd would ignore the settings"})
}

func (s shipped) testNTP(t *testing.T) {
	// With -x chronyd leaves the clock, which is the host's, alone. It does not start with the package's public servers.
	s.Write(t, "/etc/systemd/system/chrony.service.d/lab.conf", `[Unit]
ConditionCapability=
[Service]
ExecCondition=grep -q orch /etc/chrony/chrony.conf
ExecStart=
ExecStart=!/usr/sbin/chronyd -x
`, 0o644)
	s.refuses(t, "ntp", map[string]string{
		"ntp: true":                      "ntp:servers is missing",
		"ntp: {servers: [a.lab, 'b c']}": "ntp:servers:1 must be text like",
	})

	servers := "ntp: {servers: [" + s.fleet.Master.Address() + "], "
	s.converge(t, "ntp", servers+"allow: [10.77.0.0/24], extra: [local stratum 9]}")

	assert.Contains(t, s.Run(t, "chronyc", "-n", "sources"), s.fleet.Master.Address())
	assert.Contains(t, s.Run(t, "chronyc", "accheck", "10.77.0.99"), "allowed")
	before := invocation(t, s.Node, "chrony")
	s.refuses(t, "ntp", map[string]string{servers + "extra: [nonsense 1]}": "Invalid directive"})
	assert.Equal(t, before, invocation(t, s.Node, "chrony"))
}

func (s shipped) testCert(t *testing.T) {
	s.fleet.Master.Write(t, "/etc/orch/signing-policies.yaml", "web: {nodes: web, names: ['{id}', '*.lab.example'], addresses: [10.77.0.0/24]}", 0o644)
	s.refuses(t, "minion.cert", map[string]string{
		"minion: {cert: {site: {}}}":                                      "minion:cert:site:policy is missing",
		"minion: {cert: {site: {policy: web, names: ['n1, DNS:n2']}}}":    "minion:cert:site:names:0 must be",
		"minion: {cert: {site: {policy: web, addresses: [10.77.0.300]}}}": "minion:cert:site:addresses must be",
		"minion: {cert: {site: {policy: web, names: [n2]}}}":              "does not let n1 have the name",
	})
	s.Run(t, "systemd-run", "--unit", "site", "sleep", "infinity")
	const verify = "cd /etc/orch/certs; openssl verify -purpose sslserver -CAfile site.ca.crt %s site.crt"
	const site = "minion: {cert: {site: {policy: web, group: www-data, reload: [site, not-installed], "

	s.converge(t, "minion.cert", site+"}}}")

	s.Sh(t, fmt.Sprintf(verify, "-verify_hostname n1"))
	assert.Equal(t, "640 root www-data", s.Run(t, "stat", "-c", "%a %U %G", "/etc/orch/certs/site.key"))
	key, before := s.Run(t, "sha256sum", "/etc/orch/certs/site.key"), invocation(t, s.Node, "site")

	s.converge(t, "minion.cert", site+"names: [www.lab.example], addresses: ["+s.Address()+"]}}}")

	s.Sh(t, fmt.Sprintf(verify, "-verify_hostname www.lab.example -verify_ip "+s.Address()))
	assert.Equal(t, key, s.Run(t, "sha256sum", "/etc/orch/certs/site.key"))
	assert.NotEqual(t, before, invocation(t, s.Node, "site"))
}

func (s shipped) testMinion(t *testing.T) {
	s.refuses(t, "minion", map[string]string{
		"minion: {settings: {log-level: loud}}":                    "minion:settings:log-level must be one of",
		"minion: {settings: {master: []}}":                         "minion:settings:master must name",
		"minion: {settings: {master: ['a b']}}":                    "minion:settings:master:0 must be",
		"minion: {settings: {master: ['127.0.0.1:1', 127.0.0.1]}}": "reaches no master",
		"minion: {settings: {data-dir: /other}}":                   "minion:settings:data-dir is not a setting",
		"minion: {version: 0.2}":                                   "minion:version must be text",
	})
	restarts := func(pillar string) {
		t.Helper()
		before := invocation(t, s.Node, "orch-minion")
		_, changed := s.succeed(t, "minion", pillar)
		require.NotEmpty(t, changed)
		s.awaitRestart(t, before)
		_, changed = s.succeed(t, "minion", pillar)
		assert.Empty(t, changed)
	}

	restarts("minion: {settings: {log-format: json}}")
	s.Await(t, time.Minute, `journalctl -u orch-minion -o cat | grep '^{.*connected to'`)

	const next = "0.2.0"
	s.fleet.Offer(t, next)
	s.Sh(t, `mkdir /srv/orch; cd /srv/orch; cp `+s.fleet.Package("orch-minion", next)+` orch.deb
		{ dpkg-deb --field orch.deb; echo "Filename: ./orch.deb"; stat -c 'Size: %s' orch.deb; echo "SHA256: $(sha256sum orch.deb | cut -c-64)"; } >Packages
		echo 'deb [trusted=yes] file:/srv/orch ./' >/etc/apt/sources.list.d/orch.list`)
	restarts("minion: {version: " + next + ", settings: {log-format: text, master: ['" + s.fleet.Endpoint() + "']}}")
	assert.Contains(t, s.Sh(t, `"/proc/$(systemctl show --value -p MainPID orch-minion)/exe" --version`), next)
}

// The lab has only Debian, so for the other families this is what the states would be.
func (s shipped) testOtherFamilies(t *testing.T) {
	s.fleet.Pillar(t, "node.sls", `
linux: {timezone: UTC, repositories: {own: {url: 'file:///srv/own', key: 'file:///srv/own/key'}}}
openssh: true
ntp: {pools: [ntp.lab]}
`)
	for family, zones := range map[string]string{"RedHat": "tzdata", "Suse": "timezone"} {
		s.Write(t, "/etc/orch/grains", "os_family: "+family, 0o644)
		shown := s.fleet.Master.Run(t, "orchctl", "-o", "yaml", "exec", s.Name, "state.show_sls", "linux,openssh,ntp")
		for _, line := range []string{"name: " + zones, "gpgcheck: 1", "name: sshd", "name: chronyd", "name: /etc/chrony.conf"} {
			assert.Contains(t, shown, line+"\n", family)
		}
	}
}
