package minion

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"orch/internal/daemon/datadir"
)

// dataFormat is the version of what the data folder holds. A folder that names none has format 1.
const dataFormat = 1

// checkFormat comes before the journal is opened, which would drop the entries that it cannot read.
func (c Config) checkFormat() error {
	path := c.path("format")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// A minion whose disk is full must still start, to say so.
		if err := datadir.WriteFile(path, fmt.Appendln(nil, dataFormat)); err != nil {
			c.Log.Warn().Err(err).Msg("the data folder's format was not recorded")
		}
		return nil
	} else if err != nil {
		return err
	}
	if format, err := strconv.Atoi(strings.TrimSpace(string(data))); err != nil {
		return fmt.Errorf("%s should hold the number of the data folder's format, which is %d for this minion", path, dataFormat)
	} else if format > dataFormat {
		return fmt.Errorf("the data folder %s has format %d: it was written by a newer orch; run that version or a later one", c.DataDir, format)
	}
	return nil
}
