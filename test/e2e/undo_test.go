package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const undoTree = `
-- pillar/top.sls --
base: {'*': [app]}
-- pillar/app.sls --
text: new
password: !secret correct-horse-battery
-- states/conf.sls --
conf:
  file.managed:
    - name: @DIR@/{{ grains.id }}/conf
    - contents: {{ pillar.text }} {{ pillar.password }}
-- states/app.sls --
include: [conf]
made:
  file.managed: [name: '@DIR@/{{ grains.id }}/deep/er/made', makedirs: true]
register:
  cmd.run:
    - name: echo register >> log
    - undo: echo unregister {{ pillar.password }} $WHO >> log
    - cwd: @DIR@/{{ grains.id }}
    - env: {WHO: me}
-- states/plain.sls --
include: [conf]
echo hello: cmd.run
-- states/large.sls --
'@DIR@/w1/large': file.absent
-- states/stuck.sls --
include: [conf]
wait:
  cmd.run:
    - name: touch '@DIR@/began'; while [ -e '@DIR@/hold' ]; do sleep 0.05; done
    - undo: touch '@DIR@/undoing'; while [ -e '@DIR@/hold' ]; do sleep 0.05; done
-- states/fetches.sls --
include: [stuck]
late:
  file.managed: [name: '@DIR@/w1/late', source: 'salt://late']
-- states/late --
-- states/orch/careful.sls --
careful:
  salt.state: [tgt: w1, sls: stuck, confirm: 1s]
`

func statesOf(job harness.Job, node string) string { return fmt.Sprint(job.Nodes[node].Return) }

func awaitMade(t *testing.T, f *harness.Fleet, name string) {
	t.Helper()
	harness.Await(t, name, func() bool { return os.Remove(f.Path(name)) == nil })
}

