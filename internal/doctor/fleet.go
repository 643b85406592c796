package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"orch/internal/rpc/calls"
	"orch/proto"
)

const (
	clockTolerance = 10 * time.Second
	// A disk is nearly full with less than this free, or a tenth of its size if that is less. The master refuses jobs only later.
	leastFree       = 1 << 30
	leastFreeInodes = 10_000

	setClocks = "Turn on time synchronisation on both machines, as with `timedatectl set-ntp true`."
	upgrade   = "Install the same version everywhere: on the masters first, then on the minions and wherever orchctl runs."
)

// checkFleet makes the checks that take the master's answers.
func (e *examination) checkFleet(ctx context.Context) {
	sent := e.Now()
	if clock, err := calls.MasterClock.Ask(ctx, e.call, &proto.Empty{}); err != nil {
		e.unanswered(err, clockCheck)
	} else {
		e.checkClock("the master", clock.TimeMs, sent)
	}
	version, err := calls.MasterVersion.Ask(ctx, e.call, &proto.Empty{})
	if err != nil {
		e.unanswered(err, versionsCheck)
	} else if version.Text != e.Version {
		e.add(proto.Failed(versionsCheck, fmt.Sprintf("orchctl is %s, and the master %s", e.Version, version.Text), upgrade))
	}
	e.checkNodes(ctx, version.Text)
	// To ask anyway would put refusals in the audit log. Anyone else is listed only itself.
	operators, err := calls.OperatorsList.Ask(ctx, e.call, &proto.Empty{})
	if !slices.ContainsFunc(operators.Operators, (*proto.Operator).GetAdmin) {
		e.unanswered(cmp.Or(err, errNoAdministrator), mastersCheck, diskCheck, treeCheck)
		return
	}
	e.checkMasters(ctx, version.Text)
	own, err := calls.MasterCheck.Ask(ctx, e.call, &proto.Empty{})
	if err != nil {
		e.unanswered(err, treeCheck)
	}
	e.add(own.Findings...)
}

// checkClock is given a time that was read after sent, and before now.
func (e *examination) checkClock(whose string, timeMs int64, sent time.Time) {
	least, most := time.UnixMilli(timeMs).Sub(e.Now()), time.UnixMilli(timeMs).Sub(sent)
	switch {
	case least > clockTolerance:
		e.add(proto.Failed(clockCheck, fmt.Sprintf("%s is %s ahead of this machine", whose, least.Round(time.Second)), setClocks))
	case most < -clockTolerance:
		e.add(proto.Failed(clockCheck, fmt.Sprintf("%s is %s behind this machine", whose, -most.Round(time.Second)), setClocks))
	case least < -clockTolerance || most > clockTolerance:
		e.add(proto.Unchecked(clockCheck, whose+" answered too slowly to tell", "Run `orchctl doctor` again."))
	default:
		e.add(proto.Passed(clockCheck, "%s is within %s of this machine", whose, clockTolerance))
	}
}

// checkMasters is given the active one's version, or "" if it is not known.
func (e *examination) checkMasters(ctx context.Context, version string) {
	sent := e.Now()
	list, err := calls.MastersList.Ask(ctx, e.call, &proto.Empty{})
	if err != nil {
		e.unanswered(err, mastersCheck, diskCheck)
		return
	}
	var active *proto.MasterInfo
	if at := slices.IndexFunc(list.Masters, (*proto.MasterInfo).GetActive); at >= 0 {
		active = list.Masters[at]
	}
	for _, master := range list.Masters {
		if !master.Reachable {
			remedy := "Start orch-master on " + master.Name + ", and check that the masters reach each other at their addresses in `peers`."
			e.add(proto.Failed(mastersCheck, master.Name+" does not answer the active master", remedy))
			for _, check := range []string{clockCheck, versionsCheck, diskCheck} {
				e.add(proto.Unchecked(check, master.Name+" does not answer", remedy))
			}
			continue
		}
		e.add(standingOf(master, active))
		e.checkDisk(master.Name, master.Disk)
		if master.TimeMs == 0 {
			e.add(proto.Unchecked(clockCheck, master.Name+" is too old to say", upgrade))
		} else if !master.Active {
			e.checkClock(master.Name, master.TimeMs, sent)
		}
		if version != "" && master.Version != version {
			e.add(proto.Failed(versionsCheck, fmt.Sprintf("%s is %s, and the active master %s", master.Name, master.Version, version), upgrade))
		}
	}
}

