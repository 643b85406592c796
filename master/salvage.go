package master

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/rs/zerolog"

	"orch/internal/daemon/datadir"
	"orch/master/internal/backup"
	"orch/master/internal/store"
	"orch/master/internal/store/logfiles"
)

// Salvage writes what can be saved of a stopped master's data folder as a backup, and changes nothing in that folder.
// It returns a line for each thing that is lost.
func Salvage(ctx context.Context, dataDir, path string) (losses []string, err error) {
	if _, err := os.Stat(dataDir); err != nil {
		return nil, fmt.Errorf("%w; give the master's --data-dir, as root or as its owner", err)
	} else if _, err := os.Lstat(path); err == nil {
		return nil, fmt.Errorf("%s is there already, and may hold more than can be saved; give another name", path)
	}
	unlock, err := datadir.Lock(dataDir, "master")
	if err != nil {
		return nil, err
	}
	defer unlock()
	config := Config{DataDir: dataDir}
	if config.has(backup.Log) && !config.has(logfiles.Folder) {
		return nil, fmt.Errorf("no master has started in %s since it was restored; empty it, and restore the backup again", dataDir)
	}
	source := backup.Source{Dir: dataDir, Replaced: map[string][]byte{}, Warn: func(loss string) { losses = append(losses, loss) }}
	if err := config.replaceDamagedKeys(source); err != nil {
		return nil, err
	}
	files := logfiles.Open(dataDir, nil, zerolog.Nop())
	remains, err := files.Rescue()
	if err != nil {
		return nil, err
	}
	source.Export = func(to io.Writer) error {
		saved, err := store.Salvage(remains, to)
		losses = append(losses, describeLosses(saved, files.Acknowledged())...)
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Cleanup() }()
	if err := backup.Write(ctx, file, source); err != nil {
		return nil, err
	} else if err := file.CloseAtomicallyReplace(); err != nil {
		return nil, err
	}
	return losses, datadir.SyncDir(filepath.Dir(path))
}

func (c Config) replaceDamagedKeys(source backup.Source) (err error) {
	for _, key := range keyFiles() {
		damage := c.checkKey(key)
		switch {
		case damage == nil:
			continue
		case !isKeyDamaged(damage):
			return damage
		case key.ifNew == "":
			return fmt.Errorf("%w, and nothing can be saved without it", damage)
		}
		if source.Replaced[key.name], err = key.create(); err != nil {
			return err
		}
		source.Warn(fmt.Sprintf("%v. The backup has a new one: %s", damage, key.ifNew))
	}
	if c.checkAdminKey() != nil {
		source.Replaced[adminKey] = nil
		source.Warn(c.path(adminKey) + " is damaged. The master will make another")
	}
	return nil
}

func describeLosses(saved store.Salvaged, acknowledged uint64) (losses []string) {
	switch reached := max(saved.Reached, acknowledged); {
	case saved.Last == 0:
		losses = append(losses, "Nothing of the log could be saved. Every node must be accepted again, and the ledger of migrations is empty")
	case saved.Last < reached:
		losses = append(losses, fmt.Sprintf("The log is saved up to write %d of %d. What came after that is lost, revocations too", saved.Last, reached))
	case acknowledged == 0:
		losses = append(losses, fmt.Sprintf("The log is saved up to write %d. Without %s, nothing tells whether more came after that", saved.Last, logfiles.MarkFile))
	}
	if saved.Lost > 0 {
		losses = append(losses, fmt.Sprintf("%d earlier writes are lost, with the returns and events that they held", saved.Lost))
	}
	return losses
}
