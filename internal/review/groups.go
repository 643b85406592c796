package review

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

const keySeparator = "_|-"

// Grouper takes the outcomes of a test one by one, and keeps little of each.
//
// A change is compared both as it is and without its node's ID, and goes with whichever more nodes share.
// Otherwise a list of all the hosts would look different on each of them.
type Grouper struct {
	seed      maphash.Seed
	forms     map[uint64]*form
	sightings []sighting
	// These are reused from one change to the next.
	literal, anonymous []byte
	states             []state
	byLabel            map[uint64]digests
}

// form is one way in which a change is written.
type form struct {
	count int
	// sample is nil while only one node has the form, and has it with its ID.
	sample *sample
}

// sample is a change as one node reported it. For a node that ran no state, key is empty.
type sample struct {
	key   string
	entry *value.Dict
	// withoutID is the ID of that node, if the form does not have it.
	withoutID string
}

// sighting is a change on one node.
type sighting struct {
	node               string
	literal, anonymous *form
	digests
}

// digests cover what a return does not show. They are zero for a minion that gives none.
type digests struct{ effect, anonymousEffect uint64 }

// NewGrouper returns one with no outcomes.
func NewGrouper() *Grouper {
	return &Grouper{seed: maphash.MakeSeed(), forms: map[uint64]*form{}, byLabel: map[uint64]digests{}}
}

// state is one entry of a return, not yet decoded.
type state struct {
	key                                []byte
	whole                              wire.Encoded
	result, comment, changes, warnings wire.Encoded
}

// Add takes a node's outcome.
func (g *Grouper) Add(outcome *proto.Outcome) {
	if g.states = statesOf(g.states[:0], outcome.Return); len(g.states) > 0 {
		g.addStates(outcome)
	} else if outcome.Status != proto.NodeStatus_NODE_STATUS_OK || outcome.Comment != "" {
		entry := value.NewDict("status", outcome.Status.Word(), "comment", outcome.Comment, "return", document.Return(outcome))
		g.literal = AppendValue(g.literal[:0], entry)
		g.add(outcome.Node, digests{}, func() sample { return sample{entry: entry} })
	}
	if outcome.Late != nil {
		g.Add(outcome.Late)
	}
}

// statesOf appends those of a return. It returns none unless that is what states return.
func statesOf(states []state, returned wire.Encoded) []state {
	for key, entry := range returned.Pairs() {
		one := state{key: key.Text(), whole: entry}
		if !bytes.Contains(one.key, []byte(keySeparator)) {
			return nil
		}
		for name, v := range entry.Pairs() {
			switch string(name.Text()) {
			case "result":
				one.result = v
			case "comment":
				one.comment = v
			case "changes":
				one.changes = v
			case "warnings":
				one.warnings = v
			}
		}
		states = append(states, one)
	}
	return states
}

func (s state) sample() sample {
	decoded, _ := wire.Unmarshal(s.whole) // one that cannot be read is shown by its key alone
	entry, _ := decoded.(*value.Dict)
	return sample{key: string(s.key), entry: entry}
}

func (g *Grouper) addStates(outcome *proto.Outcome) {
	clear(g.byLabel)
	for _, change := range outcome.Prediction.GetChanges() {
		sum := g.byLabel[change.Label]
		g.byLabel[change.Label] = digests{sum.effect + change.Effect, sum.anonymousEffect + change.AnonymousEffect}
	}
	for _, s := range g.states {
		if s.result.IsTrue() && s.changes.IsEmpty() && s.warnings.IsEmpty() {
			continue
		}
		g.literal = append(append(g.literal[:0], s.key...), 0)
		for _, part := range []wire.Encoded{s.result, s.comment, s.changes, s.warnings} {
			g.literal = part.AppendFlat(g.literal)
		}
		g.add(outcome.Node, g.byLabel[Label(s.key)], s.sample)
	}
}

// add counts the change that g.literal holds. Few need a sample.
func (g *Grouper) add(node string, hidden digests, takeSample func() sample) {
	g.anonymous = AppendAnonymous(g.anonymous[:0], g.literal, node)
	anonymous := g.count(g.anonymous)
	literal := anonymous
	if !bytes.Equal(g.literal, g.anonymous) {
		literal = g.count(g.literal)
	}
	if anonymous.sample == nil {
		anonymous.sample = new(takeSample())
		anonymous.sample.withoutID = node
	}
	if literal.sample == nil && literal.count > 1 {
		literal.sample = new(takeSample())
	}
	g.sightings = append(g.sightings, sighting{node, literal, anonymous, hidden})
}

