package plan

import (
	"cmp"
	"time"
)

// DefaultTimeout is the deadline of an operation that names none.
const DefaultTimeout = 5 * time.Minute

// Operation is the arguments of a step that acts from the master. One that embeds
// [Target] is done for each of its nodes in turn, and any other once.
type Operation interface {
	Spec
	Conduct() Conduct
}

// Conduct is how a run treats an operation.
type Conduct struct {
	// Timeout is the deadline, for each node. Zero stands for [DefaultTimeout].
	Timeout time.Duration
	// KeepsTime is set where the operation sets its own deadlines, and is given none.
	KeepsTime bool
	// Looks is set if it changes nothing, and so locks no node.
	Looks bool
	// Predicts is set if it also runs under test, where it must change nothing.
	Predicts bool
	// Disruption is what the preview says of each node, such as "delete".
	Disruption string
	// Deletes is set if that cannot be undone. The run then needs the operator's word.
	Deletes bool
	// TakesOut is set if it keeps its node out of service until a step that has Releases. A resume
	// between the two repeats it, since the admin may have put the node back meanwhile.
	TakesOut, Releases bool
}

// Deadline returns how long the operation may take.
func (c Conduct) Deadline() time.Duration { return cmp.Or(c.Timeout, DefaultTimeout) }

// OnMaster is what every operation embeds.
type OnMaster struct{ Common }

// Conduct implements [Operation], for one that changes things and disrupts no node.
func (*OnMaster) Conduct() Conduct { return Conduct{} }
