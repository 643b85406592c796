package undo_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/undo"
)

// tangledStates reach few files by many names, and read them in every way that a state can. EACH ends their arguments.
func tangledStates(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	name := func() string {
		return "@/" + pick("a", "b", "hard", "to-a", "dangling", "d/a", "d/b", "e/a", "via/a", "via/b", "via", "new", "new/a", "tree/part", "tree/page")
	}
	content := func() string {
		return pick("contents: one", "contents: one", "contents: two", "contents: two", "replace: false", "source: "+name(),
			"source: 'salt://part'", "source: 'salt://page', template: jinja",
			`template: jinja, contents: "{{ salt['file.read']('`+name()+`') }}"`, `template: jinja, contents: "{{ '`+name()+`' | file_hashsum }}"`)
	}
	var sls strings.Builder
	sls.WriteString("#!yaml\n")
	for i := range 16 {
		function, arguments := "file.managed", content()+pick("", "", ", mode: 600", ", mode: 644", ", makedirs: true", ", follow_symlinks: false")
		switch random.IntN(12) {
		case 0, 1, 2:
			function, arguments = "file.symlink", "target: "+pick("d", "e", "a", "d/../b", "new", name())+pick("", ", force: true", ", makedirs: true")
		case 3:
			function, arguments = pick("file.absent", "file.directory", "file.exists"), "order: "+fmt.Sprint(10000+i)
		}
		requisite := ""
		if i > 0 && i < 15 && random.IntN(6) == 0 {
			requisite = fmt.Sprintf("%s: [s%d], ", pick("require", "onchanges", "onfail"), random.IntN(i))
		} else if i < 15 && random.IntN(30) == 0 {
			requisite = "prereq: [s15], "
		}
		fmt.Fprintf(&sls, "s%d:\n  %s: [name: %s, %s, %s\n    EACH]\n", i, function, name(), arguments, requisite)
	}
	return sls.String()
}

func TestStatesThatShareSyncsDoWhatTheyWouldOneByOne(t *testing.T) {
	n := newNode(t)
	n.files = tree.Dir{Path: n.path("tree")}
	hiddenName := regexp.MustCompile(`\.orch-\w+`)
	run := func(sls string) (outcome []any) {
		require.NoError(t, os.RemoveAll(n.dir))
		for name, text := range map[string]string{"a": "one\n", "d/a": "old\n", "e/a": "two\n", "tree/part": "part\n", "tree/page": "{% include 'part' %}\n"} {
			n.write(name, text)
		}
		require.NoError(t, os.Link(n.path("a"), n.path("hard")))
		for name, target := range map[string]string{"to-a": "a", "dangling": "d/../b", "via": "d"} {
			require.NoError(t, os.Symlink(target, n.path(name)))
		}
		n.write("tree/it.sls", strings.ReplaceAll(sls, "@", n.dir))
		job, result := n.call("state.apply", []any{"it"})
		require.NoError(t, os.Remove(n.path("tree/it.sls")))
		states, ran := result.Value.(*value.Dict)
		require.True(t, ran, value.Str(result.Value))
		for key, state := range states.All() {
			state.(*value.Dict).Delete("start_time")
			state.(*value.Dict).Delete("duration")
			outcome = append(outcome, key, hiddenName.ReplaceAllString(value.Str(state), ""))
		}
		outcome = append(outcome, n.picture())
		_, undone := n.call("state.undo", []any{job})
		return append(outcome, undone.OK, n.picture())
	}
	for seed := range uint64(150) {
		sls := tangledStates(rand.New(rand.NewPCG(seed, 0)))
		// A state with an argument for the engine is never deferred.
		oneByOne := run(strings.ReplaceAll(sls, "EACH", "failhard: false"))
		require.Equal(t, oneByOne, run(strings.ReplaceAll(sls, "EACH", "")), "seed %d:\n%s", seed, sls)
	}
}

func TestADeferredStateThatFailsIsTheOneReported(t *testing.T) {
	n := newNode(t)
	// The backup of b is due after all three are drafted, and this file is in its way.
	n.write("b", "old\n")
	require.NoError(t, os.WriteFile(n.CacheDir(), nil, 0o600))
	_, result := n.try(`
@/a: {file.managed: [contents: new]}
@/b: {file.managed: [contents: new, backup: minion]}
@/c: {file.managed: [contents: new]}
@/d: {file.managed: [contents: new, require: [@/b]]}
`)
	var results []any
	for _, state := range result.Value.(*value.Dict).All() {
		results = append(results, state.(*value.Dict).At("result"))
	}
	require.Equal(t, []any{true, false, true, false}, results)
	require.Equal(t, "new\nold\nnew\n", n.read("a")+n.read("b")+n.read("c"))
	require.Len(t, n.picture(), 4, "no draft is left")
}

