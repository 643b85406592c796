package fleet

import (
	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/store"
	"orch/proto"
)

// A backup cannot know what was revoked after it was taken.

// suspend stops every join token and every operator but admin, and signs everyone out.
func (f *Fleet) suspend() {
	f.sessions.keepLasting()
	for public, operator := range f.operators {
		if operator.Name != admin && operator.RevokedMs == 0 {
			f.operators[public] = protobuf.CloneOf(operator)
			f.operators[public].Suspended = true
		}
	}
	for hash, token := range f.tokens {
		f.tokens[hash] = protobuf.CloneOf(token)
		f.tokens[hash].Suspended = true
	}
}

// ConfirmOperator lets a suspended operator in again, or a revoked person.
func (f *Fleet) ConfirmOperator(name *proto.Name) (*proto.Operator, error) {
	f.store.Submit(func(tx *store.Tx) { f.readmit(tx, name.Name) })
	return f.changeOperator(name.Name, func(operator *proto.Operator) error {
		operator.Suspended = false
		return nil
	})
}

// ConfirmToken lets a suspended token admit nodes again, also those that wait with it.
func (f *Fleet) ConfirmToken(name string) error {
	return f.withToken(name, func(tx *store.Tx, token *proto.Token) {
		confirmed := protobuf.CloneOf(token)
		confirmed.Suspended = false
		tx.Record(&proto.Record{Kind: &proto.Record_Token{Token: confirmed}})
		f.wakeWaiting()
	})
}

// RevokeAgain ends the enrolments, operators and tokens that Config.Revoked has been told of, and that a backup has brought back.
func (f *Fleet) RevokeAgain(tx *store.Tx, revoked func(name string) bool) {
	f.wasRevoked = revoked
	for _, session := range f.liveSessions("") {
		if revoked(session.Id) {
			f.Withdraw(tx, session)
		}
	}
	for _, node := range f.Nodes(tx) {
		if revoked(node.Key.Enrolment) || revoked(node.Key.PublicKey) {
			f.deleteAgain(tx, node.Key)
		}
	}
	for _, operator := range f.activeOperators() {
		switch {
		case operator.Name == admin:
		case revoked(operator.PublicKey):
			operator = protobuf.CloneOf(operator)
			f.revoke(operator)
			f.recordOperator(tx, operator)
		case operator.Suspended:
			f.config.Log.Warn().Msg(Barred(operator).Error())
		}
	}
}

func (f *Fleet) deleteAgain(tx *store.Tx, key *proto.Key) {
	f.config.Log.Warn().Str("node", key.Id).Msg("its key was deleted, rejected or rotated after the backup, and is deleted")
	f.forget(tx, key)
}
