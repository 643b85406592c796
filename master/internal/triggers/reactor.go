package triggers

import (
	"context"
	"strings"
	"sync"
	"time"

	"orch/internal/plan/trigger"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/content"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	reactorName   = "reactor "
	renderTimeout = 30 * time.Second
)

// react runs a rule's files for an event, and reports whether they had anything to do or to complain of.
func (t *Triggers) react(ctx context.Context, snapshot *content.Snapshot, rule *trigger.Rule, reaction *proto.Reaction) (acted bool) {
	files, faults := rule.Reactions(snapshot.States)
	data, err := t.dataOf(ctx, reaction)
	if err != nil {
		files, faults = nil, append(faults, rule.At.Errorf("%w", err))
	}
	for _, file := range files {
		rendering, cancel := context.WithTimeout(ctx, renderTimeout)
		env := t.Content.Env(snapshot.States, "", value.NewDict(), value.NewDict())
		actions, broken := trigger.React(rendering, env, file, reaction.Tag, value.DeepCopy(data))
		cancel()
		faults, acted = append(faults, broken...), acted || len(actions) > 0
		for _, action := range actions {
			if t.overall.Wait(ctx) != nil {
				return acted
			}
			key := strings.ToValidUTF8(strings.Join([]string{reaction.Key, file, action.ID}, " "), "?")
			if _, _, err := t.perform(ctx, Actor{reactorName + file, rule.Operator}, action, key); err != nil {
				faults = append(faults, err)
			}
		}
	}
	for _, fault := range faults {
		if ctx.Err() != nil {
			break // it is tried again by the next master
		}
		t.Log.Error().Str("tag", reaction.Tag).Msg("a reaction failed: " + firstLine(fault))
		if !strings.HasPrefix(reaction.Tag, "orch/reactor/") {
			t.Store.Submit(func(tx *store.Tx) {
				t.Feed.Publish(tx, "orch/reactor/failed", value.NewDict("tag", reaction.Tag, "error", firstLine(fault)))
			})
		}
	}
	return acted || len(faults) > 0
}

// dataOf returns an event's data with the further keys that Salt's reactions read. Those of a job come from the job.
func (t *Triggers) dataOf(ctx context.Context, reaction *proto.Reaction) (*value.Dict, error) {
	decoded, err := wire.Unmarshal(reaction.Data)
	data, isDict := decoded.(*value.Dict)
	if err != nil || !isDict {
		data = value.NewDict()
	}
	switch id := value.Str(data.At("jid")); {
	case strings.HasPrefix(reaction.Tag, "salt/beacon/") && !data.Has("data"):
		data.Set("data", data.Clone()) // where Salt had them until 2018
	case !strings.HasPrefix(reaction.Tag, "salt/job/"):
	case reaction.Node == "":
		data.Set("arg", t.Jobs.Arguments(id))
	default:
		outcome, err := t.Jobs.Outcome(ctx, id, reaction.Node)
		if err != nil {
			return nil, err
		}
		returned, _ := wire.Unmarshal(outcome.GetReturn()) // one that cannot be read is None
		data.Update(value.NewDict("return", returned, "fun_args", t.Jobs.Arguments(id)))
	}
	data.Update(value.NewDict("tag", reaction.Tag, "_stamp", time.UnixMilli(reaction.TimeMs).UTC().Format("2006-01-02T15:04:05.000000")))
	return data, nil
}

// sharedPins lets the reactions to a burst of events share a walk of the tree.
type sharedPins struct {
	mu       sync.Mutex
	began    time.Time
	snapshot *content.Snapshot
}

// since returns the tree as it was at some time after an event, and within the last second.
func (s *sharedPins) since(ctx context.Context, library *content.Library, event time.Time) (*content.Snapshot, error) {
	asked := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.began.Before(event) || asked.Sub(s.began) > time.Second {
		began := time.Now()
		snapshot, err := library.PinFor(ctx, content.Highstate)
		if err != nil {
			return nil, err
		}
		s.began, s.snapshot = began, snapshot
	}
	return s.snapshot, nil
}
