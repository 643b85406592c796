//go:build chaos

package chaos

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"syscall"

	"orch/test/harness"
)

// fault is something that goes wrong during an update.
type fault struct {
	name   string
	effect effect
	// strike returns what undoes it.
	strike func(victims) (heal func())
}

// effect is what a fault may do to the run.
type effect int

const (
	// unnoticed leaves the active master with a majority.
	unnoticed effect = iota
	// takeover needs another master, under which the run ends even if the fault stays.
	takeover
	// outage holds the run up until it is over.
	outage
	// refusal may fail jobs, which have then not run.
	refusal
	// nodeLoss may end a node's job in any way.
	nodeLoss
)

// victims are what a fault chooses from.
type victims struct {
	*fleet
	active, standby *harness.Member
	minion          *harness.Minion
	random          *rand.Rand
}

// faults has one of each kind first, for the short form.
func faults() []fault {
	all := []fault{
		{"kill the active master", takeover, func(v victims) func() { return v.kill(v.active) }},
		{"cut the active master off from the others", takeover, func(v victims) func() { return turnOn(v.active.Isolate) }},
		{"fail the active master's writes", takeover, func(v victims) func() { return v.failWrites(v.active) }},
		{"pause the active master", takeover, func(v victims) func() { return freeze(v.active.Process) }},
		{"kill a minion", nodeLoss, func(v victims) func() {
			v.minion.Kill()
			return v.minion.Launch
		}},
		{"kill a standby", unnoticed, func(v victims) func() { return v.kill(v.standby) }},
		{"kill two masters", outage, func(v victims) func() { return v.kill(v.active, v.standby) }},
		{"kill every master", outage, func(v victims) func() { return v.kill(v.Members...) }},
		{"stop the active master", takeover, func(v victims) func() {
			v.active.Signal(syscall.SIGTERM)
			v.down[v.active] = true
			return func() {
				v.finish("the master to stop", v.active.Process).Exits(0)
				v.kill(v.active)()
			}
		}},
		{"cut the active master off from everything", takeover, func(v victims) func() { return turnOn(v.active.Isolate, v.active.Door.Cut) }},
		{"cut a standby off", unnoticed, func(v victims) func() { return turnOn(v.standby.Isolate) }},
		{"cut the route between two masters", unnoticed, func(v victims) func() {
			return turnOn(v.active.Routes[v.standby.Name].Cut, v.standby.Routes[v.active.Name].Cut)
		}},
		{"pause a standby", unnoticed, func(v victims) func() { return freeze(v.standby.Process) }},
		{"cut the minions off", nodeLoss, func(v victims) func() { return turnOn(v.active.Door.Cut) }},
		{"pause a minion", nodeLoss, func(v victims) func() { return freeze(v.minion.Process) }},
		{"fail a minion's writes", nodeLoss, func(v victims) func() { return turnOn(v.minion.FillDisk) }},
	}
	if *disks {
		all = append(all,
			fault{"fill the active master's disk", refusal, func(v victims) func() { return v.fill(v.active) }},
			fault{"fill a standby's disk", unnoticed, func(v victims) func() { return v.fill(v.standby) }},
			fault{"fill a minion's disk", refusal, func(v victims) func() { return v.fillDisk(dataDir(v.minion.ID)) }})
	}
	chosen := regexp.MustCompile(*only)
	harms := damages()
	all = slices.Concat(harms[:1], all, harms[1:])
	return slices.DeleteFunc(all, func(f fault) bool { return !chosen.MatchString(f.name) })
}

func (f *fleet) kill(members ...*harness.Member) (heal func()) {
	for _, m := range members {
		m.Kill()
		f.down[m] = true
	}
	return func() {
		for _, m := range members {
			m.Launch()
			delete(f.down, m)
		}
	}
}

func freeze(process *harness.Process) (heal func()) {
	process.Freeze()
	return func() { process.Signal(syscall.SIGCONT) }
}

func turnOn(switches ...func(bool)) (heal func()) {
	set := func(on bool) {
		for _, turn := range switches {
			turn(on)
		}
	}
	set(true)
	return func() { set(false) }
}

// failWrites ends with the process, so the master is not started again before it is healed.
func (f *fleet) failWrites(m *harness.Member) (heal func()) {
	m.FillDisk(true)
	f.down[m], f.mayExit[m] = true, true
	return func() {
		if delete(f.down, m); m.Running() {
			m.FillDisk(false)
		}
	}
}

// fill has the master start again and again on its full disk, if it exits.
func (f *fleet) fill(m *harness.Member) (heal func()) {
	f.mayExit[m] = true
	return f.fillDisk(m.Name)
}
