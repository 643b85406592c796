package proto

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
)

// Seal returns the result with its return encrypted by an [Offer.Seal]. With no key, it returns r.
func (r *Result) Seal(key []byte) (*Result, error) {
	if len(key) == 0 {
		return r, nil
	}
	aead, err := newAEAD(key)
	if err != nil {
		return nil, err
	}
	return &Result{Job: r.Job, Status: r.Status, DurationMs: r.DurationMs, Sealed: true, Return: aead.Seal(nil, nil, r.Return, nil)}, nil
}

// Unseal returns the return of a result that is sealed.
func (r *Result) Unseal(key []byte) ([]byte, error) {
	aead, err := newAEAD(key)
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, r.Return, nil)
	if err != nil {
		return nil, errors.New("it is not sealed with this job's key")
	}
	return plain, nil
}

func newAEAD(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
