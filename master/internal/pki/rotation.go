package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"

	"orch/master/internal/store"
	"orch/proto"
)

// A peer that has been away for more rotations than this no longer knows the master.
const longestLineage = 16

// Rotation replaces the CA, in two moves: peers learn of the next one, and then it takes over. It is a store.Part.
type Rotation struct {
	*CA
	store  *store.Store
	sealer *store.Sealer
	stored *proto.Authority // nil until the first rotation
	broken error            // why that could not be read

	following sync.Mutex // stands for the store's lock in Follow
}

// NewRotation returns that of a CA, for the store to load.
func NewRotation(ca *CA, st *store.Store, sealer *store.Sealer) *Rotation {
	return &Rotation{CA: ca, store: st, sealer: sealer}
}

// Start reports a CA in the log that cannot be read. It follows the store's Load.
func (r *Rotation) Start() error { return r.broken }

// Apply implements store.Part.
func (r *Rotation) Apply(_ *store.Tx, record *proto.Record, _ store.Ref) {
	if record.GetAuthority() == nil {
		return
	}
	r.stored = record.GetAuthority()
	var signer, next tls.Certificate
	if signer, r.broken = r.unseal(r.stored.Current); r.broken == nil && r.stored.Next != nil {
		next, r.broken = r.unseal(r.stored.Next)
	}
	if r.broken == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.signer, r.next, r.lineage, r.server = signer, next.Leaf, r.stored.Lineage, nil
	}
}

// Follow takes the CA from the records of the active master, on one that has no store.
func (r *Rotation) Follow(records []*proto.Record) error {
	r.following.Lock()
	defer r.following.Unlock()
	for _, record := range records {
		r.Apply(nil, record, store.Ref{})
	}
	return r.broken
}

// Checkpoint implements store.Part.
func (r *Rotation) Checkpoint(_ *store.Tx, emit func(*proto.Record)) uint64 {
	if r.stored != nil {
		emit(wrap(r.stored))
	}
	return 0
}

func wrap(authority *proto.Authority) *proto.Record {
	return &proto.Record{Kind: &proto.Record_Authority{Authority: authority}}
}

func (r *Rotation) unseal(sealed []byte) (tls.Certificate, error) {
	data, err := r.sealer.Unseal(sealed)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("read the CA: %w", err)
	}
	return tls.X509KeyPair(data, data)
}

// Prepare makes the next CA, unless there is one, and reports whether it did.
func (r *Rotation) Prepare() (made bool, err error) {
	err = r.store.Update(func(tx *store.Tx) error {
		if r.stored.GetNext() != nil {
			return nil
		}
		next, err := create("orch CA " + rand.Text())
		if err != nil {
			return err
		}
		prepared := &proto.Authority{Current: r.stored.GetCurrent(), Next: r.sealer.Seal(next), Lineage: r.stored.GetLineage()}
		if r.stored == nil {
			prepared.Current = r.sealer.Seal(r.first)
		}
		tx.Record(wrap(prepared))
		made = true
		return nil
	})
	return made, err
}

// Switch has the prepared CA, which the fingerprint names, take over. The old one vouches for it, and its key is dropped.
func (r *Rotation) Switch(fingerprint string) error {
	return r.store.Update(func(tx *store.Tx) error {
		if info := r.Info(); fingerprint == info.Fingerprint {
			return nil
		} else if fingerprint != info.Next || fingerprint == "" {
			return errors.New("that CA is not the one that is prepared; run `orchctl ca rotate` again")
		}
		vouched, err := x509.CreateCertificate(rand.Reader, r.next, r.signer.Leaf, r.next.PublicKey, r.signer.PrivateKey)
		if err != nil {
			return err
		}
		earlier := r.lineage
		if earlier == nil {
			earlier = [][]byte{r.signer.Leaf.Raw}
		}
		tx.Record(wrap(&proto.Authority{Current: r.stored.Next, Lineage: append([][]byte{vouched}, earlier[:min(len(earlier), longestLineage)]...)}))
		return nil
	})
}
