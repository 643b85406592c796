package fleet

import (
	"testing"

	"github.com/stretchr/testify/require"

	"orch/proto"
)

func TestOnlyTheKeyThatWasShownIsAccepted(t *testing.T) {
	s := newScene(t)
	must := func(_ any, err error) { require.NoError(t, err) }
	accept := func(id, shown string) error {
		_, err := s.fleet.Accept(t.Context(), &proto.Assignment{Id: id, PublicKey: shown})
		return err
	}
	must(s.enrol(line{"w1", "key=first"}))
	must(s.delete(line{"w1"}))
	must(s.enrol(line{"w1", "key=second"}))
	require.ErrorContains(t, accept("w1", "first"), "since it was shown")
	require.NoError(t, accept("w1", "second"))
	must(s.enrol(line{"w2"}))
	must(s.reject(line{"w2"}))
	require.ErrorContains(t, accept("w2", "w2"), "since it was shown")
}
