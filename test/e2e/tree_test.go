package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const portTree = `
-- states/top.sls --
base: {'*': [app]}
-- states/app.sls --
'@DIR@/port':
  file.managed:
    - contents: port {{ salt['pillar.get']('port', 80) }}
-- pillar/top.sls --
base: {'*': [app]}
-- pillar/app.sls --
port: 8443
`

// failsNaming asserts that a command did not succeed, and said why.
func failsNaming(t *testing.T, result harness.Result, cause string) {
	t.Helper()
	assert.Contains(t, []int{1, 2}, result.Status, result.Stdout+result.Stderr)
	assert.Contains(t, result.Stdout+result.Stderr, cause)
}

func localCall(t *testing.T, f *harness.Fleet, words ...string) harness.Result {
	t.Helper()
	flags := []string{"call", "--local", "--id", "w1", "--config-dir", f.Path("conf"), "--file-root", f.Path("states"), "--pillar-root", f.Path("pillar")}
	return harness.Start(t, "orch-minion", append(flags, words...)...).Wait()
}

// obeyPermissions has the master do so also when the test is root.
func obeyPermissions(t *testing.T, f *harness.Fleet) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	const overrides = "-dac_override,-dac_read_search"
	f.MasterProgram = filepath.Join(t.TempDir(), "master")
	script := fmt.Sprintf("#!/bin/sh\nexec setpriv --bounding-set=%s --inh-caps=%[1]s '%s' \"$@\"\n", overrides, harness.Program("orch-master"))
	require.NoError(t, os.WriteFile(f.MasterProgram, []byte(script), 0o755))
}

func TestAFolderThatHasGoneIsNotEmpty(t *testing.T) {
	t.Parallel()
	f := harness.New(t, portTree)
	f.Join("pool", "w1")
	f.Ctl("apply", "w1").Exits(0)
	for _, folder := range []string{"states", "pillar"} {
		at := f.Path(folder)
		require.NoError(t, os.Rename(at, f.Path("away")))
		for cause, replace := range map[string]func() error{
			"is not there": func() error { return nil },
			"is a link":    func() error { return os.Symlink("nowhere", at) },
			"is a file":    func() error { return os.WriteFile(at, nil, 0o644) },
			"is empty":     func() error { return os.Mkdir(at, 0o755) },
		} {
			require.NoError(t, replace())
			assert.Contains(t, f.Ctl("apply", "w1").Exits(2).Stderr, at+" "+cause)
			assert.Contains(t, f.Ctl("run", "update", "--yes").Exits(2).Stderr, at+" "+cause)
			f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
			if cause != "is empty" {
				failsNaming(t, localCall(t, f, "state.apply"), at+" "+cause)
				localCall(t, f, "test.ping").Exits(0)
				f.Ctl("lint", f.Path("states"), "--pillar", f.Path("pillar")).Exits(2)
			}
			require.NoError(t, os.RemoveAll(at))
		}
		require.NoError(t, os.Rename(f.Path("away"), at))
	}
	f.Ctl("apply", "w1").Exits(0)
	assert.Equal(t, "port 8443\n", f.Read("port"))

	require.NoError(t, os.Rename(f.Path("pillar/top.sls"), f.Path("pillar/top.yml")))
	failsNaming(t, f.Ctl("apply", "w1"), "top.yml is not read")
	require.NoError(t, os.Remove(f.Path("pillar/top.yml")))
	failsNaming(t, f.Ctl("apply", "w1"), "top.sls: it is not there")
	failsNaming(t, f.Ctl("lint", f.Path("states"), "--pillar", f.Path("pillar")), "pillar:top.sls")
	assert.Equal(t, "port 8443\n", f.Read("port"))
	require.NoError(t, os.Remove(f.Path("pillar/app.sls")))
	f.Ctl("apply", "w1").Exits(0)
	assert.Equal(t, "port 80\n", f.Read("port"), "a folder that was emptied is empty")

	require.NoError(t, os.Rename(f.Path("states/top.sls"), f.Path("states/top.yml")))
	failsNaming(t, f.Ctl("apply", "w1", "--test"), "top.yml is not read")
	failsNaming(t, localCall(t, f, "state.apply"), "top.yml is not read")
}

func TestWhatCannotBeReadStopsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, portTree+`
-- states/copy.sls --
'@DIR@/copy':
  file.recurse: [source: 'salt://files', clean: true]
-- states/files/a --
a
-- states/files/sub/b --
b
-- states/either.sls --
'@DIR@/either':
  file.managed: [source: ['salt://files/sub/b', 'salt://files/a']]
-- states/asks.sls --
there-{{ salt['slsutil.file_exists']('files/sub/b') }}: test.nop
-- states/ntp/init.sls --
own: test.nop
-- states/web/a.sls --
a: test.nop
-- states/web/more/b.sls --
b: test.nop
-- states/lost+found/x --
-- pillar/.app.sls.swp --
-- pillar/unused.sls --
-- pillar/extra/init.sls --
-- pillar/top.sls --
base: {'*': [app, extra, ignore_missing: true]}
`)
	obeyPermissions(t, f)
	f.StartMaster()
	f.Join("pool", "w1")
	f.Ctl("apply", "w1", "copy,either,asks,ntp,web.*").Exits(0)
	lock := func(names ...string) {
		for _, name := range names {
			require.NoError(t, os.Chmod(f.Path(name), 0))
			t.Cleanup(func() { _ = os.Chmod(f.Path(name), 0o755) })
		}
	}
	lock("states/lost+found", "pillar/.app.sls.swp", "pillar/unused.sls", "states/files/sub", "states/ntp", "states/web/more")
	f.Ctl("apply", "w1", "app,web.a").Exits(0)
	for name, cause := range map[string]string{"copy": "files/sub", "either": "files/sub", "asks": "files/sub", "ntp": "ntp", "web.*": "web/more"} {
		failsNaming(t, f.Ctl("apply", "w1", name), cause+" cannot be read: permission denied")
	}
	assert.Equal(t, "b\n", f.Read("copy/sub/b"))
	assert.Equal(t, "b\n", f.Read("either"))
	lock("pillar/extra/init.sls")
	failsNaming(t, f.Ctl("apply", "w1", "app"), "extra/init.sls cannot be read")
}

func TestALinkToNothingIsNotAnAbsentFile(t *testing.T) {
	t.Parallel()
	f := harness.New(t, portTree+`
-- states/copy.sls --
'@DIR@/copy':
  file.recurse: [source: 'salt://files', clean: true]
-- states/files/a --
-- copy/b.conf --
b
-- states/migrations/README --
-- pillar/app.sls --
{release: v2, releases: {v1: {}, v2: {}}, update: {restart: services}}
-- nodes/w1/conf/grains --
release: v1
`)
	f.Join("pool", "w1")
	for link, command := range map[string][]string{
		"files/b.conf": {"apply", "w1", "copy"}, "migrations/v1-v2": {"run", "update", "--yes"}, "_events": {"schedules"},
	} {
		require.NoError(t, os.Symlink("nowhere", f.Path("states/"+link)))
		failsNaming(t, f.Ctl(command...), link+" is a link to nowhere")
		failsNaming(t, f.Ctl("lint", f.Path("states")), link+" is a link to nowhere")
		if command[0] == "apply" {
			failsNaming(t, localCall(t, f, "state.apply", "copy"), link+" is a link to nowhere")
		}
		f.Ctl("apply", "w1").Exits(0)
		require.NoError(t, os.Remove(f.Path("states/"+link)))
	}
	assert.Equal(t, "b\n", f.Read("copy/b.conf"))
	require.NoError(t, os.Remove(f.Path("states/top.sls")))
	require.NoError(t, os.Symlink("nowhere", f.Path("states/top.sls")))
	failsNaming(t, f.Ctl("apply", "w1", "--test"), "top.sls is a link to nowhere")
}

func TestLitterIsNotServed(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, portTree)
	kept := []any{"web/.bashrc", "web/.config/app.ini", "web/.gitignore", "web/movie.swf"}
	litter := []any{"web/#a.sls#", "web/.#a.sls", "web/.a.sls.swp", "web/.hg/hgrc", "web/.svn/a.sls", "web/a.sls~", "web/lost+found/a.sls"}
	for _, name := range append(litter, kept...) {
		f.WriteFile(fmt.Sprint("states/", name), "{{ broken")
	}
	f.StartMaster()
	f.Join("pool", "w1")
	served := func() any {
		return f.JSON("exec", "w1", "cp.list_master", "prefix=web").Exits(0).Job().Nodes["w1"].Return
	}
	assert.Equal(t, kept, served())
	var local struct{ Local []any }
	localCall(t, f, "--out", "json", "cp.list_master", "prefix=web").Exits(0).Decode(&local)
	assert.Equal(t, kept, local.Local)
	assert.Contains(t, localCall(t, f, "--out", "json", "cp.get_file_str", "salt://web/.hg/hgrc").Stdout, "false")
	f.Ctl("lint", f.Path("states")).Exits(0)

	f = harness.New(t, "-- states/web/a~ --\n-- states/web/b.tmp --\n", "--tree-ignore", "*.tmp")
	f.Join("pool", "w1")
	assert.Equal(t, []any{"web/a~"}, served())
}

