//go:build lab

package bench

import (
	_ "embed"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed testdata/site.txtar
var siteTree string

// BenchmarkSite is a web server's highstate. `make lab-bench` runs it inside a node.
func BenchmarkSite(b *testing.B) {
	require.FileExists(b, "/lab/enter", "this changes packages, users and services, so it runs only in a lab node")
	const (
		files = "/etc/motd /etc/cron.d/shop /etc/logrotate.d/shop /etc/profile.d/shop.sh /etc/sudoers.d/shop " +
			"/etc/ssh/sshd_config.d/site.conf /etc/haproxy/haproxy.cfg /etc/shop /srv/shop /home/*"
		services = "cron ssh haproxy"
		users    = "$(awk -F: '$4 == 3000 { print $1 }' /etc/passwd | sort)"
	)
	shell(b, "/", "apt-get install -qq cron git gnupg haproxy hello locales openssh-server openssl sudo tzdata; mkdir -p /etc/logrotate.d")
	workload{
		tree: siteTree,
		reset: `systemctl reset-failed ` + services + ` || true # It also forgets how often they were started.
			systemctl disable --now ` + services + `
			for user in ` + users + `; do userdel "$user"; done
			groupdel shop || test $? = 6
			rm -rf ` + files,
		damage: `dpkg --remove hello; systemctl stop cron; usermod --shell /bin/sh deploy
			echo '# spoilt' >>/etc/haproxy/haproxy.cfg; chmod 600 /etc/motd; rm /srv/shop/cart/index.html`,
		describe: listFiles(files) + `
			for user in ` + users + `; do getent passwd "$user"; id "$user"; done
			systemctl show --property Id,ActiveState,UnitFileState ` + services + `
			dpkg --get-selections`,
		stamps: listChangeTimes(files+" /etc/passwd /etc/group /etc/shadow /var/lib/dpkg/status") + `
			systemctl show --property InvocationID,StateChangeTimestampMonotonic ` + services,
	}.compare(b)
}
