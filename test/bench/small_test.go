package bench

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/internal/daemon/datadir"
)

// A ping needs no look at the node and no journal, and a command needs both.
func BenchmarkGoalPing30Minions(b *testing.B) {
	jobs := map[string][]string{"Ping": {"*", "test.ping"}, "Command": {"*", "cmd.run", doNothing}}
	f, own := smallFleet(b, 30, ""), map[string]figures{}
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		b.Run(name, func(b *testing.B) {
			own[name] = f.repeat(b, runs, f.orchctl("30 ok", append([]string{"exec"}, jobs[name]...)...))
			own[name].report(b, "")
		})
	}
	s := f.salt()
	if s == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		b.Run(name+"InSalt", func(b *testing.B) {
			// Now and then Salt's command sits out its timeout though all have answered, so this has the default one.
			call := append([]string{"--summary", "--timeout", "5"}, jobs[name]...)
			theirs := s.repeat(b, saltRuns, s.run("# of minions returned: 30", "salt", call...))
			theirs.report(b, "")
			reportRatio(b, "times-orch", theirs.median(), own[name].median())
		})
	}
}

// doNothing is quoted, since an argument is read as YAML.
const doNothing = "'true'"

// A frozen minion takes the longest to find out, until the master drops its connection.
func BenchmarkUnreachable(b *testing.B) {
	f := smallFleet(b, 2, "")
	f.Minions["w1"].Freeze()
	f.measure(b, 5, nil, func() {
		require.Contains(b, f.Ctl("exec", "*", "test.ping").Exits(1).Stdout, "1 ok, 1 unreachable")
	}).report(b, "")
}

// The minion has applied a state, and then has nothing to do.
func BenchmarkIdleMinion(b *testing.B) {
	const settling, idle = 11 * time.Second, time.Minute
	report := func(s side, prefix string, apply func()) {
		apply()
		time.Sleep(settling)
		before, largest := cpuSeconds(b, s.minions...), 0.0
		for range idle / time.Second {
			time.Sleep(time.Second)
			largest = max(largest, memory(b, "RssAnon", s.minions...))
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(largest, prefix+"private-MiB")
		b.ReportMetric(memory(b, "VmRSS", s.minions...), prefix+"resident-MiB")
		b.ReportMetric(memory(b, "VmHWM", s.minions...), prefix+"peak-MiB")
		b.ReportMetric((cpuSeconds(b, s.minions...)-before)/idle.Seconds()*100, prefix+"core-%")
	}
	f := smallFleet(b, 1, "-- states/one.sls --\n'@DIR@/out':\n  file.managed: [{contents: {{ grains.id }} }]\n")
	report(f.side, "", f.orchctl("1 ok", "apply", "*", "one"))
	if s := f.salt(); s != nil {
		report(s.side, "salt-", s.run("Succeeded: 1", "salt", "*", "state.apply", "one"))
	}
}

// From the start of its process to the end of a ping that has been waiting for it.
func BenchmarkMinionStart(b *testing.B) {
	f := smallFleet(b, 1, "")
	minion := f.Minions["w0"]
	side{master: f.Master}.measure(b, runs, func() { minion.Stop() }, func() {
		minion.Launch()
		f.orchctl("1 ok", "exec", "*", "test.ping")()
	}).report(b, "")
}

// templatedFiles each have a template of their own, which reads grains and pillar.
func templatedFiles(count int) string {
	var tree strings.Builder
	fmt.Fprintf(&tree, `
-- pillar/top.sls --
base: {'*': [app]}
-- pillar/app.sls --
app: {port: 8080, peers: [a, b, c]}
-- states/files.sls --
{%% for i in range(%d) %%}
@DIR@/out/{{ i }}.conf:
  file.managed:
    - source: salt://templates/{{ i }}.jinja
    - template: jinja
    - makedirs: true
    - mode: 0644
    - context: {number: {{ i }} }
{%% endfor %%}
`, count)
	for i := range count {
		fmt.Fprintf(&tree, "-- states/templates/%d.jinja --\n# file %[1]d of {{ grains.id }}\nport {{ pillar.app.port + number }}\n"+
			"{%% for peer in salt['pillar.get']('app:peers') %%}peer {{ peer | upper }}\n{%% endfor %%}\n", i)
	}
	return tree.String()
}

func BenchmarkTemplatedFiles500Unchanged(b *testing.B) {
	f := smallFleet(b, 1, templatedFiles(500))
	f.orchctl("500 changed", "apply", "*", "files")()
	require.Contains(b, f.Read("out/7.conf"), "port 8087")
	f.besideSalt(f.repeat(b, runs, f.orchctl("500 unchanged", "apply", "*", "files")), func(s *saltFleet) figures {
		return s.repeat(b, saltRuns, s.run("Succeeded: 500\n", "salt", "*", "state.apply", "files"))
	})
}

func BenchmarkTemplatedFiles5000Unchanged(b *testing.B) {
	f := smallFleet(b, 1, templatedFiles(5000))
	f.orchctl("5000 changed", "apply", "*", "files")()
	f.repeat(b, runs, f.orchctl("5000 unchanged", "apply", "*", "files")).report(b, "")
}

// Before each run the files go, and every template changes, so that nothing is cached.
// The floor is writing as many files with the same syncs, and doing nothing else.
func BenchmarkGoalFirstRunThroughAMaster(b *testing.B) {
	f := smallFleet(b, 1, templatedFiles(500))
	afresh := func() {
		require.NoError(b, os.RemoveAll(f.Path("out")))
		f.Write(strings.ReplaceAll(templatedFiles(500), "# file", "# "+time.Now().String()))
		syscall.Sync() // Or the run would pay for these writes.
	}
	bareWrites := func() {
		require.NoError(b, os.Mkdir(f.Path("out"), 0o700))
		for i := range 500 {
			require.NoError(b, datadir.WriteFile(f.Path(fmt.Sprint("out/", i)), []byte("port 8080")))
		}
	}
	b.ReportMetric(f.measure(b, saltRuns, afresh, bareWrites).median(), "bare-writes-median-ms")
	f.besideSalt(f.measure(b, saltRuns, afresh, f.orchctl("500 changed", "apply", "*", "files")), func(s *saltFleet) figures {
		return s.measure(b, saltRuns, afresh, s.run("Succeeded: 500 (changed=500)", "salt", "*", "state.apply", "files"))
	})
}

func BenchmarkPlanOf20StepsOn5Minions(b *testing.B) {
	f := smallFleet(b, 5, `
-- states/nothing.sls --
nothing: test.nop
-- states/orch/steps.sls --
{% for i in range(20) %}
step-{{ i }}:
  salt.state: [{tgt: '*'}, {sls: nothing}]
{% endfor %}
`)
	f.besideSalt(f.repeat(b, runs, f.orchctl("succeeded", "run", "steps")), func(s *saltFleet) figures {
		return s.measure(b, 3, nil, s.run("Succeeded: 20", "salt-run", "state.orchestrate", "orch.steps"))
	})
}
