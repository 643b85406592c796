// Package addons applies the add-ons of a release to a Kubernetes cluster, and keeps a record of them there.
package addons

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/kubernetes/addon"
	"orch/internal/plan/migration"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/proto"
)

// record is the ConfigMap with the edition of each add-on that has been applied, by name.
const record = "orch-addons"

var errNoControlPlane = errors.New("no control-plane node has joined with a release; build the cluster with `orchctl run install`, or take one over with `orchctl run adopt`")

// running returns the release that the cluster runs, which is the oldest on its control plane.
// A test raises no grain, so there it counts the nodes that the run would update as updated.
func running(env *step.Env) (string, error) {
	releases, err := migration.ReadReleases(env.Pillar)
	if err != nil {
		return "", err
	}
	oldest := ""
	for _, node := range env.Minions.Nodes() {
		at := migration.Release(node.Grains)
		if env.Test && raises(env.Run.GetPreview(), node.ID) {
			at = env.Run.Preview.Release
		}
		switch {
		case !client.IsControlPlane(node) || at == "" || node.Grains.At("kubernetes_joined") == false:
		case releases.Index(at) < 0:
			return "", fmt.Errorf(`%s is at the release %q, which is not in the pillar "releases" (%s); add it there`, node.ID, at, releases)
		case oldest == "" || releases.Index(at) < releases.Index(oldest):
			oldest = at
		}
	}
	if oldest == "" {
		return "", errNoControlPlane
	}
	return oldest, nil
}

func raises(preview *proto.RunPreview, node string) bool {
	return preview.GetReplacement().SlotOf(node) != nil ||
		slices.ContainsFunc(preview.GetDue(), func(due *proto.DueNode) bool { return due.Node == node && due.Behind })
}

// Changes returns how the cluster's add-ons differ from those of a release.
func Changes(ctx context.Context, env *step.Env, release string) ([]addon.Change, error) {
	wanted, err := listed(ctx, env, release)
	if err != nil || len(wanted) == 0 {
		return nil, err
	}
	installed, err := client.ReadRecords[addon.Edition](ctx, client.Of(env), record)
	return addon.Compare(installed, wanted), err
}

// Plan answers `orchctl addons plan`.
func Plan(ctx context.Context, env *step.Env) (*proto.AddonPlan, error) {
	release, err := running(env)
	if err != nil {
		return nil, err
	}
	changes, err := Changes(ctx, env, release)
	if err != nil {
		return nil, err
	}
	answer, err := client.Of(env).Typed.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	var server struct{ GitVersion string }
	if err == nil {
		err = json.Unmarshal(answer, &server)
	}
	plan := &proto.AddonPlan{Cluster: env.Cluster, Release: release, Kubernetes: strings.TrimPrefix(server.GitVersion, "v")}
	plan.LatestRelease, plan.LatestKubernetes = addon.Latest(env.Pillar)
	for _, change := range changes {
		plan.Changes = append(plan.Changes, &proto.AddonChange{Name: change.Name, From: message(change.From), To: message(&change.To), Summary: change.String()})
	}
	return plan, err
}

func message(edition *addon.Edition) *proto.AddonEdition {
	if edition == nil {
		return nil
	}
	return &proto.AddonEdition{Version: edition.Version, ManifestVersion: int64(edition.ManifestVersion), Sha256: edition.SHA256}
}

// listed returns the add-ons of a release, each with its SHA256. It finds any fault in a manifest that
// it need not download, so that an update is refused for one and does not fail at its last step.
func listed(ctx context.Context, env *step.Env, release string) ([]addon.Addon, error) {
	addons, err := addon.Of(env.Pillar, release, env.Tree)
	for i, a := range addons {
		if _, inTree := a.File(); !inTree && a.SHA256 != "" {
			continue
		}
		text, err := manifest(ctx, env, a)
		if err == nil {
			_, err = parse(text)
		}
		if err != nil {
			return nil, fmt.Errorf("the add-on %s: %w", a.Name, err)
		}
		addons[i].SHA256 = addon.Sum(text)
	}
	return addons, err
}
