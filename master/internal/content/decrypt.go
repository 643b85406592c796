package content

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/tree/encrypted"
	"orch/internal/salt/value"
)

const (
	standInPrefix = "encrypted"
	standInDigits = 32
	// A shorter number from a store is no secret, and would blot out others.
	shortestNumber = 4
)

// decryption is the encrypted values of one rendering of a pillar. Templates see a word in place
// of each, which no node can guess, so a node cannot have a ciphertext decrypted by putting it in a grain.
// Only those whose words end up in the pillar, or go through a filter, are decrypted.
type decryption struct {
	library  *Library
	secrets  *secret.Set
	reported *reported.Set
	values   map[string]encrypted.Value // by the digits of the word
	made     map[string]string          // what templates made of them, likewise
	// refusal is why this pillar gets no secret, if it does not.
	refusal error
	// outside runs what waits for a store, and lets other pillars render meanwhile.
	outside  func(wait func())
	fleeting func()
	// pastTemplates is set once the files are rendered. What comes later needs no stand-ins.
	pastTemplates bool
	hasPythonTurn bool
	err           error
}

// fail notes the first secret that cannot be had.
func (d *decryption) fail(err error) {
	if d.err == nil {
		d.err = fmt.Errorf("pillar: %w", err)
	}
}

// hide marks the values in v as secret. For templates, it puts a stand-in in the place of each text.
func (d *decryption) hide(v any) any {
	switch v := v.(type) {
	case string:
		d.secrets.Add(v)
		if !d.pastTemplates {
			return d.Seal(v)
		}
	case value.Bytes:
		d.secrets.Add(string(v))
	case int, float64:
		if text := value.Str(v); len(text) >= shortestNumber {
			d.secrets.Add(text)
		}
	case *value.Dict:
		for _, key := range v.Keys() {
			v.Set(key, d.hide(v.At(key)))
		}
	default:
		items, _ := value.Items(v)
		for i, item := range items {
			items[i] = d.hide(item)
		}
	}
	return v
}

// standIn is the same for a value each time, so that its template stays cached.
func (d *decryption) standIn(v encrypted.Value) string {
	digits := d.digits(v.Base64)
	d.values[digits] = v
	return standInPrefix + digits
}

func (d *decryption) digits(text string) string {
	mac := hmac.New(sha256.New, d.library.standInKey)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))[:standInDigits]
}

// In reports whether text may have a stand-in.
func (d *decryption) In(text string) bool {
	return len(d.values)+len(d.made) > 0 && strings.Contains(text, standInPrefix)
}

// Seal returns a stand-in for what a filter made of a value, so that YAML cannot misread it.
func (d *decryption) Seal(text string) string {
	if !d.secrets.Holds(text) {
		return text
	}
	digits := d.digits("made " + text)
	d.made[digits] = text
	return standInPrefix + digits
}

// finish returns a rendered pillar with its values decrypted and marked secret.
func (d *decryption) finish(pillar *value.Dict, err error) (*value.Dict, error) {
	if err == nil {
		d.openMessages(pillar, nil)
	}
	if err == nil && len(d.values)+len(d.made) > 0 {
		pillar = secret.MapText(pillar, d.reported.Following(d.Open)).(*value.Dict)
	}
	if err = errors.Join(err, d.err); err != nil {
		for digits := range d.values {
			d.secrets.Add(standInPrefix + digits)
		}
		for digits := range d.made {
			d.secrets.Add(standInPrefix + digits)
		}
	}
	return pillar, err
}

// Open returns text with the values in place of their stand-ins.
func (d *decryption) Open(text string) string {
	if !d.In(text) {
		return text
	}
	parts := strings.Split(text, standInPrefix)
	for i, part := range parts[1:] {
		digits := part[:min(len(part), standInDigits)]
		if made, found := d.made[digits]; found {
			parts[i+1] = made + part[standInDigits:]
			continue
		}
		v, found := d.values[digits]
		if !found {
			parts[i+1] = standInPrefix + part
			continue
		}
		plain, err := "", d.refusal
		if err == nil {
			plain, err = d.library.config.Keyring.decrypt(v.Base64)
		}
		if err != nil {
			d.fail(v.At.Errorf("%w", err))
		}
		d.secrets.Add(plain)
		parts[i+1] = plain + part[standInDigits:]
	}
	return strings.Join(parts, "")
}
