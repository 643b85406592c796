package content

import (
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/tree/encrypted"
	"orch/internal/salt/value"
	"orch/master/internal/stores"
)

// openMessages decrypts, in place, the PGP messages in a pillar. Salt may be set to do that for every file, so none need ask for it.
// It refuses other ciphertext. keys lead to v.
func (d *decryption) openMessages(v any, keys []any) any {
	if len(keys) > value.MaxDepth {
		return v // it cannot be sent either
	}
	switch v := v.(type) {
	case string:
		opened, err := d.openText(v)
		if err != nil {
			d.fail(fmt.Errorf("%s: %w", pathOf(keys), err))
		}
		return opened
	case *value.Dict:
		for key, member := range v.All() {
			if text, isText := d.openMessages(member, append(keys, key)).(string); isText && text != member {
				v.Set(key, text)
			}
		}
	default:
		items, _ := value.Items(v)
		for i, item := range items {
			items[i] = d.openMessages(item, append(keys, i))
		}
	}
	return v
}

func pathOf(keys []any) string {
	words := make([]string, len(keys))
	for i, key := range keys {
		words[i] = value.Str(key)
	}
	return strings.Join(words, ":")
}

func (d *decryption) openText(text string) (string, error) {
	if !strings.Contains(text, stores.PGPBegin) && !strings.Contains(text, encrypted.SOPSValue) {
		return text, nil
	}
	// Only what the author wrote counts, or a node could have any message decrypted by putting it in a grain.
	authors, _ := d.reported.Shadow(text)
	if strings.Contains(authors, encrypted.SOPSValue) {
		return text, errors.New("it is a value of a SOPS file that has lost its `sops` key; encrypt the file again")
	}
	if d.hasPythonTurn && strings.Count(text, stores.PGPBegin) > strings.Count(authors, stores.PGPBegin) {
		return text, errors.New("this PGP message may be a node's, since Python gave it after reading what a node reported; keep it in a YAML file")
	}
	var pairs []string
	for _, rest := range strings.Split(authors, stores.PGPBegin)[1:] {
		armored, _, whole := strings.Cut(rest, stores.PGPEnd)
		message := stores.PGPBegin + armored + stores.PGPEnd
		if !whole || !strings.Contains(text, message) {
			return text, errors.New("the PGP message is cut short")
		} else if d.refusal != nil {
			return text, d.refusal
		}
		plain, err := d.library.config.Keyring.decryptPGP(armored)
		if err != nil {
			return text, err
		}
		d.secrets.Add(strings.TrimRight(plain, "\n"))
		pairs = append(pairs, message, plain)
	}
	if len(pairs) == 0 {
		return text, nil
	}
	// As in Salt, the line break that ends a block of YAML goes, and so does the one that echo adds.
	open := func(text string) string { return strings.TrimRight(strings.NewReplacer(pairs...).Replace(text), "\n") }
	return d.reported.Following(open)(text), nil
}
