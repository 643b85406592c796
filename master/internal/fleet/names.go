package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"orch/internal/salt/target"
	"orch/master/internal/store"
	"orch/proto"
)

// A bare word in a target is a role or an ID, and most nodes choose their own ID. These checks keep the two apart.

// checkAssignment refuses a role that is an ID, and the reverse. id may be empty.
func (f *Fleet) checkAssignment(id string, roles []string, cluster string) error {
	for _, role := range roles {
		if role == id || f.nodes[role] != nil {
			return fmt.Errorf("%q is a node's ID, so it cannot be a role; choose another name for one of them", role)
		}
	}
	return cmp.Or(f.checkClusterCase(id, cluster), f.checkID(id))
}

// checkNewNames lets an odd name pass only if it is in use, as it may be from an earlier release.
func (f *Fleet) checkNewNames(tx *store.Tx, roles []string, cluster string) error {
	for _, role := range roles {
		if err := target.ValidateNew("role", role); err != nil && !slices.Contains(f.roles(), role) {
			return err
		}
	}
	err := target.ValidateNew("cluster", cluster)
	if err != nil && slices.ContainsFunc(f.Nodes(tx), func(node *Node) bool { return node.Key.Cluster == cluster }) {
		return nil
	}
	return err
}

// checkClusterCase refuses a new cluster that G@cluster, which ignores case, could not tell from another.
func (f *Fleet) checkClusterCase(id, cluster string) (err error) {
	for _, node := range f.nodes {
		if node.Key.Cluster == cluster {
			return nil
		} else if node.ID() != id && strings.EqualFold(node.Key.Cluster, cluster) {
			err = fmt.Errorf("the cluster %q differs only in case from %q, so their nodes would find each other; use that spelling, or another name", cluster, node.Key.Cluster)
		}
	}
	return err
}

func (f *Fleet) checkID(id string) error {
	if slices.Contains(f.roles(), id) {
		return fmt.Errorf("%q is a role, so it cannot be a node's ID; choose another with --id", id)
	}
	return nil
}

// checkNewID refuses an odd ID, and a role's name.
func (f *Fleet) checkNewID(id string) error {
	if err := target.ValidateNewID(id); err != nil {
		return fmt.Errorf("%w, and give that as --id", err)
	}
	return f.checkID(id)
}

// pillarTop is what the pillar's top file names with bare words.
type pillarTop struct {
	words []string
	all   bool
}

// readPillarTop is called without the lock.
func (f *Fleet) readPillarTop(ctx context.Context, key *proto.Key) (top pillarTop) {
	top.words, top.all = f.config.PillarWords(ctx, key)
	return top
}

// isDoubtful reports whether an ID that a node chose could be taken for a role, or for another node's in
// another case. A word that is added later, and is a host's name such as w1 or a.example.org, means that node.
func (f *Fleet) isDoubtful(id string, top pillarTop) bool {
	isHostName := strings.Contains(id, ".") || strings.TrimRight(id, "0123456789") != id
	return !top.all || !isHostName || f.foldedIDs[strings.ToLower(id)] != ""
}

// checkChosenID refuses an ID that no operator has named, if it is a word that may stand for a role.
func (f *Fleet) checkChosenID(id string, top pillarTop) error {
	var where string
	switch {
	case slices.Contains(top.words, id):
		where = "the pillar's top file"
	case f.former[id] == nil && f.rulesName(id):
		where = "an operator's rule"
	default:
		return nil
	}
	return fmt.Errorf("%s names %q, which may be a role, so a node cannot choose it as its ID; "+
		"choose another with --id, or make this node a token with `orchctl token create --id %[2]s`", where, id)
}

func (f *Fleet) rulesName(word string) bool {
	for _, operator := range f.operators {
		for _, rule := range operator.Rules {
			if expr, err := target.Parse(rule.Target, f.config.Groups); err == nil && slices.Contains(expr.Words(), word) {
				return true
			}
		}
	}
	return false
}

// SelfNamed reports whether a bare word that equals a node's ID must not give it pillar.
func (f *Fleet) SelfNamed(id string) (is bool) {
	f.store.View(func(*store.Tx) { is = f.keys[id].GetSelfNamed() })
	return is || slices.Contains(f.config.Roles, id)
}

// roles returns every role that is known, some more than once.
func (f *Fleet) roles() []string {
	roles := slices.AppendSeq(slices.Concat(target.AlwaysRoles(), f.config.Roles), maps.Keys(f.roleUsers))
	for _, token := range f.tokens {
		if !expired(token) {
			roles = append(roles, token.Roles...)
		}
	}
	return roles
}

func unique(names []string) []string {
	var kept []string
	for _, name := range names {
		if !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}
