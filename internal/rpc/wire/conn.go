package wire

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	protobuf "google.golang.org/protobuf/proto"

	"orch/proto"
)

const (
	// PartSize is the most of a body that one packet holds.
	PartSize = 256 << 10
	// MaxBody is the largest request.
	MaxBody = 64 << 20
	// MaxControl is the largest request that goes in one packet, on its method's own lane.
	MaxControl = 32 << 10
	// MaxGrains is the most that a node's grains may take, encoded.
	MaxGrains = 1 << 20
	// PingInterval is how often a peer that waits for an answer asks whether the master is there.
	PingInterval = 5 * time.Second
	// IdlePingInterval is how often one does that waits for nothing.
	IdlePingInterval = 2 * PingInterval
	// PingsMissed is how many may go unanswered.
	PingsMissed = 2
	// DeadAfter is about how long a call takes to notice a dead master.
	DeadAfter = PingInterval * (PingsMissed + 1)
	// Far is the round trip from which a link is expected to stall now and then.
	Far = 400 * time.Millisecond
	// LongPoll is the longest that the master holds an answer back to wait for news.
	LongPoll = 10 * time.Second

	// A packet may be dropped while the connection lives, so each has a deadline.
	// One in bulk may wait for the whole fleet's pillars to be rendered, or returns to be stored.
	controlTimeout = time.Minute
	bulkTimeout    = 15 * time.Minute
)

// ErrUnknownKey means that the master does not take the key for the peer that it claims to be.
var ErrUnknownKey = nats.ErrAuthorization

var errNoAnswer = errors.New("the master did not answer")

// Conn is one connection to a master. It never reconnects: its owner dials
// again, and so knows when to say again what it has said.
type Conn struct {
	bus    *nats.Conn
	socket *socket
	peer   Peer
	pacer  *pacer
	up     string // what the subjects of its calls begin with
	inbox  string
	ctx    context.Context // ends with the connection

	mu      sync.Mutex
	asked   uint64
	awaited map[string]func(packet []byte) // by the end of the reply's subject
}

// Close ends the connection.
func (c *Conn) Close() { c.bus.Close() }

// abandon ends the connection without waiting for what is being written.
func (c *Conn) abandon() { _ = c.socket.Close() }

// Closed is closed when the connection has ended.
func (c *Conn) Closed() <-chan struct{} { return c.ctx.Done() }

// OnOrder has handle called with each order, one at a time.
func (c *Conn) OnOrder(handle func(*proto.Order)) error {
	_, err := c.bus.Subscribe(c.peer.Orders(), func(message *nats.Msg) {
		var packet proto.Packet
		var order proto.Order
		if protobuf.Unmarshal(message.Data, &packet) == nil && protobuf.Unmarshal(packet.Body, &order) == nil {
			handle(&order)
		}
	})
	return err
}

// Tell sends a small request that has no answer.
func (c *Conn) Tell(method Method, request protobuf.Message) error {
	data, err := Pack(request)
	if err != nil {
		return err
	}
	return c.bus.Publish(c.subject(method.Lane(), method), data)
}

// Pack returns a message in one encoded packet.
func Pack(message protobuf.Message) ([]byte, error) {
	body, err := protobuf.Marshal(message)
	if err != nil {
		return nil, err
	}
	return protobuf.Marshal(&proto.Packet{Protocol: Protocol, Body: body})
}

// Call sends a request and fills in the response. Either may be of any size.
func (c *Conn) Call(ctx context.Context, method Method, request, response protobuf.Message) error {
	return c.Resume(ctx, &Progress{}, method, request, response)
}

// Resume is Call for a caller who repeats it when it is cut short, each time with the same progress.
// What has crossed the link then does not cross it again.
func (c *Conn) Resume(ctx context.Context, progress *Progress, method Method, request, response protobuf.Message) error {
	body, err := protobuf.MarshalOptions{Deterministic: true}.Marshal(request)
	if err != nil {
		return &Refusal{Message: "the request cannot be sent: " + err.Error()}
	} else if len(body) > MaxBody {
		return &Refusal{Message: fmt.Sprintf("the request is larger than the limit of %d MiB", MaxBody>>20)}
	}
	var answer *proto.Packet
	if len(body) <= MaxControl {
		answer, err = c.exchange(ctx, method, &proto.Packet{Body: body, Limit: c.firstAnswer()})
	} else {
		answer, err = c.upload(ctx, method, body)
	}
	if err != nil {
		return err
	}
	whole, err := c.rest(ctx, progress, answer)
	if err != nil {
		return err
	}
	return protobuf.Unmarshal(whole, response)
}

// firstAnswer is how much of an answer may come without being paced.
func (c *Conn) firstAnswer() uint32 { return uint32(min(max(c.Window()/2, MaxControl), PartSize)) }

// Window is about how many bytes can come from the master in the time that it takes to ask for them.
func (c *Conn) Window() int64 { return c.pacer.window(&c.pacer.down) }

type reply struct {
	packet *proto.Packet
	err    error
}

func (c *Conn) exchange(ctx context.Context, method Method, packet *proto.Packet) (*proto.Packet, error) {
	replied := make(chan reply, 1)
	token, err := c.ask(method.Lane(), method, packet, func(r reply) { replied <- r })
	if err != nil {
		return nil, err
	}
	defer c.forget(token)
	return c.await(ctx, method.Lane(), replied)
}

// ask sends a packet, and has take called with the answer if one comes. take must not block.
func (c *Conn) ask(lane Lane, method Method, packet *proto.Packet, take func(reply)) (token string, err error) {
	packet.Protocol = Protocol
	data, err := protobuf.Marshal(packet)
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	c.asked++
	token = strconv.FormatUint(c.asked, 36)
	c.awaited[token] = func(packet []byte) { take(unpack(packet)) }
	c.mu.Unlock()
	return token, c.bus.PublishRequest(c.subject(lane, method), c.inbox+token, data)
}

func (c *Conn) forget(token string) func([]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	take := c.awaited[token]
	delete(c.awaited, token)
	return take
}

func (c *Conn) awaits() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.awaited) > 0
}

func (c *Conn) answered(message *nats.Msg) {
	if take := c.forget(strings.TrimPrefix(message.Subject, c.inbox)); take != nil {
		take(message.Data)
	}
}

func (c *Conn) await(ctx context.Context, lane Lane, replied <-chan reply) (*proto.Packet, error) {
	timeout := controlTimeout
	if lane == Bulk {
		timeout = bulkTimeout
	}
	select {
	case r := <-replied:
		return r.packet, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	case <-time.After(timeout):
		return nil, errNoAnswer
	}
}

func unpack(data []byte) reply {
	var answer proto.Packet
	err := protobuf.Unmarshal(data, &answer)
	switch {
	case err != nil:
		return reply{err: err}
	case len(data) == 0: // It is NATS's own.
		return reply{err: nats.ErrNoResponders}
	case answer.Error == nil:
		return reply{packet: &answer}
	case answer.Error.Code == proto.Error_REFUSED:
		return reply{err: &Refusal{Message: answer.Error.Message}}
	}
	return reply{err: errors.New(answer.Error.Message)}
}

func (c *Conn) subject(lane Lane, method Method) string {
	return c.up + string(lane) + "." + string(method)
}
