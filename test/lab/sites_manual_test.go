//go:build lab && sites

package lab

import (
	"testing"

	"github.com/stretchr/testify/require"

	"orch/test/manual"
)

// These pages wait for a health check to time out, for minions to find another master, and for elections.
func TestSitesManual(t *testing.T) {
	t.Parallel()
	n := followToAReviewedUpdate(t)
	masters := []string{"orch1", "orch2", "orch3"}
	require.NoError(t, n.Add(t.Context(), masters...))
	n.equip(t, masters...)
	n.nodes["the new host"] = "orch1"
	n.Replace = []string{"10.0.0.11", n.Node("orch1").Address(), "10.0.0.12", n.Node("orch2").Address(), "10.0.0.13", n.Node("orch3").Address()}
	copyBackup := func(from string, to ...string) {
		n.Node(from).Sh(t, "cp /var/backups/orch{.zip,-files.tar.gz} /lab/share")
		for _, name := range to {
			n.Node(name).Sh(t, "cp /lab/share/orch{.zip,-files.tar.gz} .")
		}
	}
	n.Before = map[string]func(){
		"Restore on a new host": func() {
			copyBackup("orch", "orch1")
			for _, name := range []string{"web1", "web2"} {
				n.Node(name).Run(t, "sed", "-i", "s/.* orch.example.org$/"+n.Node("orch1").Address()+" orch.example.org/", "/etc/hosts")
			}
		},
		"Restore it on all three": func() { copyBackup("orch1", masters...) },
	}

	n.follow(t, "when-a-run-fails.md", "working-in-a-team.md", "backup-and-restore.md")
	n.nodes[manual.Master] = "orch1"
	n.follow(t, "several-masters.md")
}
