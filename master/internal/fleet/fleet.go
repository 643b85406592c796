// Package fleet knows the nodes: their keys, what they were assigned, what they
// say of themselves, and whether they are connected.
//
// A method that takes a *store.Tx is called inside it. Any other takes the
// store's lock itself.
package fleet

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/rs/zerolog"

	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/events"
	"orch/master/internal/store"
	"orch/proto"
)

// Config is what the master's configuration says about the fleet.
type Config struct {
	Roles  []string // known even while no node has them
	Groups target.Groups
	// Harmless names the grains, beside the assigned ones, that may decide what a node gets to see.
	Harmless []string
	// HostNode is the node that the master runs on. If empty, it is found by HostMachineID.
	HostNode      string
	HostMachineID string
	Fingerprint   func() string // of the CA, for join tokens
	// PillarWords returns the bare words of the pillar's top file, and whether those are sure to be all.
	PillarWords func(ctx context.Context, key *proto.Key) (words []string, all bool)
	// Revoked is told of each enrolment, key and token for HTTP that ends for good.
	Revoked func(name string)
	Log     zerolog.Logger
}

// Observer is told of changes to nodes, inside the transaction that makes them. Any field may be nil.
type Observer struct {
	// Changed follows a new connection, its end, new grains and a new assignment.
	Changed func(*store.Tx, *Node)
	// Removed follows the deletion or rejection of an accepted key.
	Removed func(_ *store.Tx, id string)
	// Held follows a hold on a node.
	Held func(_ *store.Tx, id string, hold *proto.Hold)
}

// Fleet is a store.Part.
type Fleet struct {
	config    Config
	store     *store.Store
	clock     *store.Clock
	feed      *events.Feed
	observers []Observer

	keys      map[string]*proto.Key // by ID, in any state
	byPublic  map[string]*proto.Key
	waiting   int
	deleted   map[string]int64             // when each public key was deleted, while a token from before then lives
	former    map[string]*proto.KeyDeleted // by ID: the nodes that were deleted, and have not come back
	decided   chan struct{}                // closed and replaced when a key is accepted or rejected
	tokens    map[string]*proto.Token
	operators map[string]*proto.Operator   // by public key
	logouts   map[string]logouts           // by operator's public key
	nodes     map[string]*Node             // the accepted keys
	sorted    []*Node                      // nodes by ID; nil when it has to be made again
	roleUsers map[string]int               // how many nodes have each role
	foldedIDs map[string]string            // of nodes, by their lower case
	cloned    map[string]bool              // the IDs of the nodes that have clones
	probes    sync.Map                     // a probe by the name of its job
	mine      map[string]map[string][]byte // by node, then name
	// lastGrains are those that came last, with which the next node's share what is the same.
	lastGrains *value.Dict
	// firstGrains are what all nodes' encoded ones are compressed against.
	firstGrains *s2.Dict
	lastArrival time.Duration

	sessions sessions
	// wasRevoked is what RevokeAgain was given.
	wasRevoked func(name string) bool
	index      target.Index
	freeSlots  []int // of nodes that have gone
}

// New returns a fleet with no nodes, for the store to load.
func New(config Config, st *store.Store, clock *store.Clock, feed *events.Feed) *Fleet {
	return &Fleet{
		config: config, store: st, clock: clock, feed: feed, decided: make(chan struct{}),
		keys: map[string]*proto.Key{}, byPublic: map[string]*proto.Key{}, deleted: map[string]int64{},
		tokens: map[string]*proto.Token{}, operators: map[string]*proto.Operator{}, logouts: map[string]logouts{},
		sessions: newSessions(), wasRevoked: func(string) bool { return false },
		former: map[string]*proto.KeyDeleted{}, foldedIDs: map[string]string{}, cloned: map[string]bool{},
		nodes: map[string]*Node{}, roleUsers: map[string]int{}, mine: map[string]map[string][]byte{},
	}
}

// Observe adds an observer. It comes before the master serves.
func (f *Fleet) Observe(observer Observer) { f.observers = append(f.observers, observer) }

func (f *Fleet) changed(tx *store.Tx, id string) {
	for _, observer := range f.observers {
		if observer.Changed != nil {
			observer.Changed(tx, f.nodes[id])
		}
	}
}

// Apply implements store.Part.
func (f *Fleet) Apply(_ *store.Tx, record *proto.Record, _ store.Ref) {
	switch kind := record.Kind.(type) {
	case *proto.Record_Key:
		f.setKey(kind.Key.Id, kind.Key)
	case *proto.Record_KeyDeleted:
		f.applyDeletion(kind.KeyDeleted)
	case *proto.Record_Suspension:
		f.suspend()
	case *proto.Record_NodeFacts:
		f.edit(kind.NodeFacts.Id, func(node *Node) { f.setFacts(node, kind.NodeFacts) })
	case *proto.Record_Token:
		f.tokens[kind.Token.Hash] = kind.Token
	case *proto.Record_TokenDeleted:
		delete(f.tokens, kind.TokenDeleted)
	case *proto.Record_Operator:
		f.setOperator(&proto.Operator{Name: kind.Operator.Name, PublicKey: kind.Operator.PublicKey, Admin: true})
	case *proto.Record_AddedOperator:
		f.setOperator(kind.AddedOperator)
	case *proto.Record_Logout:
		f.applyLogout(kind.Logout)
	case *proto.Record_Session:
		f.sessions.add(kind.Session)
	case *proto.Record_SessionEnded:
		f.sessions.remove(kind.SessionEnded)
	case *proto.Record_Mine:
		f.setMine(kind.Mine)
	}
}

