package beacon

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"orch/internal/salt/function/args"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

const (
	filesInterval    = time.Second
	defaultInterval  = 10 * time.Second
	shortestInterval = 100 * time.Millisecond
)

type options struct {
	Kind     string        `arg:"beacon_module"`
	Enabled  bool          `arg:"enabled" default:"true"`
	Interval time.Duration `arg:"interval"`
	Quiet    bool          `arg:"disable_during_state_run"`
	OnChange bool          `arg:"onchangeonly" default:"true"`
	Rest     *value.Dict   `arg:"**kwargs"`
}

// parse reads a file in Salt's shape. A beacon that is broken does not stop the others.
func parse(file, text string, node Node) (beacons []*beacon, faults []error) {
	document, err := saltyaml.Parse(text)
	if fault, ok := errors.AsType[*saltyaml.Error](err); ok {
		return nil, []error{source.At(file, text, fault.Line).Errorf("%s", fault.Message)}
	}
	top, _ := document.Value.(*value.Dict)
	entries, isDict := top.At("beacons").(*value.Dict)
	if document.Value != nil && (top.Len() != 1 || !top.Has("beacons") || !isDict && top.At("beacons") != nil) {
		return nil, []error{source.At(file, text, document.Root.Line).Errorf("want the one key beacons, with a name under it for each")}
	}
	for i, name := range entries.Keys() {
		if b, err := newBeacon(value.Str(name), entries.At(name), node); err != nil {
			faults = append(faults, source.At(file, text, document.Root.Child(0).Child(i).Line).Errorf("the beacon %s: %w", value.Str(name), err))
		} else if b != nil {
			beacons = append(beacons, b)
		}
	}
	return beacons, faults
}

// newBeacon returns nil for one that is not enabled.
func newBeacon(name string, written any, node Node) (*beacon, error) {
	if err := target.ValidateRole(name); err != nil {
		return nil, fmt.Errorf("it is named like a role: %w", err)
	}
	o, err := bind[options](written)
	if err != nil {
		return nil, err
	}
	b := &beacon{name: name, interval: max(cmp.Or(o.Interval, defaultInterval), shortestInterval), quiet: o.Quiet}
	switch kind := cmp.Or(o.Kind, name); kind {
	case "inotify":
		b.files, err = newWatcher(o.Rest)
		b.look, b.interval = b.files.look, max(cmp.Or(o.Interval, filesInterval), shortestInterval)
	case "service":
		b.look, err = services(o, node)
	case "diskusage":
		b.look, err = disks(o)
	case "reboot_required":
		b.look, err = reboot(o, node)
	default:
		err = fmt.Errorf("the kinds are inotify, service, diskusage and reboot_required%s", suggest.Hint(kind, []string{"inotify", "service", "diskusage", "reboot_required"}))
	}
	if err != nil || !o.Enabled {
		return nil, err
	}
	return b, nil
}

// bind fills a struct, as package args describes, from a dict or a list of dicts.
func bind[A any](written any) (bound A, err error) {
	positional, keywords := args.Split(written)
	params := args.Params[A]()
	if len(positional) > 0 {
		return bound, fmt.Errorf(`want settings such as "- interval: 5", not %.60s`, value.Repr(positional[0]))
	} else if unknown := args.Unknown(params, keywords); len(unknown) > 0 {
		return bound, fmt.Errorf("there is no setting %q%s", unknown[0], suggest.Hint(unknown[0], append(args.Names(params), args.Names(args.Params[options]())...)))
	}
	return args.Bind[A](params, nil, keywords)
}
