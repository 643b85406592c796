package preflight

import (
	"cmp"
	"errors"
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

// clusterUpdatePillar is the further keys that they read where the pillar has "kubernetes".
type clusterUpdatePillar struct {
	Strategy             string        `arg:"strategy" default:"upgrade"`
	Replace              *value.Dict   `arg:"replace"`
	DrainTimeout         time.Duration `arg:"drain_timeout"`
	ForceDrain           bool          `arg:"force_drain"`
	AllowAttachedVolumes bool          `arg:"allow_attached_volumes"`
	ReadyTimeout         time.Duration `arg:"ready_timeout"`
	AddonsTimeout        time.Duration `arg:"addons_timeout"`
	Snapshots            int           `arg:"snapshots"`
	RenewDays            int           `arg:"renew_days"`
}

// unread returns the keys of "update" that a shipped plan has no use for.
func unread(name string, section *value.Dict) []string {
	onlyUpdate := []string{"hook", "strategy", "replace", "snapshots", "addons_timeout"}
	switch {
	case name == "orch.patch":
		return append(onlyUpdate, "services")
	case name == "orch.reboot":
		return append(onlyUpdate, "services", "restart")
	case name == "orch.migrate":
		return append(onlyUpdate, "tgt", "renew_days")
	case name == "orch.update" && section.At("strategy") == "replace":
		return []string{"hook", "services", "restart", "reboot_timeout"}
	}
	return nil
}

// checkUpdateKeys refuses a key that would be passed over. The pillar's files serve every plan, so
// there a key need only be for one of them; --pillar is for this run alone.
func checkUpdateKeys(pillar, given *value.Dict, name string) error {
	section, _ := pillar.At("update").(*value.Dict)
	isCluster := value.Truthy(pillar.At("kubernetes"))
	general, forCluster := args.Params[updatePillar](), args.Params[clusterUpdatePillar]()
	all := slices.Concat(general, forCluster)
	if unknown := args.Unknown(all, section); len(unknown) > 0 {
		remedy := cmp.Or(suggest.Hint(unknown[0], args.Names(all)), ", which no plan of orch reads; keep data of your own under another name")
		return fmt.Errorf(`the pillar "update" has a key %q%s`, unknown[0], remedy)
	}
	for _, key := range args.Names(forCluster) {
		if v := section.At(key); v != nil && !isCluster && (key != "strategy" || v != "upgrade") {
			return fmt.Errorf(`the pillar update:%s is for Kubernetes, and the run's pillar has no "kubernetes"; take the key out, or give that pillar to '*'`, key)
		}
	}
	for _, key := range unread(name, section) {
		switch {
		case name == "orch.update" && (given.At(key) != nil || (key == "hook" || key == "services") && value.Truthy(section.At(key))):
			return fmt.Errorf("an update that replaces machines has no use for the pillar update:%s; take it out, or run with --pillar update:%[1]s=None", key)
		case name == "orch.reboot" && key == "restart" && given.At(key) == "system":
		case given.At(key) != nil:
			return fmt.Errorf("the plan %s has no use for --pillar update:%s; leave it out", strings.TrimPrefix(name, "orch."), key)
		}
	}
	return nil
}

// checkNewRun refuses the keys that a run would pass over.
func checkNewRun(pillar *value.Dict, started *proto.RunStarted) error {
	overrides := wire.DecodeDict(started.Request.Pillar)
	given, _ := overrides.At("update").(*value.Dict)
	return cmp.Or(checkOverrides(overrides), checkUpdateKeys(pillar, given, started.Preview.Plan))
}

// checkResumedRun is checkNewRun for the keys that come from files, since --pillar can no longer be changed.
func checkResumedRun(pillar *value.Dict, started *proto.RunStarted) error {
	given, _ := wire.DecodeDict(started.Request.Pillar).At("update").(*value.Dict)
	section, _ := pillar.At("update").(*value.Dict)
	section = section.Clone()
	for key := range given.All() {
		section.Delete(key)
	}
	return checkUpdateKeys(value.NewDict("update", section, "kubernetes", pillar.At("kubernetes")), nil, started.Preview.Plan)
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
	isCluster := value.Truthy(pillar.At("kubernetes"))
	bound, err := args.Bind[updatePillar](args.Params[updatePillar](), nil, section)
	if err == nil && isCluster {
		err = checkClusterKeys(section)
	}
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

func checkClusterKeys(section *value.Dict) error {
	bound, err := args.Bind[clusterUpdatePillar](args.Params[clusterUpdatePillar](), nil, section)
	switch strategies := []string{"upgrade", "replace"}; {
	case err != nil:
		return err
	case bound.RenewDays < 0:
		return errors.New("renew_days is how long before its end a certificate is renewed, and cannot be negative")
	case !slices.Contains(strategies, bound.Strategy):
		return fmt.Errorf("strategy cannot be %q, only upgrade or replace%s", bound.Strategy, suggest.Hint(bound.Strategy, strategies))
	}
	return nil
}
