//go:build lab && sites

package lab

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSitesWeb(t *testing.T) {
	n := startSite(t, "apache2", "acl", "supervisor", "postfix", "openssh-server", "iputils-ping", "patch")
	n.part("apache", provesApache)
	n.part("supervisor", provesSupervisor)
	n.part("acl", provesACL)
	n.part("aliases", provesAliases)
	n.part("hosts", provesHosts)
	n.part("variables", provesVariables)
	n.part("files", provesFiles)
	n.part("copies", provesCopies)
}

func provesApache(n standalone) {
	n.Write(n.t, "/etc/apache2/sites-available/shop.conf", `<Location />
		AuthType Basic
		AuthName shop
		AuthUserFile /etc/users
		Require valid-user
		Header set Shop open
	</Location>`, 0o644)
	const users = "htpasswd_file: /etc/users"
	visit := func(login string) string {
		return "systemctl restart apache2; curl -sI -u '" + login + "' 127.0.0.1 | grep -oE '^(HTTP.* [0-9]+|Shop: open)' | xargs"
	}
	n.converges(`
		headers: apache_module.enabled
		shop.conf: apache_site.enabled
		000-default: apache_site.disabled
		security: apache_conf.disabled
		me: {webutil.user_exists: [password: ' a:b', `+users+`]}`, "ls /etc/apache2/*-enabled | grep -E 'headers|shop|default|security' | xargs", "headers.load shop.conf")
	assert.Equal(n.t, "HTTP/1.1 200 Shop: open", n.sh(visit("me: a:b")))
	assert.Empty(n.t, n.succeeds(`me: {webutil.user_exists: [password: s3cret, `+users+`]}`).changed())
	const update = `me: {webutil.user_exists: [password: s3cret, update: true, options: B, ` + users + `]}`
	n.sends(update, "htpasswd")
	assert.Empty(n.t, n.succeeds(update).changed())
	assert.Equal(n.t, "me:$2y\nHTTP/1.1 200 Shop: open", n.sh("cut -c-6 /etc/users; "+visit("me:s3cret")))
	n.refuses(`none: apache_module.enabled`, "does not exist")
	n.sh("systemctl stop apache2")
}

func provesSupervisor(n standalone) {
	program := func(name, command string) {
		n.Write(n.t, "/etc/supervisor/conf.d/"+name+".conf", "[program:"+name+"]\nstartretries=0\ncommand="+command+"\n", 0o644)
	}
	const status, pid = "supervisorctl status app | awk '{ print $2 }'", "supervisorctl pid app"
	n.Await(n.t, time.Minute, "supervisorctl pid")
	program("app", "sleep 1000")
	n.converges("app: supervisord.running", status, "RUNNING")
	first := n.sh(pid)
	n.succeeds("a: test.succeed_with_changes\napp: {supervisord.running: [watch: [a]]}")
	assert.NotEqual(n.t, first, n.sh(pid))
	program("app", "sleep 2000")
	n.converges("app: {supervisord.running: [update: true]}", "xargs -0 </proc/$("+pid+")/cmdline", "sleep 2000")
	n.converges("app: supervisord.dead", status, "STOPPED")
	n.converges("all: supervisord.running", status, "RUNNING")
	program("broken", "false")
	n.refuses("broken: supervisord.running", "broken")
	n.sh("systemctl stop supervisor")
	n.waits("app: supervisord.dead", "supervisor.sock")
}

func provesACL(n standalone) {
	n.sh("mkdir -p /srv/shared/in; touch /srv/shared/in/a")
	const entries = "getfacl -pRE /srv/shared | grep -E ':(daemon|mail):' | sort | xargs"
	const daemon = `a: {acl.present: [name: /srv/shared, acl_type: user, acl_name: daemon, perms: rX, recurse: true]}`
	n.converges(daemon+"\nb: {acl.present: [name: /srv/shared, acl_type: 'd:group', acl_name: mail, perms: rw]}",
		entries, "default:group:mail:rw- user:daemon:r-- user:daemon:r-x user:daemon:r-x")
	n.sh("chmod 600 /srv/shared/in/a")
	assert.Empty(n.t, n.succeeds(daemon).changed(), "it does not contend for the mode")
	n.converges(`/srv/shared: {acl.absent: [acl_type: user, acl_name: daemon, recurse: true]}`, entries, "default:group:mail:rw-")
	n.waits(`/srv/none: {acl.present: [acl_type: user, acl_name: daemon, perms: r]}`, "No such file")
}

func provesAliases(n standalone) {
	const targets = "for name in ops log; do postalias -q $name /etc/aliases || echo -; done"
	n.converges(`
		ops: {alias.present: [target: [a@example.test, root]]}
		log: {alias.present: [target: '"|logger #1"']}`, targets, "a@example.test, root\n\"|logger #1\"")
	n.converges("ops: alias.absent\nlog: {alias.present: [target: root]}", targets, "-\nroot")
	assert.Equal(n.t, "log: root", n.sh("grep ^log /etc/aliases"))
}

