package calls

import "orch/proto"

// What only `orchctl doctor` asks.
var (
	MasterClock = forEveryone[*proto.Empty, *proto.Clock]("master.clock", Reads, noLine)
	MasterCheck = forAdmins[*proto.Empty, *proto.FindingList]("master.check", Reads, noLine)
)
