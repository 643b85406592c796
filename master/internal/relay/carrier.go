package relay

import (
	"context"
	"crypto/rand"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
	"orch/proto"
)

// Local is what a master does for its own peers.
type Local interface {
	// Configure takes what Service.Settings has returned on the active master.
	Configure(settings []byte) error
	// Handle answers a call, with the active master's help.
	Handle(ctx context.Context, call bus.Call, active Active) ([]byte, error)
	// Left says that a peer's link has ended.
	Left(peer wire.Peer)
}

// Carrier is the bus.Service and bus.Usher of a master in a cluster. Its nodes stay connected while the active master changes.
type Carrier struct {
	name  string
	conn  *nats.Conn
	bus   *bus.Bus
	local Local
	log   zerolog.Logger
	gate  *Gate

	mu       sync.Mutex
	term     uint64 // the latest that it has heard of
	trunk    *trunk // to that term's hub
	numbered uint64
	seats    map[uint64]*seat
	byLink   map[*bus.Link]*seat
}

// seat is a peer that a hub has been told of.
type seat struct {
	number uint64
	trunk  *trunk    // to that hub
	link   *bus.Link // nil until the bus has let it in
	// standing is set once a node has been welcomed. Without it the seat ends with its trunk.
	standing []byte
	// orderedAt is when it was given the first order since its last call.
	orderedAt time.Time
}

// silence leaves out the time for which an order was held up on its way here.
func (s *seat) silence() time.Duration {
	if s.orderedAt.IsZero() {
		return s.link.Silence()
	}
	return min(s.link.Silence(), time.Since(s.orderedAt))
}

// NewCarrier returns the carrier of a bus that has gate in front of it. name is this master's.
func NewCarrier(name string, conn *nats.Conn, own *bus.Bus, gate *Gate, local Local, log zerolog.Logger) *Carrier {
	return &Carrier{name: name, conn: conn, bus: own, gate: gate, local: local, log: log, seats: map[uint64]*seat{}, byLink: map[*bus.Link]*seat{}}
}

// Run attaches to each master that becomes active, until ctx ends.
func (c *Carrier) Run(ctx context.Context) error {
	subscription, err := c.conn.Subscribe(termSubject, func(message *nats.Msg) {
		if term, err := strconv.ParseUint(string(message.Data), 10, 64); err == nil {
			c.attach(ctx, term)
		}
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	_ = subscription.Unsubscribe() // it fails only once the connection is closed
	// The gate outlasts this carrier, and counts its seats. The trunk ends first, so that the hub expects their nodes elsewhere.
	c.dropSeats(func(s *seat) bool {
		s.trunk.end()
		return true
	})
	return nil
}

// attach never goes back to an earlier term, which the log has fenced out.
func (c *Carrier) attach(ctx context.Context, term uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if term < c.term || term == c.term && c.trunk.alive() {
		return
	} else if c.trunk != nil {
		c.trunk.end()
	}
	up, down := subjects(term, rand.Text())
	t := newTrunk(ctx, c.conn, up, down)
	t.handle = func(frame *proto.TrunkFrame) { c.handle(t, frame) }
	subscription, err := c.conn.Subscribe(down, t.receive)
	if err != nil {
		t.end()
		return
	}
	c.term, c.trunk = term, t
	t.send(&proto.TrunkFrame{Kind: proto.TrunkFrame_ATTACH, Body: []byte(c.name)})
	go func() {
		t.run()
		_ = subscription.Unsubscribe() // it fails only once the connection is closed
		c.dropSeats(func(s *seat) bool { return s.trunk == t && s.standing == nil })
	}()
}

func (c *Carrier) handle(t *trunk, frame *proto.TrunkFrame) {
	switch frame.Kind {
	case proto.TrunkFrame_SETTINGS:
		go c.configure(t, frame)
		return
	case proto.TrunkFrame_CUT_OFF:
		c.bus.CutOff(wire.ParsePeer(string(frame.Body)))
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch s := c.seats[frame.Seat]; {
	case s == nil || s.trunk != t:
	case frame.Kind == proto.TrunkFrame_END:
		c.drop(s)
	case s.link == nil:
	case frame.Kind == proto.TrunkFrame_ORDER:
		if s.orderedAt.IsZero() {
			s.orderedAt = time.Now()
		}
		s.link.Order(frame.Body)
	case frame.Kind == proto.TrunkFrame_REACH:
		t.send(&proto.TrunkFrame{
			Kind: frame.Kind, Seat: s.number, RoundTripNs: int64(s.link.RoundTrip()), SilenceNs: int64(s.silence()), Transferring: s.link.Transferring(),
		})
	}
}

func (c *Carrier) configure(t *trunk, frame *proto.TrunkFrame) {
	err := t.fetch(t.ctx, frame, anySize)
	if err == nil {
		err = c.local.Configure(frame.Body)
	}
	if err == nil {
		c.open(t)
	} else if t.alive() {
		c.log.Error().Err(err).Msg("this master cannot use the active one's keys, and carries no node")
	}
	t.answer(t.ctx, frame.Ask, &proto.TrunkFrame{}, err)
}

// open tells a hub of the nodes that were here before it, and lets further peers in.
func (c *Carrier) open(t *trunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !t.alive() || c.gate.current() == t {
		return
	}
	for _, s := range c.seats {
		if s.standing == nil {
			c.drop(s)
			continue
		}
		s.trunk = t
		t.send(s.frame(proto.TrunkFrame_RESUME, s.link.Peer, "", s.link.Origin))
	}
	c.gate.open(t)
	c.log.Info().Int("kept", len(c.seats)).Msg("master carries nodes")
}

func (s *seat) frame(kind proto.TrunkFrame_Kind, peer wire.Peer, key string, origin netip.Prefix) *proto.TrunkFrame {
	// Neither can fail.
	from, _ := origin.MarshalBinary()
	body, _ := protobuf.Marshal(&proto.Seat{Peer: []byte(peer.String()), Key: []byte(key), Origin: from, Standing: s.standing})
	return &proto.TrunkFrame{Kind: kind, Seat: s.number, Body: body}
}

// drop is called with c.mu held.
func (c *Carrier) drop(s *seat) {
	if c.seats[s.number] != s {
		return
	}
	delete(c.seats, s.number)
	c.gate.connections.Add(-1)
	s.trunk.send(&proto.TrunkFrame{Kind: proto.TrunkFrame_END, Seat: s.number})
	if s.link != nil {
		delete(c.byLink, s.link)
		s.link.End()
	}
}

func (c *Carrier) dropSeats(which func(*seat) bool) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.seats {
		if which(s) {
			c.drop(s)
			count++
		}
	}
	return count
}

// IsAttached reports whether it has a trunk, even one that has not opened the gate yet.
func (c *Carrier) IsAttached() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trunk.alive()
}

// Release ends the connections that lead to no active master, so that their nodes dial another. It returns how many.
func (c *Carrier) Release() int { return c.dropSeats(func(s *seat) bool { return !s.trunk.alive() }) }

// Usher implements bus.Usher.
func (c *Carrier) Usher(ctx context.Context, peer wire.Peer, key string, origin netip.Prefix) (seated func(*bus.Link), err error) {
	c.mu.Lock()
	t := c.gate.current()
	if t == nil {
		c.mu.Unlock()
		return nil, errNoActive()
	}
	c.numbered++
	s := &seat{number: c.numbered, trunk: t}
	c.seats[s.number] = s
	c.gate.connections.Add(1)
	join := s.frame(proto.TrunkFrame_JOIN, peer, key, origin)
	c.mu.Unlock()
	if _, err := t.ask(ctx, join); err != nil {
		c.seat(s, nil)
		return nil, err
	}
	return func(link *bus.Link) { c.seat(s, link) }, nil
}

func (c *Carrier) seat(s *seat, link *bus.Link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	// An operator's connections share a link, which needs only one seat.
	case !link.Alive() || c.byLink[link] != nil:
		c.drop(s)
	case c.seats[s.number] != s:
		link.End()
	default:
		s.link, c.byLink[link] = link, s
	}
}

