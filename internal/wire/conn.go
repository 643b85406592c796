package wire

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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
	// MaxGrains is the most that a node's grains may take, encoded.
	MaxGrains = 1 << 20
	// PingInterval is how often each side asks whether the other is there.
	PingInterval = 5 * time.Second
	// PingsMissed is how many may go unanswered, so a dead peer is noticed in about 15 s.
	PingsMissed = 2
	// LongPoll is the longest that the master holds an answer back to wait for news.
	LongPoll = 10 * time.Second

	// A larger request goes in bulk, whatever its method.
	maxControl = 32 << 10

	// A packet may be dropped while the connection lives, so each has a deadline.
	packetTimeout = time.Minute
)

// ErrUnknownKey means that the master does not take the key for the peer that it claims to be.
var ErrUnknownKey = nats.ErrAuthorization

// Conn is one connection to a master. It never reconnects: its owner dials
// again, and so knows when to say again what it has said.
type Conn struct {
	bus    *nats.Conn
	peer   Peer
	closed chan struct{}
}

// Close ends the connection.
func (c *Conn) Close() { c.bus.Close() }

// Closed is closed when the connection has ended.
func (c *Conn) Closed() <-chan struct{} { return c.closed }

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
	body, err := protobuf.Marshal(request)
	if err != nil {
		return &Refusal{Message: "the request cannot be sent: " + err.Error()}
	} else if len(body) > MaxBody {
		return &Refusal{Message: fmt.Sprintf("the request is larger than the limit of %d MiB", MaxBody>>20)}
	}
	answer, err := c.send(ctx, method, body)
	if err != nil {
		return err
	}
	whole := answer.Body
	for uint64(len(whole)) < answer.Size {
		part, err := c.exchange(ctx, Bulk, More, &proto.Packet{Transfer: answer.Transfer, Offset: uint64(len(whole))})
		if err != nil {
			return err
		}
		whole = append(whole, part.Body...)
	}
	return protobuf.Unmarshal(whole, response)
}

// send returns the first packet of the answer.
func (c *Conn) send(ctx context.Context, method Method, body []byte) (answer *proto.Packet, err error) {
	if len(body) <= maxControl {
		return c.exchange(ctx, method.Lane(), method, &proto.Packet{Body: body})
	} else if len(body) <= PartSize {
		return c.exchange(ctx, Bulk, method, &proto.Packet{Body: body})
	}
	transfer := rand.Text()
	for offset := 0; offset < len(body) && err == nil; offset += PartSize {
		answer, err = c.exchange(ctx, Bulk, method, &proto.Packet{
			Body: body[offset:min(offset+PartSize, len(body))], Transfer: transfer, Offset: uint64(offset), Size: uint64(len(body)),
		})
	}
	return answer, err
}

func (c *Conn) exchange(ctx context.Context, lane Lane, method Method, packet *proto.Packet) (*proto.Packet, error) {
	ctx, cancel := context.WithTimeout(ctx, packetTimeout)
	defer cancel()
	packet.Protocol = Protocol
	data, err := protobuf.Marshal(packet)
	if err != nil {
		return nil, err
	}
	message, err := c.bus.RequestWithContext(ctx, c.subject(lane, method), data)
	if err != nil {
		return nil, err
	}
	var answer proto.Packet
	if err := protobuf.Unmarshal(message.Data, &answer); err != nil {
		return nil, err
	}
	switch {
	case answer.Error == nil:
		return &answer, nil
	case answer.Error.Code == proto.Error_REFUSED:
		return nil, &Refusal{Message: answer.Error.Message}
	}
	return nil, errors.New(answer.Error.Message)
}

func (c *Conn) subject(lane Lane, method Method) string {
	return c.peer.Up(string(lane) + "." + string(method))
}
