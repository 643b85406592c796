package content

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"sync"

	"orch/internal/salt/tree"
	"orch/internal/salt/tree/stamp"
)

// Digester sums up the operator's trees, so that masters can compare theirs. It stores nothing.
type Digester struct {
	Config

	mu    sync.Mutex
	known map[stamp.Stamp]string
}

// Digest returns a hash of the names and contents of the files as they are on disk now.
func (d *Digester) Digest() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found := d.Trees.scan()
	if err := found.err(); err != nil {
		return "", err
	}
	sum, known := sha256.New(), map[stamp.Stamp]string{}
	for which, sources := range [][]tree.Source{found.states.sources, found.pillar.sources} {
		for _, source := range sources {
			if source.Info.IsDir() && source.Fault == nil {
				continue
			}
			version, settled := stamp.Of(source.Info)
			hash, ok := d.known[version]
			err := source.Fault
			if !ok && err == nil {
				hash, err = copyHashed(io.Discard, func() (io.ReadCloser, error) { return source.Layer.Open(source.Path) })
			}
			if err != nil {
				hash = "unreadable"
			} else if settled {
				known[version] = hash
			}
			fmt.Fprintf(sum, "%d %q %s\n", which, source.Path, hash)
		}
	}
	d.known = known
	return hex.EncodeToString(sum.Sum(nil)), nil
}
