package content

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"filippo.io/age"
	lru "github.com/hashicorp/golang-lru/v2"

	"orch/internal/salt/source"
	"orch/internal/salt/tree/encrypted"
	"orch/master/internal/store"
	"orch/master/internal/stores"
	"orch/proto"
)

// Decrypting costs a key exchange, and a whole fleet shares most of its secrets.
const cachedValues = 1024

// Keyring is the age and PGP keys that decrypt pillar values. It is a store.Part, so they are replicated and backed up with the log.
type Keyring struct {
	store  *store.Store
	sealer *store.Sealer
	sealed [][]byte // oldest first
	broken error    // why one of those could not be read
	// keys is read without the store's lock. The last is the one to encrypt to.
	keys  atomic.Pointer[[]*age.X25519Identity]
	pgp   atomic.Pointer[stores.PGPKeys]
	plain *lru.Cache[string, string]
	// following stands for the store's lock on a master that is not the active one.
	following sync.Mutex
}

// NewKeyring returns a keyring with no keys, for the store to load.
func NewKeyring(st *store.Store, sealer *store.Sealer) *Keyring {
	k := &Keyring{store: st, sealer: sealer}
	k.keys.Store(new([]*age.X25519Identity))
	k.pgp.Store(new(stores.PGPKeys))
	k.plain, _ = lru.New[string, string](cachedValues) // it refuses only a size below 1
	return k
}

// Apply implements store.Part.
func (k *Keyring) Apply(_ *store.Tx, record *proto.Record, _ store.Ref) {
	sealed := record.GetPillarKey()
	if sealed == nil {
		return
	}
	k.sealed = append(k.sealed, sealed)
	var key *age.X25519Identity
	text, err := k.sealer.Unseal(sealed)
	if err == nil && stores.IsPGPKey(string(text)) {
		k.applyPGP(string(text))
		return
	} else if err == nil {
		key, err = age.ParseX25519Identity(string(text))
	}
	if err != nil {
		k.broken = err
		return
	}
	keys := append(slices.Clone(*k.keys.Load()), key)
	k.keys.Store(&keys)
}

// Checkpoint implements store.Part.
func (k *Keyring) Checkpoint(_ *store.Tx, emit func(*proto.Record)) uint64 {
	for _, sealed := range k.sealed {
		emit(&proto.Record{Kind: &proto.Record_PillarKey{PillarKey: sealed}})
	}
	return 0
}

// Start makes the first key if there is none, so that every backup has it. It follows the store's Load.
func (k *Keyring) Start() error {
	if k.broken != nil || len(*k.keys.Load()) > 0 {
		return k.broken
	}
	key, err := age.GenerateX25519Identity()
	if err == nil {
		k.store.Submit(func(tx *store.Tx) { k.add(tx, key) })
	}
	return err
}

func (k *Keyring) add(tx *store.Tx, key *age.X25519Identity) {
	if !slices.ContainsFunc(*k.keys.Load(), func(held *age.X25519Identity) bool { return held.String() == key.String() }) {
		tx.Record(&proto.Record{Kind: &proto.Record_PillarKey{PillarKey: k.sealer.Seal([]byte(key.String()))}})
	}
}

// Import adds the keys of a file that age-keygen or gpg wrote, and returns the recipient to encrypt to.
func (k *Keyring) Import(file *proto.Text) (*proto.Text, error) {
	if stores.IsPGPKey(file.Text) {
		return k.importPGP(source.Text([]byte(file.Text)))
	}
	var keys []*age.X25519Identity
	for i, line := range strings.Split(source.Text([]byte(file.Text)), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, err := age.ParseX25519Identity(line)
		if err != nil {
			// The library's message may quote the key.
			return nil, fmt.Errorf("line %d is not a key that starts with AGE-SECRET-KEY-1; give a file that age-keygen wrote, or what `gpg --export-secret-keys --armor` prints", i+1)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("the file holds no key; give one that age-keygen wrote")
	}
	k.store.Submit(func(tx *store.Tx) {
		for _, key := range keys {
			k.add(tx, key)
		}
	})
	return k.Recipient()
}

// Recipient returns the public half of the newest key, once that is on disk.
func (k *Keyring) Recipient() (*proto.Text, error) {
	keys := *k.keys.Load()
	return &proto.Text{Text: keys[len(keys)-1].Recipient().String()}, k.store.Update(func(*store.Tx) error { return nil })
}

func (k *Keyring) decrypt(encoded string) (string, error) {
	if text, found := k.plain.Get(encoded); found {
		return text, nil
	}
	var identities []age.Identity
	for _, key := range slices.Backward(*k.keys.Load()) {
		identities = append(identities, key)
	}
	var reader io.Reader
	var plain []byte
	ciphertext, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		reader, err = age.Decrypt(bytes.NewReader(ciphertext), identities...)
	}
	if err == nil {
		plain, err = io.ReadAll(io.LimitReader(reader, encrypted.MaxValue+1))
	}
	if _, foreign := errors.AsType[*age.NoIdentityMatchError](err); foreign {
		return "", errors.New("the value was encrypted to a key that this master lacks; encrypt it again with `orchctl secret encrypt`, or add that key with `orchctl secret import-key`")
	} else if err != nil {
		return "", errors.New("the encrypted value is damaged or cut short; paste the whole line that `orchctl secret encrypt` prints")
	} else if len(plain) > encrypted.MaxValue || !utf8.Valid(plain) {
		return "", fmt.Errorf("an encrypted value must be UTF-8 text of at most %d MiB; encode other data with base64 first", encrypted.MaxValue>>20)
	}
	k.plain.Add(encoded, string(plain))
	return string(plain), nil
}
