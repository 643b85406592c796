// Package uplink keeps a minion enrolled with and connected to a master.
package uplink

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/proto"
)

const (
	firstRetry   = 25 * time.Millisecond
	slowestRetry = 2 * time.Second
)

var errOffline = errors.New("the minion is not connected")

// Config says who the minion is and where its masters are.
type Config struct {
	ID  string
	Key nkeys.KeyPair
	// KeyFile holds Key, and is replaced when the master asks for a new one.
	KeyFile string
	Masters []string
	Trust   *Trust
	// Enrolment is sent when the master does not know the key.
	Enrolment *proto.EnrolRequest
	Log       zerolog.Logger
	// Welcomed is called each time that a master has taken the hello.
	Welcomed func() error
	// Status, if set, hears each piece of news that is logged.
	Status func(string)
}

// Minion is what the uplink speaks for.
type Minion interface {
	// Hello opens each connection.
	Hello() *proto.Hello
	// Order must not block.
	Order(*proto.Order)
}

// Uplink carries a minion's calls over whichever connection there is.
type Uplink struct {
	config   Config
	slots    slots
	said     string // the last piece of news that was logged
	timeouts int    // of dials that met a silent master, since the last that succeeded

	mu      sync.Mutex
	conn    *wire.Conn    // nil until the master has answered its hello
	online  chan struct{} // closed while there is a conn
	attempt attempt
}

// New returns an uplink that is not yet connected.
func New(config Config) *Uplink {
	return &Uplink{config: config, slots: newSlots(), online: make(chan struct{})}
}

// fatal is an error that only the operator can mend.
type fatal struct{ error }

// Run connects again and again until ctx ends. It fails only if the node cannot enrol as it is configured.
func (u *Uplink) Run(ctx context.Context, minion Minion) error {
	delay, masters := firstRetry, slices.Clone(u.config.Masters)
	// Each minion has an order of its own, so a fleet spreads over the masters, and the nodes of one that is lost over the rest.
	rand.Shuffle(len(masters), func(i, j int) { masters[i], masters[j] = masters[j], masters[i] })
	var failures []string
	for turn := 1; ; turn++ {
		address, began := masters[turn%len(masters)], time.Now()
		trying, drop := u.beginAttempt(ctx)
		err := u.session(trying, address, minion)
		if errors.Is(err, wire.ErrUnknownKey) {
			if err = u.enrol(trying, address); err == nil {
				err = u.session(trying, address, minion)
			}
		}
		redials := trying.Err() != nil
		if drop(); ctx.Err() != nil {
			return nil
		} else if redials {
			delay, turn = firstRetry, turn-1
			continue
		} else if hopeless, ok := errors.AsType[fatal](err); ok {
			return hopeless.error
		}
		if time.Since(began) > slowestRetry {
			delay = firstRetry
		}
		// Any master of a cluster will do, so it is news only that none answers.
		if failures = append(failures, address+": "+err.Error()); turn%len(masters) != 0 {
			continue
		}
		u.say(zerolog.WarnLevel, "no connection to "+strings.Join(failures, "; to ")+"; trying again")
		delay, failures = min(2*delay, slowestRetry), nil
		// The jitter keeps a fleet from coming back all at once.
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay/2 + rand.N(delay/2)):
		}
	}
}

// say logs news once, however often it is found again.
func (u *Uplink) say(level zerolog.Level, news string) {
	if news != u.said {
		u.said = news
		u.config.Log.WithLevel(level).Msg(news)
		if u.config.Status != nil {
			u.config.Status(news)
		}
	}
}

// dial is as patient as it can be: a fleet that gave up on a busy master and came again would keep it busy for good.
func (u *Uplink) dial(ctx context.Context, address string, peer wire.Peer, key nkeys.KeyPair) (*wire.Conn, error) {
	patience := wire.LongestDial
	// One that is slow may be frozen, while another serves.
	if len(u.config.Masters) > 1 {
		patience = min(wire.DialTimeout<<u.timeouts, patience)
	}
	conn, err := wire.Dial(ctx, address, patience, peer, key, u.config.Trust.config())
	switch {
	case err == nil:
		u.timeouts = 0
	case errors.Is(err, errNotPinned):
		return nil, fatal{errNotPinned}
	case errors.Is(err, wire.ErrSilent) && patience < wire.LongestDial:
		u.timeouts++
	}
	return conn, err
}

// session is one connection as a node, from its hello to its end.
func (u *Uplink) session(ctx context.Context, address string, minion Minion) error {
	conn, err := u.dialAsNode(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.OnOrder(minion.Order); err != nil {
		return err
	}
	var welcome proto.Welcome
	if err := conn.Call(ctx, wire.Hello, u.identify(minion.Hello()), &welcome); err != nil {
		return err
	}
	if err := errors.Join(u.config.Trust.replace(welcome.CaBundle), u.config.Welcomed(), u.keepEnrolment(welcome.Enrolment)); err != nil {
		u.config.Log.Warn().Err(err).Msg("the master's CA bundle or this node's ID was not saved")
	}
	if welcome.RotateKey {
		if err := u.rotateKey(ctx, conn); err != nil {
			u.config.Log.Warn().Err(err).Msg("this node's key was not replaced")
		}
	}
	u.say(zerolog.InfoLevel, "connected to "+address+" as "+u.config.ID)
	u.setConn(conn)
	defer u.setConn(nil)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-conn.Closed():
		return errors.New("the connection ended")
	}
}

func (u *Uplink) setConn(conn *wire.Conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.conn = conn; conn != nil {
		close(u.online)
	} else {
		u.online = make(chan struct{})
	}
}

func (u *Uplink) current() (*wire.Conn, <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.conn, u.online
}

// AwaitOnline reports whether there is a connection before ctx ends.
func (u *Uplink) AwaitOnline(ctx context.Context) bool {
	_, online := u.current()
	select {
	case <-online:
		return true
	case <-ctx.Done():
		return false
	}
}

// Tell sends a small request once, with no answer.
func (u *Uplink) Tell(method wire.Method, request protobuf.Message) error {
	if conn, _ := u.current(); conn != nil {
		return conn.Tell(method, request)
	}
	return errOffline
}
