package content

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/master/internal/git"
	"orch/proto"
)

const staleAdvice = "Try again, or add --stale to use the commit that the master fetched last"

// layer is a folder on disk, or else one of a commit.
type layer struct {
	folder    string
	committed *git.Tree
	// barred is why its files must not be read, if they must not.
	barred error
}

// stack is the layers of one tree, of which the first wins, or why they cannot be had.
type stack struct {
	layers []layer
	err    error
	// named is set if some are those of one environment, other than base.
	named bool
}

// selection is what the trees of one environment are made of.
type selection struct {
	environment    *proto.Environment // nil where there can be none but base
	states, pillar stack
	commits        []*proto.Commit
}

// selector makes a selection.
type selector struct {
	selection
	trees *Trees
	// hear waits for a remote, and says why its mirror may be out of date.
	hear func(*git.Mirror) error
	// takesStale is set if that is no reason to do without it.
	takesStale bool
	// distrust is why the pillar's environment gets no secrets, if it does not.
	distrust error
	// held keeps each mirror at one moment, so that states and pillar from one branch are from one commit.
	held map[*git.Mirror]*git.Refs
}

// lastFetched returns base as the mirrors have it, and asks no remote.
func (t *Trees) lastFetched() selection {
	s := selector{trees: t, hear: func(*git.Mirror) error { return nil }, held: map[*git.Mirror]*git.Refs{}}
	return s.choose(environment.Choice{}.For(""))
}

func (s selector) choose(env *proto.Environment) selection {
	all := s.trees.places()
	if !all.plain() {
		s.environment = env
	}
	inStates, statesErr := s.has(all.states, env.States)
	inPillar, pillarErr := s.has(all.pillar, env.Pillar)
	var unknown error
	if !inPillar && pillarErr == nil && env.Pillar != env.States {
		unknown = s.noSuch("pillar environment", env.Pillar, all.pillar)
	} else if !inStates && statesErr == nil && pillarErr == nil && (!inPillar || env.Pillar != env.States) {
		unknown = s.noSuch("environment", env.States, slices.Concat(all.states, all.pillar))
	}
	s.states.err, s.pillar.err = cmp.Or(unknown, statesErr), cmp.Or(unknown, pillarErr)
	// A tree that lacks the environment stays as it is in base.
	if s.states.err == nil {
		s.states = s.stack("states", all.states, nameOrBase(env.States, inStates), all.pillar)
	}
	if s.pillar.err == nil {
		s.pillar = s.stack("pillar", all.pillar, nameOrBase(env.Pillar, inPillar), nil)
	}
	return s.selection
}

func nameOrBase(name string, exists bool) string {
	if exists {
		return name
	}
	return environment.Base
}

func (s *selector) refs(mirror *git.Mirror) (*git.Refs, error) {
	err := s.hear(mirror)
	if s.held[mirror] == nil {
		s.held[mirror] = mirror.Refs()
	}
	switch refs := s.held[mirror]; {
	case refs == nil:
		return nil, unreadable("%s has never been fetched: %v", mirror.URL(), cmp.Or(err, errors.New("the master is still trying")))
	case err != nil && !s.takesStale:
		return nil, unreadable("%s cannot be fetched: %v\n%s", mirror.URL(), err, staleAdvice)
	default:
		return refs, nil
	}
}

func unreadable(format string, a ...any) error {
	return source.Unreadable(strings.ToValidUTF8(fmt.Sprintf(format, a...), "?"))
}

// has reports whether a place is named for an environment, or has it as a branch.
func (s *selector) has(places []place, name string) (bool, error) {
	found := name == environment.Base
	for _, p := range places {
		found = found || p.env == name
		if p.mirror == nil || p.env != "" {
			continue
		}
		refs, err := s.refs(p.mirror)
		if err != nil {
			return false, err
		}
		found = found || refs.Branch(name) != ""
	}
	return found, nil
}

func (s *selector) noSuch(what, name string, places []place) error {
	known := []string{environment.Base}
	for _, p := range places {
		if p.env != "" {
			known = append(known, p.env)
		} else if refs := s.held[p.mirror]; refs != nil {
			known = append(known, refs.Branches()...)
		}
	}
	slices.Sort(known)
	return unreadable("there is no %s %q%s", what, name,
		cmp.Or(suggest.Hint(name, known), "; one is a branch of a git+ address, or a NAME=FOLDER, in the master's states or pillar"))
}

// placesIn returns the places of an environment. Those named for it come first, and stand in for the folders that have no name.
func placesIn(places []place, name string) []place {
	var named, shared []place
	for _, p := range places {
		if p.env == name && name != environment.Base {
			named = append(named, p)
		} else if p.env == name || p.env == "" {
			shared = append(shared, p)
		}
	}
	if len(named) > 0 {
		shared = slices.DeleteFunc(shared, func(p place) bool { return p.mirror == nil })
	}
	return append(named, shared...)
}

// stack returns one tree, without the private places.
func (s *selector) stack(tree string, places []place, name string, private []place) (made stack) {
	for _, p := range placesIn(places, name) {
		made.named = made.named || p.env != "" && p.env != environment.Base
		if p.mirror == nil {
			made.layers = append(made.layers, layer{folder: p.folder, barred: s.bar(tree, p, name)})
			continue
		}
		refs, err := s.refs(p.mirror)
		if err != nil {
			return stack{err: err}
		}
		committed, commit, err := s.open(p, refs, name, private)
		if err != nil {
			return stack{err: unreadable("%s: %v", p.address, err)}
		}
		commit.Tree, commit.Stale = tree, s.hear(p.mirror) != nil
		made.layers, s.commits = append(made.layers, layer{committed: committed, barred: s.bar(tree, p, name)}), append(s.commits, commit)
	}
	return made
}

// bar keeps a pillar's branch from the places that lack it, which may hold production's secrets in the clear.
func (s *selector) bar(tree string, p place, name string) error {
	isOwn := p.env == name || p.mirror != nil && s.held[p.mirror].Branch(name) != ""
	if tree != "pillar" || name == environment.Base || isOwn || s.distrust == nil {
		return nil
	}
	return unreadable("a file of the pillar is from a folder or a repository that %s shares with base, and %v", name, s.distrust)
}

func (s *selector) open(p place, refs *git.Refs, name string, private []place) (_ *git.Tree, _ *proto.Commit, err error) {
	commit := &proto.Commit{Remote: p.address.URL, Ref: name, Hash: refs.Branch(name)}
	// A branch that is called base is not base, or whoever can push one would replace the REF.
	isBranch := commit.Hash != "" && p.env == "" && name != environment.Base
	if !isBranch {
		if commit.Ref, commit.Hash, err = refs.Resolve(p.address.Ref); err != nil {
			return nil, nil, err
		}
	}
	var hidden []string
	for _, other := range private {
		if other.mirror == nil || !other.address.SameRepository(p.address) {
			continue
		}
		theirs, _, _ := refs.Resolve(other.address.Ref) // the pillar says what is wrong with its own
		if other.address.Folder == p.address.Folder && (isBranch || theirs == commit.Ref) {
			return nil, nil, errors.New("it is also the pillar, which nodes must not read; give each a folder of its own")
		}
		hidden = append(hidden, other.address.Folder)
	}
	commit.Ref = strings.ToValidUTF8(commit.Ref, "?")
	committed, err := p.mirror.Tree(commit.Hash, p.address.Folder, hidden, s.trees.Ignore)
	return committed, commit, err
}
