package document

import (
	"orch/internal/salt/value"
	"orch/proto"
)

// Session is an entry of `sessions list`.
func Session(session *proto.Session) *value.Dict {
	entry := value.NewDict("id", session.Id, "operator", session.Operator, "kind", session.Kind.Word())
	if session.CreatedMs != 0 {
		entry.Set("created", Stamp(session.CreatedMs))
	}
	entry.Set("expires", Stamp(session.ExpiresMs))
	return WithAny(entry, "address", session.Address, "parent", session.Parent, "current", session.Current)
}
