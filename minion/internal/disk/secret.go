package disk

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"orch/internal/salt/function"
)

// Withheld stands for the diff of a file that holds a secret, or did.
const Withheld = "<withheld: the file holds a secret, or did>"

// Private is the mode of a new file that holds a secret.
const Private Mode = 0o600

// credential finds what is secret without being marked: a private key, or a password's hash as in /etc/shadow.
var credential = regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----|AGE-SECRET-KEY-1|client-key-data"?:|:!*\$(1|2[aby]|5|6|7|g?y|apr1)\$`)

// SafeDiff is [Diff] for the file at path, or [Withheld].
func SafeDiff(env *function.Env, path, before, after string) string {
	if HeldSecret(env, path) {
		return Withheld
	}
	for _, text := range []string{before, after} {
		if env.Secrets.Holds(text) || len(text) <= MaxDiff && credential.MatchString(text) {
			return Withheld
		}
	}
	return Diff(before, after)
}

// secretNote is an empty file whose presence says that path was given a secret. Once that
// secret is rotated or leaves the pillar, nothing else tells it from other text.
func secretNote(env *function.Env, path string) string {
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(env.Node.CacheDir(), "held-secrets", hex.EncodeToString(sum[:]))
}

// HeldSecret reports whether the last that [NoteSecret] was told of path is that it holds a secret.
func HeldSecret(env *function.Env, path string) bool {
	if env.Node == nil {
		return false
	}
	_, err := os.Lstat(secretNote(env, path))
	return err == nil
}

// NoteSecret remembers whether path holds a secret. Under test it does nothing.
func NoteSecret(env *function.Env, path string, holds bool) error {
	if env.Node == nil || env.Test || HeldSecret(env, path) == holds {
		return nil
	}
	note := secretNote(env, path)
	if !holds {
		return os.Remove(note)
	}
	if err := os.MkdirAll(filepath.Dir(note), 0o700); err != nil {
		return fmt.Errorf("cannot note that %s holds a secret: %w", path, err)
	}
	return os.WriteFile(note, nil, 0o600)
}

// HoldsSecret reports whether the file at path was given a secret, or is text with one in its first [MaxDiff] bytes.
func HoldsSecret(env *function.Env, path string) bool {
	if HeldSecret(env, path) {
		return true
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, err := Head(file)
	return err == nil && !strings.Contains(text, "\x00") && env.Secrets.Holds(text)
}

// ForOwner returns p with a mode that gives nothing to the group and to others.
func (p Perms) ForOwner() Perms {
	if p.Mode == nil {
		return p.WithMode(new(Private))
	}
	return p.WithMode(new(*p.Mode & 0o700))
}
