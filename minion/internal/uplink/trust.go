package uplink

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/rs/zerolog"

	"orch/internal/daemon/datadir"
	"orch/internal/rpc/wire"
)

var errNotPinned = errors.New("this is not the master that the join token or master-fingerprint names; " +
	"check --master, or make a new token on that master with `orchctl token create`")

// Trust is which masters a minion believes: those of its CA bundle, or before it
// has one, that of a fingerprint, or with neither, the first that it meets. One
// goroutine uses it.
type Trust struct {
	path        string
	fingerprint string
	log         zerolog.Logger
	bundle      []byte
	met         *x509.Certificate // the CA of the last master, while there is no bundle
}

// OpenTrust reads the bundle at path, if there is one.
func OpenTrust(path, fingerprint string, log zerolog.Logger) (*Trust, error) {
	bundle, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err == nil && !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		err = fmt.Errorf("%s is damaged; delete it, and start the minion with the master's fingerprint in master-fingerprint", path)
	}
	return &Trust{path: path, fingerprint: fingerprint, log: log, bundle: bundle}, err
}

func (t *Trust) config() *tls.Config {
	// verify does all that the default would, against roots that may come with the handshake.
	return &tls.Config{MinVersion: tls.VersionTLS13, ServerName: wire.ServerName, InsecureSkipVerify: true, VerifyConnection: t.verify}
}

func (t *Trust) verify(state tls.ConnectionState) error {
	chain, roots := state.PeerCertificates, x509.NewCertPool()
	// After a rotation the chain leads from the master's CA back to each earlier one.
	offered, lineage := chain[len(chain)-1], x509.NewCertPool()
	for _, ca := range chain[1:] {
		if lineage.AddCert(ca); wire.Fingerprint(ca) == t.fingerprint {
			offered = ca
		}
	}
	switch {
	case t.bundle != nil:
		roots.AppendCertsFromPEM(t.bundle)
	case t.fingerprint != "" && wire.Fingerprint(offered) != t.fingerprint:
		return errNotPinned
	default:
		roots.AddCert(offered)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: lineage, DNSName: wire.ServerName}); err != nil {
		return fmt.Errorf("the master is not the one that this node knows (%w); if it was replaced on purpose, or %s is damaged, delete that and restart the minion", err, t.path)
	}
	t.met = offered
	return nil
}

// keep makes the CA that was just met the bundle, unless there is one.
func (t *Trust) keep() error {
	if t.bundle != nil {
		return nil
	}
	if t.fingerprint == "" {
		t.log.Warn().Str("fingerprint", wire.Fingerprint(t.met)).Msg("trusting this master on first use; compare the fingerprint with the one in its log")
	}
	return t.replace(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: t.met.Raw}))
}

// replace takes the bundle that a trusted master has sent.
func (t *Trust) replace(bundle []byte) error {
	if bytes.Equal(bundle, t.bundle) {
		return nil
	} else if !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		return errors.New("it holds no certificate")
	}
	t.bundle = bundle
	return datadir.WriteFile(t.path, bundle)
}
