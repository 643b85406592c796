package preflight

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/salt/source/suggest"
	"orch/orchestrate/internal/machine"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

// Prepare returns the fact that starts a run, still without the run's ID, and the nodes that it would change.
func Prepare(w World, request *proto.RunRequest) (*proto.RunStarted, []string, error) {
	name := plan.Name(request.Plan)
	if !plan.Exists(w.Tree, name) {
		return nil, nil, noSuchPlan(w.Tree, request.Plan)
	}
	started := &proto.RunStarted{Format: machine.Format, Request: request, Snapshot: w.Snapshot,
		Preview: &proto.RunPreview{Plan: name, Cluster: w.Cluster}}
	if err := w.enlist(started); err != nil {
		return nil, nil, err
	}
	started.Plan = w.Render(&machine.Render{SLS: name, Variables: scope.New(started).Variables("", nil)})
	steps, err := w.Vocabulary.Load(started.Plan, "")
	if err != nil {
		return nil, nil, w.withCause(err, started)
	}
	if len(steps) == 0 {
		return nil, nil, fmt.Errorf("the plan %s has no steps", name)
	}
	if selection, selects := steps[0].Spec.(*plan.Select); selects {
		if err := w.choose(started, selection); err != nil {
			return nil, nil, err
		}
	}
	w.Fleet = w.expecting(started.Preview.Replacement)
	walk := newWalk(w, scope.New(started))
	if started.Preview.Steps, err = walk.plan(steps, "", 0); err != nil {
		return nil, nil, err
	}
	if err := walk.checkHeeded(started.Preview); err != nil {
		return nil, nil, err
	}
	started.EventTags, started.Unreachable = walk.tags, w.silent(started.Nodes)
	preview := started.Preview
	preview.Disruptions = walk.disruptions
	for _, id := range started.Unreachable {
		if walk.changed[id] {
			preview.Unreachable = append(preview.Unreachable, id)
		}
	}
	if preview.Digest, err = digest(preview); err != nil {
		return nil, nil, err
	}
	if request.PreviewDigest != "" && request.PreviewDigest != preview.Digest {
		return nil, nil, errors.New("the fleet or the plan changed while you were asked, so nothing was started; run it again")
	}
	started.MayNotDelete = mayNotDelete(started)
	return started, walk.locks(), nil
}

func digest(preview *proto.RunPreview) (string, error) {
	data, err := protobuf.MarshalOptions{Deterministic: true}.Marshal(preview)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:]), err
}

func noSuchPlan(tree fs.FS, typed string) error {
	entries, _ := fs.ReadDir(tree, "orch") // with no such folder there is none to list
	var plans []string
	for _, entry := range entries {
		if name := strings.TrimSuffix(entry.Name(), ".sls"); plan.Exists(tree, plan.Name(name)) {
			plans = append(plans, name)
		}
	}
	plans = slices.Compact(plans)
	return fmt.Errorf("there is no plan %q under orch/, which holds %s%s", typed, strings.Join(plans, ", "), suggest.Hint(typed, plans))
}

// enlist freezes the cluster's nodes, and spares those outside the limit.
func (w World) enlist(started *proto.RunStarted) error {
	for _, node := range w.Nodes {
		started.Nodes = append(started.Nodes, &proto.RunNode{Id: node.ID, Enrolment: node.Enrolment, HostsMaster: node.HostsMaster})
	}
	if started.Request.Limit == "" {
		return nil
	}
	if err := w.spareAllBut(started, started.Request.Limit); err != nil {
		return fmt.Errorf("--limit: %w", err)
	}
	for _, node := range started.Nodes {
		node.OutsideLimit = node.Spared
	}
	return nil
}

func (w World) spareAllBut(started *proto.RunStarted, expression string) error {
	matched, err := w.matching(expression)
	if err != nil {
		return err
	}
	for _, node := range started.Nodes {
		node.Spared = node.Spared || !among(matched, node.Id)
	}
	if len(matched) == 0 {
		return fmt.Errorf("no node of the cluster %s matches %s; `orchctl nodes` lists them", w.Cluster, expression)
	}
	return nil
}

