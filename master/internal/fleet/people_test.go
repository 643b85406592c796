package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/store"
	"orch/proto"
)

func mayRun(function string) *proto.Operator {
	return &proto.Operator{Rules: []*proto.Rule{{Target: "*", Functions: []string{function}}}}
}

func (s *scene) trySignIn(subject, name string, groups ...string) (person *proto.Operator, narrowed bool, err error) {
	err = s.fleet.store.Update(func(tx *store.Tx) (err error) {
		person, narrowed, err = s.fleet.SignIn(tx, &proto.Operator{Subject: subject, Name: name, Groups: groups})
		return err
	})
	return person, narrowed, err
}

func (s *scene) signIn(subject, name string, groups ...string) *proto.Operator {
	person, _, err := s.trySignIn(subject, name, groups...)
	require.NoError(s.t, err)
	return person
}

func (s *scene) refusalOf(subject, name string, groups ...string) error {
	_, _, err := s.trySignIn(subject, name, groups...)
	return err
}

func (s *scene) functionsOf(person *proto.Operator) (functions []string) {
	for _, rule := range s.fleet.Operator(person.PublicKey).Rules {
		functions = append(functions, rule.Functions...)
	}
	return functions
}

func TestAPersonIsOneOperatorWhateverElseChanges(t *testing.T) {
	s := newScene(t)
	s.addOperator("@ops", mayRun("a"))
	s.addOperator("@Web Team", mayRun("b"))
	ann := s.signIn("1", "ann@x", "ops")
	s.restartFromCheckpoint()
	renamed := s.signIn("1", "ann.new@x", "Web Team", "ops")
	assert.Equal(t, []any{"ann@x", ann.PublicKey, ann.SinceMs}, []any{renamed.Name, renamed.PublicKey, renamed.SinceMs})
	assert.ErrorContains(t, s.refusalOf("2", "ann@x", "ops"), "another account at the provider has signed in as ann@x")

	session := s.start(ann, proto.Session_PAGE, "")
	_, err := s.fleet.RevokeOperator("ann@x")
	require.NoError(t, err)
	assert.ErrorContains(t, s.refusalOf("1", "someone.else@x", "ops"), "ann@x is revoked")
	_, err = s.fleet.ConfirmOperator(&proto.Name{Name: "ann@x"})
	require.NoError(t, err)
	s.fleet.store.Submit(func(tx *store.Tx) { s.fleet.RevokeAgain(tx, func(key string) bool { return key == ann.PublicKey }) })
	assert.Equal(t, "ann@x", s.signIn("1", "someone.else@x", "ops").Name)
	assert.False(t, s.works(session.Id))

	_, err = s.fleet.RevokeOperator("ann@x")
	require.NoError(t, err)
	assert.Equal(t, "2", s.signIn("2", "ann@x", "ops").Subject)
	_, err = s.fleet.ConfirmOperator(&proto.Name{Name: "ann@x"})
	require.NoError(t, err)
	assert.ErrorContains(t, s.refusalOf("1", "ann@x", "ops"), "is revoked")
}

func TestAPersonHasTheRulesThatItsGroupsHaveNow(t *testing.T) {
	s := newScene(t)
	assert.ErrorContains(t, s.refusalOf("1", "ann@x", "dev", "ops"), "ann@x is in no group that has rules here (the provider named dev, ops)")
	assert.Empty(t, s.fleet.operators)
	ops := s.addOperator("@ops", mayRun("a"))
	ann, bob := s.signIn("1", "ann@x", "dev", "ops"), s.signIn("2", "bob@x", "ops")
	login := s.start(ann, proto.Session_ORCHCTL, "")
	assert.ElementsMatch(t, []string{ops.PublicKey, ann.PublicKey, bob.PublicKey, login.Key}, s.fleet.KeysOf(ops))

	careful := mayRun("b")
	careful.NeedsReview = new(true)
	s.addOperator("@dev", careful)
	assert.Equal(t, []string{"b", "a"}, s.functionsOf(ann))
	assert.True(t, s.fleet.Operator(ann.PublicKey).GetNeedsReview())
	_, err := s.fleet.SetRules(&proto.Operator{Name: "@ops", Admin: true})
	require.NoError(t, err)
	assert.True(t, s.fleet.Operator(bob.PublicKey).Admin)
	assert.False(t, s.fleet.Operator(bob.PublicKey).GetNeedsReview())

	_, narrowed, err := s.trySignIn("1", "ann@x", "dev")
	require.NoError(t, err)
	assert.True(t, narrowed)
	assert.Equal(t, []string{"b"}, s.functionsOf(ann))
	assert.True(t, s.works(login.Key))
	assert.ErrorContains(t, s.refusalOf("1", "ann@x"), "the provider named none")
	assert.False(t, s.works(login.Key))

	_, err = s.fleet.RevokeOperator("@ops")
	require.NoError(t, err)
	assert.False(t, s.works(bob.PublicKey))
	_, err = s.fleet.SetRules(&proto.Operator{Name: "bob@x", Admin: true})
	assert.ErrorContains(t, err, "give rules to @GROUP")
	_, err = s.fleet.AddOperator(&proto.Operator{Name: "eve@x", PublicKey: s.newKey(), Admin: true})
	assert.ErrorContains(t, err, "give rules to @GROUP")
}