func standingOf(master, active *proto.MasterInfo) *proto.Finding {
	switch {
	case master.Damage != "":
		return proto.Failed(mastersCheck, master.Name+" has a damaged log: "+master.Damage, "It rebuilds that from the others by itself. Check its disk.")
	case master.Behind:
		return proto.Failed(mastersCheck, master.Name+" has not caught up", "Stop no other master until it has. If that lasts, see its log.")
	case master.Active:
		return proto.Passed(mastersCheck, "%s is active", master.Name)
	case active == nil:
		return proto.Unchecked(mastersCheck, "a takeover is under way", "Run `orchctl doctor` again.")
	case master.Tree != active.Tree:
		return proto.Failed(mastersCheck, "the states or pillar of "+master.Name+" differ from those of "+active.Name,
			"Give every master the same trees, or new jobs would use these after a takeover.")
	}
	return proto.Passed(mastersCheck, "%s stands by", master.Name)
}

func (e *examination) checkDisk(whose string, disk *proto.Disk) {
	if disk.GetSize() == 0 {
		e.add(proto.Unchecked(diskCheck, whose+" does not say how large its disk is", "Run `df` on its data folder."))
		return
	}
	const remedy = "Make room there, or move the data folder to a larger disk. When it is full, the master refuses jobs and may stop."
	free := fmt.Sprintf("%s has %d MiB free for %s", whose, disk.Free>>20, disk.Folder)
	switch {
	case disk.Free < min(leastFree, disk.Size/10):
		e.add(proto.Failed(diskCheck, free, remedy))
	case disk.FreeInodes < min(leastFreeInodes, disk.Inodes/10):
		e.add(proto.Failed(diskCheck, fmt.Sprintf("%s has %d inodes free for %s", whose, disk.FreeInodes, disk.Folder), remedy))
	default:
		e.add(proto.Passed(diskCheck, "%s", free))
	}
}

func (e *examination) checkNodes(ctx context.Context, version string) {
	list, err := calls.NodesList.Ask(ctx, e.call, &proto.NodesRequest{})
	if err != nil {
		e.unanswered(err, nodesCheck, versionsCheck)
		return
	}
	var away, cloned, unlike, untold []string
	for _, node := range list.Nodes {
		if !node.Connected {
			away = append(away, node.Key.Id)
		}
		if len(node.Key.Clones) > 0 {
			cloned = append(cloned, node.Key.Id)
		}
		if node.Version == "" {
			untold = append(untold, node.Key.Id)
		} else if version != "" && node.Version != version {
			unlike = append(unlike, fmt.Sprintf("%s (%.40s)", node.Key.Id, node.Version))
		}
	}
	const startMinion = "On each, start orch-minion, and see `journalctl -u orch-minion`. Remove a node that is gone with `orchctl keys delete ID`."
	if len(away) > 0 {
		e.add(proto.Failed(nodesCheck, "not connected: "+some(away), startMinion))
	}
	if len(cloned) > 0 {
		e.add(proto.Failed(nodesCheck, "another machine has the key of "+some(cloned),
			"`orchctl nodes` names it. There, run `orch-minion join` with an --id of its own; if it is gone, run `orchctl keys accept ID`."))
	}
	if len(unlike) > 0 {
		e.add(proto.Failed(versionsCheck, fmt.Sprintf("the master is %s, unlike the minion of %s", version, some(unlike)), upgrade))
	}
	if len(untold) > 0 {
		e.add(proto.Unchecked(versionsCheck, "the master has not heard from "+some(untold), startMinion))
	}
	e.add(proto.Passed(nodesCheck, "%d of %[1]d are connected", len(list.Nodes)))
	e.add(proto.Passed(versionsCheck, "orchctl, the master and the minions are %s", version))
}
