package preflight

import (
	"cmp"
	"fmt"
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
	"orch/proto"
)

// checkNewRun refuses the keys that a run would pass over.
func (w World) checkNewRun(started *proto.RunStarted) error {
	overrides := wire.DecodeDict(started.Request.Pillar)
	given, _ := overrides.At("update").(*value.Dict)
	return cmp.Or(checkOverrides(overrides), w.Vocabulary.CheckUpdateKeys(w.Pillar, given, started.Preview.Plan))
}

// withCause adds to a plan's fault what is wrong with the pillar "update", since a step that was given a bad value cannot name its key.
func (w World) withCause(fault error, started *proto.RunStarted) error {
	if cause := w.checkNewRun(started); cause != nil {
		return fmt.Errorf("%w; %w", fault, cause)
	}
	return fault
}

// checkResumedRun is checkNewRun for the keys that come from files, since --pillar can no longer be changed.
func (w World) checkResumedRun(started *proto.RunStarted) error {
	given, _ := wire.DecodeDict(started.Request.Pillar).At("update").(*value.Dict)
	section, _ := w.Pillar.At("update").(*value.Dict)
	section = section.Clone()
	for key := range given.All() {
		section.Delete(key)
	}
	pillar := w.Pillar.Clone()
	pillar.Set("update", section)
	return w.Vocabulary.CheckUpdateKeys(pillar, nil, started.Preview.Plan)
}

// checkOverrides refuses a --pillar whose key is a slip for one that steers the run.
func checkOverrides(overrides *value.Dict) error {
	for written := range overrides.All() {
		key := value.Str(written)
		first, _, _ := strings.Cut(key, ".")
		near := suggest.Nearest(first, []string{"release", "releases", "update", "migrations"})
		if near != "" && near != key && max(len(first)-len(near), len(near)-len(first)) <= 1 {
			return fmt.Errorf("--pillar has the key %q; did you mean %q? A colon leads to the keys under it", key, near)
		}
	}
	return nil
}
