package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"orch/internal/kubernetes/addon"
	"orch/internal/lint"
	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/proto"
)

func newAddonsCommand(c *ctl) *cobra.Command {
	var cluster string
	plan := leaf("plan", "Show how the cluster's add-ons differ from those of the release that it runs", 0, 0, func(ctx context.Context, _ []string) error {
		found, err := calls.AddonsPlan.Ask(ctx, c.call, &proto.AddonsRequest{Cluster: cluster})
		if err != nil {
			return err
		}
		return c.showAddonPlan(found)
	})
	apply := leaf("apply", "Apply the add-ons of the release that the cluster runs, and wait for them to roll out", 0, 0, func(ctx context.Context, _ []string) error {
		return c.startRun(ctx, &proto.RunRequest{IdempotencyKey: rand.Text(), Plan: "addons", Cluster: cluster}, false)
	})
	for _, command := range []*cobra.Command{plan, apply} {
		command.Flags().StringVar(&cluster, "cluster", "", "the `cluster`, if there are several")
	}

	var flags lintFlags
	lock := leaf("lock [DIR]", "Record each add-on's manifest in "+addon.LockFile+", for lint to check", 0, 1, func(ctx context.Context, words []string) error {
		return c.lockAddons(ctx, append(words, ".")[0], flags)
	})
	lock.Example = "  orchctl addons lock /srv/orch/states --pillar /srv/orch/pillar"
	lock.Flags().StringVar(&flags.pillar, "pillar", "", "the pillar `folder`, whose releases list the add-ons")
	lock.Flags().StringVar(&flags.grains, "grains", "", "a YAML `file` of grains to render with, such as cluster")
	return group("addons", "See, apply and lock the add-ons of a Kubernetes cluster", plan, apply, lock)
}

func (c *ctl) showAddonPlan(plan *proto.AddonPlan) error {
	if !c.forPeople() {
		changes := value.NewList()
		for _, change := range plan.Changes {
			changes.Append(value.NewDict("name", change.Name, "from", editionDocument(change.From), "to", editionDocument(change.To), "summary", change.Summary))
		}
		return c.document(value.NewDict("cluster", plan.Cluster, "release", plan.Release, "kubernetes", plan.Kubernetes,
			"latest_release", plan.LatestRelease, "latest_kubernetes", plan.LatestKubernetes, "changes", changes))
	}
	c.say("The cluster's Kubernetes version: %s (release %s)", plan.Kubernetes, plan.Release)
	c.say("The latest Kubernetes version:    %s (release %s)", plan.LatestKubernetes, plan.LatestRelease)
	c.say("")
	if len(plan.Changes) == 0 {
		c.say("All add-ons of %s are current.", plan.Release)
		return nil
	}
	c.say("Add-ons of %s that `orchctl addons apply` would change:", plan.Release)
	for _, change := range plan.Changes {
		c.say("  %s", change.Summary)
	}
	return nil
}

func editionDocument(edition *proto.AddonEdition) any {
	if edition == nil {
		return nil
	}
	return value.NewDict("version", edition.Version, "manifest_version", int(edition.ManifestVersion), "sha256", edition.Sha256)
}

func (c *ctl) lockAddons(ctx context.Context, dir string, flags lintFlags) error {
	if flags.pillar == "" {
		return errors.New("give the folder of the pillar, whose releases list the add-ons, with --pillar")
	}
	options, err := flags.options([]string{dir})
	if err != nil {
		return err
	}
	addons, err := lint.Addons(ctx, options)
	if err != nil {
		return err
	} else if len(addons) == 0 {
		return errors.New("no release lists an add-on to lock, for a node with no role; to be a node of another cluster, give --grains")
	}
	file := filepath.Join(dir, addon.LockFile)
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lock, err := addon.ParseLock(text)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	locked := value.NewList()
	for _, a := range addons {
		if added, err := lock.Add(a); err != nil {
			return err
		} else if added {
			locked.Append(a.Name)
		}
	}
	if text, err = lock.Format(); err != nil {
		return err
	} else if err := renameio.WriteFile(file, text, 0o644); err != nil {
		return err
	}
	return c.result(value.NewDict("file", file, "added", locked), "%s: %d added", file, len(locked.Items))
}
