package calls

import "orch/proto"

// ActionsList says which calls would be refused, without making them.
var ActionsList = forEveryone[*proto.ActionsRequest, *proto.ActionList]("actions.list", Reads|ReadsTree, noLine)
