package lint

import (
	"context"
	"errors"
	"strings"

	"orch/internal/salt/tree/encrypted"
	"orch/internal/salt/value"
)

// noVault is what a pillar's templates find in place of the master's.
type noVault struct{}

func (noVault) Read(context.Context, string, bool) (*value.Dict, error) {
	return nil, errors.New("vault.read_secret runs only on the master")
}

// sketchSOPS gives a SOPS file's keys, which are in the clear, with a word for each value.
func sketchSOPS(file encrypted.SOPSFile) ([]byte, error) {
	if !encrypted.IsStructured(file.Format) {
		return []byte("encrypted"), nil
	}
	text, err := value.JSON(file.Written)
	return []byte(strings.ReplaceAll(string(text), encrypted.SOPSValue, "encrypted")), err
}
