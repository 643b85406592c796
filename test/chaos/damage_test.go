//go:build chaos

package chaos

import (
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// damages has each harm on each kind of file.
func damages() (all []fault) {
	for _, harm := range harness.Harms() {
		add := func(what string, effect effect, strike func(victims, harness.Harm) func()) {
			all = append(all, fault{harm.Name + " " + what, effect, func(v victims) func() { return strike(v, harm) }})
		}
		add("a log block of the active master", takeover, func(v victims, harm harness.Harm) func() {
			return v.damageMaster(v.active, harm, harness.StreamFolders+"/msgs/*.blk")
		})
		add("an index or meta file of a standby", unnoticed, func(v victims, harm harness.Harm) func() {
			return v.damageMaster(v.standby, harm, harness.StreamFolders+"/msgs/index.db", harness.StreamFolders+"/meta.*", "/log.mark")
		})
		add("a Raft file of a standby", unnoticed, func(v victims, harm harness.Harm) func() {
			return v.damageMaster(v.standby, harm, harness.RaftFolders+"/msgs/*", harness.RaftFolders+"/snapshots/*", harness.RaftFolders+"/*.*")
		})
		add("a key file of a standby", unnoticed, victims.damageKey)
		add("the snapshots of the active master", unnoticed, func(v victims, harm harness.Harm) func() {
			return v.damageAll(harm, v.active.Name+"/snapshots/*")
		})
		add("a minion's cache", unnoticed, func(v victims, harm harness.Harm) func() {
			return v.damageAll(harm, dataDir(v.minion.ID)+"/files/*")
		})
		add("a minion's journal", nodeLoss, func(v victims, harm harness.Harm) func() {
			v.minion.Kill()
			v.damageAll(harm, dataDir(v.minion.ID)+"/journal")
			v.minion.Launch()
			return func() {}
		})
	}
	return append(all, fault{"lose a standby's whole log", unnoticed, func(v victims) func() {
		restart := v.kill(v.standby)
		v.harmed = v.standby
		require.NoError(v.t, os.RemoveAll(v.Path(v.standby.Name+"/log")))
		restart()
		return func() {}
	}})
}

// damageMaster ends a master in either way, harms one of its files, and starts it again at once.
func (v victims) damageMaster(m *harness.Member, harm harness.Harm, patterns ...string) (heal func()) {
	if v.random.IntN(2) == 0 {
		m.Signal(syscall.SIGTERM)
		v.down[m] = true
		v.finish("the master to stop", m.Process).Exits(0)
	}
	restart := v.kill(m)
	v.harmed = m
	var files []string
	for _, pattern := range patterns {
		files = append(files, v.Files(m.Name+pattern)...)
	}
	v.damageOne(harm, files)
	restart()
	return func() {}
}

func (v victims) damageOne(harm harness.Harm, files []string) (name string) {
	require.NotEmpty(v.t, files)
	name = files[v.random.IntN(len(files))]
	v.t.Log(harm.Name, name)
	require.NoError(v.t, v.Damage(name, harm, v.random.Float64()))
	return name
}

// damageKey has the master refuse to start, and then does what it says.
func (v victims) damageKey(harm harness.Harm) (heal func()) {
	restart := v.kill(v.standby)
	name := v.damageOne(harm, v.Files(v.standby.Name+"/seal.key", v.standby.Name+"/ca.pem"))
	v.standby.Launch()
	require.Contains(v.t, v.finish("the master to refuse", v.standby.Process).Exits(1).Stderr, name)
	return func() {
		require.NoError(v.t, os.WriteFile(v.Path(name), []byte(v.Read(v.active.Name+"/"+path.Base(name))), 0o600))
		restart()
	}
}

// damageAll harms files that a running process may delete meanwhile.
func (v victims) damageAll(harm harness.Harm, pattern string) (heal func()) {
	for _, name := range v.Files(pattern) {
		if err := v.Damage(name, harm, v.random.Float64()); err != nil {
			require.ErrorIs(v.t, err, fs.ErrNotExist)
		}
	}
	return func() {}
}
