// Package x509 manages private keys, certificates and other PEM files.
package x509

import (
	"context"
	"errors"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// States returns the x509 states.
func States() []state.Func {
	return []state.Func{
		state.New("x509.private_key_managed", "Keep a private key, which is made on the node and never shown.", privateKeyManaged).Without("passphrase"),
		state.New("x509.certificate_managed", "Keep a certificate that the master or a local key signs. It is renewed before it expires, and when it is no longer as described.", certificateManaged).Without(
			"csr", "subject", "serial_number", "not_before", "not_after", "private_key_passphrase", "signing_private_key_passphrase",
			"copypath", "prepend_cn", "managed_private_key", "Email", "emailAddress", "nameConstraints", "crlDistributionPoints",
			"authorityInfoAccess", "certificatePolicies", "issuerAltName"),
		state.New("x509.pem_managed", "Keep PEM text in a file, with its lines put right.", pemManaged),
	}
}

// Functions returns the x509 functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("x509.get_signing_policy", "Return the signing_cert, days_valid and extendedKeyUsage that the master would give this node, or fail as signing would.", getSigningPolicy),
	}
}

// placement says where and how a PEM file is kept.
type placement struct {
	Name     disk.Path  `arg:"name,required" doc:"The file."`
	User     any        `arg:"user" doc:"The owner, by name or ID."`
	Group    any        `arg:"group" doc:"The group, by name or ID."`
	Mode     *disk.Mode `arg:"mode" doc:"The mode in octal. For a private key the default is 0400."`
	MakeDirs bool       `arg:"makedirs" doc:"Create missing parent directories."`
	DirMode  any        `arg:"dir_mode" doc:"Their mode."`
	Backup   string     `arg:"backup" doc:"As for file.managed."`
	Encoding encoding   `arg:"encoding" doc:"Only pem is supported."`
}

type encoding struct{}

func (*encoding) UnmarshalArg(v any) error {
	if v != "pem" {
		return errors.New("only pem is supported")
	}
	return nil
}

// private returns p for a file that holds a key.
func (p placement) private() placement {
	if p.Mode == nil {
		p.Mode = new(disk.Mode(0o400))
		// The mode that would follow from the key's lets only root write into the directory.
		if p.DirMode == nil {
			p.DirMode = "0700"
		}
	}
	return p
}

// keep is file.managed with no diff. With nil contents, it keeps only the owner and mode.
func (p placement) keep(ctx context.Context, env *function.Env, contents any) (state.Change, error) {
	keywords := value.NewDict("name", string(p.Name), "user", p.User, "group", p.Group, "makedirs", p.MakeDirs,
		"dir_mode", p.DirMode, "backup", p.Backup, "contents", contents, "show_changes", false)
	if p.Mode != nil {
		keywords.Set("mode", p.Mode.String())
	}
	return file.Managed().Look(ctx, env, keywords)
}

// replace is the change that writes what produce returns, which is not called under test.
func (p placement) replace(env *function.Env, summary string, changes *value.Dict, produce func(context.Context) (string, error)) state.Change {
	subjects := []undo.Subject{undo.File(string(p.Name))}
	return state.Change{Summary: summary, Changes: changes, Undo: subjects, Apply: func(ctx context.Context, _ *state.Outcome) error {
		text, err := produce(ctx)
		if err != nil {
			return err
		}
		write, err := p.keep(ctx, env, text)
		if err != nil || write.Apply == nil {
			return err
		}
		return write.Apply(ctx, &state.Outcome{})
	}}
}
