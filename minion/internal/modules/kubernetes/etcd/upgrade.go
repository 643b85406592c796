package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type upgradedArgs struct {
	Kubernetes string `arg:"name,required" doc:"The version of Kubernetes, such as 1.34.3."`
	patience
	host
}

// upgraded changes the tag and keeps the rest of the manifest, which may be the operator's work.
func upgraded(ctx context.Context, _ *function.Env, args upgradedArgs) (state.Change, error) {
	p, err := args.member()
	if err != nil {
		return state.Change{}, err
	}
	listed, err := process.Output(ctx, "kubeadm", "config", "images", "list", "--kubernetes-version=v"+args.Kubernetes)
	if err != nil {
		return state.Change{}, err
	}
	_, tag, _ := strings.Cut(listed, "/etcd:")
	tag, _, _ = strings.Cut(tag, "\n")
	old := p.image().Value
	if err := p.raise(tag); err != nil {
		return state.Change{}, err
	} else if p.image().Value == old {
		return state.None("etcd runs %s", old), nil
	}
	return state.Change{
		Summary: "restart etcd as " + p.image().Value,
		Changes: value.NewDict("old", old, "new", p.image().Value),
		Apply:   func(ctx context.Context, _ *state.Outcome) error { return args.restart(ctx, p) },
	}, nil
}

// raise gives the pod a tag, unless its own is as new.
func (p *pod) raise(tag string) error {
	image := p.image()
	colon := strings.LastIndex(image.Value, ":")
	have, haveErr := parseTag(image.Value[colon+1:])
	want, wantErr := parseTag(tag)
	switch {
	case haveErr != nil || wantErr != nil:
		return fmt.Errorf("cannot compare the image %q of %s with kubeadm's etcd %q; give it a tag that is a version", image.Value, p.path, tag)
	case slices.Compare(have, want) >= 0:
		return nil
	case want[0] != have[0] || want[1] > have[1]+1:
		return fmt.Errorf("etcd cannot skip a minor version, as from %s to %s; first set one in between in %s", image.Value, tag, p.path)
	}
	image.Value = image.Value[:colon+1] + tag
	if slices.Compare(want, []int{3, 6}) > 0 {
		p.leaveExperiments()
	}
	return nil
}

func parseTag(tag string) ([]int, error) {
	version := make([]int, 3)
	_, err := fmt.Sscanf(strings.TrimPrefix(tag, "v"), "%d.%d.%d", &version[0], &version[1], &version[2])
	return version, err
}

// leaveExperiments renames the two flags that kubeadm gives etcd 3.5, and that 3.6 has deprecated.
func (p *pod) leaveExperiments() {
	const interval, check = "watch-progress-notify-interval", "initial-corrupt-check"
	if given := p.flag("experimental-" + interval); given != "" {
		p.dropFlag("experimental-" + interval)
		p.setFlag(interval, given)
	}
	if given := p.flag("experimental-" + check); given != "" {
		p.dropFlag("experimental-" + check)
		p.setFlag("feature-gates", strings.TrimPrefix(p.flag("feature-gates")+",InitialCorruptCheck="+given, ","))
	}
}

// restart saves the pod, and puts the old manifest back if the new member never answers.
func (a upgradedArgs) restart(ctx context.Context, p *pod) error {
	g, err := a.gateway()
	if err != nil {
		return err
	}
	old, err := a.member()
	if err != nil {
		return err
	}
	text, err := os.ReadFile(p.path)
	if err != nil {
		return err
	}
	before := old.processes()
	if err := p.save(); err != nil {
		return err
	}
	err = a.until(ctx, func() error {
		if slices.ContainsFunc(old.processes(), func(id string) bool { return slices.Contains(before, id) }) {
			return errors.New("the kubelet has not stopped the old etcd")
		}
		_, err := g.status(ctx, g.endpoints...)
		return err
	})
	if err == nil {
		return nil
	}
	return errors.Join(fmt.Errorf("%s did not start, so %s is put back; see the kubelet's log and /var/log/pods: %w", p.image().Value, old.image().Value, err),
		disk.WriteText(p.path, string(text), 0o600))
}
