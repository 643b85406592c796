//go:build lab && sites

package lab

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSitesSystem(t *testing.T) {
	n := startSite(t, "iptables", "nftables", "augeas-tools", "busybox-static", "e2fsprogs", "certbot", "pebble", "openssl")
	n.part("iptables", provesIptables)
	n.part("nftables", provesNftables)
	n.part("augeas", provesAugeas)
	n.part("blockdev", provesBlockdev)
	n.part("acme", provesACME)
	n.part("schedule", provesSchedule)
	n.part("daily functions", provesDailyFunctions)
	n.part("firewalld", provesFirewalld)
}

func provesIptables(n standalone) {
	const rules = "iptables -S | grep -v '^-P.*ACCEPT'; echo -"
	const web = `chain: INPUT, jump: web, protocol: tcp, dports: [80, 443], source: '! 10.1.0.0/16', connstate: NEW, comment: 'say "hi" $HOME'`
	n.converges(`
		web: iptables.chain_present
		a: {iptables.append: [`+web+`]}
		b: {iptables.append: [chain: web, log-prefix: 'web: ', jump: LOG, match: limit, limit: 3/min, proto: tcp, tcp-flags: 'SYN,ACK SYN']}
		c: {iptables.insert: [chain: INPUT, position: 1, if: lo, jump: ACCEPT]}
		d: {iptables.set_policy: [chain: FORWARD, policy: DROP, save: true]}
		e: {iptables.append: [chain: INPUT, family: ipv6, source: 'fd00::/8', jump: DROP, save: /etc/own.rules]}`,
		rules+"; cat /etc/iptables/rules.v4 /etc/own.rules | grep -c ^-A", `-P FORWARD DROP
-N web
-A INPUT -i lo -j ACCEPT
-A INPUT ! -s 10.1.0.0/16 -p tcp -m state --state NEW -m multiport --dports 80,443 -m comment --comment "say \"hi\" $HOME" -j web
-A web -p tcp -m limit --limit 3/min -m tcp --tcp-flags SYN,ACK SYN -j LOG --log-prefix "web: "
-
4`)
	n.sh("iptables-restore </etc/iptables/rules.v4; iptables -A INPUT -i lo -j ACCEPT")
	n.refuses(`a: {iptables.append: [chain: INPUT, jump: ACCEPT, sorce: 10.0.0.1]}`, "sorce")
	n.refuses(`web: iptables.chain_absent`, "still leads")
	n.converges(`
		a: {iptables.delete: [`+web+`]}
		b: {iptables.delete: [chain: INPUT, if: lo, jump: ACCEPT]}
		c: {iptables.flush: [chain: web]}`, rules, "-P FORWARD DROP\n-N web\n-")
	n.converges("web: iptables.chain_absent\na: {iptables.delete: ["+web+"]}", rules, "-P FORWARD DROP\n-")
	n.converges(`a: {iptables.flush: [save: true]}`, "grep -c web /etc/iptables/rules.v4", "0", "a", `{"saved": "/etc/iptables/rules.v4"}`)
	n.returns(`"-p tcp -m comment --comment \"a b\" --jump REJECT --reject-with tcp-reset"`,
		"iptables.build_rule", "reject-with=tcp-reset", "jump=REJECT", "comment=a b", "proto=tcp", "__id__=x", "require_in=[a]")
}

func provesNftables(n standalone) {
	n.sh("nft flush ruleset")
	const in, rules = "family: inet, table: own", `nft -s list ruleset | grep -v '^\s*}\?$' | tr -d '\t'; echo -`
	const ssh = in + ", chain: input, jump: ACCEPT, proto: tcp, dports: '443,22', connstate: 'NEW,ESTABLISHED', counter: true"
	n.converges(`
		own: {nftables.table_present: [family: inet]}
		input: {nftables.chain_present: [`+in+`, table_type: filter, hook: input, priority: -5]}
		more: {nftables.chain_present: [`+in+`]}
		a: {nftables.append: [`+ssh+`, comment: remote]}
		b: {nftables.insert: [`+in+`, chain: input, source: 'fd00::/8', proto: udp, jump: jump more]}
		c: {nftables.append: [`+in+`, chain: more, proto: tcp, dport: '80:89', jump: reject, reject-with: tcp reset, save: /etc/own.nft]}`,
		rules+"; grep -c reject /etc/own.nft", `table inet own {
chain input {
type filter hook input priority filter - 5; policy accept;
ip6 saddr fd00::/8 meta l4proto udp jump more
ct state { established, new } counter tcp dport { 22, 443 } accept comment "remote"
chain more {
tcp dport 80-89 reject with tcp reset
-
1`)
	n.sh("nft flush ruleset; nft -f /etc/own.nft; nft 'add set inet own bad { type ipv4_addr; }'")
	n.converges(`
		a: {nftables.delete: [`+ssh+`]}
		b: {nftables.flush: [`+in+`, chain: more]}
		c: {nftables.append: [`+in+`, chain: input, source: '@bad', jump: drop]}
		d: {nftables.set_policy: [`+in+`, chain: input, policy: drop]}`,
		"nft list ruleset | grep -oE 'policy drop|@bad drop|dport'", "policy drop\n@bad drop")
	n.refuses(`a: {nftables.append: [`+in+`, chain: input, jump: accept, sorce: 10.0.0.1]}`, `no argument "sorce"`)
	n.refuses(`a: {nftables.append: [`+in+`, chain: input, jump: 'accept; flush ruleset']}`, "one rule")
	n.refuses(`a: {nftables.append: [`+in+`, chain: input, jump: acept]}`, "does not take")
	n.refuses(`input: {nftables.chain_present: [`+in+`, table_type: filter, hook: input, priority: 5]}`, "another type, hook or priority")
	n.converges(`input: {nftables.chain_absent: [`+in+`]}`, "nft list ruleset | grep -c chain", "1")
	n.converges(`own: {nftables.table_absent: [family: inet]}`, rules, "-")
}

