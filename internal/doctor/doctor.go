// Package doctor checks a set-up from where orchctl runs, and names the remedy for each fault.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"orch/internal/daemon/datadir"
	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/proto"
)

// The checks that every report has, in its order. The master adds those of what is optional.
const (
	contextCheck     = "context"
	addressCheck     = "address"
	certificateCheck = "certificate"
	keyCheck         = "key"
	clockCheck       = "clock"
	versionsCheck    = "versions"
	mastersCheck     = "masters"
	diskCheck        = "disk"
	nodesCheck       = "nodes"
	treeCheck        = "tree"
)

// Options is the orchctl that asks.
type Options struct {
	ContextFile, Version string
	Now                  func() time.Time
}

type examination struct {
	Options
	context client.Context
	call    calls.Caller
	found   []*proto.Finding
}

// Examine returns a finding for every check, also for those that an earlier fault keeps it from making.
func Examine(ctx context.Context, options Options) []*proto.Finding {
	e := &examination{Options: options}
	if !e.reach(ctx) {
		e.checkOwnDisk()
	}
	var report []*proto.Finding
	for _, check := range []string{contextCheck, addressCheck, certificateCheck, keyCheck, clockCheck, versionsCheck, mastersCheck, diskCheck, nodesCheck, treeCheck} {
		report = append(report, e.take(check))
	}
	return append(report, e.found...)
}

func (e *examination) add(findings ...*proto.Finding) { e.found = append(e.found, findings...) }

// take removes a check's findings and returns them as one, which has passed only if they all have.
func (e *examination) take(check string) *proto.Finding {
	isOwn := func(finding *proto.Finding) bool { return finding.Check == check }
	defer func() { e.found = slices.DeleteFunc(e.found, isOwn) }()
	for _, status := range []proto.Finding_Status{proto.Finding_FAILED, proto.Finding_UNCHECKED, proto.Finding_OK} {
		var details, remedies []string
		for _, finding := range e.found {
			if isOwn(finding) && finding.Status == status {
				details, remedies = append(details, finding.Detail), append(remedies, finding.Remedy)
			}
		}
		if len(details) > 0 {
			return &proto.Finding{Check: check, Status: status, Detail: strings.Join(details, "\n"), Remedy: strings.Join(slices.Compact(remedies), " ")}
		}
	}
	return proto.Unchecked(check, "it takes an answer from the master", "Fix what has failed, and run `orchctl doctor` again.")
}

// reach goes as far as it can towards the master, and reports whether that answered.
func (e *examination) reach(ctx context.Context) bool {
	connection, err := client.Open(e.ContextFile)
	if err == nil {
		e.context, err = client.ReadContext(e.ContextFile)
	}
	if err != nil {
		fault, _, _ := strings.Cut(err.Error(), "; ")
		e.add(proto.Failed(contextCheck, fault, "On the master's host, start orch-master and run orchctl as root. "+
			"Elsewhere run `orchctl login URL`, or give --context a file from `orchctl operators add`."))
		return false
	}
	defer connection.Close()
	e.call = connection.Call
	e.checkContext()
	if !e.checkAddresses(ctx) {
		return false
	}
	authority, err := calls.CAShow.Ask(ctx, e.call, &proto.Empty{})
	if wire.IsRefusal(err) {
		fault, remedy, _ := strings.Cut(err.Error(), "; ")
		e.add(proto.Failed(keyCheck, fault, "To get in, "+remedy+". After a restore, admin must first run `orchctl operators confirm NAME`."))
		return false
	} else if err != nil {
		e.add(proto.Failed(keyCheck, "the master took the connection, but no call: "+err.Error(), readTheLog))
		return false
	}
	e.add(proto.Passed(keyCheck, "the master accepts it"))
	e.checkAuthority(authority)
	e.checkFleet(ctx)
	return true
}

const readTheLog = "See the master's log with `journalctl -u orch-master`, and try again."

func (e *examination) checkContext() {
	if isOpenToAll(e.ContextFile) {
		e.add(proto.Failed(contextCheck, e.ContextFile+" holds a key, and every user can read it", "Run `chmod o= "+e.ContextFile+"`."))
	}
	e.add(proto.Passed(contextCheck, "%s", e.ContextFile))
}

// isOpenToAll reports whether any user may read a file, and enter each folder on the way to it.
func isOpenToAll(file string) bool {
	const read, enter = 0o004, 0o001
	allows := func(path string, bit os.FileMode) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode()&bit != 0
	}
	path, err := filepath.Abs(file)
	open := err == nil && allows(path, read)
	for open && path != "/" {
		path = filepath.Dir(path)
		open = allows(path, enter)
	}
	return open
}

// checkOwnDisk looks at the data folder if the context lies in one, since a full disk stops the master.
func (e *examination) checkOwnDisk() {
	dir := filepath.Dir(e.ContextFile)
	if _, err := os.Stat(filepath.Join(dir, "layout.json")); err == nil {
		e.checkDisk("this machine", datadir.Disk(dir))
	}
}

var errNoAdministrator = errors.New("only an administrator may ask")

// unanswered notes checks for which the master did not give what was asked.
func (e *examination) unanswered(err error, checks ...string) {
	why, remedy := err.Error(), readTheLog
	if errors.Is(err, errNoAdministrator) {
		remedy = "Have an administrator run `orchctl doctor`."
	} else if strings.Contains(why, "has no call") {
		why, remedy = "the master is too old to say", upgrade
	}
	for _, check := range checks {
		e.add(proto.Unchecked(check, why, remedy))
	}
}

// some names the first few.
func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
