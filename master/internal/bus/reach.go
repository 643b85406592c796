package bus

import (
	"crypto/tls"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/proto"
)

const (
	// From the TLS hello to NATS's CONNECT.
	handshakeTrips = 2
	// A node's own word on its round trip is believed up to this.
	longestRoundTrip = 15 * time.Second
	// A transfer is under way if its last part is no older than the link's last byte by this.
	partGap = 5 * time.Second
	// What Silence returns if the kernel does not say.
	unknownSilence = time.Duration(math.MaxInt64 / 2)
)

// greetings holds the connections whose handshake is under way, by remote address. NATS shows a socket nowhere else.
type greetings struct{ open sync.Map }

type greeting struct {
	socket net.Conn
	began  time.Time
	expiry *time.Timer
}

func (g *greetings) begin(hello *tls.ClientHelloInfo) {
	remote := hello.Conn.RemoteAddr().String()
	begun := &greeting{socket: hello.Conn, began: time.Now()}
	begun.expiry = time.AfterFunc(2*handshakeTimeout, func() { g.open.CompareAndDelete(remote, begun) })
	g.open.Store(remote, begun)
}

// end returns nil for a connection that is not known.
func (g *greetings) end(remote net.Addr) *greeting {
	if remote == nil {
		return nil
	}
	found, _ := g.open.LoadAndDelete(remote.String())
	ended, _ := found.(*greeting)
	if ended != nil {
		ended.expiry.Stop()
	}
	return ended
}

// reach is what is known of the way to a peer.
type reach struct {
	socket    atomic.Pointer[syscall.RawConn]
	roundTrip atomic.Int64
	lastPart  atomic.Pointer[time.Time]
}

// measure takes in the handshake of a client that has been let in.
func (b *Bus) measure(client uint64, handshake *greeting, ended time.Time) {
	b.mu.RLock()
	link := b.byClient[client]
	b.mu.RUnlock()
	if link == nil || handshake == nil {
		return
	}
	link.roundTrip.Store(int64(ended.Sub(handshake.began) / handshakeTrips))
	if tcp, is := handshake.socket.(syscall.Conn); is {
		if raw, err := tcp.SyscallConn(); err == nil {
			link.socket.Store(&raw)
		}
	}
}

func (r *reach) hearSign(body []byte) {
	var sign proto.SignOfLife
	if protobuf.Unmarshal(body, &sign) == nil {
		r.roundTrip.Store(int64(min(time.Duration(sign.RoundTripMs)*time.Millisecond, longestRoundTrip)))
	}
}

func (r *reach) notePart() { r.lastPart.Store(new(time.Now())) }

// RoundTrip returns how long a small message and its answer take.
func (r *reach) RoundTrip() time.Duration { return time.Duration(r.roundTrip.Load()) }

// Silence returns how long it is since a byte came, also one of a message that is not yet whole.
func (r *reach) Silence() time.Duration {
	silence := unknownSilence
	if socket := r.socket.Load(); socket != nil {
		// It fails once the connection has ended.
		_ = (*socket).Control(func(descriptor uintptr) {
			info, err := unix.GetsockoptTCPInfo(int(descriptor), unix.IPPROTO_TCP, unix.TCP_INFO)
			// A sandbox's kernel may keep no count.
			if err == nil && info.Bytes_received > 0 {
				silence = time.Duration(info.Last_data_recv) * time.Millisecond
			}
		})
	}
	return silence
}

// Transferring reports whether the parts of something large were crossing the link when it was last heard.
func (r *reach) Transferring() bool {
	last := r.lastPart.Load()
	return last != nil && time.Since(*last) < min(r.Silence(), wire.DeadAfter)+partGap
}
