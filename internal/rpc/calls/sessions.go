package calls

import (
	"strings"

	"orch/proto"
)

// Tokens for HTTP, and the sessions of those who have signed in. Only an administrator reaches those of others.
var (
	SessionsList     = forEveryone[*proto.Name, *proto.SessionList]("sessions.list", Reads, nameLine)
	SessionsWithdraw = forEveryone[*proto.Name, *proto.SessionList]("sessions.withdraw", AuditsItself, sessionLine)
)

// sessionLine leaves out a whole token, which is a secret.
func sessionLine(request *proto.Name) Line {
	if strings.Contains(request.Name, ".") {
		return Line{}
	}
	return Line{Text: request.Name}
}
