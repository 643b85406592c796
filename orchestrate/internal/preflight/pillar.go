package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/plan"
	"orch/internal/rpc/wire"
	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
	"orch/proto"
)

// updatePillar is the keys of the pillar "update" that the shipped plans read.
type updatePillar struct {
	Target        any           `arg:"tgt"`
	Domain        string        `arg:"domain"`
	RebootTimeout time.Duration `arg:"reboot_timeout"`
	Batch         plan.Batch    `arg:"batch"`
	MaxFailures   plan.Amount   `arg:"max_failures"`
	Canaries      plan.Amount   `arg:"canaries"`
	Restart       string        `arg:"restart" default:"auto"`
	Services      []string      `arg:"services"`
	Hook          []string      `arg:"hook"`
}

// unreadKeys returns those of "update" that a shipped plan has no use for.
func unreadKeys(name string) []string {
	return map[string][]string{
		"orch.patch":   {"hook", "services"},
		"orch.reboot":  {"hook", "services", "restart"},
		"orch.migrate": {"hook", "tgt"},
	}[name]
}

// checkUpdateKeys refuses a key that would be passed over. The pillar's files serve every plan, so
// there a key need only be for one of them; --pillar is for this run alone.
func (w World) checkUpdateKeys(pillar, given *value.Dict, name string) error {
	known, unread := args.Names(args.Params[updatePillar]()), unreadKeys(name)
	for _, extension := range w.Vocabulary.Extensions {
		known = append(known, extension.UpdateKeys...)
	}
	section, _ := pillar.At("update").(*value.Dict)
	for written := range section.All() {
		if key := value.Str(written); !slices.Contains(known, key) {
			remedy := cmp.Or(suggest.Hint(key, known), ", which no plan of orch reads; keep data of your own under another name")
			return fmt.Errorf(`the pillar "update" has a key %q%s`, key, remedy)
		}
	}
	for _, extension := range w.Vocabulary.Extensions {
		if extension.CheckUpdate == nil {
			continue
		}
		further, err := extension.CheckUpdate(pillar, given, name)
		if err != nil {
			return err
		}
		unread = append(unread, further...)
	}
	for _, key := range unread {
		if v := given.At(key); v != nil && (key != "restart" || v != "system") {
			return fmt.Errorf("the plan %s has no use for --pillar update:%s; leave it out", strings.TrimPrefix(name, "orch."), key)
		}
	}
	return nil
}

// checkNewRun refuses the keys that a run would pass over.
func (w World) checkNewRun(started *proto.RunStarted) error {
	overrides := wire.DecodeDict(started.Request.Pillar)
	given, _ := overrides.At("update").(*value.Dict)
	return cmp.Or(checkOverrides(overrides), w.checkUpdateKeys(w.Pillar, given, started.Preview.Plan))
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
	return w.checkUpdateKeys(pillar, nil, started.Preview.Plan)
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

// checkUpdatePillar refuses a value of the wrong kind.
func checkUpdatePillar(pillar *value.Dict) (restart string, err error) {
	section, isDict := pillar.At("update").(*value.Dict)
	if !isDict && pillar.At("update") != nil {
		return "", fmt.Errorf(`the pillar "update" must be a dict, not %.60s`, value.Repr(pillar.At("update")))
	}
	bound, err := args.Bind[updatePillar](args.Params[updatePillar](), nil, section)
	if err != nil {
		return "", fmt.Errorf(`the pillar "update": %w`, err)
	}
	for _, key := range []string{"tgt", "domain", "services", "hook"} {
		if !holdsNames(section.At(key)) {
			return "", fmt.Errorf("the pillar update:%s must hold names, not %.60s; put it in quotes if it is one", key, value.Repr(section.At(key)))
		}
	}
	if choices := []string{"auto", "services", "system"}; !slices.Contains(choices, bound.Restart) {
		return "", fmt.Errorf("the pillar update:restart cannot be %q, only auto, services or system%s", bound.Restart, suggest.Hint(bound.Restart, choices))
	}
	return bound.Restart, nil
}

// holdsNames reports whether v is nothing, text or a list of texts.
func holdsNames(v any) bool {
	_, isText := v.(string)
	items, isList := value.Items(v)
	return v == nil || isText || isList && !slices.ContainsFunc(items, func(item any) bool { return item == nil || !holdsNames(item) })
}