// Revise returns the fact that resumes a run on the tree as it now is, and the nodes that it would change.
func Revise(w World, frozen *scope.Scope, order *proto.RunOrder) (*proto.RunResumed, []string, error) {
	started := frozen.Started
	frozen, w.Fleet = frozen.Clone(), w.expecting(started.Preview.Replacement)
	for _, id := range order.Skip {
		frozen.Skip(id)
	}
	if err := w.stillTheSame(frozen); err != nil {
		return nil, nil, err
	}
	resumed := &proto.RunResumed{Snapshot: w.Snapshot, Skip: order.Skip, Unreachable: w.silent(started.Nodes),
		SkipUnreachable: order.SkipUnreachable || started.Request.SkipUnreachable}
	if err := w.checkResumedLedger(frozen, resumed); err != nil {
		return nil, nil, err
	}
	resumed.Settled = w.settled(frozen)
	resumed.Plan = w.Render(&machine.Render{SLS: started.Preview.Plan, Variables: frozen.Variables("", nil)})
	steps, err := w.Vocabulary.Load(resumed.Plan, "")
	if err != nil {
		return nil, nil, err
	}
	if err := w.recheckPillars(frozen, resumed); err != nil {
		return nil, nil, err
	}
	walk := newWalk(w, frozen)
	walk.resuming = true
	if _, err := walk.plan(steps, "", 0); err != nil {
		return nil, nil, err
	}
	if err := checkNewDeletions(started, walk.disruptions); err != nil && !order.Confirmed {
		return nil, nil, err
	}
	resumed.EventTags, resumed.Confirmed = walk.tags, order.Confirmed
	return resumed, walk.locks(), nil
}

// settled returns the hooks that the run takes to be pending, and that the ledger has since learnt to be done.
func (w World) settled(frozen *scope.Scope) (entries []*proto.LedgerEntry) {
	for _, node := range frozen.Started.Nodes {
		for _, owed := range node.Owed {
			entry := w.Ledger.Entry(owed.Migration, owed.Hook, migration.Node{ID: node.Id, Enrolment: node.Enrolment})
			if entry.GetStatus() == proto.HookStatus_HOOK_STATUS_DONE && frozen.Owes(scope.Debt{Node: node.Id, Migration: owed.Migration, Hook: owed.Hook}) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// recheckPillars holds the pillar as it now is to what a new run would ask of it. The release stays the run's.
func (w World) recheckPillars(frozen *scope.Scope, resumed *proto.RunResumed) error {
	steps, _ := w.Vocabulary.Load(frozen.Started.Plan, "") // it has been loaded before
	selection, selects := steps[0].Spec.(*plan.Select)
	if !selects || len(frozen.Started.Preview.Due) == 0 {
		return nil
	}
	if err := w.checkResumedRun(frozen.Started); err != nil {
		return err
	}
	if _, err := plan.ReadUpdate(w.Pillar, w.Tree); err != nil {
		return err
	}
	return w.comparePillars(frozen.Started, selection, func(node Node) bool {
		return frozen.Skips(node.ID) || resumed.SkipUnreachable && !node.Connected
	})
}

// stillTheSame refuses to go on with a node that has been replaced, or has moved on, since the run began.
func (w World) stillTheSame(frozen *scope.Scope) error {
	preview := frozen.Started.Preview
	for _, due := range preview.Due {
		node, found := w.Node(due.Node)
		release := migration.Release(node.Grains)
		switch {
		case !found || frozen.Skips(due.Node):
		case preview.Replacement != nil: // its nodes are meant to be enrolled anew
		case node.Enrolment != frozen.Node(due.Node).Enrolment:
			return fmt.Errorf("%s has been enrolled anew since the run began; resume with --skip %[1]s, or start a new run", due.Node)
		case preview.Release != "" && release != due.Release && release != preview.Release:
			return fmt.Errorf("%s is now at %s, and the run takes it from %s to %s; resume with --skip %[1]s, or start a new run",
				due.Node, release, due.Release, preview.Release)
		default:
			if err := w.stillOwed(frozen, frozen.Node(due.Node)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w World) stillOwed(frozen *scope.Scope, node *proto.RunNode) error {
	for _, owed := range node.Owed {
		entry := w.Ledger.Entry(owed.Migration, owed.Hook, migration.Node{ID: node.Id, Enrolment: node.Enrolment})
		if entry.GetStatus() == proto.HookStatus_HOOK_STATUS_DONE && entry.Run != frozen.Started.Run {
			return fmt.Errorf("run %s has since taken up %s on %s; start a new run, which does only what is left", entry.Run, owed.Migration, node.Id)
		}
	}
	return nil
}
