package store

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"orch/internal/datadir"
)

// Standalone is the mode of a single master.
const Standalone = "standalone"

type layout struct {
	Format int    `json:"format"`
	Mode   string `json:"mode"`
}

// CheckLayout records the format and mode of a new data folder, and refuses one
// that has others. It comes before JetStream starts, which would delete a
// stream of the other mode as an orphan.
func CheckLayout(dir, mode string) error {
	path := filepath.Join(dir, "layout.json")
	data, err := datadir.ReadOrCreate(path, func() ([]byte, error) { return json.Marshal(layout{Format, mode}) })
	if err != nil {
		return err
	}
	var found layout
	if err := json.Unmarshal(data, &found); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	switch {
	case found.Format > Format:
		return fmt.Errorf("the data folder %s has format %d: %w", dir, found.Format, ErrNewer)
	case found.Mode != mode:
		return fmt.Errorf("the data folder %s belongs to a master in the mode %q, and this one is %q; "+
			"start it as it was, take a backup, and restore that into an empty folder", dir, found.Mode, mode)
	}
	return nil
}
