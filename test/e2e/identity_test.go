package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestANodeGetsNoRolesPillarByItsChoiceOfID(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base:
  db: [vault]
  'tier1 and not master': [vault]
  N@stores: [vault]
  "{{ 'que' ~ 'ue' }}": [vault]
  L@w1: [own]
-- pillar/vault.sls --
password: correct-horse
-- pillar/own.sls --
own: hello
`, "--node-groups", "stores=cache or L@nobody")
	pillarOf := func(id string) any { return f.JSON("exec", "L@"+id, "pillar.items").Exits(0).Job().Nodes[id].Return }
	shared := f.Token("--role", "pool")
	for _, id := range []string{"db", "tier1", "cache", "queue"} {
		assert.Contains(t, refusal(t, f.Minion(id, "--token", shared)), "orchctl token create --id "+id)
	}
	f.Join("db", "d1")
	f.Join("pool", "w1")
	f.Minion("cache", "--token", f.Token("--id", "cache")).Start()
	assert.Equal(t, map[string]any{"password": "correct-horse"}, pillarOf("d1"))
	assert.Equal(t, map[string]any{"password": "correct-horse"}, pillarOf("cache"))
	assert.Equal(t, map[string]any{"own": "hello"}, pillarOf("w1"))

	// Words that are added once the nodes are there.
	f.WriteFile("pillar/top.sls", "base: {}\n")
	f.Join("pool", "mail", "w2", "D1")
	f.WriteFile("pillar/top.sls", "base:\n  mail or G@id:d1: [vault]\n  w2: [own]\n")
	assert.NotContains(t, f.Ctl("exec", "D1", "pillar.items").Stdout, "correct-horse")
	assert.Equal(t, map[string]any{"password": "correct-horse"}, pillarOf("d1"))
	assert.Equal(t, map[string]any{"own": "hello"}, pillarOf("w2"))
	assert.NotContains(t, f.Ctl("exec", "mail", "pillar.items").Stdout, "correct-horse")
	assert.Contains(t, f.Ctl("apply", "mail").Exits(1).Stdout, "orchctl keys accept mail")
	f.Ctl("keys", "accept", "mail").Exits(0)
	assert.Equal(t, map[string]any{"password": "correct-horse"}, pillarOf("mail"))
}

func TestAReactionAcceptsNeitherARolesNameNorADeletedKey(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base:
  db: []
-- states/_events/reactor.yaml --
reactor:
  - salt/auth: [salt://accept.sls]
-- states/accept.sls --
accept:
  wheel.key.accept:
    - match: {{ data.id }}
`)
	f.Minion("w1").Start()
	f.Minion("db").Launch()
	f.Master.AwaitOutput("which may be a role")
	f.Ctl("keys", "delete", "w1").Exits(0)
	f.Master.AwaitOutput("only an operator can accept it again")
	assert.Equal(t, map[string]string{"db": "waiting", "w1": "waiting"}, keyStates(f))
}

func TestAcceptingAKeyGrantsOnlyWhatTheFlagsName(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "-- nodes/n1/conf/grains --\nroles: [master, 'a;b']\ncluster: prod\n")
	for _, id := range []string{"n1", "n2"} {
		f.Minion(id).Launch()
		f.Minions[id].AwaitOutput("orchctl keys accept")
	}
	assert.Contains(t, f.Ctl("keys", "accept", "n1").Exits(2).Stderr, "`orchctl keys accept n1 --role master --cluster prod`")
	assert.Contains(t, f.Ctl("keys", "accept", "n1", "--role", "pool").Exits(2).Stderr, "`orchctl keys accept n1 --role pool --cluster prod`")
	f.Ctl("keys", "accept", "n1", "--cluster", "default").Exits(2)
	assert.Empty(t, f.Nodes())
	assert.Contains(t, f.Ctl("keys", "accept", "n1", "--role", "pool", "--cluster", "default").Exits(0).Stdout, "Roles: pool. Cluster: default.")
	f.Ctl("keys", "accept", "n2").Exits(0)
}

