// Package client is an operator's connection to the master.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nkeys"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
)

const (
	redialInterval = 100 * time.Millisecond
	// A master that is stopping may refuse a good key too, but not again and again.
	turnedAwayForGood = 3
)

// Takeover is the longest that a cluster with a majority of its masters is without an active one.
const Takeover = 45 * time.Second

// Unreachable means that no master answered, so the outcome of a call is unknown.
type Unreachable struct {
	Masters []string
	Cause   error
}

func (u *Unreachable) Error() string {
	return fmt.Sprintf("no master answers at %s (%v); check that orch-master is running", strings.Join(u.Masters, ", "), u.Cause)
}

// Client makes one call at a time.
type Client struct {
	// Patience is how long a call goes on trying, once a master has been reached and then lost.
	Patience time.Duration
	// OnLost, if set, is called when a call starts to wait for the master.
	OnLost func()

	masters []string
	login   *Login // nil for an operator's own key
	peer    wire.Peer
	key     nkeys.KeyPair
	trust   *tls.Config
	conn    *wire.Conn
	reached bool
	// turnedAway is how often the key has been refused since it last worked.
	turnedAway int
}

// Close ends the connection.
func (c *Client) Close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

// Call asks the master, again if the answer is lost; so a request that starts
// something carries an idempotency key. Its error is a wire.Refusal, an
// Unreachable, or that of ctx.
func (c *Client) Call(ctx context.Context, method wire.Method, request, response protobuf.Message) error {
	var lostAt time.Time
	var progress wire.Progress
	for {
		before := progress.Bytes()
		err := c.try(ctx, &progress, method, request, response)
		if err == nil || wire.IsRefusal(err) {
			return err
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		c.Close()
		if lostAt.IsZero() || progress.Bytes() > before {
			if lostAt = time.Now(); c.patience() > 0 && c.OnLost != nil {
				c.OnLost()
			}
		}
		if time.Since(lostAt) >= c.patience() {
			return &Unreachable{Masters: c.masters, Cause: err}
		}
		select {
		case <-ctx.Done():
		case <-time.After(redialInterval):
		}
	}
}

// Clustered reports whether the context names several masters.
func (c *Client) Clustered() bool { return len(c.masters) > 1 }

// patience is short while no master has been reached: none, or as long as a cluster may be between two active ones.
func (c *Client) patience() time.Duration {
	switch {
	case c.reached:
		return c.Patience
	case c.Clustered():
		return min(c.Patience, Takeover)
	}
	return 0
}

func (c *Client) try(ctx context.Context, progress *wire.Progress, method wire.Method, request, response protobuf.Message) (err error) {
	if c.conn == nil {
		c.conn, err = c.dial(ctx)
	}
	if !errors.Is(err, wire.ErrUnknownKey) {
		c.turnedAway = 0
	} else if c.turnedAway++; c.patience() == 0 || c.turnedAway >= turnedAwayForGood {
		return c.errTurnedAway()
	}
	if err != nil {
		return err
	}
	c.reached = true
	return c.conn.Resume(ctx, progress, method, request, response)
}

func (c *Client) errTurnedAway() error {
	if c.login != nil {
		return &wire.Refusal{Message: "the session of " + c.login.Operator + " has expired, or was withdrawn; run `orchctl login`"}
	}
	return &wire.Refusal{Message: "the master does not know this context's key, or it is revoked; " +
		"ask an administrator for a new context, or use the admin.yaml that is in the master's data folder now"}
}

// dial tries every master at once, so that one that hangs costs nothing. Each leads to the active one.
func (c *Client) dial(ctx context.Context) (*wire.Conn, error) {
	// In a cluster, another may become active while one is silent, and the call comes round again.
	patience := wire.DeadAfter
	if c.Clustered() {
		patience = wire.DialTimeout
	}
	connected, failed, decided := make(chan *wire.Conn), make(chan error, len(c.masters)), make(chan struct{})
	defer close(decided)
	for _, address := range c.masters {
		go func() {
			conn, err := wire.Dial(ctx, address, patience, c.peer, c.key, c.trust)
			if err != nil {
				failed <- err
				return
			}
			select {
			case connected <- conn:
			case <-decided:
				conn.Close()
			}
		}()
	}
	var failure error
	for range c.masters {
		select {
		case conn := <-connected:
			return conn, nil
		case err := <-failed:
			if !errors.Is(failure, wire.ErrUnknownKey) {
				failure = err
			}
		}
	}
	return nil, failure
}
