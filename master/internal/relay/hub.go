package relay

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"orch/internal/daemon/idle"
	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
	"orch/master/internal/bus/spool"
	"orch/proto"
)

const settingsPoll = 250 * time.Millisecond

// Service is what the active master serves.
type Service interface {
	bus.Service
	// Settings returns what Local.Configure is to be given. If that is not what is held, it is on disk.
	Settings(held []byte) ([]byte, error)
	// Answer is Handle for the questions of Local, which no peer can ask.
	Answer(ctx context.Context, call bus.Call) ([]byte, error)
	// Standing returns what Resume needs to know of a link, if the call that it has just made has changed that.
	Standing(call bus.Call) []byte
	// Resume reports whether a node may keep a connection on which it was welcomed earlier, perhaps by another master.
	Resume(link *bus.Link, standing []byte) bool
	// HasJob reports whether a node has been given a job that has not ended.
	HasJob(node string) bool
}

// Hub gives the active master a link for each peer of each master, its own too.
type Hub struct {
	conn *nats.Conn
	term uint64
	log  zerolog.Logger
	// budget bounds the memory of the large calls that are worked on.
	budget  *spool.Spool
	service Service

	// mu is never held while the service is called.
	mu     sync.Mutex
	lines  map[string]*line // by the subject that they come on
	byPeer map[wire.Peer][]*far
	spread spread
}

// line is a trunk, with the peers behind it. The hub's lock guards it.
type line struct {
	*trunk
	master string
	isOpen bool // its carrier has the settings
	seats  map[uint64]*far
	nodes  int // of those, the nodes that were let in
}

// NewHub returns that of a term. A later term has a higher number.
func NewHub(conn *nats.Conn, term uint64, log zerolog.Logger) *Hub {
	return &Hub{conn: conn, term: term, log: log, budget: spool.New(""), lines: map[string]*line{}, byPeer: map[wire.Peer][]*far{}}
}

// Serve has the masters attach, and hands their peers' calls to service until ctx ends.
func (h *Hub) Serve(ctx context.Context, service Service) error {
	h.service = service
	up, _ := subjects(h.term, "*")
	subscription, err := h.conn.Subscribe(up, func(message *nats.Msg) {
		if l := h.lineOf(ctx, message); l != nil {
			l.receive(message)
		}
	})
	if err != nil {
		return err
	}
	for serving := true; serving; serving = idle.Pause(ctx, beatInterval) {
		_ = h.conn.Publish(termSubject, strconv.AppendUint(nil, h.term, 10)) // it is said again
		h.balance()
	}
	_ = subscription.Unsubscribe() // it fails only once the connection is closed
	return nil
}

// lineOf makes one for a trunk that it does not know. That ends at once, unless the message is the trunk's first.
func (h *Hub) lineOf(ctx context.Context, message *nats.Msg) *line {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l := h.lines[message.Subject]; l != nil || len(message.Data) == 0 {
		return l
	}
	up, down := subjects(h.term, strings.Split(message.Subject, ".")[2])
	l := &line{trunk: newTrunk(ctx, h.conn, down, up), seats: map[uint64]*far{}}
	l.handle = func(frame *proto.TrunkFrame) { h.handle(l, frame) }
	h.lines[up] = l
	go func() {
		l.run()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.lines, up)
		if l.isOpen && ctx.Err() == nil {
			h.log.Warn().Str("master", l.master).Msg("a master no longer carries nodes")
		}
	}()
	return l
}

func (h *Hub) handle(l *line, frame *proto.TrunkFrame) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch f := l.seats[frame.Seat]; {
	case frame.Kind == proto.TrunkFrame_ATTACH:
		h.attach(l, string(frame.Body))
	case frame.Kind == proto.TrunkFrame_JOIN || frame.Kind == proto.TrunkFrame_RESUME:
		h.add(l, frame)
	case f == nil && frame.Ask != 0:
		l.letGo(frame)
		l.answer(l.ctx, frame.Ask, nil, errEnded())
	case f == nil:
	case frame.Kind == proto.TrunkFrame_END:
		f.end(nil)
	case frame.Kind == proto.TrunkFrame_REACH:
		f.hearReach(frame)
	case frame.Kind == proto.TrunkFrame_CALL || frame.Kind == proto.TrunkFrame_QUESTION:
		f.hearCall(frame)
		go h.call(f, frame)
	}
}

func (h *Hub) attach(l *line, master string) {
	for _, other := range h.lines {
		if other.master == master {
			other.end()
		}
	}
	l.master = master
	go h.configure(l)
}

// configure keeps a carrier's settings up to date.
func (h *Hub) configure(l *line) {
	defer l.end()
	var held []byte
	for alive := true; alive; alive = idle.Pause(l.ctx, settingsPoll) {
		settings, err := h.service.Settings(held)
		if err != nil {
			return
		} else if bytes.Equal(settings, held) {
			continue
		}
		if _, err := l.ask(l.ctx, &proto.TrunkFrame{Kind: proto.TrunkFrame_SETTINGS, Body: settings}); err != nil {
			return
		}
		held = settings
		h.mu.Lock()
		if !l.isOpen {
			l.isOpen, h.spread = true, spread{}
		}
		h.mu.Unlock()
	}
}

func (h *Hub) call(f *far, frame *proto.TrunkFrame) {
	<-f.decided
	ctx, release := h.budget.Scope(f.ctx)
	defer release()
	answer := &proto.TrunkFrame{}
	err := f.line.fetch(ctx, frame, spool.ReserveRequest)
	call := bus.Call{Link: f.link, Method: wire.Method(frame.Method), Body: frame.Body, OneWay: frame.OneWay}
	switch {
	case err != nil:
	case !f.link.Alive():
		err = errEnded()
	case frame.Kind == proto.TrunkFrame_QUESTION:
		answer.Body, err = bus.Survive(ctx, &h.log, call, h.service.Answer)
	default:
		if answer.Body, err = bus.Survive(ctx, &h.log, call, h.service.Handle); err == nil {
			answer.Standing = h.service.Standing(call)
		}
	}
	// What was cut off meanwhile is told nothing.
	if !f.link.Alive() {
		err = errEnded()
	}
	f.line.answer(ctx, frame.Ask, answer, err)
}

// CutOff ends a peer's connections on every master. From its return, no call of theirs is taken or answered.
func (h *Hub) CutOff(peer wire.Peer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, f := range h.byPeer[peer] {
		f.end(nil)
	}
	for _, l := range h.lines {
		l.send(&proto.TrunkFrame{Kind: proto.TrunkFrame_CUT_OFF, Body: []byte(peer.String())})
	}
}

// Carried returns how many nodes each master carries, by its name. One that is not attached is left out.
func (h *Hub) Carried() map[string]int {
	h.mu.Lock()
	defer h.mu.Unlock()
	counts := map[string]int{}
	for _, l := range h.openLines() {
		counts[l.master] = l.nodes
	}
	return counts
}

func (h *Hub) openLines() (open []*line) {
	for _, l := range h.lines {
		if l.isOpen && l.alive() {
			open = append(open, l)
		}
	}
	return open
}
