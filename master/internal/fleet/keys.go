package fleet

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/suggest"
	"orch/internal/target"
	"orch/internal/value"
	"orch/master/internal/store"
	"orch/proto"
)

// Keys lists the keys in every state, by ID.
func (f *Fleet) Keys() (*proto.KeyList, error) {
	var list proto.KeyList
	err := f.store.Update(func(*store.Tx) error {
		list.Keys = slices.Collect(maps.Values(f.keys))
		return nil
	})
	slices.SortFunc(list.Keys, func(a, b *proto.Key) int { return cmp.Compare(a.Id, b.Id) })
	return &list, err
}

// Accept lets a key in, with what it claims unless the assignment says otherwise.
func (f *Fleet) Accept(assignment *proto.Assignment) (*proto.Key, error) {
	return f.withKey(assignment.Id, func(tx *store.Tx, key *proto.Key) error {
		if key.State == proto.KeyState_KEY_STATE_ACCEPTED {
			return f.reassign(tx, key, assignment)
		}
		if err := f.assign(key, assignment); err != nil {
			return err
		}
		f.accept(tx, key)
		return nil
	})
}

// Assign changes an accepted node's roles or cluster.
func (f *Fleet) Assign(assignment *proto.Assignment) (*proto.Key, error) {
	return f.withKey(assignment.Id, func(tx *store.Tx, key *proto.Key) error {
		if key.State != proto.KeyState_KEY_STATE_ACCEPTED {
			return fmt.Errorf("the key of %s is %s; run `orchctl keys accept %s` first", key.Id, key.State.Word(), key.Id)
		}
		return f.reassign(tx, key, assignment)
	})
}

// Reject keeps a key out until it is accepted or deleted. The caller cuts the node off.
func (f *Fleet) Reject(id string) (*proto.Key, error) {
	return f.withKey(id, func(tx *store.Tx, key *proto.Key) error {
		defer f.removing(tx, id)()
		key.State = proto.KeyState_KEY_STATE_REJECTED
		f.recordKey(tx, "reject", key)
		return nil
	})
}

// Delete forgets a key and its node. The caller cuts the node off.
func (f *Fleet) Delete(id string) (*proto.Key, error) {
	return f.withKey(id, func(tx *store.Tx, key *proto.Key) error {
		f.forget(tx, key)
		return nil
	})
}

// DeleteEnrolled is Delete for one enrolment of a node. It reports whether the ID still had that one.
func (f *Fleet) DeleteEnrolled(id, enrolment string) (deleted bool, err error) {
	err = f.store.Update(func(tx *store.Tx) error {
		if deleted = f.keys[id] != nil && f.keys[id].Enrolment == enrolment; deleted {
			f.forget(tx, f.keys[id])
		}
		return nil
	})
	return deleted, err
}

func (f *Fleet) forget(tx *store.Tx, key *proto.Key) {
	defer f.removing(tx, key.Id)()
	tx.Record(&proto.Record{Kind: &proto.Record_KeyDeleted{KeyDeleted: &proto.KeyDeleted{
		Id: key.Id, PublicKey: key.PublicKey, DeletedMs: time.Now().UnixMilli(),
	}}})
	f.announce(tx, "delete", key.Id)
}

// withKey runs change on a copy of an ID's key, and returns the copy.
func (f *Fleet) withKey(id string, change func(*store.Tx, *proto.Key) error) (key *proto.Key, err error) {
	err = f.store.Update(func(tx *store.Tx) error {
		if f.keys[id] == nil {
			return fmt.Errorf("there is no key %q%s", id, cmp.Or(suggest.Hint(id, slices.Collect(maps.Keys(f.keys))), "; `orchctl keys list` shows them"))
		}
		key = protobuf.CloneOf(f.keys[id])
		return change(tx, key)
	})
	return key, err
}

// removing returns what tells the observers afterwards, if id is a node now.
func (f *Fleet) removing(tx *store.Tx, id string) func() {
	wasNode := f.nodes[id] != nil
	return func() {
		for _, observer := range f.observers {
			if wasNode && observer.Removed != nil {
				observer.Removed(tx, id)
			}
		}
	}
}

func (f *Fleet) accept(tx *store.Tx, key *proto.Key) {
	key.State, key.Enrolment, key.EnrolledMs = proto.KeyState_KEY_STATE_ACCEPTED, rand.Text(), time.Now().UnixMilli()
	f.recordKey(tx, "accept", key)
	// It is about to connect, and is given as long as one that has just left.
	f.edit(key.Id, func(node *Node) { node.LeftAt = f.clock.Now() })
	close(f.decided)
	f.decided = make(chan struct{})
}

func (f *Fleet) reassign(tx *store.Tx, key *proto.Key, assignment *proto.Assignment) error {
	if err := f.assign(key, assignment); err != nil {
		return err
	}
	f.recordKey(tx, "set", key)
	f.changed(tx, key.Id)
	return nil
}

func (f *Fleet) assign(key *proto.Key, assignment *proto.Assignment) error {
	if assignment.SetRoles {
		key.Roles = unique(assignment.Roles)
	}
	key.Cluster = cmp.Or(assignment.Cluster, key.Cluster)
	return f.checkAssignment(key.Id, key.Roles, key.Cluster)
}

func (f *Fleet) recordKey(tx *store.Tx, act string, key *proto.Key) {
	tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: key}})
	f.announce(tx, act, key.Id)
}

func (f *Fleet) announce(tx *store.Tx, act, id string) {
	f.config.Log.Info().Str("node", id).Str("act", act).Msg("key")
	f.feed.Publish(tx, "salt/key", value.NewDict("act", act, "id", id))
	// This is where Salt's reactors look for keys that wait.
	if act == "pend" {
		f.feed.Publish(tx, "salt/auth", value.NewDict("act", act, "id", id, "result", true))
	}
}

// checkAssignment keeps IDs and roles apart, since a bare word in a target is one or the other. id may be empty.
func (f *Fleet) checkAssignment(id string, roles []string, cluster string) error {
	for _, role := range roles {
		if err := target.ValidateRole(role); err != nil {
			return err
		} else if role == id || f.nodes[role] != nil {
			return fmt.Errorf("%q is a node's ID, so it cannot be a role; choose another name for one of them", role)
		}
	}
	if err := target.ValidateRole(cluster); err != nil {
		return fmt.Errorf("a cluster is named like a role: %w", err)
	}
	return cmp.Or(f.checkClusterCase(id, cluster), f.checkID(id))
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