func provesAugeas(n standalone) {
	n.Write(n.t, "/etc/own", "# mine\nA=1\nB=2\n", 0o640)
	const own = `a: {augeas.change: [lens: Shellvars.lns, context: /files/etc/own, changes: `
	n.converges(own+`["set A '\"a \\$b\"'", rm B, set C 3]]}`,
		"stat -c %a /etc/own; cat /etc/own", "640\n# mine\nA=\"a \\$b\"\nC=3")
	n.converges(`a: {augeas.change: [context: /files/etc/hosts, changes: ["set \"*[canonical = 'hub']/alias\" far"]]}`, "grep -c 'hub far' /etc/hosts", "1")
	n.converges(`a: {augeas.change: [lens: Shellvars.lns, context: /files/etc/new, changes: [set A 1]]}`, "cat /etc/new", "A=1")
	n.refuses(own+`[set A/x/y 1]]}`, "put_failed")
	n.refuses(own+`[print A]]}`, "none of set")
	n.sh("echo '((' >>/etc/own")
	n.refuses(own+`[rm C]]}`, "cannot read /etc/own")
}

func provesBlockdev(n standalone) {
	n.sh("truncate -s 16M /srv/disk")
	const kind = "blkid -p -o value -s TYPE /srv/disk"
	n.converges(`/srv/disk: blockdev.formatted`, kind, "ext4")
	n.refuses(`/srv/disk: {blockdev.formatted: [fs_type: ext2]}`, "set force")
	n.refuses(`/srv/disk: {blockdev.formatted: [fs_type: none, force: true]}`, "mkfs.none")
	n.converges(`/srv/disk: {blockdev.formatted: [fs_type: ext2, force: true]}`, kind, "ext2", "/srv/disk", `{"old": "ext4", "new": "ext2"}`)
}

// selfSigned makes /srv/tls.key and /srv/tls.crt for some names, which then lead to the node itself, and has the node trust them.
func selfSigned(names ...string) string {
	return `echo 127.0.0.1 ` + strings.Join(names, " ") + ` >>/etc/hosts
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout /srv/tls.key -out /srv/tls.crt \
			-addext subjectAltName=DNS:` + strings.Join(names, ",DNS:") + `
		cat /srv/tls.crt >>/etc/ssl/certs/ca-certificates.crt
	`
}

func provesACME(n standalone) {
	n.sh(selfSigned("issuer.test", "shop.test", "www.shop.test") + `
		echo '{"pebble": {"listenAddress": "127.0.0.1:14000", "certificate": "/srv/tls.crt", "privateKey": "/srv/tls.key", "httpPort": 8005}}' >/srv/pebble.json
		systemd-run -q -E PEBBLE_VA_NOSLEEP=1 -E PEBBLE_WFE_NONCEREJECT=0 pebble -config /srv/pebble.json`)
	n.Await(n.t, time.Minute, "curl -sf https://issuer.test:14000/dir")
	const cert = `shop.test: {acme.cert: [server: 'https://issuer.test:14000/dir', email: a@example.test, renew: 21`
	const has = "cd /etc/letsencrypt/live/shop.test && stat -Lc '%a %G' privkey.pem && openssl x509 -in cert.pem -noout -ext subjectAltName | grep -o DNS | wc -l"
	n.converges(cert+`, http_01_port: 8005]}`, has, "640 root\n1")
	n.serve("8005", "/srv/www")
	n.converges(cert+`, webroot: /srv/www, aliases: [www.shop.test], keysize: 2048]}`, has, "640 root\n2")
	assert.Contains(n.t, n.sh("openssl x509 -in /etc/letsencrypt/live/shop.test/cert.pem -noout -text"), "Public-Key: (2048 bit)")
	n.converges(cert+`, group: daemon]}`, has, "640 daemon\n2", "shop.test", `{"group": "daemon"}`)
}

