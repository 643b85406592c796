package stores

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"

	"orch/internal/salt/tree/encrypted"
)

// The first and last lines of a message.
const (
	PGPBegin = "-----BEGIN PGP MESSAGE-----"
	PGPEnd   = "-----END PGP MESSAGE-----"
)

const exportHint = "give what `gpg --export-secret-keys --armor` prints"

// PGPKeys is secret keys that need no passphrase.
type PGPKeys openpgp.EntityList

// IsPGPKey reports whether a text is meant as one.
func IsPGPKey(text string) bool { return strings.Contains(text, "-----BEGIN PGP ") }

// ParsePGPKeys reads what gpg exports.
func ParsePGPKeys(text string) (all PGPKeys, _ error) {
	const start = "-----BEGIN PGP PRIVATE KEY BLOCK-----"
	for _, block := range strings.Split(text, start)[1:] {
		keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(start + block))
		if err != nil {
			return nil, fmt.Errorf("the key cannot be read (%w); %s", err, exportHint)
		}
		for _, key := range keys {
			usable := key.PrivateKey != nil && !key.PrivateKey.Encrypted
			locked := func(sub openpgp.Subkey) bool { return sub.PrivateKey != nil && sub.PrivateKey.Encrypted }
			if slices.ContainsFunc(key.Subkeys, locked) || !usable && len(key.Subkeys) == 0 {
				return nil, fmt.Errorf("the key %X has a passphrase; remove that from a copy, with `gpg --passwd`", key.PrimaryKey.Fingerprint)
			}
		}
		all = append(all, keys...)
	}
	if len(all) == 0 {
		return nil, errors.New("the file holds no secret key; " + exportHint)
	}
	return all, nil
}

// Fingerprints returns those of the primary keys, as gpg shows them.
func (keys PGPKeys) Fingerprints() (all []string) {
	for _, key := range keys {
		all = append(all, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
	}
	return all
}

// Decrypt opens what stands between PGPBegin and PGPEnd.
func (keys PGPKeys) Decrypt(armored string) (string, error) {
	var message *openpgp.MessageDetails
	var plain []byte
	ciphertext, err := unarmor(armored)
	if err == nil {
		message, err = openpgp.ReadMessage(bytes.NewReader(ciphertext), openpgp.EntityList(keys), nil, nil)
	}
	if err == nil {
		// The check of integrity comes with the end.
		plain, err = io.ReadAll(io.LimitReader(message.UnverifiedBody, encrypted.MaxValue+1))
	}
	switch {
	case errors.Is(err, pgperrors.ErrKeyIncorrect):
		return "", errors.New("the PGP message is for a key that this master lacks; add it with `gpg --export-secret-keys --armor | orchctl secret import-key -`")
	case err != nil:
		return "", errors.New("the PGP message is damaged, or has no check of its integrity; encrypt the value again")
	case len(plain) > encrypted.MaxValue || !utf8.Valid(plain):
		return "", fmt.Errorf("a PGP message must hold UTF-8 text of at most %d MiB; encode other data with base64 first", encrypted.MaxValue>>20)
	case len(bytes.TrimSpace(plain)) == 0:
		return "", errors.New("the PGP message is empty; encrypt the value again")
	}
	return string(plain), nil
}

// unarmor takes what gpg and Salt take: lines that are indented, that end in a spelled-out \n, or that lack the blank one before them.
func unarmor(armored string) ([]byte, error) {
	var body strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(armored, `\n`, "\n")) {
		line = strings.TrimSpace(line)
		isHeader, isChecksum := strings.Contains(line, ":"), len(line) == len("=ABCD") && line[0] == '='
		if !isHeader && !isChecksum {
			body.WriteString(line)
		}
	}
	return base64.StdEncoding.DecodeString(body.String())
}
