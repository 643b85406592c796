package target

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"orch/internal/salt/glob"
	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
)

func (p *parser) term(t token) (predicate, error) {
	switch t.kind {
	case 0:
		return p.word(t.text)
	case 'G', 'P':
		path, err := newPath(t.pattern, t.delimiter, t.kind == 'P')
		if err != nil {
			return nil, err
		}
		p.readsGrains(path[0].key)
		if path[0].key == "id" {
			return idGrain(path, t.kind == 'P'), nil
		}
		return p.indexed(placeOf(t), path.below), nil
	case 'I', 'J':
		path, err := newPath(t.pattern, t.delimiter, t.kind == 'J')
		p.expr.usesPillar = true
		p.expr.excludesByFacts = p.expr.excludesByFacts || p.negated
		return p.indexed(placeOf(t), path.below), err
	case 'L':
		ids := map[string]bool{}
		for id := range strings.SplitSeq(t.pattern, ",") {
			id = strings.TrimSpace(id)
			ids[id] = true
			p.lists(id)
		}
		return func(n *trial) bool { return ids[n.ID] }, nil
	case 'E':
		matches, err := regex(t.pattern, 0)
		return func(n *trial) bool { return matches(n, n.ID) }, err
	case 'S':
		subnet, err := parseSubnet(t.pattern)
		p.readsGrains("ipv4", "ipv6")
		return func(n *trial) bool { return inSubnet(n.Node, subnet) }, err
	case 'N':
		return p.group(t.pattern)
	}
	return nil, fmt.Errorf("%q is not a kind of match; the kinds are G@, P@, I@, J@, L@, E@, S@ and N@", t.text[:2])
}

// idGrain ignores case as for any grain, unless the node could have chosen W1 to pass for w1.
func idGrain(path path, isRegex bool) predicate {
	exactly := func(_ *trial, id string) bool { return glob.Match(path[1].rest, id) }
	if isRegex {
		exactly, _ = regex(path[1].rest, 0) // one that does not compile matches nothing
	}
	return func(n *trial) bool {
		matched := path.below(n, n.Grains)
		if matched && n.SelfNamed && !exactly(n, n.ID) {
			n.undecided = fmt.Errorf("the node chose its ID itself, in another case; if it is meant, run `orchctl keys accept %s`", n.ID)
		}
		return matched
	}
}

func (p *parser) readsGrains(keys ...string) {
	p.expr.grainKeys = append(p.expr.grainKeys, keys...)
	if p.negated && !IsAssigned(keys[0]) {
		p.expr.excludesByFacts = true
	}
}

func (p *parser) lists(id string) {
	switch {
	case id == "":
	case p.negated:
		p.expr.excludedIDs = append(p.expr.excludedIDs, id)
	case len(p.within) == 0:
		p.expr.listed = append(p.expr.listed, id)
	}
}

// word is a term without a prefix: a glob on the ID, or else a role or an ID.
func (p *parser) word(word string) (predicate, error) {
	switch {
	case strings.Contains(word, "@"):
		return nil, errors.New(`an "@" follows one letter, as in G@os:Debian`)
	case strings.Contains(word, ","):
		return nil, fmt.Errorf("a list of IDs is written L@%.60s", word)
	case strings.LastIndex(word, "[") > strings.LastIndex(word, "]"):
		return nil, errors.New(`a "[" is never closed`)
	case glob.IsPattern(word):
		return func(n *trial) bool { return glob.Match(word, n.ID) }, nil
	}
	p.expr.words = append(p.expr.words, word)
	if p.negated {
		p.expr.excludedWords = append(p.expr.excludedWords, word)
	}
	hasRole := p.indexed(place{keys: "roles", delimiter: ":"}, func(_ *trial, grains *value.Dict) bool {
		return slices.Contains(members(grains.At("roles")), any(word))
	})
	return func(n *trial) bool {
		if n.ID == word && n.SelfNamed {
			n.undecided = fmt.Errorf("%q may be meant as a role, and the node chose that ID itself; "+
				"if the node is meant, write L@%[1]s or run `orchctl keys accept %[1]s`", word)
		}
		return n.ID == word || hasRole(n)
	}, nil
}

// members lets one value stand for a list of one.
func members(v any) []any {
	if items, isList := value.Items(v); isList || v == nil {
		return items
	}
	return []any{v}
}

func parseSubnet(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	if address, mask, _ := strings.Cut(text, "/"); strings.Contains(mask, ".") {
		if ones, bits := net.IPMask(net.ParseIP(mask).To4()).Size(); bits > 0 {
			text = fmt.Sprintf("%s/%d", address, ones)
		}
	}
	subnet, err := netip.ParsePrefix(text)
	if err != nil {
		return subnet, fmt.Errorf("%.60q is neither an address nor a subnet such as 10.0.0.0/8", text)
	}
	if subnet != subnet.Masked() {
		return subnet, fmt.Errorf("%s has host bits set; write %s or %s", subnet, subnet.Masked(), subnet.Addr())
	}
	return subnet, nil
}

func inSubnet(n Node, subnet netip.Prefix) bool {
	grain := "ipv6"
	if subnet.Addr().Is4() {
		grain = "ipv4"
	}
	return slices.ContainsFunc(members(n.Grains.At(grain)), func(v any) bool {
		address, err := netip.ParseAddr(value.Str(v))
		return err == nil && subnet.Contains(address.WithZone(""))
	})
}

// regex returns a test that is anchored at the start. On an error it matches nothing.
func regex(pattern string, flags pyregex.Flags) (func(*trial, string) bool, error) {
	compiled, err := pyregex.Compile(pattern, flags)
	if err != nil {
		return func(*trial, string) bool { return false }, err
	}
	return func(n *trial, text string) bool {
		var match *pyregex.Match
		if n.goesOn() {
			match, n.undecided = compiled.Match(text)
		}
		return match != nil
	}, nil
}
