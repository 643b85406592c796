package wire

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

const (
	// DialTimeout is long enough for a master to begin to answer, unless a large fleet is at its door or the link stalls.
	DialTimeout = 5 * time.Second
	// LongestDial is long enough then too, and for the whole handshake.
	LongestDial = 40 * time.Second
)

// ErrSilent means that a master is frozen, or very busy.
var ErrSilent = errors.New("it took the connection, but did not answer in time")

// Dial connects to the master at address, which is HOST or HOST:PORT. patience is how long that master
// may take to send its first byte. One that has begun to answer gets [LongestDial].
func Dial(ctx context.Context, address string, patience time.Duration, peer Peer, key nkeys.KeyPair, trust *tls.Config) (*Conn, error) {
	conn, err := dial(ctx, address, patience, peer, key, trust)
	// NATS pings a peer whose introduction has stalled, and its own client takes that for an error.
	if err != nil && strings.Contains(err.Error(), "got 'PING") {
		return dial(ctx, address, patience, peer, key, trust)
	}
	return conn, err
}

func dial(ctx context.Context, address string, patience time.Duration, peer Peer, key nkeys.KeyPair, trust *tls.Config) (*Conn, error) {
	raw, err := (&net.Dialer{Timeout: min(patience, DeadAfter)}).DialContext(ctx, "tcp", WithPort(address))
	if err != nil {
		return nil, err
	}
	watched := &socket{Conn: raw}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(patience, func() {
		if !watched.heard.Load() {
			cancel()
		}
	})
	defer silence.Stop()
	stillOpen := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn, err := introduce(watched, peer, key, trust)
	if !stillOpen() {
		return nil, ErrSilent
	} else if err != nil {
		_ = raw.Close() // NATS may have.
	}
	return conn, err
}

func introduce(watched *socket, peer Peer, key nkeys.KeyPair, trust *tls.Config) (*Conn, error) {
	public, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	// An operator's connections share an inbox.
	conn := &Conn{peer: peer, socket: watched, up: peer.Up(""), inbox: peer.Inbox() + "." + rand.Text()[:8] + ".", awaited: map[string]func([]byte){}}
	var end context.CancelCauseFunc
	conn.ctx, end = context.WithCancelCause(context.Background())
	began := time.Now()
	conn.bus, err = nats.Connect("tls://"+ServerName,
		nats.SetCustomDialer(dialled{watched}), nats.Secure(trust), nats.TLSHandshakeFirst(),
		nats.Name(peer.String()), nats.Nkey(public, key.Sign),
		nats.NoReconnect(), nats.SkipHostLookup(), nats.Timeout(LongestDial),
		nats.PingInterval(0), nats.FlusherTimeout(LongestDial),
		// Parts that shared a TLS record would arrive all at once, which the pacer takes for a queue.
		nats.WriteBufferSize(smallestPart),
		nats.ClosedHandler(func(*nats.Conn) { end(nats.ErrConnectionClosed) }),
		// Its default prints to stderr. Whatever it would report also fails a call.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	if err == nil {
		_, err = conn.bus.Subscribe(conn.inbox+"*", conn.answered)
	}
	if err != nil {
		end(err)
		return nil, err
	}
	watched.mu.Lock()
	conn.pacer = newPacer(watched.quickest)
	watched.mu.Unlock()
	const handshakeTrips = 3
	startWatch(conn, time.Since(began)/handshakeTrips)
	return conn, nil
}

// dialled hands NATS a connection that has been made.
type dialled struct{ socket net.Conn }

// Dial implements nats.CustomDialer.
func (d dialled) Dial(string, string) (net.Conn, error) { return d.socket, nil }
