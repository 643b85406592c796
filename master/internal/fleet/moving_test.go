package fleet

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/bus"
	"orch/master/internal/store"
	"orch/proto"
)

// lostMaster is the way to a node whose master is gone.
type lostMaster struct{ bus.Far }

func (lostMaster) Moving() bool { return true }

// welcomed returns a fleet in which w1, whose key is also w1, has said hello with the session s on the machine m.
func welcomed(t *testing.T) (*scene, *bus.Link) {
	t.Helper()
	s := newScene(t)
	_, err := s.enrol(line{"w1"})
	require.NoError(t, err)
	_, err = s.accept(line{"w1"})
	require.NoError(t, err)
	link, err := s.hello("s", "m")
	require.NoError(t, err)
	return s, link
}

func (s *scene) farLink() *bus.Link {
	return bus.FarLink(s.t.Context(), wire.Peer{Kind: wire.Node, Name: "w1"}, netip.Prefix{}, lostMaster{})
}

func (s *scene) hello(session, machine string) (*bus.Link, error) {
	grains, err := wire.Marshal(value.NewDict())
	require.NoError(s.t, err)
	link := s.farLink()
	return link, s.fleet.store.Update(func(tx *store.Tx) error {
		_, err := s.fleet.Hello(tx, link, &proto.Hello{Session: session, Grains: grains, Machine: machine})
		return err
	})
}

func (s *scene) rejoins(key, session string) (node *Node) {
	s.fleet.store.Submit(func(tx *store.Tx) {
		node = s.fleet.Rejoin(tx, s.farLink(), &proto.Standing{PublicKey: key, Session: session})
	})
	return node
}

func TestOnlyTheLastMinionWithTheSameKeyKeepsItsConnection(t *testing.T) {
	s, _ := welcomed(t)
	assert.Nil(t, s.rejoins("w1", "s"), "it is connected elsewhere")
	takeOver := func() {
		_, err := s.restart(nil)
		require.NoError(t, err)
	}
	takeOver()
	assert.Nil(t, s.rejoins("w1", "earlier"))
	assert.Nil(t, s.rejoins("earlier", "s"))
	assert.True(t, s.rejoins("w1", "s").Connected())

	require.NoError(t, s.fleet.AskToRotate([]string{"w1"}))
	takeOver()
	assert.Nil(t, s.rejoins("w1", "s"), "it has to be told to replace its key")
}

func TestARejectedKeyKeepsNoConnectionEvenOnceItIsAcceptedAgain(t *testing.T) {
	s, _ := welcomed(t)
	_, err := s.fleet.Reject("w1")
	require.NoError(t, err)
	assert.Nil(t, s.rejoins("w1", "s"))
	_, err = s.accept(line{"w1"})
	require.NoError(t, err)
	assert.Nil(t, s.rejoins("w1", "s"))
	assert.Nil(t, s.rejoins("w1", ""))
}

func TestTheNodeOfALostMasterKeepsItsPlaceAgainstAnotherMachine(t *testing.T) {
	s, link := welcomed(t)
	s.fleet.Left(link)
	assert.True(t, s.fleet.Census().Nodes[0].Moving)
	_, err := s.pass(line{"25"})
	require.NoError(t, err)
	_, err = s.hello("other", "copy")
	assert.ErrorIs(t, err, wire.ErrUnavailable)
	_, err = s.hello("s", "m")
	require.NoError(t, err)
	assert.False(t, s.fleet.Census().Nodes[0].Moving)
}

func TestANodeThatMovesBetweenMastersIsUpUntilItsGraceEnds(t *testing.T) {
	s, link := welcomed(t)
	isUp := func() bool {
		census := s.fleet.Census()
		return census.IsUp(census.Nodes[0])
	}
	s.fleet.Left(link)
	assert.False(t, s.fleet.Census().Nodes[0].Connected())
	assert.True(t, isUp())
	_, err := s.pass(line{"31"})
	require.NoError(t, err)
	assert.False(t, isUp())
}
