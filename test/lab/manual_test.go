//go:build lab

package lab

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"orch/test/manual"
)

// newcomer has bare machines with the package files in their home folders, and nothing else but the manual.
type newcomer struct {
	*Lab
	*manual.Reader
	// nodes has the node for each host that a page names by its part, such as "the master".
	nodes map[string]string
}

// newNewcomer takes the first node for the master.
func newNewcomer(t *testing.T, l *Lab, nodes ...string) newcomer {
	t.Helper()
	n := newcomer{Lab: l, Reader: &manual.Reader{}, nodes: map[string]string{manual.Master: nodes[0]}}
	n.Run = func(t testing.TB, host, script string) (string, int) {
		result := n.host(host).Try(t, "bash", "-euo", "pipefail", "-c", "exec 2>&1\n"+script)
		return result.Stdout, result.Code
	}
	l.Offer(t, Version)
	n.equip(t, nodes...)
	return n
}

func (n newcomer) host(name string) *Node { return n.Node(cmp.Or(n.nodes[name], name)) }

func (n newcomer) equip(t *testing.T, nodes ...string) {
	t.Helper()
	for _, name := range nodes {
		n.Node(name).Sh(t, `cp /lab/share/orch*.deb .
			echo '`+n.host(manual.Master).Address()+` orch.example.org' >>/etc/hosts`)
		// A test restarts a service more often than a person could, and than systemd allows.
		n.Node(name).Write(t, "/etc/systemd/system/haproxy.service.d/lab.conf", "[Unit]\nStartLimitIntervalSec=0\n", 0o644)
	}
}

// follow stops at the first page that fails, since each builds on the last.
func (n newcomer) follow(t *testing.T, pages ...string) {
	t.Helper()
	for _, page := range pages {
		if !t.Run(strings.TrimSuffix(page, ".md"), func(t *testing.T) { n.Follow(t, page) }) {
			t.FailNow()
		}
	}
}

func followToAReviewedUpdate(t *testing.T) newcomer {
	t.Helper()
	nodes := []string{"orch", "web1", "web2"}
	n := newNewcomer(t, Start(t, nodes...), nodes...)
	n.follow(t, "first-fleet.md", "reviewing-a-change.md", "updating-a-fleet.md")
	return n
}

func TestManualLeadsFromThePackagesToAReviewedUpdate(t *testing.T) {
	t.Parallel()
	n := followToAReviewedUpdate(t)

	for _, name := range []string{"web1", "web2"} {
		require.Equal(t, "Hello from "+name+", version 2.0", n.Node(name).Run(t, "curl", "-sS", "localhost:8080"))
		n.Node(name).Run(t, "test", "-d", "/var/lib/shop/orders")
	}
	n.follow(t, "working-in-a-team.md")
}