func TestNewNamesArePlain(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "web-1.example.org", "DB_2")
	token := f.Token()
	for i, name := range []string{"a;b", "a|b", "a`b`", "a$b", "a:b", "a#b", "{{a}}", "w\u0435b-1.example.org"} {
		assert.Contains(t, refusal(t, f.Minion(fmt.Sprint("odd", i), "--id", name, "--token", []string{token, ""}[i%2])), "ASCII", name)
	}
	for _, flag := range []string{"--id", "--role", "--cluster"} {
		assert.Contains(t, f.Ctl("token", "create", flag, "a;b").Exits(2).Stderr, "ASCII")
	}
	assert.Contains(t, f.Ctl("nodes", "set", "DB_2", "--role", "a;b").Exits(2).Stderr, "ASCII")
	assert.Len(t, keyStates(f), 2)
}

func TestOddNamesFromTheReleaseStay(t *testing.T) {
	released := releasedPrograms(t)
	t.Parallel()
	f := harness.Prepare(t, "")
	f.MasterProgram = released + "/orch-master"
	f.StartMaster()
	f.Join("café", "a:b")
	f.Master.Stop()
	f.MasterProgram = ""
	f.StartMaster()
	f.Minions["a:b"].Stop()
	f.Minions["a:b"].Start()
	f.Join("café", "w1")
	assert.Len(t, f.JSON("exec", "a:b and café", "test.ping").Exits(0).Job().Nodes, 1)
}

func TestAnOldTokenUndoesNoDeletionOrRejection(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	older, first, second := f.Token(), f.Token(), f.Token()
	f.Minion("w1", "--token", first).Start()
	f.Minion("w2", "--token", second).Start()
	f.Minion("w3", "--token", first).Start()
	f.Minions["w1"].Kill()
	assert.Contains(t, f.Ctl("keys", "delete", "w1").Exits(0).Stdout, "which it joined with, is revoked")
	assert.Contains(t, f.Ctl("keys", "reject", "w2").Exits(0).Stdout, "which it joined with, is revoked")
	passCheckpoint(f, "w3")
	f.Master.Kill()
	f.StartMaster()

	assert.Contains(t, refusal(t, f.Minion("a", "--id", "w1", "--token", older)), "was deleted after this join token was made")
	assert.Contains(t, refusal(t, f.Minion("b", "--token", first)), "revoked")
	assert.Contains(t, refusal(t, f.Minion("c", "--token", second)), "revoked")
	f.Minion("d", "--token", older).Start()
	f.Minion("e", "--id", "w1", "--token", f.Token()).Start()
}

// addAdministrator returns what runs orchctl as a new operator.
func addAdministrator(t *testing.T, f *harness.Fleet, name string) func(...string) harness.Result {
	f.Ctl("operators", "add", name, "--admin", "--file", f.Path(name+".yaml")).Exits(0)
	return func(args ...string) harness.Result {
		return harness.Start(t, "orchctl", append([]string{"--context", f.Path(name + ".yaml")}, args...)...).Wait()
	}
}

func TestRevokingAnOperatorRevokesItsJoinTokens(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	hers, other := strings.TrimSpace(addAdministrator(t, f, "ann")("token", "create").Exits(0).Stdout), f.Token()
	f.Ctl("operators", "revoke", "ann").Exits(0)
	assert.Contains(t, refusal(t, f.Minion("w1", "--token", hers)), "revoked")
	f.Minion("w1", "--token", other).Start()
}