// Admit implements bus.Service. The active master has been asked in Usher.
func (*Carrier) Admit(wire.Peer, string) bool { return true }

// Occupied implements bus.Service, likewise.
func (*Carrier) Occupied(context.Context, wire.Peer, string) bool { return false }

// Left implements bus.Service.
func (c *Carrier) Left(link *bus.Link) {
	c.local.Left(link.Peer)
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.byLink[link]; s != nil {
		c.drop(s)
	}
}

// Handle implements bus.Service. With no active master it answers nothing, not even for a file.
func (c *Carrier) Handle(ctx context.Context, call bus.Call) ([]byte, error) {
	active := Active{carrier: c}
	c.mu.Lock()
	if active.seat = c.byLink[call.Link]; active.seat != nil {
		active.trunk, active.seat.orderedAt = active.seat.trunk, time.Time{}
	}
	c.mu.Unlock()
	if !active.trunk.alive() {
		return nil, errNoActive()
	}
	return c.local.Handle(ctx, call, active)
}

// Active is the active master, for the time of one call.
type Active struct {
	carrier *Carrier
	seat    *seat
	trunk   *trunk
}

// Pass has Service.Handle answer the call. It waits even if the peer does not, which keeps a peer's calls in order and few.
func (a Active) Pass(ctx context.Context, call bus.Call) ([]byte, error) {
	answer, err := a.trunk.ask(ctx, &proto.TrunkFrame{
		Kind: proto.TrunkFrame_CALL, Seat: a.seat.number, Method: []byte(call.Method), Body: call.Body, OneWay: call.OneWay,
		RoundTripNs: int64(call.Link.RoundTrip()),
	})
	if err != nil {
		return nil, err
	}
	if answer.Standing != nil {
		a.carrier.mu.Lock()
		a.seat.standing = answer.Standing
		a.carrier.mu.Unlock()
	}
	return answer.Body, nil
}

// Ask has Service.Answer answer a question about the call's peer.
func (a Active) Ask(ctx context.Context, method wire.Method, question protobuf.Message) ([]byte, error) {
	body, err := protobuf.Marshal(question)
	if err != nil {
		return nil, err
	}
	answer, err := a.trunk.ask(ctx, &proto.TrunkFrame{Kind: proto.TrunkFrame_QUESTION, Seat: a.seat.number, Method: []byte(method), Body: body})
	return answer.GetBody(), err
}
