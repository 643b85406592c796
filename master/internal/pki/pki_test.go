package pki

import (
	"crypto/x509"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
)

func TestTheMastersCertificateRenewsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca, err := Open(filepath.Join(t.TempDir(), "ca.pem"))
		require.NoError(t, err)
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM(ca.Bundle()))
		serials := map[string]bool{}
		for range 12 {
			served, err := ca.ServerTLS().GetCertificate(nil)
			require.NoError(t, err)
			// Also for a node whose clock is a month ahead.
			_, err = served.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: wire.ServerName, CurrentTime: time.Now().AddDate(0, 1, 0)})
			require.NoError(t, err)
			serials[served.Leaf.SerialNumber.String()] = true
			time.Sleep(30 * 24 * time.Hour)
		}
		assert.Len(t, serials, 6)
	})
}
