package fleet

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"orch/master/internal/store"
	"orch/proto"
)

const longestReason = 200

// HeldError is why something is not done to a node.
type HeldError struct {
	Node string
	Hold *proto.Hold
}

func (e *HeldError) Error() string { return e.Node + " is held " + e.Hold.Words() }

// HoldOn returns the hold on a node, or nil.
func (f *Fleet) HoldOn(_ *store.Tx, id string) *proto.Hold { return f.keys[id].GetHold() }

// Hold keeps changes off a node. An operator who holds it already only changes the reason.
func (f *Fleet) Hold(operator string, request *proto.HoldRequest) (*proto.Key, error) {
	reason := strings.Join(strings.Fields(request.Reason), " ")
	if reason == "" {
		return nil, errors.New("a hold needs a reason, which others will see; give one with --reason")
	} else if length := utf8.RuneCountInString(reason); length > longestReason {
		return nil, fmt.Errorf("the reason has %d characters, and the limit is %d", length, longestReason)
	}
	return f.withKey(request.Id, func(tx *store.Tx, key *proto.Key) error {
		switch {
		case key.State != proto.KeyState_KEY_STATE_ACCEPTED:
			return fmt.Errorf("the key of %s is %s, so it gets no jobs anyway", key.Id, key.State.Word())
		case key.Hold == nil:
			key.Hold = &proto.Hold{Operator: operator, SinceMs: time.Now().UnixMilli()}
		case key.Hold.Operator != operator:
			return fmt.Errorf("%s is held already, %s", key.Id, key.Hold.Words())
		}
		key.Hold.Reason = reason
		f.recordKey(tx, "hold", key)
		for _, observer := range f.observers {
			if observer.Held != nil {
				observer.Held(tx, key.Id, key.Hold)
			}
		}
		return nil
	})
}

// Release ends the hold on a node unless permit refuses, and returns it; nil if there was none.
func (f *Fleet) Release(id string, permit func(*proto.Hold) error) (ended *proto.Hold, _ error) {
	_, err := f.withKey(id, func(tx *store.Tx, key *proto.Key) error {
		if key.Hold == nil {
			return nil
		} else if err := permit(key.Hold); err != nil {
			return err
		}
		ended, key.Hold = key.Hold, nil
		f.recordKey(tx, "release", key)
		return nil
	})
	return ended, err
}

// checkDeletion keeps the key of a held node, since the hold would go with it and the node could join again.
func checkDeletion(key *proto.Key) error {
	if key.Hold == nil {
		return nil
	}
	held := &HeldError{Node: key.Id, Hold: key.Hold}
	return fmt.Errorf("%w; run `orchctl nodes release %s` first, or cut it off at once with `orchctl keys reject %[2]s`", held, key.Id)
}
