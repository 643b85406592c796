package bench

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

var systems = []struct {
	os, family, release, codename, kernel string
}{
	{"Debian", "Debian", "12", "bookworm", "6.1.0-%d-amd64"},
	{"Ubuntu", "Debian", "24.04", "noble", "6.8.0-%d-generic"},
	{"Rocky", "RedHat", "9.5", "Blue Onyx", "5.14.0-%d.el9.x86_64"},
}

// grainsOf makes the node with that number look like a machine of its own, in a fleet of mixed systems and hardware.
func grainsOf(n int) map[string]any {
	system, site, host := systems[n%len(systems)], fmt.Sprint("site", n%7), fmt.Sprint("w", n)
	unique := sha256.Sum256([]byte(host))
	ipv4, ipv6 := fmt.Sprintf("10.%d.%d.%d", n%7, n/250, n%250+2), fmt.Sprintf("fd00:%d::1:%x", n%7, n)
	return map[string]any{
		"host": host, "nodename": host, "localhost": host, "domain": site + ".example.org", "fqdn": host + "." + site + ".example.org",
		"machine_id": fmt.Sprintf("%x", unique[:16]), "boot_id": fmt.Sprintf("%x", unique[16:]),

		"addresses": []string{ipv4, ipv6}, "ipv4": []string{ipv4, "127.0.0.1"}, "ipv6": []string{"::1", ipv6}, "fqdn_ip4": []string{ipv4},
		"ip_interfaces":     map[string][]string{"lo": {"127.0.0.1", "::1"}, "eth0": {ipv4, ipv6}},
		"ip4_interfaces":    map[string][]string{"lo": {"127.0.0.1"}, "eth0": {ipv4}},
		"ip6_interfaces":    map[string][]string{"lo": {"::1"}, "eth0": {ipv6}},
		"hwaddr_interfaces": map[string]string{"lo": "00:00:00:00:00:00", "eth0": fmt.Sprintf("52:54:00:00:%02x:%02x", n/256, n%256)},

		"os": system.os, "os_family": system.family, "osrelease": system.release, "oscodename": system.codename,
		"kernelrelease": fmt.Sprintf(system.kernel, 20+n%11), "num_cpus": 2 << (n % 5), "mem_total": 7900<<(n%5) + n%13,
		"site": site, "rack": fmt.Sprint("rack", n/40),
	}
}

// giveGrains stores them in each minion's folder, as if a job had set them, since the swarm has one file of static grains.
func giveGrains(b *testing.B, nodes string, count int) {
	b.Helper()
	for n := range count {
		dir := filepath.Join(nodes, fmt.Sprint("w", n))
		text, err := json.Marshal(map[string]any{"set": grainsOf(n), "deleted": []string{}})
		require.NoError(b, err)
		require.NoError(b, os.MkdirAll(dir, 0o700))
		require.NoError(b, os.WriteFile(filepath.Join(dir, "grains.yaml"), text, 0o600))
	}
}
