package x509

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"io/fs"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/pemfile"
	"orch/minion/internal/state"
)

type keyArgs struct {
	placement
	Algorithm string `arg:"algo" default:"rsa" doc:"rsa, ec or ed25519. A key of another kind is replaced."`
	Size      int    `arg:"keysize|bits" doc:"For rsa 2048 (the default) to 8192; for ec 256 (the default), 384 or 521. A key of another size is replaced."`
	New       bool   `arg:"new" doc:"Replace the key each time. With a prereq on the certificate, that is at each renewal."`
	Overwrite bool   `arg:"overwrite" doc:"Replace a file that is not a key, or is encrypted."`
}

// keyKind is an algorithm with its size.
type keyKind struct {
	algorithm string
	size      int
}

func privateKeyManaged(ctx context.Context, env *function.Env, args keyArgs) (state.Change, error) {
	wanted, generate, err := generator(args.Algorithm, args.Size)
	if err != nil {
		return state.Change{}, err
	}
	file, path := args.private(), string(args.Name)
	verb, done := "replace", "replaced"
	switch key, err := pemfile.LoadKey(path); {
	case errors.Is(err, fs.ErrNotExist):
		verb, done = "create", "created"
	case err != nil && !args.Overwrite:
		return state.Change{}, fmt.Errorf("%s is not a key that can be used: %w; to replace it, set overwrite", path, err)
	case err == nil && !args.New && kindOf(key) == wanted:
		return file.keep(ctx, env, nil)
	}
	return file.replace(env, verb+" the key "+path, value.NewDict(done, path), func(context.Context) (string, error) {
		key, err := generate()
		if err != nil {
			return "", err
		}
		return certificate.KeyPEM(key)
	}), nil
}

func generator(algorithm string, size int) (keyKind, func() (crypto.Signer, error), error) {
	curve := map[int]func() elliptic.Curve{0: elliptic.P256, 256: elliptic.P256, 384: elliptic.P384, 521: elliptic.P521}[size]
	switch bits := cmp.Or(size, 2048); {
	case algorithm == "rsa" && bits >= 2048 && bits <= 8192:
		return keyKind{algorithm, bits}, func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, bits) }, nil
	case algorithm == "ec" && curve != nil:
		return keyKind{algorithm, cmp.Or(size, 256)}, func() (crypto.Signer, error) { return ecdsa.GenerateKey(curve(), rand.Reader) }, nil
	case algorithm == "ed25519":
		return keyKind{algorithm: algorithm}, func() (crypto.Signer, error) {
			_, key, err := ed25519.GenerateKey(rand.Reader)
			return key, err
		}, nil
	}
	return keyKind{}, nil, errors.New("algo and keysize must be rsa with 2048 to 8192; ec with 256, 384 or 521; or ed25519")
}

func kindOf(key crypto.Signer) keyKind {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		return keyKind{"rsa", key.N.BitLen()}
	case *ecdsa.PrivateKey:
		return keyKind{"ec", key.Params().BitSize}
	}
	return keyKind{algorithm: "ed25519"}
}
