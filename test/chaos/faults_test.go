//go:build chaos

package chaos

import (
	"syscall"

	"orch/test/harness"
)

// fault is something that goes wrong during an update.
type fault struct {
	name string
	// strike returns what undoes it.
	strike func(victims) (heal func())
	// onMinion is set where the run may rightly fail, and need a resume.
	onMinion bool
}

// victims are what a fault chooses from.
type victims struct {
	active, standby *harness.Member
	minion          *harness.Minion
}

// faults has one of each kind first, for the short form.
func faults() []fault {
	return []fault{
		{name: "kill the active master", strike: func(v victims) func() { return kill(v.active) }},
		{name: "cut the active master off from the others", strike: func(v victims) func() { return cut(v.active.Isolate) }},
		{name: "pause the active master", strike: func(v victims) func() { return freeze(v.active.Process) }},
		{name: "fill the active master's disk", strike: func(v victims) func() { return fill(v.active) }},
		{name: "kill a minion", onMinion: true, strike: func(v victims) func() {
			v.minion.Kill()
			return v.minion.Start
		}},
		{name: "kill a standby", strike: func(v victims) func() { return kill(v.standby) }},
		{name: "kill two masters", strike: func(v victims) func() { return kill(v.active, v.standby) }},
		{name: "kill every master", strike: func(v victims) func() { return kill(append(v.active.Others(), v.active)...) }},
		{name: "stop the active master", strike: func(v victims) func() {
			v.active.Stop().Exits(0)
			return v.active.Start
		}},
		{name: "cut the active master off from everything", strike: func(v victims) func() { return cut(v.active.Isolate, v.active.Door.Cut) }},
		{name: "cut a standby off", strike: func(v victims) func() { return cut(v.standby.Isolate) }},
		{name: "cut the route between two masters", strike: func(v victims) func() {
			return cut(v.active.Routes[v.standby.Name].Cut, v.standby.Routes[v.active.Name].Cut)
		}},
		{name: "pause a standby", strike: func(v victims) func() { return freeze(v.standby.Process) }},
		{name: "fill a standby's disk", strike: func(v victims) func() { return fill(v.standby) }},
		{name: "cut the minions off", onMinion: true, strike: func(v victims) func() { return cut(v.active.Door.Cut) }},
		{name: "pause a minion", onMinion: true, strike: func(v victims) func() { return freeze(v.minion.Process) }},
		{name: "fill a minion's disk", onMinion: true, strike: func(v victims) func() { return cut(v.minion.FillDisk) }},
	}
}

func kill(members ...*harness.Member) (heal func()) {
	for _, m := range members {
		m.Kill()
	}
	return func() {
		for _, m := range members {
			m.Start()
		}
	}
}

func freeze(process *harness.Process) (heal func()) {
	process.Freeze()
	return func() { process.Signal(syscall.SIGCONT) }
}

func cut(switches ...func(bool)) (heal func()) {
	set := func(on bool) {
		for _, turn := range switches {
			turn(on)
		}
	}
	set(true)
	return func() { set(false) }
}

// fill ends with a restart, which systemd would see to once the master had exited.
func fill(m *harness.Member) (heal func()) {
	m.FillDisk(true)
	return func() { kill(m)() }
}
