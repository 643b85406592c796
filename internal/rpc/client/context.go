package client

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nats-io/nkeys"
	"go.yaml.in/yaml/v3"

	"orch/internal/daemon/datadir"
	"orch/internal/rpc/wire"
)

// Context is an operator's credentials, and where to use them.
type Context struct {
	Masters []string `yaml:"masters"`
	CA      string   `yaml:"ca"`  // PEM
	Key     string   `yaml:"key"` // an nkey's seed
	Login   *Login   `yaml:"login,omitempty"`
}

// Marshal returns the context as a file.
func (c Context) Marshal() ([]byte, error) {
	data, err := yaml.Marshal(c)
	return append([]byte("# Whoever can read this file is this operator. An administrator is root on every node.\n"), data...), err
}

// ReadContext reads the file at path.
func ReadContext(path string) (context Context, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrPermission) {
		return context, fmt.Errorf("%w; run orchctl as root, or give a context of your own with --context", err)
	} else if err != nil {
		return context, fmt.Errorf("%w; give the admin.yaml in the master's data folder with --context or ORCH_CONTEXT, or run `orchctl login URL`", err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&context); err != nil {
		return context, fmt.Errorf("%s is not an operator's context: %w", path, err)
	}
	return context, nil
}

// Open returns a client for the context in the file at path. It connects when first used.
func Open(path string) (*Client, error) {
	context, err := ReadContext(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	key, err := nkeys.FromSeed([]byte(context.Key))
	if err != nil || len(context.Masters) == 0 || !roots.AppendCertsFromPEM([]byte(context.CA)) {
		return nil, fmt.Errorf("%s is not an operator's context: it needs masters, ca and key, as in the master's admin.yaml", path)
	}
	public, err := key.PublicKey()
	return &Client{
		masters: context.Masters, login: context.Login, key: key, peer: wire.Peer{Kind: wire.Operator, Name: public},
		trust: &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: roots, ServerName: wire.ServerName},
	}, err
}

// Trust replaces the CA bundle of the context at path.
func Trust(path, bundle string) error {
	context, err := ReadContext(path)
	if err != nil || context.CA == bundle {
		return err
	}
	context.CA = bundle
	data, err := context.Marshal()
	if err != nil {
		return err
	}
	return datadir.WriteFile(path, data)
}
