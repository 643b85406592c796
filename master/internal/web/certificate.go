package web

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"orch/internal/daemon/datadir"
)

const (
	rereadAfter        = time.Second
	selfSignedLifetime = 10 * 365 * 24 * time.Hour
)

// certificate is a pair of files, read again as they are renewed.
type certificate struct {
	cert, key string
	log       zerolog.Logger

	mu     sync.Mutex
	served tls.Certificate
	read   time.Time
	broken bool
}

func openCertificate(config Config) (_ *certificate, err error) {
	c := &certificate{cert: config.Cert, key: config.Key, log: config.Log}
	if c.cert == "" {
		c.cert, c.key = filepath.Join(config.Dir, "cert.pem"), filepath.Join(config.Dir, "key.pem")
		hosts := []string{config.Host}
		if public, err := url.Parse(config.PublicURL); err == nil && public.Host != "" {
			hosts = append(hosts, public.Hostname())
		}
		if err := c.keepSelfSigned(hosts); err != nil {
			return nil, fmt.Errorf("make a certificate for HTTP: %w", err)
		}
	}
	if c.served, err = tls.LoadX509KeyPair(c.cert, c.key); err != nil {
		return nil, fmt.Errorf("http-cert %s with http-key %s: %w", c.cert, c.key, err)
	}
	return c, nil
}

// current keeps to the last good pair, since a renewal writes one file before the other.
func (c *certificate) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > rereadAfter {
		renewed, err := tls.LoadX509KeyPair(c.cert, c.key)
		if err == nil {
			c.served = renewed
		} else if !c.broken {
			c.log.Warn().Err(err).Msg("the certificate for HTTP cannot be read; the last one is still served")
		}
		c.read, c.broken = time.Now(), err != nil
	}
	return new(c.served), nil
}

// keepSelfSigned makes a pair, unless there is one for the hosts. It is not from the bus's CA, which a standby does not know once it has been rotated.
func (c *certificate) keepSelfSigned(hosts []string) error {
	kept, err := tls.LoadX509KeyPair(c.cert, c.key)
	lacks := func(host string) bool { return kept.Leaf.VerifyHostname(host) != nil }
	if err == nil && !slices.ContainsFunc(hosts, lacks) && time.Now().Before(kept.Leaf.NotAfter) {
		return nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "orch-master", Organization: hosts[:1]}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().Add(selfSignedLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	for _, name := range append(hosts, "localhost", "127.0.0.1", "::1") {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	} else if err := os.MkdirAll(filepath.Dir(c.key), 0o700); err != nil {
		return err
	} else if err := datadir.WriteFile(c.key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})); err != nil {
		return err
	}
	return datadir.WriteFile(c.cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
}
