package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"orch/internal/rpc/calls"
	"orch/internal/salt/tree/encrypted"
	"orch/internal/salt/value"
	"orch/proto"
)

func newSecretCommand(c *ctl) *cobra.Command {
	var recipients []string
	encrypt := leaf("encrypt", "Encrypt standard input, and print it as a value for a pillar file", 0, -1, func(ctx context.Context, words []string) error {
		if len(words) > 0 {
			return errors.New("give the secret on standard input, so that it stays out of the shell's history and the process list")
		}
		if len(recipients) == 0 {
			masters, err := calls.SecretRecipient.Ask(ctx, c.call, &proto.Empty{})
			if err != nil {
				return err
			}
			recipients = []string{masters.Text}
		}
		text, err := c.readSecret(ctx)
		if err != nil {
			return err
		}
		written, err := encryptTo(recipients, text)
		if err != nil {
			return err
		}
		return c.result(value.NewDict("value", written), "%s", written)
	})
	encrypt.Example = `  orchctl secret encrypt
  echo "tls_key: $(orchctl secret encrypt < server.key)" >> /srv/orch/pillar/shop.sls`
	encrypt.Flags().StringSliceVar(&recipients, "recipient", nil, "an age public `key` to encrypt to, with no master; may be repeated (default: the master's)")

	printRecipient := func(recipient *proto.Text, err error) error {
		if err != nil {
			return err
		}
		return c.result(value.NewDict("recipient", recipient.Text), "%s", recipient.Text)
	}
	return group("secret", "Encrypt values for pillar files", encrypt,
		leaf("recipient", "Print the age public key that the master decrypts for", 0, 0, func(ctx context.Context, _ []string) error {
			return printRecipient(calls.SecretRecipient.Ask(ctx, c.call, &proto.Empty{}))
		}),
		leaf("import-key FILE", "Give the master an age or PGP secret key from FILE, or from standard input if FILE is -", 1, 1, func(ctx context.Context, words []string) error {
			data, err := readKeyFile(words[0])
			if err != nil {
				return err
			}
			return printRecipient(calls.SecretImportKey.Ask(ctx, c.call, &proto.Text{Text: strings.ToValidUTF8(string(data), "?")}))
		}))
}

func readKeyFile(name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(os.Stdin)
	}
	return os.ReadFile(name)
}

// readSecret reads standard input. The line break that ends a single line is not part of the secret.
func (c *ctl) readSecret(ctx context.Context) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, encrypted.MaxValue+1)) }
	stdin := int(os.Stdin.Fd())
	if state, err := term.GetState(stdin); err == nil {
		fmt.Fprint(c.stderr, "Secret, on one line: ")
		read = func() ([]byte, error) { return term.ReadPassword(stdin) }
		defer c.note("")
		// Ctrl-C would otherwise leave the echo off.
		defer func() { _ = term.Restore(stdin, state) }()
	}
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil {
			return "", err
		}
		return secretText(data)
	}
}

func secretText(data []byte) (string, error) {
	text := strings.TrimPrefix(string(data), "\ufeff")
	switch line, rest, _ := strings.Cut(text, "\n"); {
	case len(data) > encrypted.MaxValue:
		return "", fmt.Errorf("a secret may take %d MiB at most", encrypted.MaxValue>>20)
	case !utf8.Valid(data):
		return "", errors.New("the secret is not UTF-8 text; encode it with base64 first")
	case strings.TrimSpace(text) == "":
		return "", errors.New("the secret is empty; give it on standard input")
	case rest == "":
		return strings.TrimSuffix(line, "\r"), nil
	}
	return text, nil
}

func encryptTo(keys []string, text string) (string, error) {
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(keys, "\n")))
	if err != nil {
		return "", errors.New("--recipient takes a public key that starts with age1, as `orchctl secret recipient` prints")
	}
	var ciphertext bytes.Buffer
	writer, err := age.Encrypt(&ciphertext, recipients...)
	if err != nil {
		return "", err
	}
	_, err = io.WriteString(writer, text)
	err = errors.Join(err, writer.Close())
	return encrypted.Write(ciphertext.Bytes()), err
}
