package engine

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"
	"strings"
	"sync"

	"orch/internal/review"
	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/minion/internal/state"
	"orch/proto"
)

// Review follows the states of one job. In a test it notes what they would change, and otherwise it holds them to what a test showed.
type Review struct {
	key []byte
	// shown is by state, and nil in a test.
	shown predictions

	mu    sync.Mutex
	noted []notedChange
}

type notedChange struct {
	*proto.PredictedChange
	key, heading string
	change       state.Change
}

// predictions has several changes for a state that also reacts to a watch.
type predictions map[uint64][]*proto.PredictedChange

func byState(prediction *proto.Prediction) predictions {
	found := predictions{}
	for _, change := range prediction.GetChanges() {
		found[change.State] = append(found[change.State], change)
	}
	return found
}

// allows reports whether a test showed that a state would act, and with these aims.
func (p predictions) allows(change *proto.PredictedChange) bool {
	aims := map[uint64]bool{}
	for _, shown := range p[change.State] {
		for _, aim := range shown.Aims {
			aims[aim] = true
		}
	}
	return !slices.ContainsFunc(change.Aims, func(aim uint64) bool { return !aims[aim] })
}

type reviewKey struct{}

// Predicting returns the context for a test, and the review that notes its changes.
func Predicting(ctx context.Context, key []byte) (context.Context, *Review) {
	r := &Review{key: key}
	return context.WithValue(ctx, reviewKey{}, r), r
}

// HeldTo returns the context for a job in which a state fails, and changes nothing, unless a test showed that it would act.
func HeldTo(ctx context.Context, key []byte, shown *proto.Prediction) context.Context {
	return context.WithValue(ctx, reviewKey{}, &Review{key: key, shown: byState(shown)})
}

// underReview returns look as the job's review follows it. States that a template or another state calls for are part of that one's effect.
func (c *call) underReview(ctx context.Context, look state.Look) state.Look {
	r, _ := ctx.Value(reviewKey{}).(*Review)
	if r == nil || function.IsInner(ctx) || r.shown != nil && c.env.Test {
		return look
	}
	return func(ctx context.Context, env *function.Env, keywords *value.Dict) (state.Change, error) {
		seen := r.newWitness(env, keywords)
		own := *env
		own.Witness = seen
		change, err := look(ctx, &own, keywords)
		if err != nil || change.Apply == nil && change.Changes.Len() == 0 {
			return change, err
		}
		key := strings.Join([]string{c.chunk.Module, c.chunk.ID, c.chunk.Name, c.chunk.Function}, "_|-")
		predicted := seen.conclude(key, change)
		if r.shown == nil {
			r.note(notedChange{predicted, key, c.function.Name + " " + c.chunk.ID, change})
			return change, nil
		}
		if change.Apply == nil || r.shown.allows(predicted) {
			return change, nil
		}
		// A command with a test_name is always run for real, though a test finds it needless.
		own.Test = true
		if tested, err := look(ctx, &own, keywords); err == nil && tested.Apply == nil && tested.Changes.Len() == 0 {
			if change.Opaque {
				return change, nil
			}
			return tested, nil
		}
		return state.Change{}, fmt.Errorf("it did not %s, since the review did not show that; an earlier state may have made it necessary, so test again", change.Summary)
	}
}

func (r *Review) note(noted notedChange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noted = append(r.noted, noted)
}

// Prediction returns the changes of a test that has ended.
func (r *Review) Prediction(secrets *secret.Set) *proto.Prediction {
	prediction := &proto.Prediction{}
	for _, noted := range r.noted {
		noted.Label = review.Label([]byte(secrets.Mask(noted.key)))
		prediction.Changes = append(prediction.Changes, noted.PredictedChange)
	}
	return prediction
}

// Beyond describes each change of a test that has ended which an earlier test did not show.
func (r *Review) Beyond(earlier *proto.Prediction, secrets *secret.Set) []string {
	shown := byState(earlier)
	var differences []string
	for _, noted := range r.noted {
		sameEffect := func(other *proto.PredictedChange) bool { return other.Effect == noted.Effect }
		why := "the review showed another change"
		switch {
		case shown[noted.State] == nil:
			why = "the review showed no change"
		case !slices.ContainsFunc(shown[noted.State], sameEffect):
		case !shown.allows(noted.PredictedChange):
			why = "its arguments or its content are not those of the review"
		default:
			continue
		}
		var text strings.Builder
		text.WriteString(secrets.Mask(fmt.Sprintf("%s: %s. It would now %s\n", noted.heading, why, noted.change.Summary)))
		if noted.change.Changes.Len() > 0 {
			display.Value(&text, secrets.MaskValue(noted.change.Changes), display.Options{})
		}
		if difference := strings.TrimSpace(text.String()); !slices.Contains(differences, difference) {
			differences = append(differences, difference)
		}
	}
	return differences
}

// witness digests one look. It is a function.Witness.
type witness struct {
	key                     []byte
	node                    string
	aims                    []uint64
	effect, anonymousEffect hash.Hash
}

func (r *Review) newWitness(env *function.Env, keywords *value.Dict) *witness {
	w := &witness{key: r.key, node: env.ID, effect: hmac.New(sha256.New, r.key), anonymousEffect: hmac.New(sha256.New, r.key)}
	w.aims = []uint64{w.digest(keywords)}
	for _, mark := range env.Secrets.Within(keywords) {
		w.Unshown(mark)
	}
	return w
}

func (w *witness) Unshown(text string) { w.add(text) }

func (w *witness) Writes(path, content string) {
	w.aims = append(w.aims, w.digest(value.NewList(path, content)))
}

func (w *witness) add(v any) {
	text := review.AppendValue(nil, v)
	w.effect.Write(text)
	w.anonymousEffect.Write(review.AppendAnonymous(nil, text, w.node))
}

func (w *witness) digest(v any) uint64 {
	sum := hmac.New(sha256.New, w.key)
	sum.Write(review.AppendValue(nil, v))
	return shortSum(sum)
}

func (w *witness) conclude(key string, change state.Change) *proto.PredictedChange {
	w.add(value.NewList(key, change.Summary, change.Changes))
	return &proto.PredictedChange{State: w.digest(key), Aims: w.aims, Effect: shortSum(w.effect), AnonymousEffect: shortSum(w.anonymousEffect)}
}

func shortSum(sum hash.Hash) uint64 { return binary.BigEndian.Uint64(sum.Sum(nil)) }
