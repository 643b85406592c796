// Package certificate makes X.509 certificates, for the master and for nodes that sign their own.
package certificate

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"time"
)

// Day is the unit of a certificate's life.
const Day = 24 * time.Hour

// MaxDays is the longest life of a certificate.
const MaxDays = 36500

// backdating is for peers whose clocks are a little behind.
const backdating = time.Hour

// Issue signs template for a key, from now for so many days, and returns it in DER.
// With no issuer, the certificate is its own.
func Issue(template x509.Certificate, days int, key crypto.PublicKey, issuer *x509.Certificate, issuerKey crypto.PrivateKey) ([]byte, error) {
	now := time.Now()
	if issuer == nil {
		issuer = &template
	} else if now.After(issuer.NotAfter) {
		return nil, fmt.Errorf("the CA's certificate expired on %s", issuer.NotAfter.Format(time.DateOnly))
	}
	template.NotBefore, template.NotAfter = now.Add(-backdating), now.Add(time.Duration(days)*Day)
	return x509.CreateCertificate(rand.Reader, &template, issuer, key, issuerKey)
}

// PEM encodes a certificate that is in DER.
func PEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// KeyPEM encodes a private key as PKCS #8.
func KeyPEM(key crypto.PrivateKey) (string, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), err
}

// SameKey reports whether two public keys are one.
func SameKey(a, b crypto.PublicKey) bool {
	key, canTell := a.(interface{ Equal(crypto.PublicKey) bool })
	return canTell && key.Equal(b)
}

// Usages reads extended key usages, by OpenSSL's names.
func Usages(names []string) ([]x509.ExtKeyUsage, error) {
	known := map[string]x509.ExtKeyUsage{
		"serverAuth": x509.ExtKeyUsageServerAuth, "clientAuth": x509.ExtKeyUsageClientAuth,
		"codeSigning": x509.ExtKeyUsageCodeSigning, "emailProtection": x509.ExtKeyUsageEmailProtection,
	}
	var usages []x509.ExtKeyUsage
	for _, name := range names {
		usage, found := known[name]
		if !found {
			return nil, fmt.Errorf("%.40q is not serverAuth, clientAuth, codeSigning or emailProtection", name)
		}
		usages = append(usages, usage)
	}
	return usages, nil
}
