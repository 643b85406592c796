package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

const pillarUsage = "override a pillar key, as `KEY=VALUE`; a:b=1 nests, and '!secret x' is masked; may be repeated"

// parsePillar reads the values of --pillar.
func parsePillar(settings []string) (pillar *value.Dict, secrets []string, err error) {
	pillar = value.NewDict()
	for _, setting := range settings {
		path, text, found := strings.Cut(setting, "=")
		if !found || path == "" || strings.HasPrefix(path, "{") {
			return nil, nil, fmt.Errorf("--pillar takes KEY=VALUE, such as update:batch=2, not %.60q", setting)
		}
		// This is what is left of `--pillar $UNSET test=True`.
		if setting == "test=True" {
			return nil, nil, errors.New("--pillar test=True would make real changes; for a test give --test, and for that pillar key write test=true")
		}
		v, marked, err := saltyaml.ParseSecretArg(text)
		if err != nil {
			return nil, nil, fmt.Errorf("--pillar %s: %w", path, err)
		}
		keys := strings.Split(path, ":")
		if _, isText := v.(string); !isText && v != nil && saltyaml.NamesReleases(keys...) {
			v, _ = saltyaml.LoadNames(text) // it has just been loaded
		}
		for _, key := range slices.Backward(keys) {
			v = value.NewDict(key, v)
		}
		value.Merge(pillar, v.(*value.Dict), false)
		secrets = append(secrets, marked...)
	}
	return pillar, secrets, nil
}
