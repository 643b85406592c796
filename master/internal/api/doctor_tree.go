package api

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"orch/internal/lint"
	"orch/internal/salt/sls"
	"orch/internal/salt/tree"
	"orch/master/internal/content"
	"orch/master/internal/fleet"
	"orch/proto"
)

const (
	treeCheck = "tree"
	// To render a pillar may ask Vault, so a large fleet is not checked node by node.
	mostSamples = 50
)

// checkTrees is the part of `orchctl doctor` that is about the trees. For one node of each environment, cluster and set
// of roles, it renders the pillar and the top file, and lints the files which that names. It asks no node.
func (a *API) checkTrees(ctx context.Context, nodes []*fleet.Node) *proto.Finding {
	samples := samplesOf(nodes)
	byEnvironment := map[string][]*fleet.Node{}
	environments := []string{""}
	for _, node := range samples {
		byEnvironment[node.Key.Env] = append(byEnvironment[node.Key.Env], node)
		if !slices.Contains(environments, node.Key.Env) {
			environments = append(environments, node.Key.Env)
		}
	}
	pins := a.Content.Pins(content.Wish{})
	for _, usual := range environments {
		snapshot, err := pins.For(ctx, usual, content.Highstate)
		if err != nil {
			return proto.Failed(treeCheck, err.Error(), "Make that folder or remote readable by the master, or correct its settings states and pillar.")
		}
		if fault := snapshot.Fault(); fault != "" {
			return proto.Failed(treeCheck, fault, "Make that file readable by the master, or remove it.")
		}
		if fault := a.checkSnapshot(ctx, snapshot, byEnvironment[usual]); fault != nil {
			return fault
		}
	}
	if len(nodes) == 0 {
		return proto.Passed(treeCheck, "the master can read its states and pillar; there is no node yet to render them for")
	}
	return proto.Passed(treeCheck, "the pillar and the top file render, and the files that it names pass lint (tried for %d of %d nodes)", len(samples), len(nodes))
}

func samplesOf(nodes []*fleet.Node) (samples []*fleet.Node) {
	seen := map[string]bool{}
	for _, node := range nodes {
		kind := fmt.Sprint(node.Key.Env, " ", node.Key.Cluster, " ", node.Key.Roles)
		if !seen[kind] && len(samples) < mostSamples {
			seen[kind] = true
			samples = append(samples, node)
		}
	}
	return samples
}

// checkSnapshot returns nil if all is well.
func (a *API) checkSnapshot(ctx context.Context, snapshot *content.Snapshot, nodes []*fleet.Node) *proto.Finding {
	if len(nodes) == 0 {
		return nil
	}
	var named []string
	for _, node := range nodes {
		pillar := a.Content.Render(ctx, snapshot, node.ID(), node.Grains)
		if pillar.Err != nil {
			return proto.Failed(treeCheck, fmt.Sprintf("the pillar of %s does not render: %v", node.ID(), pillar.Err),
				"Correct that in the pillar, and try it with `orchctl exec "+node.ID()+" pillar.items`.")
		}
		env := a.Content.Env(snapshot.States, node.ID(), node.Grains, pillar.Data)
		env.Environment = snapshot.Environment
		env.Secrets.Add(pillar.Secrets...)
		names, err := sls.Top(ctx, env)
		if err != nil {
			fault := fmt.Sprintf("the top file does not render for %s: %s", node.ID(), env.Secrets.Mask(err.Error()))
			try := "`orchctl exec " + node.ID() + " state.show_top`."
			if callsFunctions(snapshot.States) {
				return proto.Unchecked(treeCheck, "on the master, which lacks a node's functions, "+fault, "Try it with "+try)
			}
			return proto.Failed(treeCheck, fault, "Correct the top file, and try it with "+try)
		}
		named = append(named, names...)
	}
	report, err := lint.Tree(ctx, lint.Options{States: snapshot.States, Env: snapshot.Environment.GetStates()})
	if err != nil {
		return proto.Unchecked(treeCheck, "the states cannot be linted: "+err.Error(), "Run `orchctl lint` on the folder of the states.")
	}
	for _, found := range report.Findings {
		if found.Severity == lint.Error && strings.HasSuffix(found.File, ".sls") && slices.Contains(named, sls.NameOf(found.File)) {
			return proto.Failed(treeCheck, fmt.Sprintf("%s:%d: %s", found.File, found.Line, found.Message),
				"Correct that file. `orchctl lint` on the folder of the states lists every fault.")
		}
	}
	return nil
}

func callsFunctions(states fs.FS) bool {
	top, _ := fs.ReadFile(states, tree.TopFile) // one that cannot be read calls none
	return regexp.MustCompile(`^#!py|\{[{%][^}]*\bsalt\b`).Match(top)
}
