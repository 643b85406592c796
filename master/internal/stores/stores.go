// Package stores reads secrets from where sites keep them: PGP messages, SOPS files, Vault and commands.
package stores

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"
)

// DefaultTimeout is how long a store may take.
const DefaultTimeout = 20 * time.Second

const (
	// Programs mostly wait, but a whole fleet asks at once.
	parallelPrograms = 16
	cachedFiles      = 256
	// largestAnswer is the most that a store may give at once.
	largestAnswer = 16 << 20
)

// Config says which stores there are. The zero value has only those that need no settings.
type Config struct {
	// External holds the external pillars, each as the YAML of an entry of Salt's ext_pillar.
	External []string
	// Modules is the folder whose pillar/ holds external pillars in Python, beside the state tree's _pillar/.
	Modules string
	Vault   VaultConfig
	Timeout time.Duration
}

// Stores is safe for use by many at once.
type Stores struct {
	External []External
	Modules  string
	Timeout  time.Duration

	log        zerolog.Logger
	vault      *vault // nil if there is none
	programs   chan struct{}
	decrypted  *lru.Cache[string, []byte]
	decrypting singleflight.Group
}

// Open checks the settings, and asks no store.
func Open(config Config, log zerolog.Logger) (_ *Stores, err error) {
	if config.Timeout < 0 {
		return nil, errors.New("secret-timeout cannot be negative")
	}
	s := &Stores{Modules: config.Modules, Timeout: cmp.Or(config.Timeout, DefaultTimeout), log: log, programs: make(chan struct{}, parallelPrograms)}
	s.decrypted, _ = lru.New[string, []byte](cachedFiles) // it refuses only a size below 1
	if s.vault, err = openVault(config.Vault, s.Timeout); err != nil {
		return nil, err
	}
	for i, written := range config.External {
		external, err := ParseExternal(written)
		if err == nil && external.Kind == KindVault && s.vault == nil {
			err = errNoVault
		}
		if err != nil {
			return nil, fmt.Errorf("ext-pillar, entry %d: %w", i+1, err)
		}
		s.External = append(s.External, external)
	}
	return s, nil
}
