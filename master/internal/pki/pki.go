// Package pki is the master's certificate authority.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"sync"
	"time"

	"orch/internal/daemon/datadir"
	"orch/internal/rpc/wire"
	"orch/proto"
)

const (
	caLifetime     = 20 * 365 * 24 * time.Hour
	serverLifetime = 90 * 24 * time.Hour
)

// A node whose clock is far behind must still connect: ntp may be among its states.
func validFrom() time.Time { return time.Unix(0, 0) }

// CA signs the certificate that the master serves.
type CA struct {
	first []byte // the file's content

	mu      sync.Mutex
	signer  tls.Certificate
	next    *x509.Certificate // trusted by peers, and not yet in use
	lineage [][]byte
	server  *tls.Certificate
}

// Open reads the first CA's certificate and key from the file at path, and makes them if there is none.
func Open(path string) (*CA, error) {
	data, err := datadir.ReadOrCreate(path, NewCA)
	if err != nil {
		return nil, err
	}
	signer, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &CA{first: data, signer: signer}, nil
}

// NewCA returns the content of a new file for Open.
func NewCA() ([]byte, error) { return create("orch CA") }

func create(name string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: validFrom(), NotAfter: time.Now().Add(caLifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return append(encode("CERTIFICATE", certificate), encode("PRIVATE KEY", private)...), err
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// Info returns what peers should trust, and the fingerprint that names the CA in join tokens.
func (c *CA) Info() *proto.AuthorityInfo {
	c.mu.Lock()
	defer c.mu.Unlock()
	info := &proto.AuthorityInfo{Bundle: string(encode("CERTIFICATE", c.signer.Leaf.Raw)), Fingerprint: wire.Fingerprint(c.signer.Leaf)}
	if c.next != nil {
		info.Bundle, info.Next = info.Bundle+string(encode("CERTIFICATE", c.next.Raw)), wire.Fingerprint(c.next)
	}
	return info
}

// Bundle returns what peers should trust, in PEM.
func (c *CA) Bundle() []byte { return []byte(c.Info().Bundle) }

// Fingerprint names the CA in join tokens.
func (c *CA) Fingerprint() string { return c.Info().Fingerprint }

// ServerTLS serves a certificate that is kept only in memory, and renewed at half its life.
func (c *CA) ServerTLS() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, GetCertificate: c.current}
}

func (c *CA) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server == nil || time.Until(c.server.Leaf.NotAfter) < serverLifetime/2 {
		server, err := issue(c.signer.Leaf, c.signer.PrivateKey)
		if err != nil {
			return nil, err
		}
		// The lineage is for a peer that knows an earlier CA. The CA goes last, for a minion that knows only its fingerprint.
		server.Certificate = slices.Concat(server.Certificate, c.lineage, [][]byte{c.signer.Leaf.Raw})
		c.server = server
	}
	return c.server, nil
}

func issue(ca *x509.Certificate, caKey crypto.PrivateKey) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: wire.ServerName}, DNSNames: []string{wire.ServerName},
		NotBefore: validFrom(), NotAfter: time.Now().Add(serverLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, key.Public(), caKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
