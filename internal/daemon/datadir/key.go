package datadir

import (
	"fmt"

	"github.com/nats-io/nkeys"
)

// Key returns the nkey whose seed is in the file at path, and makes one if there is none.
func Key(path string) (key nkeys.KeyPair, seed []byte, err error) {
	seed, err = ReadOrCreate(path, func() ([]byte, error) {
		key, err := nkeys.CreateUser()
		if err != nil {
			return nil, err
		}
		return key.Seed()
	})
	if err != nil {
		return nil, nil, err
	}
	if key, err = nkeys.FromSeed(seed); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, seed, nil
}
