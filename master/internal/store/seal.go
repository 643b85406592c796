package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"orch/internal/daemon/datadir"
)

// Sealer encrypts what the log must not hold in the clear: arguments, pillar
// overrides and rendered plans.
type Sealer struct {
	key  []byte
	aead cipher.AEAD
}

const sealKeySize = 32

// NewSealKey returns the content of a new key file.
func NewSealKey() ([]byte, error) {
	key := make([]byte, sealKeySize)
	_, err := rand.Read(key)
	return key, err
}

// CheckSealKey refuses a key that has been cut short, which AES might still take.
func CheckSealKey(key []byte) error {
	if len(key) != sealKeySize {
		return fmt.Errorf("it has %d bytes, and not %d", len(key), sealKeySize)
	}
	return nil
}

// OpenSealer uses the key in the file at path, and makes one if there is none.
func OpenSealer(path string) (*Sealer, error) {
	key, err := datadir.ReadOrCreate(path, NewSealKey)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Sealer{key, aead}, err
}

// Derive returns a key for another purpose, which is the same on every master of a cluster.
func (s *Sealer) Derive(purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, s.key, nil, purpose, sha256.Size)
}

// Seal encrypts plain.
func (s *Sealer) Seal(plain []byte) []byte { return s.aead.Seal(nil, nil, plain, nil) }

// Unseal decrypts what Seal returned.
func (s *Sealer) Unseal(sealed []byte) ([]byte, error) {
	plain, err := s.aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, errors.New("stored data cannot be decrypted: seal.key in the data folder is not the one that it was written with")
	}
	return plain, nil
}
