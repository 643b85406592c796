package e2e

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const habitsTree = `
-- pillar/top.sls --
base: {db: [tier]}
-- pillar/tier.sls --
tier: gold
-- states/motd.sls --
motd:
  file.managed:
    - name: @DIR@/motd-{{ grains.id }}
    - contents: {{ pillar.get('motd', 'welcome') }}
-- states/fails.sls --
fails:
  test.fail_without_changes:
    - comment: the reason
`

func TestSaltHabits(t *testing.T) {
	t.Parallel()
	f := harness.New(t, habitsTree, "--node-groups", "odd=L@w1,w3")
	f.Join("web", "w1", "w2", "w3")
	f.Join("db", "db1")
	nodesOf := func(result harness.Result) string {
		return strings.Join(slices.Sorted(maps.Keys(result.Job().Nodes)), " ")
	}
	listed := func(flags ...string) (ids []string) {
		var jobs []harness.Job
		f.JSON(append([]string{"jobs", "list"}, flags...)...).Exits(0).Decode(&jobs)
		for _, job := range jobs {
			ids = append(ids, job.Job)
		}
		return ids
	}

	t.Run("test=True is a test or is refused", func(t *testing.T) {
		for line, why := range map[string]string{
			"apply web motd Test=True": "no argument", "apply web motd test=": "True or False", "apply web motd test=None": "True or False",
			"apply web motd --test test=False": "contradicts", "apply web motd test=True test=False": "twice", "apply test=True motd": "test=True",
			"apply web motd --pillar test=True": "real changes", "apply web motd -test": "a test is --test", "apply web motd test = True": "too many",
			"apply web motd saltenv=nowhere": "nowhere", "apply web motd --env a saltenv=b": "contradicts",
			"apply web motd pillar={} test=True": "--pillar KEY=VALUE", "apply --reviewed X test=True": "leave out", "exec web state.apply motd --test": "test=True",
		} {
			assert.Contains(t, f.Ctl(strings.Fields(line)...).Exits(2).Stderr, why, line)
		}
		assert.Empty(t, listed())
		assert.Contains(t, f.Ctl("apply", "web", "motd", "test=True").Exits(0).Stdout, "orchctl apply --reviewed")
		assert.Contains(t, f.Ctl("apply", "web", "test=true", "motd", "--test").Exits(0).Stdout, "would change")
		assert.Contains(t, f.Ctl("exec", "w1", "cmd.run", "touch "+f.Path("motd-w1"), "test=True").Exits(1).Stdout, `no argument "test"`)
		f.Ctl("cp", "w1", f.Path("pillar/top.sls"), f.Path("motd-w1"), "test=True").Exits(0)
		assert.NoFileExists(t, f.Path("motd-w1"))
	})

	t.Run("Salt's flags work or name ours", func(t *testing.T) {
		for _, c := range [][3]string{
			{"-G", "roles:db", "db1"}, {"-L", "w1,db1", "db1 w1"}, {"-E", "w[12]", "w1 w2"}, {"-I", "tier:gold", "db1"}, {"-N", "odd", "w1 w3"},
			{"-C", "G@roles:web and not w1", "w2 w3"}, {"-P", "roles:d.", "db1"},
		} {
			assert.Equal(t, c[2], nodesOf(f.Ctl("exec", c[0], c[1], "test.ping", "--out=json", "-b", "2").Exits(0)), c[0])
		}
		for flag, ours := range map[string]string{"-t5": "--timeout", "--out=nested": "text, json or yaml", "--state-output=filter": "--terse", "-GL": "one type", "--nope": "--help"} {
			assert.Contains(t, f.Ctl("exec", "w1", "test.ping", flag).Exits(2).Stderr, ours)
		}
	})

	t.Run("a subset passes over a held node, and its review keeps to it", func(t *testing.T) {
		f.Ctl("nodes", "hold", "w1", "--reason", "an incident").Exits(0)
		test := f.JSON("apply", "web", "motd", "--test", "--subset", "1").Exits(0)
		assert.Equal(t, "w2", nodesOf(test))
		assert.Equal(t, "held", f.JSON("exec", "web", "cmd.run", "true;", "--subset", "3").Exits(1).Job().Nodes["w1"].Status)
		f.Ctl("nodes", "release", "w1").Exits(0)
		f.Ctl("apply", "--reviewed", test.Job().Job, "--subset", "1").Exits(2)
		f.Ctl("apply", "web", "motd", "--subset", "0").Exits(2)
		id := strings.TrimSpace(f.Ctl("apply", "--reviewed", test.Job().Job, "--async", "--confirm", "30s").Exits(0).Stdout)
		assert.Equal(t, "w2", nodesOf(f.JSON("jobs", "watch", id).Exits(0)))
		assert.Equal(t, "welcome\n", f.Read("motd-w2")+f.Read("motd-w1"))
	})

	t.Run("terse and changes-only", func(t *testing.T) {
		shown := f.Ctl("apply", "web", "motd", "--changes-only").Exits(0).Stdout
		assert.Contains(t, shown, "w1:")
		assert.NotContains(t, shown, "w2:")
		assert.Contains(t, shown, "3 ok")
		terse := f.Ctl("apply", "w1", "motd,fails", "--pillar", "motd=goodbye", "--state-output=terse", "--changes-only").Exits(1)
		assert.Contains(t, terse.Stdout, "changed  file.managed  motd")
		assert.Contains(t, terse.Stdout, "the reason")
		assert.NotContains(t, terse.Stdout, "goodbye")
		assert.Contains(t, f.Ctl("jobs", "show", listed("--last", "1")[0]).Exits(0).Stdout, "+goodbye")
	})

	t.Run("a batch waits, and jobs can be found", func(t *testing.T) {
		assert.Contains(t, f.Ctl("exec", "web", "test.ping", "--batch-wait", "1").Exits(2).Stderr, "needs --batch")
		f.Ctl("exec", "web", "test.ping", "--batch", "1", "--batch-wait", "0.05").Exits(0)
		id := f.JSON("exec", "web", "test.echo", "x", "--batch", "1", "--batch-wait", "1h", "--detach").Exits(0).Job().Job
		harness.Await(t, "the first node", func() bool { return f.JSON("jobs", "show", id).Job().Nodes["w1"].Status == "ok" })
		assert.Equal(t, []string{id}, listed("--running"))
		f.Ctl("jobs", "kill", id).Exits(0)
		assert.Equal(t, map[string]string{"w1": "ok", "w2": "skipped", "w3": "skipped"}, f.JSON("jobs", "watch", id).Exits(1).Job().Nodes.Statuses())
		f.Ctl("jobs", "watch", "NOSUCHJOB").Exits(2)
		assert.Equal(t, []string{id}, listed("--failed", "--function", "test.*", "--operator", "admin", "--since", "1h"))
		for _, flags := range []string{"--failed --function test.* --node w1", "--operator ann", "--since 2999-01-01", "--run X", "--running"} {
			assert.Empty(t, listed(strings.Fields(flags)...), flags)
		}
	})

	t.Run("cp keeps every byte, and shows none", func(t *testing.T) {
		for _, content := range []string{"\x00\xff\xfe\r\n", "", "\ufeffé\r\nb\r{{ 1 }}\n\n", "__slot__:salt:test.echo(hunter2)"} {
			f.WriteFile("from", content)
			f.Ctl("cp", "w1", f.Path("from"), f.Path("to")).Exits(0)
			assert.Equal(t, content, f.Read("to"))
		}
		f.Ctl("jobs", "undo", listed("--last", "1")[0], "test=True").Exits(2)
		mode := func(name string) os.FileMode {
			info, err := os.Stat(f.Path(name))
			require.NoError(t, err)
			return info.Mode().Perm()
		}
		require.NoError(t, os.Chmod(f.Path("from"), 0o600))
		said := f.Ctl("cp", "w1", f.Path("from"), f.Path("nodes")+"/").Exits(0).Stdout
		assert.EqualValues(t, 0o600, mode("nodes/from"))
		f.Ctl("cp", "w1", f.Path("from"), f.Path("to"), "--mode", "750").Exits(0)
		assert.EqualValues(t, 0o750, mode("to"))
		assert.NotContains(t, said+f.JSON("jobs", "list").Stdout+f.JSON("audit").Stdout, "hunter2")
		assert.Contains(t, f.Ctl("cp", "w1", "/dev/zero", f.Path("to")).Exits(2).Stderr, "16 MiB")
		assert.Contains(t, f.Ctl("cp", "w1", f.Dir, f.Path("to")).Exits(2).Stderr, "is a folder")
	})

	t.Run("a glob accepts only the keys that were shown", func(t *testing.T) {
		ask := func(id, grains string) {
			f.WriteFile("nodes/"+id+"/conf/grains", grains)
			f.Minion(id).Launch()
			f.Minions[id].AwaitOutput("is waiting")
		}
		digestIn := func(result harness.Result) string {
			return regexp.MustCompile(`--seen (\w+)`).FindStringSubmatch(result.Exits(2).Stderr)[1]
		}
		assert.Contains(t, f.Ctl("keys", "accept", "w*").Exits(2).Stderr, "no key that waits")
		ask("new1", "roles: [db]\n")
		assert.Contains(t, f.Ctl("keys", "accept", "*").Exits(2).Stderr, "--claimed")
		first := f.Ctl("keys", "accept", "*", "--claimed")
		assert.Contains(t, first.Stderr, `new1  claims the roles ["db"]`)
		ask("new2", "roles: [web]\n")
		second := f.Ctl("keys", "accept", "*", "--claimed", "--seen", digestIn(first))
		assert.Contains(t, second.Stderr, "new2")
		assert.Len(t, f.Nodes(), 4)
		f.Ctl("keys", "accept", "*", "--claimed", "--seen", digestIn(second)).Exits(0)
		nodes := f.Nodes()
		assert.Equal(t, [][]string{{"db"}, {"web"}}, [][]string{nodes["new1"].Roles, nodes["new2"].Roles})
	})
}
