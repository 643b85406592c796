//go:build lab

package lab

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The rule spares connections that are open, as most do, so only a new one shows the fault.
const firewallState = `
firewall:
  file.managed:
    - name: /etc/nftables.conf
    - contents: |
        flush ruleset
        table inet filter {
          chain output {
            type filter hook output priority 0
            ct state established accept
            tcp dport {{ pillar.closed }} counter drop
          }
        }
  service.running: [name: nftables, enable: true, reload: true, watch: [file: firewall]]
`

const addressState = `
/etc/systemd/system/address.service:
  file.managed:
    - contents: |
        [Service]
        Type=oneshot
        RemainAfterExit=true
        EnvironmentFile=/etc/address
        ExecStart=ip -4 address flush dev eth0
        ExecStart=ip address add ${ADDRESS} dev eth0
address:
  file.managed: [name: /etc/address, contents: 'ADDRESS={{ pillar.address }}/24']
  service.running: [watch: [file: address]]
`

const systemState = `
lab-one: {pkg.installed: [version: '2.0']}
lab-two: {pkg.installed: [version: '1.0', hold: false]}
lab-three: {pkg.installed: [hold: true]}
hello: pkg.removed
net.ipv4.tcp_keepalive_time: {sysctl.present: [value: 123]}
db.example.org: {host.present: [ip: 192.0.2.7]}
date: cron.present
AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA: {ssh_auth.present: [user: root, enc: ssh-ed25519]}
/mnt/scratch: {mount.mounted: [device: tmpfs, fstype: tmpfs, mkmnt: true]}
deb [trusted=yes] file:/lab/repo ./more/: {pkgrepo.managed: [file: /etc/apt/sources.list.d/more.list, refresh: false]}
rack: {grains.present: [value: b2]}
cron: {service.dead: [enable: false]}
rescue: service.masked
/etc/systemd/system/idle.service:
  file.managed:
    - contents: |
        [Service]
        ExecStart=sleep infinity
        [Install]
        WantedBy=multi-user.target
idle: {service.running: [enable: true, watch: [file: /etc/systemd/system/idle.service]]}
`

const systemPicture = `
dpkg-query --show --showformat='${Package} ${Version} ${db:Status-Abbrev}\n' | grep -v ' rc $'
lab-one; lab-two; hello; dpkg --verify hello lab-one lab-two | sed /^missing/d
cat /proc/sys/net/ipv4/tcp_keepalive_time /etc/hosts /etc/fstab
ls -A /etc/sysctl.d /root /mnt /etc/apt/sources.list.d /etc/systemd/system /etc/systemd/system/multi-user.target.wants
crontab -l 2>&1 || true
grep -c scratch /proc/mounts || true
systemctl is-active cron idle || true
`

// The second version cannot start, and no repository has either.
const buildShop = `
cd "$(mktemp -d)"
for version in 1 2; do
	mkdir -p $version/{DEBIAN,etc,usr/bin,usr/lib/systemd/system}
	printf 'Package: shop\nVersion: %s\nArchitecture: all\nMaintainer: orch\nDescription: shop\n' $version >$version/DEBIAN/control
	echo /etc/shop.conf >$version/DEBIAN/conffiles
	echo "version=$version" >$version/etc/shop.conf
	printf '#!/bin/sh\nsystemctl daemon-reload\nsystemctl try-restart shop || true\n' >$version/DEBIAN/postinst
	printf '#!/bin/sh\ntest %s = 1 && exec sleep infinity\n' $version >$version/usr/bin/shop
	printf '[Service]\nExecStart=/usr/bin/shop\n' >$version/usr/lib/systemd/system/shop.service
	chmod 755 $version/DEBIAN/postinst $version/usr/bin/shop
	dpkg-deb --root-owner-group --build $version /opt/shop-$version.deb
done
dpkg --install /opt/shop-1.deb
rm /opt/shop-1.deb
echo edited >/etc/shop.conf
systemctl start shop
`

// labJob is what orchctl prints of a job on one node.
type labJob struct{ id, status, text string }

func runLabJob(t *testing.T, f *Fleet, node string, args ...string) labJob {
	t.Helper()
	return decodeLabJob(t, node, f.Master.Try(t, append([]string{"orchctl", "-o", "json"}, args...)...).Stdout)
}

func decodeLabJob(t *testing.T, node, text string) labJob {
	t.Helper()
	var job struct {
		Job   string
		Nodes map[string]struct{ Status string }
	}
	require.NoError(t, json.Unmarshal([]byte(text), &job), text)
	return labJob{job.Job, job.Nodes[node].Status, text}
}

func (j labJob) is(t *testing.T, status string) labJob {
	t.Helper()
	require.Equal(t, status, j.status, j.text)
	return j
}

