package fleet

import (
	"orch/master/internal/store"
	"orch/proto"
)

// OperatorNamed returns the operator who has a name now, or nil. Nobody changes it.
func (f *Fleet) OperatorNamed(_ *store.Tx, name string) *proto.Operator {
	for _, operator := range f.operators {
		if operator.Name == name && operator.RevokedMs == 0 {
			return operator
		}
	}
	return nil
}