func TestAfterARestoreNobodyIsSignedInAndGroupsWaitToBeConfirmed(t *testing.T) {
	s := newScene(t)
	jenkins := s.addOperator("jenkins", mayRun("a"))
	s.addOperator("@ops", mayRun("a"))
	ann := s.signIn("1", "ann@x", "ops")
	kept, withdrawn := s.start(jenkins, proto.Session_TOKEN, ""), s.start(jenkins, proto.Session_TOKEN, "")
	s.start(jenkins, proto.Session_SALT_API, kept.Id)
	s.start(ann, proto.Session_PAGE, "")
	s.start(ann, proto.Session_TOKEN, s.start(ann, proto.Session_ORCHCTL, "").Id)

	_, err := s.restore(nil)
	require.NoError(t, err)
	s.fleet.store.Submit(func(tx *store.Tx) { s.fleet.RevokeAgain(tx, func(id string) bool { return id == withdrawn.Id }) })
	assert.Equal(t, []string{kept.Id}, s.sessionIDs())
	assert.False(t, s.works(kept.Id))
	assert.ErrorContains(t, s.refusalOf("2", "bob@x", "ops"), "the group @ops is suspended")
	for _, name := range []string{"@ops", "jenkins"} {
		_, err = s.fleet.ConfirmOperator(&proto.Name{Name: name})
		require.NoError(t, err)
	}
	assert.True(t, s.works(kept.Id))
	s.signIn("2", "bob@x", "ops")
	assert.ErrorContains(t, s.refusalOf("1", "ann@x", "ops"), "orchctl operators confirm ann@x")
}

func TestAPersonWhoCameAndWasRevokedAfterTheBackupStaysOut(t *testing.T) {
	lost, restored := newScene(t), newScene(t)
	lost.addOperator("@ops", mayRun("a"))
	restored.addOperator("@ops", mayRun("a"))
	listed := map[string]bool{}
	lost.fleet.config.Revoked = func(name string) { listed[name] = true }
	lost.signIn("1", "ann@x", "ops")
	_, err := lost.fleet.RevokeOperator("ann@x")
	require.NoError(t, err)

	restored.fleet.store.Submit(func(tx *store.Tx) { restored.fleet.RevokeAgain(tx, func(name string) bool { return listed[name] }) })
	assert.ErrorContains(t, restored.refusalOf("1", "ann@x", "ops"), "ann@x is revoked")
	restored.signIn("2", "bob@x", "ops")
	_, err = restored.fleet.ConfirmOperator(&proto.Name{Name: "ann@x"})
	require.NoError(t, err)
	restored.signIn("1", "ann@x", "ops")
}

func TestAnOpenSessionGainsNothingFromASuspendedGroup(t *testing.T) {
	s := newScene(t)
	s.addOperator("@dev", mayRun("a"))
	s.addOperator("@web", mayRun("b"))
	s.addOperator("@ops", &proto.Operator{Admin: true})
	_, err := s.restore(nil)
	require.NoError(t, err)
	for _, group := range []string{"@dev", "@web"} {
		_, err = s.fleet.ConfirmOperator(&proto.Name{Name: group})
		require.NoError(t, err)
	}
	ann := s.signIn("1", "ann@x", "dev", "web")
	assert.ErrorContains(t, s.refusalOf("1", "ann@x", "dev", "ops"), "the group @ops is suspended")
	assert.False(t, s.fleet.Operator(ann.PublicKey).Admin)
	assert.Equal(t, []string{"a"}, s.functionsOf(ann))
}

func TestNewRulesDoNotBringBackTheSessionsOfOneWhoHadLostAll(t *testing.T) {
	s := newScene(t)
	s.addOperator("@ops", mayRun("a"))
	s.addOperator("@dev", mayRun("b"))
	ann := s.signIn("1", "ann@x", "ops")
	kept := s.start(s.signIn("2", "bob@x", "dev", "ops"), proto.Session_PAGE, "")

	s.start(ann, proto.Session_TOKEN, s.start(ann, proto.Session_ORCHCTL, "").Id)
	_, err := s.fleet.RevokeOperator("@ops")
	require.NoError(t, err)
	s.addOperator("@ops", mayRun("a"))
	assert.Equal(t, []string{kept.Id}, s.sessionIDs())

	s.start(ann, proto.Session_PAGE, "")
	require.Error(t, s.refusalOf("1", "ann@x"))
	s.signIn("1", "ann@x", "ops")
	_, err = s.restart(nil)
	require.NoError(t, err)
	assert.Equal(t, []string{kept.Id}, s.sessionIDs())
}