func provesSchedule(n standalone) {
	n.converges(`a b: {schedule.present: [function: file.write, job_args: [/srv/called, "100% $x 'y' \\ a=b"], hours: 1]}`,
		"systemctl list-units --plain --no-legend 'orch-schedule-ab-*.timer' | wc -l", "1")
	n.Await(n.t, time.Minute, `[ "$(cat /srv/called)" = "100% \$x 'y' \\ a=b" ]`)
	const timer = "systemctl show orch-schedule-nightly.timer -P TimersCalendar -P ActiveState | cut -d';' -f1"
	n.converges(`nightly: {schedule.present: [function: test.ping, cron: '*/30 2 * 1 1-5']}`, timer, "{ OnCalendar=Mon..Fri *-01-* 02:00,30:00 \nactive")
	n.refuses(`a: {schedule.present: [function: test.pong, hours: 1]}`, "test.pong")
	n.converges("a b: schedule.absent\nnightly: schedule.absent", "ls /etc/systemd/system{,/timers.target.wants} | grep -c orch", "0")
}

func provesDailyFunctions(n standalone) {
	n.serve("8006", "/srv/www")
	pid := n.sh("systemctl show -P MainPID serve-8006")
	n.returns("["+pid+"]", "ps.pgrep", ":8006", "full=True", "user=root")
	assert.JSONEq(n.t, `{"local": null}`, n.Run(n.t, localCall("ps.pgrep", "busybox", "user=daemon")...))
	n.returns(`"`+pid+`"`, "status.pid", "httpd.*800[6]")
	var sockets []map[string]string
	n.decode(n.Try(n.t, localCall("network.netstat")...), &sockets)
	assert.True(n.t, slices.ContainsFunc(sockets, func(s map[string]string) bool {
		return s["local-address"] == "127.0.0.1:8006" && s["remote-address"] == "0.0.0.0:*" && s["state"] == "LISTEN" && s["program"] == pid+"/busybox"
	}), sockets)

	n.sh("mkdir '/mnt/a b'; mount -t tmpfs -o size=1m 'my tmp' '/mnt/a b'; head -c 256K /dev/zero >'/mnt/a b/c'")
	var usage map[string]map[string]string
	n.decode(n.Try(n.t, localCall("disk.usage")...), &usage)
	assert.Equal(n.t, map[string]string{"filesystem": "my tmp", "1K-blocks": "1024", "used": "256", "available": "768", "capacity": "25%"}, usage["/mnt/a b"])
	n.returns(`"25%"`, "disk.percent", "/mnt/a b")
	n.returns(`{"/mnt/a b/c": {"available": 786432, "total": 1048576}}`, "status.diskusage", "/mnt/a b/c")

	var all struct {
		Meminfo  map[string]struct{ Value string }
		Netstats map[string]map[string]float64
	}
	n.decode(n.Try(n.t, localCall("status.all_status")...), &all)
	assert.Equal(n.t, n.sh(`awk '/^MemTotal/ { print $2 }' /proc/meminfo`), all.Meminfo["MemTotal"].Value)
	assert.Contains(n.t, all.Netstats["IpExt"], "InOctets")
	n.returns(`"`+n.sh("date +%Y")+`"`, "status.time", "'%Y'")

	const key = "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	n.returns(`"new"`, "ssh.set_auth_key", "root", key)
	n.returns(`"no change"`, "ssh.set_auth_key", "root", key)
	n.returns(`"replace"`, "ssh.set_auth_key", "root", key, "comment=mine")
	assert.Equal(n.t, "ssh-ed25519 "+key+" mine", n.sh("cat /root/.ssh/authorized_keys"))
	n.returns(`"Key removed"`, "ssh.rm_auth_key", "root", key)
}

func provesFirewalld(n standalone) {
	n.Install(n.t, "firewalld")
	n.Await(n.t, time.Minute, "firewall-cmd --state")
	const zone = "firewall-cmd --get-default-zone; for what in ports services rich-rules; do firewall-cmd --zone own --list-$what; done"
	n.converges(`own: {firewalld.present: [default: true, ports: [80/tcp, 81/tcp], services: [ssh], rich_rules: ['rule family=ipv4 source address=10.1.0.1 drop']]}`,
		zone, "own\n80/tcp 81/tcp\nssh\nrule family=\"ipv4\" source address=\"10.1.0.1\" drop")
	n.converges(`own: {firewalld.present: [ports: [81/tcp], prune_ports: true, masquerade: true]}`,
		"firewall-cmd --list-ports; firewall-cmd --query-masquerade", "81/tcp\nyes")
}
