package planning

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// updatePillar is the further keys of "update" that the shipped plans read where the pillar has "kubernetes".
type updatePillar struct {
	Strategy             string        `arg:"strategy" default:"upgrade"`
	Replace              *value.Dict   `arg:"replace"`
	DrainTimeout         time.Duration `arg:"drain_timeout"`
	ForceDrain           bool          `arg:"force_drain"`
	AllowAttachedVolumes bool          `arg:"allow_attached_volumes"`
	ReadyTimeout         time.Duration `arg:"ready_timeout"`
	AddonsTimeout        time.Duration `arg:"addons_timeout"`
	Snapshots            int           `arg:"snapshots"`
	SnapshotCopies       []string      `arg:"snapshot_copies"`
	RenewDays            int           `arg:"renew_days"`
}

func checkUpdate(pillar, given *value.Dict, plan string) (unread []string, err error) {
	section, _ := pillar.At("update").(*value.Dict)
	for _, key := range args.Names(args.Params[updatePillar]()) {
		if v := section.At(key); v != nil && !value.Truthy(pillar.At("kubernetes")) && (key != "strategy" || v != "upgrade") {
			return nil, fmt.Errorf(`the pillar update:%s is for Kubernetes, and the run's pillar has no "kubernetes"; take the key out, or give that pillar to '*'`, key)
		}
	}
	if err := checkValues(section); err != nil {
		return nil, fmt.Errorf(`the pillar "update": %w`, err)
	}
	switch onlyUpdate := []string{"strategy", "replace", "snapshots", "snapshot_copies", "addons_timeout"}; {
	case plan == "orch.patch" || plan == "orch.reboot":
		return onlyUpdate, nil
	case plan == "orch.reconfigure":
		return append(onlyUpdate, "renew_days", "drain_timeout", "force_drain", "allow_attached_volumes",
			"hook", "services", "restart", "reboot_timeout", "max_failures", "soak", "on_failure"), nil
	case plan == "orch.migrate":
		return append(onlyUpdate, "renew_days"), nil
	case plan != "orch.update" || section.At("strategy") != "replace":
		return nil, nil
	}
	for _, key := range []string{"hook", "services", "restart", "reboot_timeout"} {
		if given.At(key) != nil || (key == "hook" || key == "services") && value.Truthy(section.At(key)) {
			return nil, fmt.Errorf("an update that replaces machines has no use for the pillar update:%s; take it out, or run with --pillar update:%[1]s=None", key)
		}
	}
	var undoing struct {
		Soak      time.Duration `arg:"soak"`
		OnFailure string        `arg:"on_failure"`
	}
	_ = args.Fill(&undoing, args.ParamsOf(&undoing), nil, section) // the core refuses a bad value
	if undoing.Soak > 0 || undoing.OnFailure == "rollback" {
		return nil, errors.New("an update that replaces machines can neither soak nor roll back; run it with --pillar update:soak=0 --pillar update:on_failure=stop")
	}
	return nil, nil
}

func checkValues(section *value.Dict) error {
	bound, err := args.Bind[updatePillar](args.Params[updatePillar](), nil, section)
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

// differingContents compares what the master reads of each release. The rest is for states, which see their node's own.
func differingContents(run, own *value.Dict) string {
	if !value.Truthy(run.At("kubernetes")) {
		return ""
	}
	releases, _ := run.At("releases").(*value.Dict)
	its, _ := own.At("releases").(*value.Dict)
	for name, held := range releases.All() {
		wanted, _ := held.(*value.Dict)
		has, _ := its.At(name).(*value.Dict)
		for _, key := range []string{"kubernetes", "containerd", "pod_network_manifest", "addons", "rbac"} {
			if !value.Equal(wanted.At(key), has.At(key)) {
				return "releases:" + value.Str(name) + ":" + key
			}
		}
	}
	return ""
}

func adoption(grains *value.Dict) string {
	if !grains.Has("kubernetes_node") {
		return ""
	}
	return "check and record the one that they run, with: orchctl run adopt --pillar release=NAME"
}
