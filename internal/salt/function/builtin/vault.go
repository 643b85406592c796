package builtin

import (
	"context"
	"errors"
	"fmt"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

type readSecretArgs struct {
	Path     string `arg:"path,required" doc:"In a KV engine of either version, such as secret/shop/db."`
	Key      string `arg:"key" doc:"Without it, all keys as a dict."`
	Metadata bool   `arg:"metadata" doc:"For version 2, give data and metadata."`
	Default  *any   `arg:"default" doc:"For a path or a key that is not there. It never stands in for a Vault that fails."`
}

func vaultFunctions() []function.Func {
	return []function.Func{function.Reads("vault.read_secret", "Return a secret from Vault or OpenBao. Only for the pillar's templates.", readSecret)}
}

func readSecret(ctx context.Context, env *function.Env, a readSecretArgs) (any, error) {
	if env.Vault == nil {
		return nil, errors.New("only the master talks to Vault; call vault.read_secret in a pillar file, and read the value from pillar here")
	} else if env.Reported.Has(a.Path) || env.Reported.Has(a.Key) {
		return nil, function.ErrReportedSecret
	}
	keys, err := env.Vault.Read(ctx, a.Path, a.Metadata && a.Key == "")
	if err == nil && a.Key != "" && !keys.Has(a.Key) {
		err = fmt.Errorf("%s in Vault has no key %s: %w", a.Path, value.Repr(a.Key), function.ErrNoSecret)
	}
	switch {
	case errors.Is(err, function.ErrNoSecret) && a.Default != nil:
		return *a.Default, nil
	case err != nil:
		return nil, err
	case a.Key != "":
		return keys.At(a.Key), nil
	}
	return keys, nil
}
