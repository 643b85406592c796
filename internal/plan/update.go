package plan

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// Update is the keys of the pillar "update" that the shipped plans read.
type Update struct {
	Target        any           `arg:"tgt"`
	Domain        string        `arg:"domain"`
	RebootTimeout time.Duration `arg:"reboot_timeout"`
	Batch         Batch         `arg:"batch"`
	MaxFailures   Amount        `arg:"max_failures"`
	Canaries      Amount        `arg:"canaries"`
	Restart       string        `arg:"restart" default:"auto"`
	Services      []string      `arg:"services"`
	Hook          []string      `arg:"hook"`
	Health        []Check       `arg:"health"`
	HealthTimeout time.Duration `arg:"health_timeout"`
	Soak          time.Duration `arg:"soak"`
	OnFailure     string        `arg:"on_failure" default:"stop"`
	Window        *Hours        `arg:"window"`
}

// ReadUpdate returns the pillar "update", and refuses a value of the wrong kind.
func ReadUpdate(pillar *value.Dict, tree fs.FS) (Update, error) {
	section, isDict := pillar.At("update").(*value.Dict)
	if !isDict && pillar.At("update") != nil {
		return Update{}, fmt.Errorf(`the pillar "update" must be a dict, not %.60s`, value.Repr(pillar.At("update")))
	}
	update, err := args.Bind[Update](args.Params[Update](), nil, section)
	if err != nil {
		return Update{}, fmt.Errorf(`the pillar "update": %w`, err)
	}
	for _, key := range []string{"tgt", "domain", "services", "hook"} {
		if !holdsNames(section.At(key)) {
			return Update{}, fmt.Errorf("the pillar update:%s must hold names, not %.60s; put it in quotes if it is one", key, value.Repr(section.At(key)))
		}
	}
	for _, check := range update.Health {
		if err := check.checkCall(tree); err != nil {
			return Update{}, fmt.Errorf("the pillar update:health: %w", err)
		}
	}
	if choices := []string{"auto", "services", "system"}; !slices.Contains(choices, update.Restart) {
		return Update{}, fmt.Errorf("the pillar update:restart cannot be %q, only auto, services or system%s", update.Restart, suggest.Hint(update.Restart, choices))
	}
	return update, oneOf("the pillar update:on_failure", update.OnFailure, "stop", "rollback")
}

// holdsNames reports whether v is nothing, text or a list of texts.
func holdsNames(v any) bool {
	_, isText := v.(string)
	items, isList := value.Items(v)
	return v == nil || isText || isList && !slices.ContainsFunc(items, func(item any) bool { return item == nil || !holdsNames(item) })
}

// unreadKeys returns those of "update" that a shipped plan has no use for.
func unreadKeys(name string) []string {
	return map[string][]string{
		"orch.patch":   {"hook", "services", "on_failure"},
		"orch.reboot":  {"hook", "services", "on_failure", "restart"},
		"orch.migrate": {"hook", "tgt"},
	}[name]
}

// CheckUpdateKeys refuses a key of the pillar "update" that a plan would pass over. The pillar's files serve
// every plan, so there a key need only be for one of them; given, from --pillar, is for this run alone.
func (v *Vocabulary) CheckUpdateKeys(pillar, given *value.Dict, name string) error {
	known, unread := args.Names(args.Params[Update]()), unreadKeys(name)
	for _, extension := range v.Extensions {
		known = append(known, extension.UpdateKeys...)
	}
	section, _ := pillar.At("update").(*value.Dict)
	for written := range section.All() {
		if key := value.Str(written); !slices.Contains(known, key) {
			remedy := cmp.Or(suggest.Hint(key, known), ", which no plan of orch reads; keep data of your own under another name")
			return fmt.Errorf(`the pillar "update" has a key %q%s`, key, remedy)
		}
	}
	for _, extension := range v.Extensions {
		if extension.CheckUpdate == nil {
			continue
		}
		further, err := extension.CheckUpdate(pillar, given, name)
		if err != nil {
			return err
		}
		unread = append(unread, further...)
	}
	doneAnyway := map[string]any{"restart": "system", "on_failure": "stop"}
	for _, key := range unread {
		if wish := given.At(key); wish != nil && wish != doneAnyway[key] {
			return fmt.Errorf("the plan %s has no use for --pillar update:%s; leave it out", strings.TrimPrefix(name, "orch."), key)
		}
	}
	return nil
}