func TestASecretWrittenInTheStateTreeIsRefused(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/_events/reactor.yaml --
reactor:
  - written: [salt://written.sls]
  - printed: [salt://printed.sls]
-- states/written.sls --
go:
  local.cmd.run: [tgt: w1, arg: ['touch @DIR@/ran'], kwarg: {env: {WORD: !secret correct-horse}}]
-- states/printed.sls --
go:
  local.cmd.run:
    - tgt: w1
    - arg: ['cat > @DIR@/word', 'stdin=!secret {{ data.data.word }}']
-- states/state.sls --
say:
  test.nop: [name: !secret correct-horse]
-- states/other.sls --
'@DIR@/other':
  file.managed:
    - contents: |
        password: !secret name_in_another_program
`)
	f.Join("pool", "w1")
	f.Ctl("exec", "w1", "event.send", "written").Exits(0)
	f.Ctl("exec", "w1", "event.send", "printed", "word=hunter2").Exits(0)
	harness.Await(t, "the reaction with a printed secret", func() bool { return f.Read("word") == "hunter2" })
	harness.Await(t, "the other to fail", func() bool {
		return f.Ctl("events", "orch/reactor/failed", "--since", "1h", "--no-follow").Stdout != ""
	})
	assert.NoFileExists(t, f.Path("ran"))
	for _, result := range []harness.Result{
		f.Ctl("schedules"), f.Ctl("lint", f.Path("states")), f.Ctl("apply", "w1", "state"), f.Ctl("exec", "w1", "cp.get_file_str", "salt://written.sls"),
	} {
		failsNaming(t, result, "every node can read the state tree")
		assert.NotContains(t, result.Stdout+result.Stderr, "correct-horse")
	}
	f.Ctl("apply", "w1", "other").Exits(0)
}

func TestSchedulesThatWouldNotRunAreNamed(t *testing.T) {
	t.Parallel()
	const entry = "schedule:\n  sweep: {function: test.ping, tgt: '*', hours: 1}\n"
	f := harness.New(t, portTree+"-- states/_events/good.yaml --\n"+entry+"-- states/_events/old.yaml.disabled --\n"+entry)
	f.Ctl("schedules").Exits(0)
	for _, file := range []string{"states/_events/schedule.sls", "states/_events/more/a.yaml", "states/_event/a.yaml", "pillar/jobs.sls"} {
		f.WriteFile(file, entry)
		failsNaming(t, f.Ctl("schedules"), filepath.Base(file)+":1")
		failsNaming(t, f.Ctl("lint", "--strict", f.Path("states"), "--pillar", f.Path("pillar")), filepath.Base(file)+":1")
		require.NoError(t, os.Remove(f.Path(file)))
	}
	require.NoError(t, os.Rename(f.Path("states"), f.Path("away")))
	gone := f.Ctl("schedules").Exits(1)
	assert.Contains(t, gone.Stdout, "sweep")
	assert.Contains(t, gone.Stderr, f.Path("states")+" is not there")
}

func TestALatin1ByteIsReportedAtItsLine(t *testing.T) {
	t.Parallel()
	const third = "# one\n# two\n# caf\xe9\n"
	f := harness.Prepare(t, portTree+"-- states/imports.sls --\n{% import_yaml 'data.yaml' as d %}\n-- states/includes.sls --\n{% include 'part.jinja' %}\n")
	for file, state := range map[string]string{
		"states/menu.sls": "menu", "states/top.sls": "", "pillar/app.sls": "app", "pillar/top.sls": "app", "states/data.yaml": "imports", "states/part.jinja": "includes",
	} {
		before := f.Read(file)
		f.WriteFile(file, third+before+"# more\n")
		words := []string{"state.apply", state}
		if state == "" {
			words = words[:1]
		}
		failsNaming(t, localCall(t, f, words...), filepath.Base(file)+":3:")
		f.WriteFile(file, before)
	}
}

func TestAMissingConfigurationFileIsNamed(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "missing.yaml")
	for program, words := range map[string][]string{"orch-master": nil, "orch-minion": nil, "orchctl": {"nodes"}} {
		failsNaming(t, harness.Start(t, program, append(words, "--config", missing)...).Wait(), missing)
	}
}

func TestADamagedSnapshotIsTakenFromTheTreeAgain(t *testing.T) {
	t.Parallel()
	f := harness.New(t, portTree)
	f.Join("pool", "w1")
	f.Ctl("apply", "w1").Exits(0)
	f.Master.Stop()
	copies, err := filepath.Glob(f.Path("master/snapshots/*"))
	require.NoError(t, err)
	for _, name := range copies {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		if len(data) > 1 {
			data[len(data)-2] ^= 1
		}
		require.NoError(t, os.WriteFile(name, data, 0o600))
	}
	require.NoError(t, os.Remove(f.Path("port")))
	f.StartMaster()
	f.AwaitConnected(true, "w1")
	f.Ctl("apply", "w1").Exits(0)
	assert.Equal(t, "port 8443\n", f.Read("port"))
}
