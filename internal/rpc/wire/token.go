package wire

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base32"
	"errors"
	"strings"
)

const tokenPrefix = "orch1"

// Token is a join token. It lets a node check the master, and the master the node.
type Token struct {
	Fingerprint string // of the master's CA
	Secret      string
}

func (t Token) String() string { return tokenPrefix + "." + t.Fingerprint + "." + t.Secret }

// ParseToken reads what String wrote.
func ParseToken(text string) (Token, error) {
	parts := strings.Split(strings.TrimSpace(text), ".")
	if len(parts) != 3 || parts[0] != tokenPrefix || parts[1] == "" || parts[2] == "" {
		return Token{}, errors.New("that is not a join token; copy the whole line that `orchctl token create` prints")
	}
	return Token{Fingerprint: parts[1], Secret: parts[2]}, nil
}

// Fingerprint names a CA by its public key.
func Fingerprint(ca *x509.Certificate) string {
	sum := sha256.Sum256(ca.RawSubjectPublicKeyInfo)
	return strings.ToLower(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:]))
}

// TokenNameLength is how much of a token's hash is its name.
const TokenNameLength = 8

// KeyProof is what a node signs with a new key, to show that it holds it.
func KeyProof(id string) []byte { return []byte("orch: the new key of " + id) }