func (f *Fleet) applyDeletion(deletion *proto.KeyDeleted) {
	if deletion.Former || f.keys[deletion.Id].GetEnrolment() != "" {
		f.former[deletion.Id] = &proto.KeyDeleted{Id: deletion.Id, PublicKey: deletion.PublicKey, DeletedMs: deletion.DeletedMs, Former: true}
	}
	f.setKey(deletion.Id, nil)
	f.deleted[deletion.PublicKey] = max(f.deleted[deletion.PublicKey], deletion.DeletedMs)
}

// setKey replaces the key of an ID. A nil key removes it.
func (f *Fleet) setKey(id string, key *proto.Key) {
	if old := f.keys[id]; old != nil {
		f.count(old, -1)
		delete(f.byPublic, old.PublicKey)
		delete(f.keys, id)
	}
	if key != nil {
		f.count(key, +1)
		f.keys[id], f.byPublic[key.PublicKey] = key, key
	}
	delete(f.cloned, id)
	if key.GetState() != proto.KeyState_KEY_STATE_ACCEPTED {
		if folded := strings.ToLower(id); f.foldedIDs[folded] == id {
			delete(f.foldedIDs, folded)
		}
		if node := f.nodes[id]; node != nil {
			f.freeSlots, f.sorted = append(f.freeSlots, node.slot), nil
		}
		delete(f.nodes, id)
		delete(f.mine, id)
		return
	}
	delete(f.former, id)
	if len(key.Clones) > 0 {
		f.cloned[id] = true
	}
	f.foldedIDs[strings.ToLower(id)] = id
	if f.nodes[id] == nil {
		f.nodes[id], f.sorted = &Node{slot: f.takeSlot()}, nil
	}
	f.edit(id, func(node *Node) {
		node.Key = key
		f.setFacts(node, node.facts.unpack())
	})
}

func (f *Fleet) takeSlot() int {
	last := len(f.freeSlots) - 1
	if last < 0 {
		return len(f.nodes)
	}
	slot := f.freeSlots[last]
	f.freeSlots = f.freeSlots[:last]
	return slot
}

func (f *Fleet) count(key *proto.Key, by int) {
	switch key.State {
	case proto.KeyState_KEY_STATE_WAITING:
		f.waiting += by
	case proto.KeyState_KEY_STATE_ACCEPTED:
		for _, role := range key.Roles {
			if f.roleUsers[role] += by; f.roleUsers[role] == 0 {
				delete(f.roleUsers, role)
			}
		}
	}
}

// edit replaces a node with a changed copy, since others read the old one without the lock.
func (f *Fleet) edit(id string, change func(*Node)) {
	if old := f.nodes[id]; old != nil {
		node := *old
		change(&node)
		f.nodes[id] = &node
		if at, found := position(f.sorted, id); found {
			f.sorted[at] = &node
		}
	}
}

// Checkpoint implements store.Part.
func (f *Fleet) Checkpoint(_ *store.Tx, emit func(*proto.Record)) uint64 {
	oldestToken := time.Now().UnixMilli()
	maps.DeleteFunc(f.tokens, func(_ string, token *proto.Token) bool { return forgettable(token) })
	for _, token := range f.tokens {
		oldestToken = min(oldestToken, token.CreatedMs)
		emit(&proto.Record{Kind: &proto.Record_Token{Token: token}})
	}
	maps.DeleteFunc(f.deleted, func(_ string, when int64) bool { return when < oldestToken })
	for public, when := range f.deleted {
		emit(&proto.Record{Kind: &proto.Record_KeyDeleted{KeyDeleted: &proto.KeyDeleted{PublicKey: public, DeletedMs: when}}})
	}
	for _, deletion := range f.former {
		emit(&proto.Record{Kind: &proto.Record_KeyDeleted{KeyDeleted: deletion}})
	}
	for _, operator := range f.operators {
		emit(operatorRecord(operator))
	}
	f.checkpointLogouts(emit)
	for _, session := range f.liveSessions("") {
		emit(sessionRecord(session))
	}
	for id, key := range f.keys {
		emit(&proto.Record{Kind: &proto.Record_Key{Key: key}})
		if node := f.nodes[id]; node != nil && node.facts != nil {
			emit(&proto.Record{Kind: &proto.Record_NodeFacts{NodeFacts: node.facts.unpack()}})
		}
		for name, data := range f.mine[id] {
			emit(&proto.Record{Kind: &proto.Record_Mine{Mine: &proto.MineEntry{Node: id, Name: name, Data: data}}})
		}
	}
	return 0
}

// Node returns an accepted node, or nil.
func (f *Fleet) Node(_ *store.Tx, id string) *Node { return f.nodes[id] }

// Nodes returns the accepted nodes, sorted by ID.
func (f *Fleet) Nodes(*store.Tx) []*Node {
	if f.sorted == nil {
		f.sorted = slices.SortedFunc(maps.Values(f.nodes), func(a, b *Node) int { return strings.Compare(a.ID(), b.ID()) })
	}
	return slices.Clone(f.sorted)
}

// Host returns the ID of the node that the master runs on, or "". Nodes that share
// a machine ID are clones or containers, and then only the configuration can tell.
func (f *Fleet) Host(tx *store.Tx) string {
	return f.HostOf(tx, f.config.HostNode, f.config.HostMachineID)
}

// HostOf is Host for any master, given its configured node and its machine ID.
func (f *Fleet) HostOf(_ *store.Tx, configured, machineID string) string {
	if configured != "" || machineID == "" {
		return configured
	}
	host := ""
	for id, node := range f.nodes {
		if node.Grains.At("machine_id") == machineID {
			if host != "" {
				return ""
			}
			host = id
		}
	}
	return host
}

// Groups returns the node groups.
func (f *Fleet) Groups() target.Groups { return f.config.Groups }

// Harmless returns the grains that the configuration calls harmless.
func (f *Fleet) Harmless() []string { return f.config.Harmless }
