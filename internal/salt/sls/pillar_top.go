package sls

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sort"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

const untrustedGrain = "because a node can set it to anything; match its ID or role, or add the grain to the master's harmless-grains setting"

// top returns the entries of the top file that match the node.
func (o PillarOptions) top(ctx context.Context, env *function.Env) ([]TopEntry, error) {
	allowed := append([]string{"id", "roles", "cluster"}, o.HarmlessGrains...)
	narrow := env
	if o.Restrict {
		narrow = withOnlyGrains(env, allowed)
	}
	r := readTop(ctx, narrow)
	if len(r.errs)+len(r.done) == 0 {
		return nil, checkUnused(env.Files)
	}
	if len(r.errs) > 0 && o.Restrict && !source.IsUnreadable(r.errs[0]) {
		r.errs = append(r.errs, errors.New("the pillar's top file sees only id, roles, cluster and the grains in the master's harmless-grains setting"))
	}
	if len(r.errs) > 0 {
		return nil, errors.Join(r.errs...)
	}
	for _, entry := range r.entries {
		if entry.Target.UsesPillar() && env.Pillar.Len() == 0 {
			return nil, entry.Position.Errorf("the pillar's top file cannot match on pillar, since there is none yet; match an ID or a role")
		}
		for _, key := range entry.Target.GrainKeys() {
			if o.Restrict && !slices.Contains(allowed, key) {
				return nil, entry.Position.Errorf("the pillar's top file may not match the grain %q, %s", key, untrustedGrain)
			}
		}
	}
	entries, err := matching(r.entries, narrow)
	if err != nil || !o.Restrict || !r.templated {
		return entries, err
	}
	return entries, checkHiddenGrains(ctx, env, allowed, entries)
}

// checkUnused refuses a pillar that has files and no top file, since every node would go without them.
func checkUnused(files fs.FS) error {
	names, unlisted := list(files)
	if len(names)+len(unlisted) == 0 {
		return nil
	}
	return source.Position{File: topFile}.Errorf("it is not there, so no node gets any of the pillar's files; add one, as in \"base: {'*': [NAME]}\"")
}

func withOnlyGrains(env *function.Env, names []string) *function.Env {
	narrow := *env
	narrow.Grains, narrow.Memo = value.NewDict(), &sync.Map{}
	for _, name := range names {
		if v, found := env.Grains.Get(name); found {
			narrow.Grains.Set(name, value.DeepCopy(v))
		}
	}
	narrow.Grains.Set("id", env.ID)
	return &narrow
}

// checkHiddenGrains refuses a top file whose Jinja takes a grain that is hidden from it for one that the node lacks.
// However it reads that grain, it would give the node other files if it could see it.
func checkHiddenGrains(ctx context.Context, env *function.Env, allowed []string, given []TopEntry) error {
	var hidden []string
	for key := range env.Grains.All() {
		if name := value.Str(key); !slices.Contains(allowed, name) {
			hidden = append(hidden, name)
		}
	}
	differsUpTo := func(last int) bool {
		wider := withOnlyGrains(env, slices.Concat(allowed, hidden[:last+1]))
		entries, err := ReadTop(ctx, wider)
		if err == nil {
			entries, err = matching(entries, wider)
		}
		return err != nil || !slices.Equal(namesOf(entries), namesOf(given))
	}
	if len(hidden) == 0 || !differsUpTo(len(hidden)-1) {
		return nil
	}
	culprit := hidden[sort.Search(len(hidden)-1, differsUpTo)]
	return fmt.Errorf("%s: the pillar's top file may not read the grain %.80q, %s", topFile, culprit, untrustedGrain)
}

func namesOf(entries []TopEntry) (names []string) {
	for _, entry := range entries {
		for _, name := range entry.Names {
			names = append(names, name.Name)
		}
	}
	return names
}
