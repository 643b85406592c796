package calls

import "orch/proto"

// MasterVersion is refused by a master of the first release, which would pass over the newer fields of a request without a word.
var MasterVersion = forEveryone[*proto.Empty, *proto.Text]("master.version", Reads, noLine)
