package migration

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

func skipList(pillar *value.Dict) ([]string, error) {
	section, isDict := pillar.At("migrations").(*value.Dict)
	if !isDict && pillar.At("migrations") != nil {
		return nil, errors.New(`the pillar "migrations" must be a dict, such as {skip: [v1-v2]}`)
	}
	type settings struct {
		Skip []string `arg:"skip"`
	}
	bound, err := args.Bind[settings](args.Params[settings](), nil, section)
	if err != nil {
		return nil, fmt.Errorf("the pillar migrations:skip must be a list of names: %w", err)
	}
	return bound.Skip, nil
}

// checkSkips refuses a name that skips nothing, since the migration that was meant would run.
func checkSkips(skip, names []string) error {
	for _, name := range skip {
		if !slices.Contains(names, name) {
			return fmt.Errorf("the pillar migrations:skip names %q, and there is no such folder in %s/%s", name, Dir, suggest.Hint(name, names))
		}
	}
	return nil
}

// checkSection refuses a key of the pillar "migrations" that is for no migration. That of a range may outlast its folder.
func checkSection(pillar *value.Dict, releases Releases, names []string, found []*Migration) error {
	known := append([]string{"skip"}, names...)
	for _, m := range found {
		if wish, inSection := strings.CutPrefix(m.IfPillar, "migrations:"); inSection {
			key, _, _ := strings.Cut(wish, ":")
			known = append(known, key)
		}
	}
	section, _ := pillar.At("migrations").(*value.Dict)
	for written := range section.All() {
		key := value.Str(written)
		if _, _, isRange := releases.split(key); !isRange && !slices.Contains(known, key) {
			return fmt.Errorf(`the pillar "migrations" has a key %q, which is neither skip nor the name of a migration%s`, key, suggest.Hint(key, known))
		}
	}
	return nil
}