func provesHosts(n standalone) {
	n.Await(n.t, time.Minute, "ssh-keyscan 127.0.0.1")
	key := n.sh("cut -d' ' -f2 /etc/ssh/ssh_host_ed25519_key.pub")
	fingerprint := n.sh("ssh-keygen -E md5 -lf /etc/ssh/ssh_host_ed25519_key.pub | cut -d' ' -f2 | cut -c5-")
	n.returns(`[{"hostname": "127.0.0.1", "enc": "ssh-ed25519", "key": "`+key+`", "fingerprint": "`+fingerprint+`"}]`,
		"ssh.recv_known_host_entries", "127.0.0.1", "ed25519", "hash_known_hosts=False", "fingerprint_hash_type=md5")
	assert.JSONEq(n.t, `{"local": null}`, n.Run(n.t, localCall("ssh.recv_known_host_entries", "127.0.0.1", "port=23")...))
	n.returns("true", "network.ping", "127.0.0.1", "return_boolean=True")
	for _, address := range []string{"10.77.0.1", "fd00::1"} {
		want := n.sh(`python3 -c 'import ipaddress; print(ipaddress.ip_address("` + address + `").reverse_pointer)'`)
		n.returns(`"`+want+`"`, "network.reverse_ip", address)
	}
}

func provesVariables(n standalone) {
	n.succeeds(`
		a: {environ.setenv: [value: {WORD: one two, PATH: false}, false_unsets: true]}
		b: {cmd.run: [name: '/bin/grep -zE "^(WORD|PATH)=" /proc/$$/environ | /bin/tr -d "\0" >/srv/variables']}`)
	assert.Equal(n.t, "WORD=one two", n.sh("cat /srv/variables"))
}

func provesFiles(n standalone) {
	n.sh(`mkdir -p /srv/work/{empty/in,logs}; cd /srv/work; seq 3 >limits; touch logs/new; touch -d '9 days ago' logs/old
		seq 3 | sed s/2/two/ | diff -u limits - >/srv/states/limits.diff || true`)
	n.converges(`
		/srv/work/limits: {file.patch: [source: salt://limits.diff]}
		/srv/work/key: {file.decode: [encoded_data: aGVsbG8K]}
		/srv/work/empty: {file.pruned: [recurse: true]}
		/srv/work/logs: {file.tidied: [age: 7]}
		/srv/work/link: {file.hardlink: [target: /srv/work/logs/new]}`,
		"cd /srv/work; (cat limits key; ls . logs; stat -c %h link) | xargs", "1 two 3 hello .: key limits link logs logs: new 2")
	n.refuses(`/srv/work/logs: {file.tidied: [age: ]}`, `"age" is empty`)
	n.converges(`
		/srv/work/a.toml: {file.serialize: [serializer: toml, dataset: {a: "é\"\n", 'b c': {d: [1, 2.5], e: [{f: true}]}}]}
		/srv/work/a.ini: {ini.options_present: [sections: {s: {k: v w}}]}`,
		`cd /srv/work; python3 -c 'import configparser, tomllib; ini = configparser.ConfigParser(); ini.read("a.ini")
print(ascii(tomllib.load(open("a.toml", "rb"))), ini["s"]["k"])'`, `{'a': '\xe9"\n', 'b c': {'d': [1, 2.5], 'e': [{'f': True}]}} v w`)

	n.succeeds(`/srv/work/zone: {file.managed: [contents: "{% for _ in 'ab' %}{{ salt['dnsutil.serial']('shop', true)[-2:] }} {% endfor %}"]}`)
	assert.Equal(n.t, "01 02", n.sh("xargs </srv/work/zone"))
}

func provesCopies(n standalone) {
	n.sh("mkdir -p /srv/www /srv/states/site; echo far >/srv/www/a; echo near >/srv/states/site/b")
	n.servePrivately()
	const address = private + "/www/a"
	n.returns(`"far\n"`, "cp.get_url", address, "dest=None")
	n.returns(`"/srv/got/a"`, "cp.get_url", address, "/srv/got/a", "base", "True")
	n.returns(`"/srv/got/b"`, "cp.get_file", "salt://site/b", "/srv/got", "base")
	n.returns(`["/srv/got/site/b"]`, "cp.get_dir", "salt://site", "/srv/got", "saltenv=base")
	var cached []string
	n.decode(n.Try(n.t, localCall("cp.cache_files", "salt://site/b,"+address, "base")...), &cached)
	require.Len(n.t, cached, 2)
	assert.Equal(n.t, "far\nnear\nnear", n.sh("cd /srv/got; cat a b site/b"))

	sum := n.sh("echo other >/srv/www/ab; sha256sum /srv/www/ab | cut -c-64")
	outcomes := n.succeeds(`
		a: {file.cached: [name: '` + address + `b', source_hash: ` + sum + `]}
		b: {file.cached: [name: '` + address + `b', source_hash: ` + sum + `]}`)
	assert.Equal(n.t, []string{"a"}, outcomes.changed())
}

func TestSitesUndoOfSettings(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "n1")
	n := standalone{f.Join(t, "n1", "web"), t}
	offerSitePackages(t, n.Node)
	n.Install(t, "apache2", "augeas-tools")
	n.sh("echo A=1 >/etc/own")
	f.State(t, "settings.sls", `
cache_disk: apache_module.enabled
000-default: apache_site.disabled
me: {webutil.user_exists: [password: one, htpasswd_file: /etc/users]}
a: {augeas.change: [lens: Shellvars.lns, context: /files/etc/own, changes: [set A 2]]}
ops: {alias.present: [target: root]}
/etc/own.ini: {ini.options_present: [sections: {a: 1}]}`)
	const settings = "find /etc/apache2/*-enabled -printf '%p %l\n' | sort; cat /etc/{users,own,aliases,own.ini} || true"
	before := n.sh(settings)
	job := runLabJob(t, f, "n1", "apply", "n1", "settings").is(t, "ok")
	assert.NotEqual(t, before, n.sh(settings))
	runLabJob(t, f, "n1", "jobs", "undo", job.id).is(t, "ok")
	assert.Equal(t, before, n.sh(settings))
}
