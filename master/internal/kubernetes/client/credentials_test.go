package client

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/value"
	"orch/master/internal/step"
	"orch/orchestrate"
)

// signers is a worker and two control-plane nodes, of which the first never answers.
type signers struct {
	down  bool
	asked []string
}

func (s *signers) Nodes() (nodes []orchestrate.Node) {
	for _, node := range [][2]string{{"a-worker", "pool"}, {"m1", "master"}, {"m2", "master"}} {
		nodes = append(nodes, orchestrate.Node{ID: node[0], Connected: !s.down, Grains: value.NewDict("roles", value.NewList(node[1]))})
	}
	return nodes
}

func (s *signers) Call(_ context.Context, minion, _ string, _ *value.Dict) (any, error) {
	if s.asked = append(s.asked, minion); minion == "m1" {
		return nil, step.ErrSilent
	}
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := certificate.Issue(x509.Certificate{}, 1, public, nil, key)
	return value.NewDict("certificate", certificate.PEM(der), "ca", certificate.PEM(der)), err
}

func TestCredentialsAreRenewedAsTheyAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		minions := &signers{}
		c := &credentials{minions: minions}
		after := func(delay time.Duration) any {
			time.Sleep(delay)
			transport, err := c.current(t.Context())
			require.NoError(t, err)
			return transport
		}
		first := after(0)
		assert.Same(t, first, after(renewAfter/2))
		assert.Equal(t, []string{"m1", "m2"}, minions.asked)

		second := after(renewAfter)
		assert.NotSame(t, first, second)

		minions.down = true
		assert.Same(t, second, after(renewAfter), "they serve on while nobody can sign")
		time.Sleep(time.Hour)
		_, err := c.current(t.Context())
		assert.ErrorIs(t, err, step.ErrSilent)
	})
}
