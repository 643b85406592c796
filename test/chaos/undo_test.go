//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const undoneFiles = 40

// The job replaces, adds and removes files. Its undo waits halfway, so that none is over before its fault.
var undoTree = fmt.Sprintf(`
-- pillar/release.sls --
release: v1
-- states/change.sls --
{%%- set home = '@DIR@/homes/' ~ grains.id %%}
{%%- for i in range(%d) %%}
{{ home }}/replaced/{{ i }}: {file.managed: [contents: new]}
{{ home }}/added/{{ i }}/file: {file.managed: [contents: new, makedirs: true]}
{{ home }}/removed/{{ i }}: file.absent
{%%- if i == %[1]d // 2 %%}
halfway:
  cmd.run:
    - name: 'true'
    - undo: touch '@DIR@/halfway-{{ grains.id }}'; while [ -e '@DIR@/hold-undo' ]; do sleep 0.01; done
{%%- endif %%}
{%%- endfor %%}
`, undoneFiles)

// There is an undo for every ten updates. The first two lose a minion and the active master.
func TestUndoOutlivesFaults(t *testing.T) {
	var kinds []fault
	for _, f := range faults() {
		if f.name == "kill a minion" || f.name == "kill the active master" {
			kinds = append([]fault{f}, kinds...)
		} else if f.effect == nodeLoss || f.effect == refusal || f.effect == outage {
			kinds = append(kinds, f)
		}
	}
	// The returns of ten of these jobs fill a master's small disk.
	const perFleet = 5
	count := max(2, *updates/10)
	for first := 0; first < count && len(kinds) > 0; first += perFleet {
		t.Run(fmt.Sprint("from ", first), func(t *testing.T) {
			f := newFleet(t, 0)
			f.Write(undoTree)
			for number := first; number < min(first+perFleet, count); number++ {
				fault := kinds[number%len(kinds)]
				t.Logf("undo %d: %s", number, fault.name)
				t.Logf("it was repeated %d times", f.undo(fault, rand.New(rand.NewPCG(*seed, uint64(number)))))
			}
		})
	}
}

func oldText(i int) string { return strings.Repeat(fmt.Sprintln("old", i), 1+i%2*30_000) }

// undo applies the change everywhere, and takes it back under a fault. An operator repeats an undo that did not succeed.
func (f *fleet) undo(fault fault, random *rand.Rand) (repeats int) {
	v := victims{fleet: f, random: random, active: f.settle(), minion: f.Minions[f.ids[random.IntN(len(f.ids))]]}
	v.standby = v.active.Others()[random.IntN(2)]
	for _, id := range f.ids {
		require.NoError(f.t, os.RemoveAll(f.Path("halfway-"+id)))
		for i := range undoneFiles {
			f.WriteFile(fmt.Sprint("homes/", id, "/replaced/", i), oldText(i))
			f.WriteFile(fmt.Sprint("homes/", id, "/removed/", i), oldText(i))
		}
	}
	job := f.ask("apply", "*", "change").Exits(0).Job().Job
	f.WriteFile("hold-undo", "")
	command := []string{"--reconnect-timeout", stuckAfter.String(), "jobs", "undo", job}
	undoing := f.StartCtl(append([]string{"-o", "json"}, command...)...)
	f.await("the undo to be halfway", func() bool {
		_, err := os.Stat(f.Path("halfway-" + v.minion.ID))
		return err == nil || !undoing.Running()
	})
	require.True(f.t, undoing.Running(), "the undo ended before its fault:\n%s%s", undoing.Stdout(), undoing.Stderr())
	require.NoError(f.t, os.Remove(f.Path("hold-undo")))
	time.Sleep(time.Duration(random.Int64N(int64(poll))))

	heal, struck, lasts := fault.strike(v), time.Now(), time.Duration(random.Int64N(int64(briefFault)))
	f.await("the fault to end", func() bool { return !undoing.Running() || time.Since(struck) > lasts })
	heal()
	for result := f.finish("the undo", undoing); result.Status != 0; repeats++ {
		require.Less(f.t, repeats, mostResumes, "%s%s", result.Stdout, result.Stderr)
		f.checkUndoStop(fault, result)
		f.settle()
		result = f.ask(command...)
	}
	f.checkUndone()
	return repeats
}

func (f *fleet) checkUndoStop(fault fault, result harness.Result) {
	if result.Status == 2 && fault.effect == refusal {
		require.Regexp(f.t, "disk is full|no space left", result.Stderr)
		return
	}
	for id, outcome := range result.Exits(1).Job().Nodes {
		require.True(f.t, fault.allows(outcome.Status), "%s: %+v", id, outcome)
	}
}

func (f *fleet) checkUndone() {
	for _, id := range f.ids {
		require.NoDirExists(f.t, f.Path("homes/"+id+"/added"))
		for _, folder := range []string{"/replaced/", "/removed/"} {
			entries, err := os.ReadDir(f.Path("homes/" + id + folder))
			require.NoError(f.t, err)
			require.Equal(f.t, undoneFiles, len(entries), "%s has %v", id, entries)
			for i := range undoneFiles {
				require.True(f.t, f.Read(fmt.Sprint("homes/", id, folder, i)) == oldText(i), "%s%s%d is not as it was", id, folder, i)
			}
		}
	}
}
