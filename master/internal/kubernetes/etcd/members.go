package etcd

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"orch/internal/kubernetes/quorum"
	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
)

const (
	noMember    = "it has no etcd member"
	apiManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
)

// Quorum is the step etcd.quorum. It fails unless etcd can spare the members of some nodes, one after the other.
type Quorum struct {
	plan.OnMaster
	Without []string `arg:"without"`
}

// Conduct implements step.Operation.
func (*Quorum) Conduct() plan.Conduct { return plan.Conduct{Looks: true, Predicts: true} }

// Do implements step.Operation.
func (args *Quorum) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	for _, id := range args.Without {
		if slices.Contains(env.Skipped, id) {
			return step.Result{}, fmt.Errorf("the run skips %s, so it would stay; a node that is dead is removed without --skip-unreachable", id)
		}
	}
	_, _, err := leavers(ctx, env, args.Without...)
	return step.Result{}, err
}

// RemoveMember is the step etcd.remove_member.
type RemoveMember struct {
	plan.OnMaster
	plan.Target
}

// Conduct implements step.Operation.
func (*RemoveMember) Conduct() plan.Conduct {
	return plan.Conduct{Disruption: "remove from etcd", Deletes: true}
}

// Do implements step.Operation.
func (*RemoveMember) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	ids, asked, err := leavers(ctx, env, env.Node)
	if err != nil {
		return step.Result{}, err
	} else if len(ids) == 0 {
		return step.Result{Comment: noMember}, nil
	}
	return change(ctx, env, asked, "etcd.remove_member", value.NewDict("id", ids[0]))
}

// leavers returns the IDs of the members that some nodes have, provided that etcd can spare them, and a minion that reaches etcd.
func leavers(ctx context.Context, env *step.Env, leaving ...string) (ids []string, asked string, _ error) {
	var report quorum.Report
	for _, id := range leaving {
		node, err := client.Of(env).Minion(id)
		if err != nil {
			return nil, "", err
		} else if !isDedicated(node) && !client.IsControlPlane(node) {
			continue
		}
		if report == nil {
			if report, asked, err = survey(ctx, env, leaving...); err != nil {
				return nil, "", err
			}
		}
		member, err := memberOf(ctx, env, node, report)
		if err != nil {
			return nil, "", err
		} else if member != "" {
			ids = append(ids, member)
		}
	}
	if len(ids) == 0 {
		return nil, asked, nil
	}
	if err := report.Spare(ids...); err != nil {
		return nil, "", err
	}
	return ids, asked, keepsAPIServersServed(ctx, env, report, ids, leaving)
}

// keepsAPIServersServed refuses to remove the last of the dedicated members that an API server knows. It never learns of later ones.
func keepsAPIServersServed(ctx context.Context, env *step.Env, report quorum.Report, ids, leaving []string) error {
	dedicated, _ := hosts(env)
	if !slices.ContainsFunc(dedicated, func(node orchestrate.Node) bool { return slices.Contains(leaving, node.ID) }) {
		return nil
	}
	var going, staying []string
	for _, m := range report {
		if slices.Contains(ids, m.ID) {
			going = append(going, m.ClientURLs...)
		} else {
			staying = append(staying, m.ClientURLs...)
		}
	}
	for _, node := range servingBut(env, leaving...) {
		manifest, err := env.Minions.CallSealed(ctx, node.ID, "file.read", value.NewDict("path", apiManifest))
		if err != nil {
			return fmt.Errorf("reading %s: %w", apiManifest, err)
		}
		_, rest, _ := strings.Cut(value.Str(manifest), "--etcd-servers=")
		flag, _, _ := strings.Cut(rest, "\n")
		known := strings.Split(strings.Trim(flag, `"' `+"\r"), ",")
		if overlap(known, going) && !overlap(known, staying) {
			return fmt.Errorf("the API server of %s would be left with no etcd; first add %s to --etcd-servers, in its %s and in the ConfigMap kubeadm-config",
				node.ID, strings.Join(staying, ","), apiManifest)
		}
	}
	return nil
}

// localMember returns the member that a node's manifest describes, or nil.
func localMember(ctx context.Context, env *step.Env, node orchestrate.Node) (*quorum.Member, error) {
	return ask[*quorum.Member](ctx, env, node, "etcd.local", nil)
}

// memberOf returns the ID of a node's member, or "". It goes by the grains, which outlast the node. Those
// can be stale or false, as when an address has passed to another node, so a member that another has is left out.
func memberOf(ctx context.Context, env *step.Env, node orchestrate.Node, report quorum.Report) (string, error) {
	found := slices.DeleteFunc(slices.Clone(report), func(m quorum.Member) bool { return !isAt(m, node) })
	dedicated, controlPlane := hosts(env)
	for _, other := range slices.Concat(dedicated, controlPlane) {
		if len(found) == 0 || other.ID == node.ID || !other.Connected {
			continue
		}
		own, err := localMember(ctx, env, other)
		if err != nil {
			return "", err
		}
		found = slices.DeleteFunc(found, func(m quorum.Member) bool { return own != nil && overlap(m.PeerURLs, own.PeerURLs) })
	}
	switch len(found) {
	case 0:
		return "", nil
	case 1:
		return found[0].ID, nil
	}
	return "", fmt.Errorf("the etcd members %s (%s) and %s (%s) both seem to be on %s; remove the right one with `orchctl exec HOST etcd.remove_member ID`",
		found[0], found[0].ID, found[1], found[1].ID, node.ID)
}

// isAt reports whether a member has one of a node's names or addresses.
func isAt(m quorum.Member, node orchestrate.Node) bool {
	own := append(texts(node, "nodename", "fqdn", "ipv4", "ipv6"), node.ID, client.ClaimedName(node))
	members := []string{m.Name}
	for _, peer := range m.PeerURLs {
		if parsed, err := url.Parse(peer); err == nil {
			members = append(members, parsed.Hostname())
		}
	}
	return overlap(own, members)
}

// texts returns, in lower case, what some grains hold. Each is a text or a list.
func texts(node orchestrate.Node, grains ...string) (found []string) {
	for _, grain := range grains {
		items, isList := value.Items(node.Grains.At(grain))
		if !isList {
			items = []any{node.Grains.At(grain)}
		}
		for _, item := range items {
			if text, isText := item.(string); isText {
				found = append(found, strings.ToLower(text))
			}
		}
	}
	return found
}

func overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(text string) bool { return text != "" && slices.Contains(others, text) })
}
