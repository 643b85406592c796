package wire

// Method names a call to the master. Those of operators are in package calls.
type Method string

// More fetches a further part of a large answer. Any peer but a stranger may call it.
const More Method = "more"

// Alive is a node's sign of life, which the bus takes itself.
const Alive Method = "alive"

// Enrol is all that a stranger may call.
const Enrol Method = "enrol"

// What a node may call.
const (
	Hello      Method = "hello"
	Grains     Method = "grains"
	Hooks      Method = "hooks"
	Heartbeat  Method = "heartbeat"
	JobOffer   Method = "job.offer"
	JobStart   Method = "job.start"
	JobResult  Method = "job.result"
	Expect     Method = "job.expect"
	Context    Method = "context"
	File       Method = "file"
	MineGet    Method = "mine.get"
	MineSend   Method = "mine.send"
	EventSend  Method = "event.send"
	Sign       Method = "sign"
	NewKey     Method = "key.new"
	OwnCall    Method = "call"
	Upkeep     Method = "upkeep"
	Exclusions Method = "target.exclusions"
)

// Lane is where a call of the method goes when it is small.
func (m Method) Lane() Lane {
	switch m {
	case More, JobOffer, Expect, Context, File, MineGet, MineSend, Sign, OwnCall, Upkeep:
		return Bulk
	}
	return Control
}
