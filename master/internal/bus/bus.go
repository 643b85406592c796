// Package bus is the master's embedded NATS server, and the guard between it and the handlers.
package bus

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus/spool"
)

// Peers are in an account without JetStream, so no permission has to keep them from the log.
const (
	fleetAccount  = "fleet"
	storeAccount  = "store"
	systemAccount = "system"
)

const (
	maxSubscriptions = 16
	handshakeTimeout = 15 * time.Second
)

// Config is what a Bus needs to start.
type Config struct {
	Listen string // HOST:PORT
	// StoreDir is for JetStream. It is empty in a cluster, where a Replica holds the log.
	StoreDir string
	// SpoolDir is where large messages wait. The default is the system's folder for temporary files.
	SpoolDir string
	TLS      *tls.Config
	Log      zerolog.Logger
}

// Service is what the bus serves.
type Service interface {
	// Admit reports whether key, which the peer has proved to hold, may be that peer.
	Admit(peer wire.Peer, key string) bool
	// Occupied reports whether the peer's link is to stay, and a new connection with key be turned away. It may take seconds.
	Occupied(ctx context.Context, peer wire.Peer, key string) bool
	// Handle answers a call. An error is a refusal, unless it wraps wire.ErrUnavailable.
	Handle(ctx context.Context, call Call) ([]byte, error)
	// Left says that a link has ended.
	Left(link *Link)
}

// Bus carries calls from peers, and orders to nodes.
type Bus struct {
	// Spool bounds the memory that large messages take.
	Spool *spool.Spool

	server   *server.Server
	settings *server.Options
	failed   <-chan error
	log      zerolog.Logger
	password string // of the master's own connections
	lanes    map[wire.Lane]*nats.Conn
	system   *nats.Conn
	store    *nats.Conn

	serving chan struct{} // closed once service is set; peers wait for it
	service Service
	ctx     context.Context
	stop    context.CancelFunc

	greetings greetings
	uploads   sync.Map     // a *transfers by peer
	coming    atomic.Int64 // of those, the requests that are open

	mu        sync.RWMutex
	links     map[wire.Peer]*Link
	byClient  map[uint64]*Link
	strangers strangers
	barred    map[wire.Peer]time.Time // cut off for flooding, until then
}

// Start starts the server, with its port closed.
func Start(config Config) (*Bus, error) {
	b := &Bus{
		Spool: spool.New(config.SpoolDir), log: config.Log, password: rand.Text(), serving: make(chan struct{}), lanes: map[wire.Lane]*nats.Conn{},
		links: map[wire.Peer]*Link{}, byClient: map[uint64]*Link{}, barred: map[wire.Peer]time.Time{},
	}
	b.ctx, b.stop = context.WithCancel(context.Background())
	var err error
	if b.settings, err = b.options(config); err != nil {
		return nil, err
	}
	if b.server, b.failed, err = startServer(b.settings, config.Log); err != nil {
		b.stop()
		return nil, err
	}
	if err := b.connectOwn(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bus) connectOwn() (err error) {
	for _, lane := range []wire.Lane{wire.Control, wire.Bulk} {
		if b.lanes[lane], err = b.connect(fleetAccount); err != nil {
			return err
		}
	}
	if b.system, err = b.connect(systemAccount); err != nil {
		return err
	}
	b.store, err = b.connect(storeAccount)
	return err
}

// Listen opens the port. Peers are kept waiting until Serve.
func (b *Bus) Listen() error {
	// NATS has one MaxPending, which each connection takes from the options at the time that it is made.
	b.settings.MaxPending = peerPending
	if b.server.AcceptLoop(make(chan struct{})); b.server.Addr() == nil {
		return <-b.failed
	}
	return nil
}

func (b *Bus) options(config Config) (*server.Options, error) {
	host, port, err := splitAddress(config.Listen)
	if err != nil {
		return nil, err
	}
	options := &server.Options{
		ServerName: wire.ServerName, Host: host, Port: port, NoSigs: true, DontListen: true,
		TLSConfig: withTurnstile(config.TLS, b.greetings.begin), TLSHandshakeFirst: true, TLSTimeout: handshakeTimeout.Seconds(),
		CustomClientAuthentication: doorman{b}, AlwaysEnableNonce: true, AuthTimeout: handshakeTimeout.Seconds(),
		Accounts:            []*server.Account{server.NewAccount(fleetAccount), server.NewAccount(storeAccount), server.NewAccount(systemAccount)},
		SystemAccount:       systemAccount,
		NoFastProducerStall: true, MaxPending: ownPending, MaxSubs: maxSubscriptions, MaxClosedClients: 1,
		PingInterval: ownPingInterval, MaxPingsOut: 1,
		// Each node has subjects of its own, so a fleet only churns the cache.
		NoSublistCache: true,
	}
	if config.StoreDir != "" {
		enableJetStream(options, config.StoreDir)
	}
	return options, nil
}

// Failed gives the error after which JetStream can write no more.
func (b *Bus) Failed() <-chan error { return b.failed }

// Address returns where the bus listens.
func (b *Bus) Address() net.Addr { return b.server.Addr() }

// StoreConn returns a connection on which JetStream can be used.
func (b *Bus) StoreConn() (*nats.Conn, error) {
	account, err := b.server.LookupAccount(storeAccount)
	if err != nil {
		return nil, err
	}
	if !account.JetStreamEnabled() {
		if err := account.EnableJetStream(nil, nil); err != nil {
			return nil, err
		}
	}
	return b.store, nil
}

func (b *Bus) connect(account string) (*nats.Conn, error) {
	return connectInProcess(b.server, account, b.password, b.log)
}

// Serve lets peers in, and hands their calls to service.
func (b *Bus) Serve(service Service) error {
	b.service = service
	for lane, conn := range b.lanes {
		if err := subscribe(conn, lane.Subject(), func(message *nats.Msg) { b.receive(lane, message) }); err != nil {
			return err
		}
	}
	if err := subscribe(b.system, "$SYS.ACCOUNT."+fleetAccount+".DISCONNECT", b.disconnected); err != nil {
		return err
	}
	close(b.serving)
	go b.watchSilence()
	return nil
}

func subscribe(conn *nats.Conn, subject string, handle nats.MsgHandler) error {
	subscription, err := conn.Subscribe(subject, handle)
	if err != nil {
		return err
	} else if err := subscription.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, ownPending); err != nil {
		return err
	}
	return conn.Flush()
}

// Close ends every connection and stops the server.
func (b *Bus) Close() {
	b.stop()
	for _, conn := range []*nats.Conn{b.store, b.lanes[wire.Control], b.lanes[wire.Bulk], b.system} {
		conn.Close()
	}
	b.server.Shutdown()
	b.server.WaitForShutdown()
	for peer := range b.uploads.Range {
		b.dropUploads(peer)
	}
}
