package stores

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

const mostPaths = 256

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{minion\}|\{pillar((?:\[[^\[\]{}]+\])+)\}`) })

// VaultPillar returns what an external pillar of that kind has for env's node. A path that is the same for all must be there.
func (s *Stores) VaultPillar(ctx context.Context, e External, env *function.Env) (*value.Dict, error) {
	paths, err := expand(e.vault.path, env)
	if err != nil {
		return nil, err
	}
	merged := value.NewDict()
	for _, path := range paths {
		data, err := s.Vault(ctx, path, false)
		if errors.Is(err, function.ErrNoSecret) && path != e.vault.path {
			continue
		} else if err != nil {
			return nil, err
		}
		value.Merge(merged, data, e.vault.MergeLists)
	}
	if e.vault.NestingKey != "" && merged.Len() > 0 {
		return value.NewDict(e.vault.NestingKey, merged), nil
	}
	return merged, nil
}

// expand returns a path for each item of a pillar that is a list, and none for one that is not there.
func expand(pattern string, env *function.Env) (paths []string, _ error) {
	at := placeholder().FindStringSubmatchIndex(pattern)
	if at == nil {
		return []string{pattern}, nil
	}
	words := []any{env.ID}
	if at[2] >= 0 {
		found, _ := value.Lookup(env.Pillar, strings.Trim(pattern[at[2]:at[3]], "[]"), "][")
		words = wordsOf(found)
	}
	tails, err := expand(pattern[at[1]:], env)
	if err != nil {
		return nil, err
	} else if len(words)*len(tails) > mostPaths {
		return nil, fmt.Errorf("%s stands for more than the limit of %d paths", pattern, mostPaths)
	}
	for _, word := range words {
		if env.Reported.Has(word) {
			return nil, fmt.Errorf("%s: %w", pattern[at[0]:at[1]], function.ErrReportedSecret)
		}
		for _, tail := range tails {
			paths = append(paths, pattern[:at[0]]+value.Str(word)+tail)
		}
	}
	return paths, nil
}

func wordsOf(v any) []any {
	if items, isList := value.Items(v); isList || v == nil {
		return items
	} else if dict, isDict := v.(*value.Dict); isDict {
		return dict.Keys()
	}
	return []any{v}
}
