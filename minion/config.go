package minion

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"orch/internal/daemon/datadir"
	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/minion/internal/work"
)

// Config is what a minion needs. DataDir and Masters are required.
type Config struct {
	// DataDir holds the key, the journal, the cache and the grains that jobs set.
	DataDir string
	// ConfigDir holds the files of static grains and of beacons.
	ConfigDir string
	// Masters are HOST or HOST:PORT.
	Masters []string
	// Token is a join token. Without one, the key waits to be accepted.
	Token string
	// MasterFingerprint pins the master's CA where there is no token.
	MasterFingerprint string
	// ID defaults to the one that it last connected as, and at first to the host's name.
	ID string
	// RebootCommand is run by a shell. The default is "systemctl reboot".
	RebootCommand string
	// StopTimeout is how long a running job may go on once the minion has been told to stop. The default is 10 minutes.
	StopTimeout time.Duration
	// UndoLimit is how many MiB the means to undo jobs may take. The default is 1024.
	UndoLimit uint32
	Log       zerolog.Logger
	// Ready, if set, is called once the minion has started, whether or not a master answers.
	Ready func()
	// Status, if set, is told in a line whether the minion is connected and if not why, whenever that changes.
	Status func(string)
	// Machine is for the benchmarks, which hold thousands of minions in one process. Leave it nil.
	Machine *work.Machine
}

func (c Config) path(name string) string { return filepath.Join(c.DataDir, name) }

// check returns the join token, which is empty if there is none.
func (c Config) check() (wire.Token, error) {
	switch {
	case c.DataDir == "":
		return wire.Token{}, errors.New("the minion needs a --data-dir")
	case len(c.Masters) == 0:
		return wire.Token{}, errors.New("the minion needs the master's address; give --master HOST:PORT")
	}
	for _, address := range c.Masters {
		if err := wire.CheckAddress(address); err != nil {
			return wire.Token{}, fmt.Errorf("--master: %w", err)
		}
	}
	if c.ID != "" {
		if err := target.ValidateID(c.ID); err != nil {
			return wire.Token{}, err
		}
	}
	if c.Token == "" {
		return wire.Token{Fingerprint: c.MasterFingerprint}, nil
	}
	return wire.ParseToken(c.Token)
}

// rememberedID is the one that the master last knew this node by, or "".
func (c Config) rememberedID() string {
	stored, _ := os.ReadFile(c.path("id"))
	return strings.TrimSpace(string(stored))
}

// remember keeps a renamed host from becoming another node.
func (c Config) remember(id string) error {
	if id == c.rememberedID() {
		return nil
	}
	return datadir.WriteFile(c.path("id"), []byte(id+"\n"))
}

func (c Config) nodeID() (string, error) {
	if id := cmp.Or(c.ID, c.rememberedID()); id != "" {
		return id, nil
	}
	id, err := os.Hostname()
	if err == nil {
		err = target.ValidateID(id)
	}
	if err != nil {
		return "", fmt.Errorf("the host's name cannot be the ID: %w; give --id", err)
	}
	return id, nil
}
