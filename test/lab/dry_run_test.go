//go:build lab

package lab

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDryRunAsksTheSystemAndChangesNothing(t *testing.T) {
	n := startStandalone(t, "iptables", "sudo")
	n.sh("systemd-run -q --unit sleeper sleep infinity; iptables -A INPUT -p tcp --dport 9 -j ACCEPT")
	// guard returns what a test says of a state that runs only if the command succeeds.
	guard := func(command string) (pending bool, warnings []string) {
		quoted, err := json.Marshal(command)
		require.NoError(t, err)
		var states map[string]struct {
			Result   *bool
			Warnings []string
		}
		n.decode(n.Try(t, localCall("state.single", "cmd.run", "true", "onlyif=["+string(quoted)+"]", "test=True")...), &states)
		require.Len(t, states, 1)
		for _, state := range states {
			pending, warnings = state.Result == nil, state.Warnings
		}
		return pending, warnings
	}
	for command, holds := range map[string]bool{
		"systemctl is-active sleeper": true, "systemctl is-active absent": false, "systemctl status sleeper": true,
		"systemctl is-enabled systemd-journald": true, "systemctl list-units": true, "journalctl -n 1": true,
		"dpkg -s systemd": true, "dpkg -s absent": false, "getent passwd root": true, "ip addr show lo": true, "ip route get 127.0.0.1": true,
		"iptables -C INPUT -p tcp --dport 9 -j ACCEPT": true, "iptables -C INPUT -p tcp --dport 10 -j ACCEPT": false, "iptables -S": true,
		"findmnt /": true, "sudo -u nobody true": true, "sudo -u nobody false": false, "runuser -u nobody -- true": true,
	} {
		pending, warnings := guard(command)
		assert.Equal(t, holds, pending, command)
		assert.Empty(t, warnings, command)
	}

	const look = "systemctl show -p MainPID sleeper; systemctl is-active other || :; iptables -S; ip -o addr; ls /etc/systemd/system; " +
		"cat /etc/passwd /proc/mounts /proc/sys/kernel/random/boot_id /proc/sys/net/ipv4/ip_default_ttl"
	before := n.sh(look)
	for _, command := range []string{
		"systemctl restart sleeper", "systemctl stop sleeper", "systemctl mask other", "systemd-run --unit other sleep 600",
		"kill $(systemctl show --value -p MainPID sleeper)", "systemctl reboot", "iptables -F", "iptables -A INPUT -j ACCEPT",
		"ip addr add 127.0.0.9/32 dev lo", "mount -t tmpfs none /mnt", "useradd other", "echo 9 > /proc/sys/net/ipv4/ip_default_ttl",
	} {
		_, warnings := guard(command)
		assert.NotEmpty(t, warnings, command)
		require.Equal(t, before, n.sh(look), command)
	}
}
