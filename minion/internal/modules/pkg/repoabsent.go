package pkg

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

type repoAbsentArgs struct {
	Name    string   `arg:"name,required" doc:"apt: the line, as in sources.list, or ppa:OWNER/NAME. dnf and zypper: the repository's ID."`
	PPA     string   `arg:"ppa" doc:"apt: a PPA, as OWNER/NAME."`
	KeyIDs  []string `arg:"keyid" doc:"apt: keys to take out of trusted.gpg and trusted.gpg.d when the repository is removed."`
	PPAKey  bool     `arg:"keyid_ppa" doc:"apt: likewise the PPA's key, which Launchpad is asked for."`
	File    string   `arg:"file" doc:"Has no effect: it is removed from every file that has it."`
	Refresh bool     `arg:"refresh|refresh_db" doc:"Has no effect: the package lists are fetched again when a state next needs them."`
}

func repoAbsent(ctx context.Context, env *function.Env, args repoAbsentArgs) (state.Change, error) {
	m, err := managerFor(env)
	if err != nil {
		return state.Change{}, err
	}
	var edits rewrites
	switch {
	case (packages{manager: m}).isApt():
		edits, err = args.aptRemovals(ctx, env)
	case args.PPA != "" || args.KeyIDs != nil || args.PPAKey:
		err = errors.New("ppa, keyid and keyid_ppa are only for apt")
	default:
		edits, err = removals(filesMatching(m.repositories()...), func(_, text string) string { return withoutSection(text, args.Name) })
	}
	if err != nil || len(edits) == 0 {
		return state.None("The repository %s is not there", args.Name), err
	}
	return state.Change{
		Summary: "remove the repository " + args.Name,
		Changes: value.NewDict("repo", args.Name),
		Undo:    edits.subjects(),
		Apply:   func(context.Context, *state.Outcome) error { return edits.write(env.Secrets) },
	}, nil
}

// removals returns the edits for the files of which without leaves something out.
func removals(files []string, without func(file, text string) string) (rewrites, error) {
	edits := rewrites{}
	for _, file := range files {
		text, err := disk.Read(file)
		if err != nil {
			return edits, err
		}
		if rest := without(file, text); rest != text {
			edits[file] = rest
		}
	}
	return edits, nil
}

func (a repoAbsentArgs) aptRemovals(ctx context.Context, env *function.Env) (rewrites, error) {
	archive, err := namedPPA(env, a.Name, a.PPA)
	if archive != nil {
		a.Name, err = archive.line(env, "")
	} else if a.PPAKey {
		err = errors.Join(err, errors.New("keyid_ppa needs a PPA"))
	}
	if err != nil {
		return nil, err
	}
	unwanted, err := wantedSource(repoArgs{Name: a.Name})
	if err != nil {
		return nil, err
	}
	edits, err := removals(aptSourceFiles(), func(file, text string) string {
		if sources := unwanted; archive != nil { // add-apt-repository writes both kinds.
			sources.kind = "deb-src"
			text = withoutRepository(file, text, sources)
		}
		return withoutRepository(file, text, unwanted)
	})
	if err != nil || len(edits) == 0 {
		return nil, err
	}
	ids, err := a.unwantedKeys(ctx, env, archive)
	if err != nil {
		return nil, err
	}
	keyrings := filesMatching("/etc/apt/trusted.gpg", aptTrustedFolder+"/*.gpg", aptTrustedFolder+"/*.asc")
	if archive != nil {
		keyrings = append(keyrings, archive.keyring())
	}
	trimmed, err := removals(keyrings, func(file, text string) string { return withoutKeys(text, filepath.Ext(file) == ".asc", ids) })
	maps.Copy(edits, trimmed)
	return edits, err
}

// unwantedKeys returns the ends of their fingerprints.
func (a repoAbsentArgs) unwantedKeys(ctx context.Context, env *function.Env, archive *ppa) ([]string, error) {
	ids, err := keyIDs(a.KeyIDs)
	if err != nil || !a.PPAKey {
		return ids, err
	}
	armored, err := archive.key(ctx, env)
	if err != nil {
		return nil, err
	}
	keys, err := splitKeys(armored)
	for _, key := range keys {
		ids = append(ids, key.fingerprint())
	}
	return ids, err
}

// fingerprint is that of a key of version 4, which is the one that repositories have.
func (k signingKey) fingerprint() string {
	header := []byte{0x99, byte(len(k.primary) >> 8), byte(len(k.primary))}
	return fmt.Sprintf("%X", sha1.Sum(append(header, k.primary...)))
}

func withoutKeys(keyring string, armored bool, ids []string) string {
	keys, _ := splitKeys(keyring) // What we cannot read, apt does not trust either.
	kept := slices.DeleteFunc(slices.Clone(keys), func(key signingKey) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return strings.HasSuffix(key.fingerprint(), id) })
	})
	if len(kept) == len(keys) {
		return keyring
	}
	var rest signingKey
	for _, key := range kept {
		rest.packets += key.packets
	}
	if armored && len(kept) > 0 {
		return rest.armor()
	}
	return rest.packets
}
