package content

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"sync"

	"orch/internal/salt/environment"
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
// Of a repository it takes only the address, since whichever master is active fetches it for each job.
func (d *Digester) Digest() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	all, sum, known := d.Trees.places(), sha256.New(), map[stamp.Stamp]string{}
	names := []string{environment.Base}
	for which, places := range [][]place{all.states, all.pillar} {
		for _, p := range places {
			if p.env != "" || p.mirror != nil {
				fmt.Fprintln(sum, which, p.env, p.address)
			}
			if p.env != "" && !slices.Contains(names, p.env) {
				names = append(names, p.env)
			}
		}
	}
	for _, name := range names {
		found := d.Trees.scan(selection{states: foldersOf(placesIn(all.states, name)), pillar: foldersOf(placesIn(all.pillar, name))})
		if err := found.err(); err != nil {
			return "", err
		}
		d.add(sum, found, known)
	}
	d.known = known
	return hex.EncodeToString(sum.Sum(nil)), nil
}

func (d *Digester) add(sum io.Writer, found *scan, known map[stamp.Stamp]string) {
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
}
