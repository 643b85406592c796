package stores

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"orch/internal/salt/tree"
	"orch/internal/salt/tree/encrypted"
)

// SOPS returns a file as the sops program decrypts it; YAML comes as JSON. Beside its own keys, sops gets ageKeys.
func (s *Stores) SOPS(ctx context.Context, format string, data []byte, ageKeys []string) ([]byte, error) {
	name := format + " " + tree.Sum(data)
	plain, err, _ := s.decrypting.Do(name, func() (any, error) {
		if plain, found := s.decrypted.Get(name); found {
			return plain, nil
		}
		wanted := format
		if encrypted.IsStructured(format) {
			wanted = "json"
		}
		// Others share this call, and must not fail because its first caller has gone.
		plain, complaint, err := s.run(context.WithoutCancel(ctx), program{
			args:      []string{"sops", "--decrypt", "--input-type", format, "--output-type", wanted, "/dev/stdin"},
			variables: []string{"SOPS_AGE_KEY=" + strings.Join(append(ageKeys, os.Getenv("SOPS_AGE_KEY")), "\n")},
			input:     data,
		})
		if errors.Is(err, exec.ErrNotFound) {
			return nil, errors.New("it is a SOPS file, and the master has no sops program; install it")
		} else if err != nil {
			// The error goes to a node, and the MACs that follow are hashes of the secrets.
			complaint, _, _ = strings.Cut(complaint, " File has ")
			return nil, fmt.Errorf("sops cannot decrypt it (%w): %s", err, complaint)
		}
		s.decrypted.Add(name, plain)
		return plain, nil
	})
	if err != nil {
		return nil, err
	}
	return plain.([]byte), nil
}
