package client

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"orch/internal/salt/value"
	"orch/master/internal/step"
	"orch/orchestrate"
)

const (
	// A certificate lasts an hour, so there is long to renew it while no signer is up.
	renewAfter = 15 * time.Minute
	// Credentials that are refused are not replaced more often than this.
	shortestUse = 5 * time.Second
	signTimeout = 20 * time.Second

	dialTimeout = 3 * time.Second
	// A node that loses power closes no connection.
	pingAfter, pingTimeout = 2 * time.Second, 5 * time.Second
	// An admission webhook may take 30 s.
	answerTimeout = 35 * time.Second
)

// credentials is a key that never leaves memory, with a certificate that a control-plane minion signed.
type credentials struct {
	minions Minions
	signing singleflight.Group

	mu        sync.Mutex
	transport *http.Transport // nil until the first is signed
	signedAt  time.Time
	renewAt   time.Time
}

// current returns connections that bear the credentials, which it renews if they are due.
func (c *credentials) current(ctx context.Context) (*http.Transport, error) {
	c.mu.Lock()
	transport, due := c.transport, !time.Now().Before(c.renewAt)
	c.mu.Unlock()
	if !due {
		return transport, nil
	}
	renewed := c.signing.DoChan("", func() (any, error) { return c.renew(context.WithoutCancel(ctx)) })
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("no control-plane node has signed credentials yet: %w", step.ErrSilent)
	case outcome := <-renewed:
		return outcome.Val.(*http.Transport), outcome.Err
	}
}

// doubt has the credentials renewed early. The cluster may have been built anew, with another CA.
func (c *credentials) doubt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.signedAt) > shortestUse {
		c.renewAt = time.Time{}
	}
}

func (c *credentials) renew(ctx context.Context) (*http.Transport, error) {
	config, err := c.obtain(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil && c.transport != nil && time.Since(c.signedAt) < 3*renewAfter {
		c.renewAt = time.Now().Add(shortestUse)
		return c.transport, nil
	} else if err != nil {
		return nil, err
	}
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
	c.signedAt, c.renewAt = time.Now(), time.Now().Add(renewAfter)
	c.transport = &http.Transport{
		TLSClientConfig: config, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: pingTimeout, ResponseHeaderTimeout: answerTimeout, IdleConnTimeout: time.Minute,
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
	}
	return c.transport, nil
}

// obtain asks each control-plane minion in turn, until one signs.
func (c *credentials) obtain(ctx context.Context) (*tls.Config, error) {
	signers := slices.DeleteFunc(c.minions.Nodes(), func(node orchestrate.Node) bool { return !IsControlPlane(node) })
	if len(signers) == 0 {
		return nil, errors.New("the cluster has no control-plane node; give those that it has the role master, with `orchctl nodes set`")
	}
	var faults []error
	for _, signer := range signers {
		config, err := c.signedBy(ctx, signer)
		if err == nil {
			return config, nil
		}
		faults = append(faults, err)
	}
	return nil, fmt.Errorf("no control-plane node signed credentials for the Kubernetes API: %w", errors.Join(faults...))
}

func (c *credentials) signedBy(ctx context.Context, signer orchestrate.Node) (*tls.Config, error) {
	if !signer.Connected {
		return nil, fmt.Errorf("%s: %w", signer.ID, step.ErrSilent)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()
	returned, err := c.minions.Call(ctx, signer.ID, "x509.sign_kubernetes_admin",
		value.NewDict("public_key", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))))
	if err != nil {
		return nil, err
	}
	signed, _ := returned.(*value.Dict)
	certificate, _ := pem.Decode([]byte(value.Str(signed.At("certificate"))))
	roots := x509.NewCertPool()
	if certificate == nil || !roots.AppendCertsFromPEM([]byte(value.Str(signed.At("ca")))) {
		return nil, fmt.Errorf("%s returned no certificate", signer.ID)
	}
	return &tls.Config{
		ServerName: serverName, RootCAs: roots, MinVersion: tls.VersionTLS12,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Bytes}, PrivateKey: key}},
	}, nil
}
