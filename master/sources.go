package master

import (
	"errors"

	"orch/master/internal/content"
	"orch/master/internal/stores"
)

// The defaults of a Config.
const (
	DefaultGitTimeout    = content.DefaultGitTimeout
	DefaultGitInterval   = content.DefaultGitInterval
	DefaultSecretTimeout = stores.DefaultTimeout
)

// Stores says where pillar comes from, beside its files.
type Stores = stores.Config

// checkSources reads the settings of the trees and of the stores of secrets. It asks no server.
func (c *Config) checkSources() (err error) {
	if c.GitTimeout < 0 || c.GitInterval < 0 {
		return errors.New("git-timeout and git-interval cannot be negative")
	}
	c.folders = &content.Trees{
		States: c.States, Pillar: c.Pillar, Optional: c.Optional, Private: c.DataDir, Ignore: c.Ignore,
		GitTimeout: c.GitTimeout, GitInterval: c.GitInterval, Log: c.Log,
	}
	if err := c.folders.Validate(); err != nil {
		return err
	}
	c.stores, err = stores.Open(c.Stores, c.Log)
	return err
}