func TestAParallelStateSeesTheFileThatFollowsIt(t *testing.T) {
	newNode(t).apply(`
wait: {cmd.run: [name: 'until test -e @/a; do sleep 0.01; done', parallel: true, timeout: 60]}
@/a: {file.managed: [contents: new]}
`)
}

func TestACrashAmongTheRenames(t *testing.T) {
	n := newNode(t)
	n.write("a", "old\n")
	n.write("b", "old\n")
	before := n.picture()
	n.recorder = n.store.Begin("CRASHED", "state.apply", false)
	env := n.env()
	n.runner.Prepare(env)
	var changes []undo.Change
	for _, name := range []string{"a", "b", "c"} {
		changes = append(changes, undo.Change{State: undo.State{ID: name}, Subjects: []undo.Subject{undo.Path(n.path(name))}})
		require.NoError(t, os.WriteFile(disk.Sibling(n.path(name)), []byte("new\n"), 0o600))
	}
	undo.Ahead(t.Context(), env, changes)
	require.NoError(t, disk.WriteText(n.path("a"), "new\n", 0o644))
	n.restart()
	require.NoError(t, n.store.Settle(t.Context(), n.env(), "CRASHED"))
	n.undo(true, []any{"CRASHED"})
	require.Equal(t, before, n.picture())
}

const tracedStates = `
{% for i in range(50) %}
@/{{ i }}: {file.managed: [contents: new]}
{% endfor %}
@/link: {file.symlink: [target: elsewhere]}
@/mode: {file.managed: [mode: 600]}
command: {cmd.run: [name: 'true']}
@/copy: {file.recurse: [source: 'salt://three']}
`

func TestTheOrderOfWritesSyncsAndRenames(t *testing.T) {
	if os.Getenv("TRACED") != "" {
		n := newNode(t)
		n.write("mode", "")
		n.write("0", "old\n")
		for _, name := range []string{"three/a", "three/b", "three/c"} {
			n.tree[name] = &fstest.MapFile{Data: []byte(name)}
		}
		n.apply(tracedStates)
		// And again with no undo, as without a master.
		require.NoError(t, os.RemoveAll(n.dir))
		n.write("mode", "")
		n.recorder = nil
		require.True(t, n.runner.Run(t.Context(), n.env(), "state.apply", []any{"it"}, value.NewDict()).OK)
		return
	}
	const full = disk.MaxTogether
	files := func(count int) string { return fmt.Sprintf("write*%d sync-draft*%[1]d rename*%[1]d", count) }
	job := fmt.Sprintf("record*%d sync-folder sync-record %s record*%d sync-record %s link record run record sync-record %s sync-folder*2 sync-record",
		full, files(full), 50-full+2, files(50-full), files(3))
	local := fmt.Sprintf("%s sync-folder %s link sync-folder run %s sync-folder", files(full), files(50-full), files(3))
	require.Equal(t, job+" "+local, trace(t))
}

// trace runs the test again under strace, and returns what it did to the disk. A call that is repeated has a count.
func trace(t *testing.T) string {
	log := filepath.Join(t.TempDir(), "log")
	command := exec.CommandContext(t.Context(), "strace", "-f", "-y", "-s", "200", "-o", log,
		"-e", "trace=write,pwrite64,fsync,fdatasync,syncfs,sync,/^rename,execve", os.Args[0], "-test.run", "^"+t.Name()+"$")
	command.Env = append(os.Environ(), "TRACED=yes")
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%s", said)
	text, err := os.ReadFile(log)
	require.NoError(t, err)
	kinds := regexp.MustCompile(strings.NewReplacer("DRAFT", `\d+<[^>]*/\.orch-`, "\n", "|").Replace(`(?P<write> write\(DRAFT)
(?P<record>pwrite64\(.*Begun)
(?P<sync_record>fdatasync\()
(?P<sync_draft>fsync\(DRAFT)
(?P<sync_folder>fsync\()
(?P<sync_all> sync(?:fs)?\()
(?P<link>rename.*/link")
(?P<rename>rename\w*\()
(?P<run>execve\(.*"true")`))
	var calls []string
	for _, match := range kinds.FindAllStringSubmatch(string(text), -1) {
		kind := 1 + slices.IndexFunc(match[1:], func(found string) bool { return found != "" })
		calls = append(calls, strings.ReplaceAll(kinds.SubexpNames()[kind], "_", "-"))
	}
	var runs []string
	for start, end := 0, 0; start < len(calls); start = end {
		for end < len(calls) && calls[end] == calls[start] {
			end++
		}
		runs = append(runs, strings.TrimSuffix(fmt.Sprintf("%s*%d", calls[start], end-start), "*1"))
	}
	return strings.Join(runs, " ")
}
