package wire

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/proto"
)

const (
	// A part of a file leaves room for the message around it.
	largestPart = PartSize - 16
	// How many parts a transfer may have asked for and not yet taken.
	mostParts = 64
)

// ErrShort means that the master sent less than it had listed.
var ErrShort = &Refusal{Message: "the master sent less than it had listed"}

// Progress is as much of a large answer as has come.
type Progress struct {
	digest, body []byte
}

// Bytes returns how much that is.
func (p *Progress) Bytes() int { return len(p.body) }

// transfer moves the bytes from next to end in parts, several at a time.
type transfer struct {
	flow      *flow
	method    Method
	next, end int64
	ask       func(offset, length int64) (*proto.Packet, error)
	// take gets each part's answer, in order. It may move next on.
	take func(answer *proto.Packet, length int64) error
}

type part struct {
	length  int64
	replied chan reply
}

func (c *Conn) run(ctx context.Context, t *transfer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.ctx, func() { cancel(context.Cause(c.ctx)) })()
	// A part that is lost would keep its room in the window for as long as the connection lasts.
	stuck := time.AfterFunc(bulkTimeout, c.abandon)
	defer stuck.Stop()
	var pending []part
	for t.next < t.end || len(pending) > 0 {
		stuck.Reset(bulkTimeout)
		if t.next < t.end && (len(pending) == 0 || len(pending) < mostParts && len(pending[0].replied) == 0) {
			sent, err := c.sendPart(ctx, t)
			if err != nil {
				return err
			}
			pending = append(pending, sent)
			continue
		}
		answer, err := c.await(ctx, Bulk, pending[0].replied)
		if err == nil {
			err = t.take(answer, pending[0].length)
		}
		if err != nil {
			return err
		}
		pending = pending[1:]
	}
	return nil
}

func (c *Conn) sendPart(ctx context.Context, t *transfer) (part, error) {
	admitted, err := c.pacer.admit(ctx, t.flow, t.end-t.next)
	if err != nil {
		return part{}, err
	}
	length, replied := admitted.size, make(chan reply, 1)
	packet, err := t.ask(t.next, length)
	if err == nil {
		_, err = c.ask(Bulk, t.method, packet, func(r reply) {
			replied <- r
			c.pacer.arrive(t.flow, admitted, r.err == nil && (t.flow == &c.pacer.down || r.packet.Receipt))
		})
	}
	if err != nil {
		c.abandon()
	}
	t.next += length
	return part{length, replied}, err
}

// upload sends a large request, and returns the first packet of the answer. The transfer is named
// by its content, so the master knows what it holds of it even when the sender has been restarted.
func (c *Conn) upload(ctx context.Context, method Method, body []byte) (answer *proto.Packet, err error) {
	sum := sha256.Sum256(body)
	name, size := base64.RawURLEncoding.EncodeToString(sum[:16]), int64(len(body))
	t := &transfer{flow: &c.pacer.up, method: method, end: size}
	t.ask = func(offset, length int64) (*proto.Packet, error) {
		return &proto.Packet{Body: body[offset : offset+length], Transfer: name, Offset: uint64(offset), Size: uint64(size), Limit: MaxControl}, nil
	}
	t.take = func(packet *proto.Packet, _ int64) error {
		if packet.Receipt {
			c.pacer.grant(int64(packet.Limit))
			// The last byte always goes, since that is what asks for the answer.
			t.next = max(t.next, int64(min(packet.Offset, uint64(size-1))))
		} else {
			answer = packet
		}
		return nil
	}
	if err := c.run(ctx, t); err != nil {
		return nil, err
	} else if answer == nil {
		return nil, errors.New("the master lost a part of the request")
	}
	return answer, nil
}

// rest returns the whole of an answer whose first packet has come.
func (c *Conn) rest(ctx context.Context, progress *Progress, first *proto.Packet) ([]byte, error) {
	if first.Size <= uint64(len(first.Body)) {
		return first.Body, nil
	}
	if len(first.Digest) == 0 || !bytes.Equal(first.Digest, progress.digest) {
		*progress = Progress{digest: first.Digest, body: slices.Grow(first.Body, int(min(first.Size, 2*MaxBody))-len(first.Body))}
	}
	defer c.letGo(first)
	err := c.run(ctx, &transfer{
		flow: &c.pacer.down, method: More, next: int64(len(progress.body)), end: int64(first.Size),
		ask: func(offset, length int64) (*proto.Packet, error) {
			return &proto.Packet{Transfer: first.Transfer, Offset: uint64(offset), Limit: uint32(length)}, nil
		},
		take: func(packet *proto.Packet, length int64) error {
			if int64(len(packet.Body)) < length {
				return ErrShort
			}
			progress.body = append(progress.body, packet.Body[:length]...)
			return nil
		},
	})
	return progress.body, err
}

// letGo tells the master that it need not keep an answer, by asking for what follows its end.
func (c *Conn) letGo(first *proto.Packet) {
	if data, err := protobuf.Marshal(&proto.Packet{Protocol: Protocol, Transfer: first.Transfer, Offset: first.Size}); err == nil {
		_ = c.bus.Publish(c.subject(Bulk, More), data) // it also lets go when the connection ends
	}
}

// Download writes the bytes from offset to end of a run of files. ask returns the request for some of them.
func (c *Conn) Download(ctx context.Context, offset, end int64, ask func(offset, length int64) *proto.FileRequest, to io.Writer) error {
	return c.run(ctx, &transfer{
		flow: &c.pacer.down, method: File, next: offset, end: end,
		ask: func(offset, length int64) (*proto.Packet, error) {
			body, err := protobuf.Marshal(ask(offset, length))
			return &proto.Packet{Body: body}, err
		},
		take: func(packet *proto.Packet, length int64) error {
			var response proto.FileResponse
			if protobuf.Unmarshal(packet.Body, &response) != nil || int64(len(response.Data)) < length {
				return ErrShort
			}
			_, err := to.Write(response.Data[:length])
			return err
		},
	})
}
