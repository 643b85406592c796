package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"orch/internal/daemon/datadir"
)

// Standalone is the mode of a single master.
const Standalone = "standalone"

type layout struct {
	Format int    `json:"format"`
	Mode   string `json:"mode"`
}

// CheckLayout records the format and mode of a data folder that has no log yet, and refuses one
// that has others. It comes before JetStream starts, which would delete a
// stream of the other mode as an orphan.
func CheckLayout(dir, mode string) error {
	path := filepath.Join(dir, "layout.json")
	wanted, err := json.Marshal(layout{Format, mode})
	if err != nil {
		return err
	}
	fix := fmt.Sprintf("if this master's name and peers are what they always were, put this in it: %s", wanted)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(dir, "log")); err == nil {
			return fmt.Errorf("%s is missing; %s", path, fix)
		}
		return datadir.WriteFile(path, wanted)
	} else if err != nil {
		return err
	}
	var found layout
	switch err := json.Unmarshal(data, &found); {
	case found.Format > Format:
		return fmt.Errorf("by %s, the data folder has format %d: %w", path, found.Format, ErrNewer)
	case err != nil || found.Format < 1 || found.Mode == "":
		return fmt.Errorf("%s is damaged; %s", path, fix)
	case found.Mode != mode:
		return fmt.Errorf("the data folder %s belongs to a master in the mode %q, and this one is %q; "+
			"start it as it was, take a backup, and restore that into an empty folder. Or %s is damaged; %s", dir, found.Mode, mode, path, fix)
	}
	return nil
}
