package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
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

// Accept lets a key in, with what the assignment names. Unless that is unattended, it also vouches for the ID.
func (f *Fleet) Accept(ctx context.Context, assignment *proto.Assignment) (*proto.Key, error) {
	var top pillarTop
	if assignment.Unattended {
		top = f.readPillarTop(ctx, &proto.Key{Id: assignment.Id, Roles: assignment.Roles, Cluster: assignment.Cluster})
	}
	return f.withKey(assignment.Id, func(tx *store.Tx, key *proto.Key) error {
		if seen := assignment.PublicKey; seen != "" && (seen != key.PublicKey || key.State == proto.KeyState_KEY_STATE_REJECTED) {
			return fmt.Errorf("the key of %s has been replaced or rejected since it was shown; see `orchctl keys list`", key.Id)
		}
		if assignment.Unattended {
			if err := f.checkUnattended(key, top); err != nil {
				return err
			}
		}
		key.SelfNamed = assignment.Unattended && f.isDoubtful(key.Id, top)
		if key.State == proto.KeyState_KEY_STATE_ACCEPTED {
			key.Clones = nil
			return f.reassign(tx, key, assignment)
		}
		if key.Enrolment == "" {
			if err := cmp.Or(f.checkNewID(key.Id), checkClaims(key, assignment)); err != nil {
				return err
			}
		}
		if err := f.assign(tx, key, assignment); err != nil {
			return err
		}
		f.accept(tx, key)
		return nil
	})
}

// checkUnattended keeps a reaction from undoing what an operator has decided.
func (f *Fleet) checkUnattended(key *proto.Key, top pillarTop) error {
	if key.State != proto.KeyState_KEY_STATE_WAITING {
		return fmt.Errorf("the key of %s is %s already", key.Id, key.State.Word())
	} else if f.former[key.Id].GetPublicKey() == key.PublicKey {
		return fmt.Errorf("this key of %s was deleted, so only an operator can accept it again", key.Id)
	}
	return f.checkChosenID(key.Id, top)
}

// checkClaims refuses an assignment that is silent about something that the node claims.
func checkClaims(key *proto.Key, assignment *proto.Assignment) error {
	var granting, denying string
	if len(key.Roles) > 0 && !assignment.SetRoles {
		granting, denying = " --role "+shellWord(strings.Join(key.Roles, ",")), " --role ''"
	}
	if key.Cluster != DefaultCluster && assignment.Cluster == "" {
		granting, denying = granting+" --cluster "+shellWord(key.Cluster), denying+" --cluster "+DefaultCluster
	}
	if granting == "" {
		return nil
	}
	command := "orchctl keys accept " + key.Id
	if assignment.SetRoles {
		command += " --role " + shellWord(strings.Join(assignment.Roles, ","))
	}
	if assignment.Cluster != "" {
		command += " --cluster " + shellWord(assignment.Cluster)
	}
	return fmt.Errorf("%s claims roles or a cluster that no flag names; to grant them run `%s`, or else `%s`", key.Id, command+granting, command+denying)
}

// shellWord quotes names that an earlier release let a node claim. None holds a quote.
func shellWord(names string) string {
	if target.ValidateNew("name", strings.ReplaceAll(names, ",", "")) != nil {
		return "'" + names + "'"
	}
	return names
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
		f.recordKey(tx, "reject", protobuf.CloneOf(key))
		key.RevokedToken = f.endEnrolment(tx, key)
		return nil
	})
}

// Delete forgets a key and its node. The caller cuts the node off.
func (f *Fleet) Delete(id string) (*proto.Key, error) {
	return f.withKey(id, func(tx *store.Tx, key *proto.Key) error {
		if err := checkDeletion(key); err != nil {
			return err
		}
		key.RevokedToken = f.forget(tx, key)
		return nil
	})
}

// DeleteEnrolled is Delete for one enrolment of a node. It reports whether the ID still had that one.
func (f *Fleet) DeleteEnrolled(id, enrolment string) (deleted bool, err error) {
	err = f.store.Update(func(tx *store.Tx) error {
		key := f.keys[id]
		if key == nil || key.Enrolment != enrolment {
			return nil
		} else if err := checkDeletion(key); err != nil {
			return err
		}
		f.forget(tx, key)
		deleted = true
		return nil
	})
	return deleted, err
}

// forget returns the name of the token that it revoked, if any.
func (f *Fleet) forget(tx *store.Tx, key *proto.Key) string {
	defer f.removing(tx, key.Id)()
	// The clock may have been set back since a token was made.
	when := time.Now().UnixMilli()
	for _, token := range f.tokens {
		when = max(when, token.CreatedMs)
	}
	tx.Record(&proto.Record{Kind: &proto.Record_KeyDeleted{KeyDeleted: &proto.KeyDeleted{
		Id: key.Id, PublicKey: key.PublicKey, DeletedMs: when,
	}}})
	f.announce(tx, "delete", key.Id)
	return f.endEnrolment(tx, key)
}

// endEnrolment revokes the token that a node joined with, or it could come back under another ID. It returns the token's name.
func (f *Fleet) endEnrolment(tx *store.Tx, key *proto.Key) string {
	if key.Enrolment != "" {
		f.config.Revoked(key.Enrolment)
	}
	token := f.tokens[key.Token]
	if token == nil || expired(token) || usedUp(token) {
		return ""
	}
	name := token.Hash[:wire.TokenNameLength]
	f.config.Log.Info().Str("node", key.Id).Str("token", name).Msg("the token that it joined with is revoked")
	revokeToken(tx, token)
	return name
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
	key.Clones = nil
	f.recordKey(tx, "accept", key)
	// It is about to connect, and is given as long as one that has just left.
	f.edit(key.Id, func(node *Node) { node.LeftAt = f.clock.Now() })
	f.wakeWaiting()
}

func (f *Fleet) wakeWaiting() {
	close(f.decided)
	f.decided = make(chan struct{})
}

func (f *Fleet) reassign(tx *store.Tx, key *proto.Key, assignment *proto.Assignment) error {
	if err := f.assign(tx, key, assignment); err != nil {
		return err
	}
	f.recordKey(tx, "set", key)
	f.changed(tx, key.Id)
	return nil
}

func (f *Fleet) assign(tx *store.Tx, key *proto.Key, assignment *proto.Assignment) error {
	if assignment.SetRoles {
		key.Roles = unique(assignment.Roles)
	}
	if assignment.Env != nil {
		key.Env = *assignment.Env
	}
	key.Cluster = cmp.Or(assignment.Cluster, key.Cluster)
	return cmp.Or(environment.Choice{States: key.Env}.Check(), f.checkNewNames(tx, key.Roles, key.Cluster), f.checkAssignment(key.Id, key.Roles, key.Cluster))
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
