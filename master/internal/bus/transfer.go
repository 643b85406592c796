package bus

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus/spool"
	"orch/proto"
)

const (
	// A transfer that has not moved for this long is dropped. Until then a request can go on over another connection.
	transferLifetime = 15 * time.Minute
	// An operator's calls are handled side by side, so its parts may pass each other.
	mostPartsAhead = 256
	longestName    = 64
	// Parts wait in memory until they are spooled, so all the requests that are coming share one window.
	sharedWindow, leastWindow = 16 << 20, 32 << 10
)

// transfers holds a peer's requests that have partly come, or answers that have partly gone.
// Past the peer's allowance, the one that moved longest ago is dropped and has to start again.
type transfers struct {
	spool     *spool.Spool
	allowance allowance
	// coming counts the requests of all peers that have partly come. It is nil for answers.
	coming *atomic.Int64

	mu   sync.Mutex
	open []*transfer // by when they last moved
}

type transfer struct {
	id     string
	body   *spool.Body
	expiry *time.Timer
	// Of a request: how much has come without a gap, and where each part beyond that ends.
	held  int64
	ahead map[int64]int64
}

func errTransferLost() error { return wire.Unavailable("a transfer was cut short") }

// gather adds a part of a request. It returns a receipt, or else the whole, which the caller must close or put back.
func (t *transfers) gather(part *proto.Packet) (receipt *proto.Packet, whole *transfer, err error) {
	if part.Size > wire.MaxBody {
		return nil, nil, fmt.Errorf("the request is larger than the limit of %d MiB", wire.MaxBody>>20)
	} else if len(part.Body) == 0 || part.Offset > part.Size || uint64(len(part.Body)) > part.Size-part.Offset || len(part.Transfer) > longestName {
		return nil, nil, errors.New("the packet is malformed")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	current := t.take(part.Transfer)
	if current == nil {
		current = &transfer{id: part.Transfer, ahead: map[int64]int64{}}
		if current.body, err = t.spool.Create(int64(part.Size)); err != nil {
			return nil, nil, err
		}
	}
	before, size := current.held, current.body.Size
	if err := current.add(part); err != nil {
		current.body.Close()
		return nil, nil, err
	}
	// Of the parts of a request that was whole already, only the last asks for the answer.
	if current.held == size && (before < size || part.Offset+uint64(len(part.Body)) == part.Size) {
		return nil, current, nil
	}
	t.put(current)
	window := max(sharedWindow/t.coming.Load(), leastWindow)
	return &proto.Packet{Receipt: true, Offset: uint64(current.held), Limit: uint32(window)}, nil, nil
}

func (t *transfer) add(part *proto.Packet) error {
	if int64(part.Size) != t.body.Size || len(t.ahead) >= mostPartsAhead {
		return errTransferLost()
	}
	offset := int64(part.Offset)
	if err := t.body.Put(part.Body, offset); err != nil {
		return err
	}
	t.ahead[offset] = max(t.ahead[offset], offset+int64(len(part.Body)))
	for joined := true; joined; {
		joined = false
		for start, end := range t.ahead {
			if start <= t.held {
				t.held, joined = max(t.held, end), true
				delete(t.ahead, start)
			}
		}
	}
	return nil
}

// putBack keeps a whole request that will be asked again.
func (t *transfers) putBack(whole *transfer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if again := t.take(whole.id); again != nil {
		again.body.Close()
	}
	t.put(whole)
}

func partSize(request *proto.Packet) int64 {
	return int64(min(cmp.Or(request.Limit, wire.PartSize), wire.PartSize))
}

// offer returns the first packet of the answer to request, and keeps the rest for part.
func (t *transfers) offer(request *proto.Packet, answer []byte) (*proto.Packet, error) {
	size := partSize(request)
	if int64(len(answer)) <= size {
		return &proto.Packet{Body: answer}, nil
	}
	body, err := t.spool.Keep(answer)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	current := &transfer{id: rand.Text(), body: body}
	t.put(current)
	return &proto.Packet{Body: answer[:size], Transfer: current.id, Size: uint64(len(answer)), Digest: body.Digest[:]}, nil
}

// part returns a further part of an answer. A request for what follows its end drops it.
func (t *transfers) part(request *proto.Packet) (*proto.Packet, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	current := t.take(request.Transfer)
	if current == nil {
		return nil, errTransferLost()
	} else if request.Offset >= uint64(current.body.Size) {
		current.body.Close()
		return nil, errTransferLost()
	}
	left := current.body.Size - int64(request.Offset)
	data, err := current.body.Get(int64(request.Offset), min(left, partSize(request)))
	// A peer that sets no limit asks for one part at a time, so it is done with the last.
	if request.Limit == 0 && left <= wire.PartSize {
		current.body.Close()
	} else {
		t.put(current)
	}
	return &proto.Packet{Body: data}, err
}

// take and put are called with t.mu held.
func (t *transfers) take(id string) *transfer {
	at := slices.IndexFunc(t.open, func(open *transfer) bool { return open.id == id })
	if at < 0 {
		return nil
	}
	found := t.open[at]
	t.open = slices.Delete(t.open, at, at+1)
	found.expiry.Stop()
	t.count(-1)
	return found
}

func (t *transfers) put(newest *transfer) {
	held := newest.body.Size
	for _, open := range t.open {
		held += open.body.Size
	}
	for len(t.open) > 0 && (len(t.open) >= t.allowance.transfers || held > t.allowance.transferBytes) {
		held -= t.open[0].body.Size
		t.take(t.open[0].id).body.Close()
	}
	t.open = append(t.open, newest)
	t.count(1)
	newest.expiry = time.AfterFunc(transferLifetime, func() { t.drop(newest.id) })
}

func (t *transfers) count(change int64) {
	if t.coming != nil {
		t.coming.Add(change)
	}
}

func (t *transfers) drop(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found := t.take(id); found != nil {
		found.body.Close()
	}
}

func (t *transfers) dropAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.open) > 0 {
		t.take(t.open[0].id).body.Close()
	}
}

// uploadsOf returns a peer's requests that have partly come, over this link or an earlier one.
func (b *Bus) uploadsOf(peer wire.Peer) *transfers {
	uploads, _ := b.uploads.LoadOrStore(peer, &transfers{spool: b.Spool, allowance: allowanceOf(peer.Kind), coming: &b.coming})
	return uploads.(*transfers)
}

func (b *Bus) dropUploads(peer any) {
	if uploads, found := b.uploads.LoadAndDelete(peer); found {
		go uploads.(*transfers).dropAll()
	}
}