func (g *Grouper) count(text []byte) *form {
	sum := maphash.Bytes(g.seed, text)
	found := g.forms[sum]
	if found == nil {
		found = &form{}
		g.forms[sum] = found
	}
	found.count++
	return found
}

// group is a change with the nodes that have it.
type group struct {
	*sample
	nodes []string
	// differsUnseen is set if another group looks the same.
	differsUnseen bool
}

// Groups returns the document of each group. Those with the fewest nodes come first, and for the same nodes the states are in their order.
func (g *Grouper) Groups() *value.List {
	alike := map[*form][]*sighting{}
	for i := range g.sightings {
		seen := &g.sightings[i]
		chosen := seen.anonymous
		if seen.literal.count > chosen.count {
			chosen = seen.literal
		}
		alike[chosen] = append(alike[chosen], seen)
	}
	var groups []group
	for shown, sightings := range alike {
		variants := splitByDigest(sightings)
		for _, nodes := range variants {
			slices.Sort(nodes)
			groups = append(groups, group{shown.sample, slices.Compact(nodes), len(variants) > 1})
		}
	}
	slices.SortFunc(groups, func(a, b group) int {
		if bySize := cmp.Compare(len(a.nodes), len(b.nodes)); bySize != 0 {
			return bySize
		}
		return cmp.Or(slices.Compare(a.nodes, b.nodes), cmp.Compare(a.number(), b.number()), cmp.Compare(a.key, b.key))
	})
	documents := value.NewList()
	for _, one := range groups {
		documents.Append(one.document())
	}
	return documents
}

// splitByDigest returns the nodes of changes that look the same, by what they are. A minion that gives no digest splits no group.
func splitByDigest(sightings []*sighting) map[uint64][]string {
	counts := map[uint64]int{}
	for _, seen := range sightings {
		counts[seen.effect]++
		if seen.anonymousEffect != seen.effect {
			counts[seen.anonymousEffect]++
		}
	}
	variants := map[uint64][]string{}
	for _, seen := range sightings {
		chosen := seen.anonymousEffect
		if counts[seen.effect] > counts[chosen] {
			chosen = seen.effect
		}
		variants[chosen] = append(variants[chosen], seen.node)
	}
	if unknown := variants[0]; unknown != nil && len(variants) == 2 {
		delete(variants, 0)
		for digest, nodes := range variants {
			variants[digest] = append(nodes, unknown...)
		}
	}
	return variants
}

func (s *sample) number() int {
	number, _ := s.entry.At("__run_num__").(int)
	return number
}

func (g group) document() *value.Dict {
	shown := value.NewDict()
	if parts := strings.Split(g.key, keySeparator); len(parts) > 1 {
		function := parts[0] + "." + parts[len(parts)-1]
		shown = value.NewDict("function", function, "id", parts[1], "name", g.entry.At("name"), "result", g.entry.At("result"),
			"changes", g.entry.At("changes"), "unpredictable", g.entry.At("result") == nil && isUnpredictable(function))
	}
	for _, key := range []string{"status", "comment", "return", "warnings"} {
		if v := g.entry.At(key); value.Truthy(v) {
			shown.Set(key, v)
		}
	}
	if g.differsUnseen {
		shown.Set("differs_unseen", true)
	}
	whole := value.NewDict("nodes", value.ListOf(g.nodes))
	for key, v := range shown.All() {
		if key != "function" && key != "status" && !slices.Equal(g.nodes, []string{g.withoutID}) {
			v = secret.MapText(v, func(text string) string { return string(AppendAnonymous(nil, []byte(text), g.withoutID)) })
		}
		whole.Set(key, v)
	}
	return whole
}

// isUnpredictable reports whether a test can tell only that a state would act. It fetches no package lists.
func isUnpredictable(function string) bool {
	module, _, _ := strings.Cut(function, ".")
	return module == "cmd" || module == "module" || function == "pkg.latest" || function == "pkg.uptodate"
}
