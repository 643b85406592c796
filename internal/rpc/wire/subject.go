// Package wire is the bus protocol: subjects, packets, and calls of any size.
package wire

import "strings"

// Protocol is the version in every packet. It rises only with a change that an
// older peer could not ignore.
const Protocol = 1

// ServerName is the name in the master's certificate, whatever address it is reached at.
const ServerName = "orch-master"

// Kind is the sort of peer that a key belongs to.
type Kind string

// The kinds of peer.
const (
	// Stranger is a key that is not accepted. Its name is the key.
	Stranger Kind = "stranger"
	// Node is a minion. Its name is its ID.
	Node Kind = "node"
	// Operator is orchctl or the like. Its name is its key.
	Operator Kind = "operator"
)

// Peer is who is on a connection. The bus confines each to subjects that hold
// its own name, so a message's subject says who sent it.
type Peer struct {
	Kind Kind
	Name string
}

// A dot would split an ID into two tokens of a subject. No ID holds a slash.
func (p Peer) token() string { return string(p.Kind) + "." + strings.ReplaceAll(p.Name, ".", "/") }

// String is the name that the peer gives its connection.
func (p Peer) String() string { return string(p.Kind) + " " + p.Name }

// ParsePeer reads what String wrote.
func ParsePeer(text string) Peer {
	kind, name, _ := strings.Cut(text, " ")
	return Peer{Kind(kind), name}
}

// Up is the subject on which p calls a method.
func (p Peer) Up(method string) string { return "orch.up." + p.token() + "." + method }

// Down is a subject on which the master speaks to p.
func (p Peer) Down(topic string) string { return "orch.down." + p.token() + "." + topic }

// Inbox is the prefix of the subjects on which p gets its answers.
func (p Peer) Inbox() string { return p.Down("inbox") }

// Orders is the subject on which a node gets jobs.
func (p Peer) Orders() string { return p.Down("orders") }

// Lane keeps large transfers from holding up small, urgent calls.
type Lane string

// The lanes.
const (
	Control Lane = "control"
	Bulk    Lane = "bulk"
)

// Subject matches every call in the lane, from any peer.
func (l Lane) Subject() string { return "orch.up.*.*." + string(l) + ".>" }

// ParseUp returns who sent a call on subject, and the method.
func ParseUp(subject string) (Peer, Method, bool) {
	kind, rest, _ := strings.Cut(strings.TrimPrefix(subject, "orch.up."), ".")
	name, rest, _ := strings.Cut(rest, ".")
	_, method, isWhole := strings.Cut(rest, ".")
	if !isWhole {
		return Peer{}, "", false
	}
	return Peer{Kind(kind), strings.ReplaceAll(name, "/", ".")}, Method(method), true
}
