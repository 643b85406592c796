package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"orch/internal/kubernetes/planning"
	"orch/internal/kubernetes/quorum"
	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/salt/value"
	"orch/master/internal/step"
	"orch/orchestrate"
	"orch/proto"
)

// Copying all of etcd's data may take long.
const copyTimeout = 30 * time.Minute

const copiesFolder = "/var/backups/orch-etcd-copies"

// Snapshot is the step etcd.snapshot. It saves one on each dedicated etcd host, or else on the first control-plane node.
type Snapshot struct {
	plan.OnMaster
	Keep      planning.Kept `arg:"keep" default:"5"`
	Directory string        `arg:"directory"`
	// Without names nodes that are about to go, and so are no place for it.
	Without []string `arg:"without"`
	// CopyTo names nodes that get a copy, in a folder of its own.
	CopyTo []string `arg:"copy_to"`
}

// Conduct implements step.Operation.
func (*Snapshot) Conduct() plan.Conduct { return plan.Conduct{Timeout: copyTimeout} }

// Do implements step.Operation.
func (args *Snapshot) Do(ctx context.Context, env *step.Env) (result step.Result, _ error) {
	keywords := value.NewDict("keep", int(args.Keep))
	if args.Directory != "" {
		keywords.Set("directory", args.Directory)
	}
	takers, err := snapshotTakers(ctx, env, args.Without)
	if err != nil {
		return result, err
	}
	suffix, err := suffixToKeep(ctx, env, cmp.Or(args.Directory, quorum.SnapshotFolder))
	if err != nil {
		return result, err
	}
	for i, node := range takers {
		returned, err := env.Minions.Call(ctx, node.ID, "etcd.snapshot", keywords)
		if err != nil {
			return result, err
		}
		saved := value.Str(returned)
		result.Changes = append(result.Changes, fmt.Sprintf("saved %s on %s", saved, node.ID))
		for _, heir := range args.CopyTo {
			if i > 0 || slices.Contains(env.Skipped, heir) {
				continue
			}
			copies := shelf{env, heir, copiesFolder}
			if err := copies.take(ctx, shelf{env, node.ID, path.Dir(saved)}, path.Base(saved), int(args.Keep)); err != nil {
				return result, fmt.Errorf("the copy for %s: %w", heir, err)
			}
			result.Changes = append(result.Changes, fmt.Sprintf("copied it to %s on %s", copiesFolder, heir))
		}
		if suffix == "" {
			continue
		}
		kept := strings.TrimSuffix(saved, ".db") + suffix
		if err := (shelf{env, node.ID, path.Dir(saved)}).keep(ctx, path.Base(saved), path.Base(kept), int(args.Keep)); err != nil {
			return result, err
		}
		result.Changes = append(result.Changes, fmt.Sprintf("kept it as %s on %s", kept, node.ID))
	}
	return result, nil
}

func snapshotTakers(ctx context.Context, env *step.Env, without []string) (takers []orchestrate.Node, _ error) {
	dedicated, _ := hosts(env)
	for _, node := range dedicated {
		if slices.Contains(env.Skipped, node.ID) || slices.Contains(without, node.ID) {
			continue
		}
		// A host whose etcd is no static pod is reached through an API server's settings.
		if own, err := localMember(ctx, env, node); err != nil {
			return nil, err
		} else if own != nil {
			takers = append(takers, node)
		}
	}
	if len(takers) > 0 {
		return takers, nil
	}
	if serving := servingBut(env, without...); len(serving) > 0 {
		return serving[:1], nil
	}
	return nil, errors.New("no etcd host or control-plane node of a running cluster is connected, so no snapshot can be taken")
}

// servingBut returns the other control-plane nodes that are connected and have joined.
func servingBut(env *step.Env, without ...string) []orchestrate.Node {
	_, controlPlane := hosts(env)
	return slices.DeleteFunc(controlPlane, func(node orchestrate.Node) bool {
		return !node.Connected || !value.Truthy(node.Grains.At("kubernetes_api")) || slices.Contains(without, node.ID)
	})
}

// suffixToKeep returns the end of the name under which the first snapshot on the way to a release is kept.
// It is "" if the run takes no node to a new release, or if an earlier attempt has kept one.
func suffixToKeep(ctx context.Context, env *step.Env, folder string) (string, error) {
	preview := env.Run.GetPreview()
	if !slices.ContainsFunc(preview.GetDue(), (*proto.DueNode).GetBehind) && len(preview.GetReplacement().GetSlots()) == 0 {
		return "", nil
	}
	suffix := quorum.KeptMark + url.PathEscape(preview.Release) + ".db"
	dedicated, _ := hosts(env)
	for _, node := range slices.Concat(dedicated, servingBut(env)) {
		if !node.Connected || slices.Contains(env.Skipped, node.ID) {
			continue
		}
		names, err := shelf{env, node.ID, folder}.names(ctx)
		if err != nil || slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, suffix) }) {
			return "", err
		}
	}
	return suffix, nil
}

// HandOver is the step etcd.hand_over. It copies the snapshots of a node that is about to go to another control-plane node.
type HandOver struct {
	plan.OnMaster
	plan.Target
}

// Conduct implements step.Operation.
func (*HandOver) Conduct() plan.Conduct { return plan.Conduct{Timeout: 4 * copyTimeout} }

// Do implements step.Operation.
func (*HandOver) Do(ctx context.Context, env *step.Env) (result step.Result, _ error) {
	if !slices.ContainsFunc(env.Minions.Nodes(), func(node orchestrate.Node) bool { return node.ID == env.Node }) {
		return step.Result{Comment: "it has gone already"}, nil
	}
	from := shelf{env, env.Node, quorum.SnapshotFolder}
	files, err := from.files(ctx)
	if err != nil || len(files) == 0 {
		return result, err
	}
	heirs := servingBut(env, env.Node)
	if len(heirs) == 0 {
		return result, errors.New("no other control-plane node is connected to take its snapshots of etcd")
	}
	// One that is at the release stays. Of the others, the last is likely to go last.
	heir := heirs[len(heirs)-1]
	for _, node := range slices.Backward(heirs) {
		if migration.Release(node.Grains) == env.Run.GetPreview().GetRelease() {
			heir = node
		}
	}
	copied, err := from.copyTo(ctx, shelf{env, heir.ID, from.folder}, files)
	for _, name := range copied {
		result.Changes = append(result.Changes, fmt.Sprintf("copied %s to %s", name, heir.ID))
	}
	return result, err
}