func TestUndo(t *testing.T) {
	t.Parallel()
	f := harness.New(t, undoTree, "--http-listen", "127.0.0.1:0")
	f.Minion("w1", "--token", f.Token("--role", "pool"), "--undo-limit", "1").Start()
	f.Join("pool", "w2")
	const applied = "new correct-horse-battery\n"
	apply := func(args ...string) string {
		f.Write("-- w1/conf --\nold\n-- w2/conf --\nold\n")
		return f.JSON(append([]string{"apply"}, args...)...).Exits(0).Job().Job
	}

	t.Run("a job is put back once, and its secrets are not shown", func(t *testing.T) {
		job := apply("*", "app")
		predicted := f.Ctl("jobs", "undo", job, "--test").Exits(0).Stdout
		assert.Contains(t, predicted, "restore "+f.Path("w1/conf"))
		assert.Equal(t, applied, f.Read("w1/conf"))

		undone := f.Ctl("jobs", "undo", job, "w1").Exits(0).Stdout
		assert.NotContains(t, predicted+undone, "correct-horse")
		assert.Equal(t, []string{"old\n", applied}, []string{f.Read("w1/conf"), f.Read("w2/conf")})
		assert.NoDirExists(t, f.Path("w1/deep"))

		f.Ctl("jobs", "undo", job).Exits(0)
		for _, node := range []string{"w1", "w2"} {
			assert.Equal(t, "old\n", f.Read(node+"/conf"))
			assert.Equal(t, "register\nunregister correct-horse-battery me\n", f.Read(node+"/log"))
		}
		info, err := os.Stat(f.Path("nodes/w1/data/undo"))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
		assert.Contains(t, f.Ctl("audit").Exits(0).Stdout, job+" target=w1")
	})

	t.Run("a later change and a command with no way back are named", func(t *testing.T) {
		job := apply("*", "plain")
		f.WriteFile("w1/conf", "by hand\n")
		for _, flags := range [][]string{{"--test"}, nil} {
			undo := f.JSON(append([]string{"jobs", "undo", job}, flags...)...).Exits(1).Job()
			assert.Contains(t, statesOf(undo, "w1"), f.Path("w1/conf")+" has changed since")
			assert.Contains(t, statesOf(undo, "w2"), "the command has no undo argument")
		}
		assert.Equal(t, []string{"by hand\n", "old\n"}, []string{f.Read("w1/conf"), f.Read("w2/conf")})

		command := f.JSON("exec", "w1", "cmd.run", "true").Exits(0).Job().Job
		assert.Contains(t, f.Ctl("jobs", "undo", command).Exits(1).Stdout, "cmd.run keeps no way back")
	})

	t.Run("past the limit it says so, and under confirm changes nothing", func(t *testing.T) {
		f.WriteFile("w1/large", strings.Repeat("x", 2<<20))
		assert.Contains(t, f.Ctl("apply", "w1", "large", "--confirm", "1m").Exits(1).Stdout, "undo-limit")
		assert.FileExists(t, f.Path("w1/large"))

		job := f.JSON("apply", "w1", "large").Exits(0).Job()
		assert.Contains(t, statesOf(job, "w1"), "this cannot be undone")
		assert.Contains(t, f.Ctl("jobs", "undo", job.Job).Exits(1).Stdout, "undo-limit")
	})

	t.Run("a job that is not kept is refused", func(t *testing.T) {
		assert.Contains(t, f.Ctl("jobs", "undo", "NOSUCHJOB").Exits(2).Stderr, "there is no job")
		var jobs []string
		for range 2 {
			f.WriteFile("w1/large", strings.Repeat("x", 600<<10))
			jobs = append(jobs, apply("w1", "large"))
		}
		idle := apply("w1", "large")
		assert.Contains(t, f.Ctl("jobs", "undo", jobs[0]).Exits(2).Stderr, "no node keeps job")
		f.Ctl("jobs", "undo", jobs[1], "w2").Exits(2)
		f.Ctl("jobs", "undo", jobs[1], "").Exits(2)
		f.Ctl("jobs", "undo", idle).Exits(0)
		assert.NoFileExists(t, f.Path("w1/large"))
		f.Ctl("jobs", "undo", jobs[1]).Exits(0)
		assert.Len(t, f.Read("w1/large"), 600<<10)
	})

	t.Run("an operator undoes its own jobs", func(t *testing.T) {
		dev := addOperator(t, f, "dev", "--target", "w1", "--state", "conf")
		assert.Contains(t, dev.ctl("jobs", "undo", apply("w1", "conf")).Exits(2).Stderr, "not its own")
		assert.Equal(t, applied, f.Read("w1/conf"))
		f.WriteFile("w1/conf", "old\n")
		dev.ctl("jobs", "undo", dev.ctl("-o", "json", "apply", "w1", "conf").Exits(0).Job().Job).Exits(0)
		assert.Equal(t, "old\n", f.Read("w1/conf"))

		oncall := addOperator(t, f, "oncall", "--target", "w1", "--function", "state.undo")
		job := apply("*", "conf")
		oncall.ctl("jobs", "undo", job).Exits(2)
		oncall.ctl("jobs", "undo", job, "w1").Exits(0)
		assert.Equal(t, []string{"old\n", applied}, []string{f.Read("w1/conf"), f.Read("w2/conf")})
	})

	t.Run("over HTTP, with a pillar that is broken by then", func(t *testing.T) {
		job, web, pillar := apply("w1", "conf"), f.Web(), f.Read("pillar/app.sls")
		f.WriteFile("pillar/app.sls", "{{ broken")
		defer f.WriteFile("pillar/app.sls", pillar)
		web.Post("/api/v1/jobs/NOSUCHJOB/undo", "{}").Is(http.StatusNotFound)
		undo := web.Post("/api/v1/jobs/"+job+"/undo", `{"target": "w1"}`).Is(http.StatusAccepted).Text("job")
		web.Get("/api/v1/jobs/" + undo + "?wait=true").Is(http.StatusOK)
		assert.Equal(t, "old\n", f.Read("w1/conf"))
	})

	t.Run("a crash in the job and one in its undo lose nothing", func(t *testing.T) {
		crashAt := func(moment string, args ...string) harness.Job {
			f.WriteFile("hold", "")
			running := f.StartCtl(append([]string{"-o", "json"}, args...)...)
			awaitMade(t, f, moment)
			f.Minions["w1"].Kill()
			require.NoError(t, os.Remove(f.Path("hold")))
			f.Minions["w1"].Start()
			job := running.Wait().Exits(1).Job()
			require.Equal(t, "interrupted", job.Nodes["w1"].Status)
			return job
		}
		f.WriteFile("w1/conf", "old\n")
		job := crashAt("began", "apply", "w1", "stuck").Job
		crashAt("undoing", "jobs", "undo", job)
		assert.Equal(t, applied, f.Read("w1/conf"))
		f.Ctl("jobs", "undo", job).Exits(0)
		assert.Equal(t, "old\n", f.Read("w1/conf"))
	})
}

