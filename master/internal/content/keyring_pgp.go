package content

import (
	"slices"
	"strings"

	"orch/master/internal/store"
	"orch/master/internal/stores"
	"orch/proto"
)

func (k *Keyring) applyPGP(text string) {
	added, err := stores.ParsePGPKeys(text)
	if err != nil {
		k.broken = err
		return
	}
	k.pgp.Store(new(slices.Concat(*k.pgp.Load(), added)))
}

// importPGP adds keys that gpg has exported, and returns their fingerprints. One that is held already may come with new subkeys.
func (k *Keyring) importPGP(text string) (*proto.Text, error) {
	keys, err := stores.ParsePGPKeys(text)
	if err != nil {
		return nil, err
	}
	return &proto.Text{Text: strings.Join(keys.Fingerprints(), " ")}, k.store.Update(func(tx *store.Tx) error {
		same := func(sealed []byte) bool {
			held, _ := k.sealer.Unseal(sealed) // it was read when it was applied
			return string(held) == text
		}
		if !slices.ContainsFunc(k.sealed, same) {
			tx.Record(&proto.Record{Kind: &proto.Record_PillarKey{PillarKey: k.sealer.Seal([]byte(text))}})
		}
		return nil
	})
}

func (k *Keyring) decryptPGP(armored string) (string, error) {
	// No age value has this start.
	name := stores.PGPBegin + armored
	if text, found := k.plain.Get(name); found {
		return text, nil
	}
	text, err := k.pgp.Load().Decrypt(armored)
	if err == nil {
		k.plain.Add(name, text)
	}
	return text, err
}

// ageKeys returns the secret keys, for sops.
func (k *Keyring) ageKeys() (all []string) {
	for _, key := range *k.keys.Load() {
		all = append(all, key.String())
	}
	return all
}