func TestARestoreRevivesNothingThatWasRevoked(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "", "--http-listen", "127.0.0.1:0")
	f.Join("pool", "w1")
	f.Join("pool", "w2")
	ann, bob := addAdministrator(t, f, "ann"), addAdministrator(t, f, "bob")
	bearer, token := f.HTTPToken("ann.yaml"), f.Token()
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	f.Ctl("operators", "revoke", "ann").Exits(0)
	f.Ctl("keys", "delete", "w2").Exits(0)
	f.Minions["w2"].AwaitOutput("orchctl keys accept w2")

	replaceMaster(t, f)
	f.AwaitConnected(true, "w1")
	harness.Await(t, "w2 to wait again", func() bool { return keyStates(f)["w2"] == "waiting" })
	passCheckpoint(f, "w1")
	f.Master.Kill()
	f.StartMaster()
	assert.NotZero(t, ann("nodes").Status)
	assert.NotZero(t, bob("nodes").Status)
	f.Web().As(bearer).Get("/api/v1/nodes").Is(401)
	assert.Contains(t, f.Ctl("operators", "list").Exits(0).Stdout, "ann: everything (suspended")
	w3 := f.Minion("w3", "--token", token)
	w3.Launch()
	w3.AwaitOutput("orchctl keys accept w3")

	f.Ctl("operators", "confirm", "bob").Exits(0)
	bob("token", "confirm", token).Exits(0)
	w3.AwaitOutput("connected to")
	assert.NotZero(t, ann("nodes").Status)
}

func TestARestoreCarriesOverTheRevocationsOfTheOldDataFolder(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1", "w2", "w3", "rotated")
	addAdministrator(t, f, "ann")
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	oldAdmin := f.Read("master/admin.key")
	f.Ctl("keys", "rotate", "rotated").Exits(0)
	harness.Await(t, "the note of the old key", func() bool { return f.Read("master/revoked") != "" })
	f.Minions["rotated"].Kill()
	f.Minions["w2"].Kill()
	f.Minions["w3"].Kill()
	f.Ctl("operators", "revoke", "ann").Exits(0)
	f.Ctl("keys", "delete", "w2").Exits(0)
	f.Ctl("keys", "reject", "w3").Exits(0)
	f.Master.Stop()
	require.NoError(t, os.Remove(f.Path("master/admin.key")))
	f.StartMaster()

	for aside, flags := range map[string][]string{"master.old": nil, "elsewhere": {"--revoked", f.Path("elsewhere")}} {
		f.Master.Kill()
		require.NoError(t, os.Rename(f.Path("master"), f.Path(aside)))
		harness.Start(t, "orch-master", append([]string{"restore", f.Path("backup.zip"), "--data-dir", f.Path("master")}, flags...)...).Wait().Exits(0)
		require.NoError(t, os.RemoveAll(f.Path(aside)))
		f.StartMaster()
		assert.Equal(t, map[string]string{"w1": "accepted"}, keyStates(f), aside)
		assert.NotContains(t, f.Ctl("operators", "list").Exits(0).Stdout, "ann", aside)
		assert.NotEqual(t, oldAdmin, f.Read("master/admin.key"), aside)
	}
}

func TestTheDaemonsLogsHoldNoArguments(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	f.Ctl("exec", "w1", "cmd.run", "echo first-horse $PGPASSWORD", "env={PGPASSWORD: second-horse}").Exits(0)
	f.Ctl("exec", "w1", "cmd.run echo third-horse").Exits(1)
	f.Ctl("exec", "w1", "test.ping", "fourth-horse").Exits(1)
	f.Ctl("apply", "w1", "fifth-horse").Exits(2)
	f.Ctl("run", "update", "--pillar", "update:batch=sixth-horse").Exits(2)
	f.Master.AwaitOutput("runs.start")
	assert.Regexp(t, `operator=admin .*request="cmd.run on w1" started=\w+`, f.Master.Stderr())
	assert.NotContains(t, f.Master.Stderr()+f.Minions["w1"].Stderr(), "-horse")
	assert.Contains(t, f.JSON("audit").Exits(0).Stdout, "second-horse")

	telling := harness.New(t, "", "--log-arguments")
	telling.Ctl("exec", "*", "cmd.run", "echo first-horse").Exits(2)
	telling.Master.AwaitOutput("first-horse")
}
