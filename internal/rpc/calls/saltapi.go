package calls

import "orch/proto"

// EventsHook is what only salt-api's /hook asks for.
var EventsHook = byRules[*proto.HookRequest, *proto.Empty]("events.hook", Changes, hookLine)

func hookLine(request *proto.HookRequest) Line { return Line{Text: request.Name} }
