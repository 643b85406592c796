package calls

import "orch/proto"

// What only salt-api's routes ask for.
var (
	HTTPLogout = forEveryone[*proto.Logout, *proto.Empty]("http.logout", Changes, noLine)
	EventsHook = byRules[*proto.HookRequest, *proto.Empty]("events.hook", Changes, hookLine)
)

func hookLine(request *proto.HookRequest) Line { return Line{Text: request.Name} }
