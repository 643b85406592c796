//go:build chaos

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestStressALoginThroughAStandbyIsWithdrawnOrOutlivesATakeover(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.WriteFile("states/orch/wait.sls", "wait: {orch.approve: [{message: 'go on?'}]}\n")
	cluster := team.PlanCluster(3)
	for _, member := range cluster.Members {
		member.Args = []string{"--config", team.Path("master.yaml"), "--http-listen", "127.0.0.1:0"}
	}
	cluster.Grow()
	for _, name := range []string{"@dev", "@ops"} {
		team.Ctl("operators", "confirm", name).Exits(0)
	}
	active := cluster.Active()
	team.web = harness.NewWeb(t, active.URL(), team.Path(active.Name+"/http/cert.pem"))
	team.startProvider()
	throughStandbys := append(team.loginFlags(), "--master", active.Others()[0].Door.Address, "--master", active.Others()[1].Door.Address)
	olga, bob := team.terminal(t), team.terminal(t)
	olga.logIn("6", throughStandbys...)
	bob.logIn("2", throughStandbys...)

	watching := olga.start("run", "wait")
	watching.AwaitOutput("go on?")
	team.Ctl("sessions", "withdraw", sessionsOf(team.JSON("sessions", "list", "--operator", "olga@example.org"))[0].ID).Exits(0)
	assert.Contains(t, watching.Wait().Exits(3).Stderr, "was withdrawn")

	active.Kill()
	cluster.Active(active)
	assert.Contains(t, olga.run("nodes").Exits(2).Stderr, "run `orchctl login`")
	bob.run("nodes").Exits(0)
	bob.run("logout").Exits(0)
	assert.Empty(t, sessionsOf(team.JSON("sessions", "list", "--operator", "bob@example.org")))
}
