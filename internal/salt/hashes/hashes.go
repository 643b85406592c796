// Package hashes finds a hash by the name that SLS gives it.
package hashes

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
)

// New returns the hash called name, such as "sha256".
func New(name string) (hash.Hash, error) {
	start, known := map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}[name]
	if !known {
		return nil, fmt.Errorf("there is no hash type %q; use md5, sha1, sha224, sha256, sha384 or sha512", name)
	}
	return start(), nil
}