func TestConfirm(t *testing.T) {
	t.Parallel()
	f := harness.New(t, undoTree)
	link := harness.NewProxy(t, f.Address)
	f.JoinThrough(map[string]*harness.Proxy{"w1": link})
	w1 := f.Minions["w1"]
	// cutDuring starts a command, and cuts the node off once its file is written.
	cutDuring := func(args ...string) *harness.Process {
		f.Write("-- w1/conf --\nold\n-- hold --\n")
		running := f.StartCtl(append([]string{"-o", "json"}, args...)...)
		awaitMade(t, f, "began")
		require.NotEqual(t, "old\n", f.Read("w1/conf"))
		link.Cut(true)
		link.Drop()
		require.NoError(t, os.Remove(f.Path("hold")))
		return running
	}
	awaitUndone := func() {
		harness.Await(t, "the undo", func() bool { return f.Read("w1/conf") == "old\n" })
		link.Cut(false)
	}

	t.Run("a node that reaches the master anew keeps the change", func(t *testing.T) {
		f.WriteFile("w1/conf", "old\n")
		f.Ctl("apply", "w1", "conf", "--confirm", "0s").Exits(2)
		before := link.Connections()
		assert.Contains(t, f.Ctl("apply", "w1", "plain", "--confirm", "1m").Exits(0).Stdout, "this cannot be undone")
		assert.Greater(t, link.Connections(), before)
		assert.NotEqual(t, "old\n", f.Read("w1/conf"))
		assert.NoFileExists(t, f.Path("nodes/w1/data/undo/confirm"))
	})

	t.Run("a step whose node is cut off is undone, and fails", func(t *testing.T) {
		running := cutDuring("run", "careful")
		awaitUndone()
		outcome := running.Wait().Exits(1).Run().Step("careful").Nodes["w1"]
		assert.Equal(t, "failed", outcome.Status)
		assert.Contains(t, outcome.Comment, "not confirmed")
	})

	t.Run("a job that waits for a file is undone too", func(t *testing.T) {
		f.WriteFile("states/late", "")
		require.NoError(t, os.Truncate(f.Path("states/late"), 8<<20)) // too large to be fetched ahead
		running := cutDuring("apply", "w1", "fetches", "--confirm", "1s")
		awaitUndone()
		assert.Equal(t, "failed", running.Wait().Exits(1).Job().Nodes["w1"].Status)
		assert.NoFileExists(t, f.Path("w1/late"))
	})

	t.Run("the timer outlives the minion", func(t *testing.T) {
		running := cutDuring("apply", "w1", "stuck", "--confirm", "2s")
		w1.Kill()
		w1.Launch()
		awaitUndone()
		job := running.Wait().Exits(1).Job()
		assert.Equal(t, "failed", job.Nodes["w1"].Status)
		assert.Contains(t, statesOf(job, "w1"), "conf: restore "+f.Path("w1/conf"))
	})
}

func TestAMinionOfTheReleaseGetsNoJobWithATimer(t *testing.T) {
	released := releasedPrograms(t)
	t.Parallel()
	f := harness.New(t, "-- states/one.sls --\n'@DIR@/made': file.touch\n")
	w1 := f.Minion("w1", "--token", f.Token())
	w1.Program = filepath.Join(released, "orch-minion")
	w1.Start()
	assert.Contains(t, f.Ctl("apply", "w1", "one", "--confirm", "1m").Exits(1).Stdout, "too old for confirm")
	assert.NoFileExists(t, f.Path("made"))
	f.Ctl("apply", "w1", "one").Exits(0)
	assert.FileExists(t, f.Path("made"))
}
