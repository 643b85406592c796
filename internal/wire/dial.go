package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

const (
	// DialTimeout is long enough for a master to let a peer in, unless a large fleet is at its door.
	DialTimeout = 5 * time.Second
	// LongestDial is long enough then too.
	LongestDial = 40 * time.Second
)

// ErrSilent means that a master is frozen, or very busy.
var ErrSilent = errors.New("it took the connection, but did not answer in time")

// Dial connects to the master at address, which is HOST or HOST:PORT. ctx says how long that master may take.
func Dial(ctx context.Context, address string, peer Peer, key nkeys.KeyPair, trust *tls.Config) (*Conn, error) {
	socket, err := (&net.Dialer{Timeout: DialTimeout}).DialContext(ctx, "tcp", withPort(address))
	if err != nil {
		return nil, err
	}
	stillOpen := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, err := introduce(socket, peer, key, trust)
	if !stillOpen() {
		return nil, ErrSilent
	} else if err != nil {
		_ = socket.Close() // NATS may have.
	}
	return conn, err
}

func introduce(socket net.Conn, peer Peer, key nkeys.KeyPair, trust *tls.Config) (*Conn, error) {
	public, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	conn := &Conn{peer: peer, closed: make(chan struct{})}
	conn.bus, err = nats.Connect("tls://"+ServerName,
		nats.SetCustomDialer(dialled{socket}), nats.Secure(trust), nats.TLSHandshakeFirst(),
		nats.Name(peer.String()), nats.Nkey(public, key.Sign),
		nats.CustomInboxPrefix(peer.Inbox()),
		nats.NoReconnect(), nats.SkipHostLookup(), nats.Timeout(LongestDial),
		nats.PingInterval(PingInterval), nats.MaxPingsOutstanding(PingsMissed),
		nats.FlusherTimeout(PingInterval*(PingsMissed+1)),
		nats.ClosedHandler(func(*nats.Conn) { close(conn.closed) }),
		// Its default prints to stderr. Whatever it would report also fails a call.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// dialled hands NATS a connection that has been made.
type dialled struct{ socket net.Conn }

// Dial implements nats.CustomDialer.
func (d dialled) Dial(string, string) (net.Conn, error) { return d.socket, nil }