func TestConfirmAndUndoOnRealNodes(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "n1", "n2", "n3")
	f.State(t, "firewall.sls", firewallState)
	f.State(t, "address.sls", addressState)
	f.State(t, "system.sls", systemState)
	f.State(t, "reboot.sls", "system.reboot: module.run")
	f.State(t, "shop.sls", "shop:\n  pkg.installed: [sources: [shop: /opt/shop-2.deb]]\n  service.running: [watch: [pkg: shop]]")

	t.Run("a firewall rule, also with a reboot inside the timer", func(t *testing.T) {
		t.Parallel()
		n := f.Join(t, "n1", "web")
		n.Install(t, "nftables")
		runLabJob(t, f, "n1", "apply", "n1", "firewall", "--pillar", "closed=25", "--confirm", "1m").is(t, "ok")
		assertOpen := func(job labJob) {
			assert.Contains(t, job.is(t, "failed").text, "so the job was undone\\n")
			assert.Contains(t, n.Run(t, "nft", "list", "ruleset"), "dport 25 ")
			assert.Contains(t, n.Run(t, "cat", "/etc/nftables.conf"), "dport 25 ")
		}
		assertOpen(runLabJob(t, f, "n1", "apply", "n1", "firewall", "--pillar", "closed=4505", "--confirm", "2s"))

		var printed strings.Builder
		applying := f.Master.Command(t.Context(), "orchctl", "-o", "json", "apply", "n1", "firewall", "--pillar", "closed=4505", "--confirm", "12s")
		applying.Stdout = &printed
		require.NoError(t, applying.Start())
		n.Await(t, time.Minute, "nft list ruleset | grep 'dport 4505 counter packets [1-9]'")
		n.Reboot(t)
		require.Error(t, applying.Wait())
		assertOpen(decodeLabJob(t, "n1", printed.String()))
		assert.Contains(t, n.Run(t, "journalctl", "--boot", "--unit=orch-minion"), "undoing the job")
	})

	t.Run("a wrong address, and a reboot that is confirmed", func(t *testing.T) {
		t.Parallel()
		n := f.Join(t, "n2", "web")
		runLabJob(t, f, "n2", "apply", "n2", "address", "--pillar", "address="+n.Address()).is(t, "ok")
		job := runLabJob(t, f, "n2", "apply", "n2", "address", "--pillar", "address=10.78.0.9", "--confirm", "2s").is(t, "failed")
		assert.Contains(t, job.text, "address: restart address")
		assert.Contains(t, n.Run(t, "ip", "-4", "address", "show", "eth0"), n.Address()+"/24")

		boot := n.BootID(t)
		runLabJob(t, f, "n2", "apply", "n2", "reboot", "--confirm", "2m").is(t, "ok")
		n.AwaitBoot(t, boot)
		assert.Contains(t, n.Run(t, "journalctl", "--boot", "--unit=orch-minion"), "job confirmed")
	})

	t.Run("packages, services and settings", func(t *testing.T) {
		t.Parallel()
		n := f.Join(t, "n3", "web")
		n.Install(t, "lab-one=1.0", "lab-two=2.0", "hello", "cron")
		n.Sh(t, "apt-mark hold lab-two; systemctl start cron")
		before := n.Sh(t, systemPicture)
		job := runLabJob(t, f, "n3", "apply", "n3", "system").is(t, "ok")
		runLabJob(t, f, "n3", "jobs", "undo", job.id, "--test").is(t, "ok")
		require.Equal(t, "2.0", n.Run(t, "lab-one"))
		runLabJob(t, f, "n3", "jobs", "undo", job.id).is(t, "ok")
		assert.Equal(t, before, n.Sh(t, systemPicture))
		assert.NotContains(t, runLabJob(t, f, "n3", "exec", "n3", "grains.get", "rack").text, "b2")

		f.State(t, "watch.sls", "cron:\n  file.managed: [name: /etc/default/cron, contents: '']\n  service.running: [watch: [file: cron]]")
		job = runLabJob(t, f, "n3", "apply", "n3", "watch").is(t, "ok")
		n.Run(t, "systemctl", "stop", "cron")
		assert.Contains(t, runLabJob(t, f, "n3", "jobs", "undo", job.id).is(t, "failed").text, "cron has been stopped since")
		assert.Equal(t, "inactive", n.Sh(t, "systemctl is-active cron || true"))

		f.State(t, "mount.sls", "/srv: {mount.mounted: [device: first, fstype: tmpfs, persist: false]}")
		job = runLabJob(t, f, "n3", "apply", "n3", "mount").is(t, "ok")
		n.Sh(t, "umount /srv; mount -t tmpfs later /srv")
		assert.Contains(t, runLabJob(t, f, "n3", "jobs", "undo", job.id).is(t, "failed").text, "/srv has changed since")
		n.Run(t, "mountpoint", "/srv")

		n.Sh(t, buildShop)
		job = runLabJob(t, f, "n3", "apply", "n3", "shop")
		n.Await(t, time.Minute, "systemctl is-failed shop")
		undone := runLabJob(t, f, "n3", "jobs", "undo", job.id).is(t, "ok")
		assert.Equal(t, "1 active\nedited", n.Sh(t, `echo $(dpkg-query -W -f '${Version}' shop) $(systemctl is-active shop); cat /etc/shop.conf`), undone.text)
		assert.Contains(t, n.Try(t, "dpkg", "--verify", "shop").Stdout, "/etc/shop.conf", "dpkg still knows that it is edited")

		n.Sh(t, "mount -t tmpfs -o size=256k tmpfs /var/lib/orch/minion/undo; head -c 1M /dev/zero >/opt/large")
		f.State(t, "large.sls", "/opt/large: file.absent")
		assert.Contains(t, runLabJob(t, f, "n3", "apply", "n3", "large", "--confirm", "1m").is(t, "failed").text, "is too full")
		n.Run(t, "test", "-s", "/opt/large")
		assert.Contains(t, runLabJob(t, f, "n3", "apply", "n3", "large").is(t, "ok").text, "this cannot be undone")
	})
}
