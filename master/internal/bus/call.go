package bus

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus/spool"
	"orch/proto"
)

// A refusal may quote its request, and has to fit in one packet. This counts characters.
const longestRefusal = wire.PartSize / utf8.UTFMax

// Call is a whole request from a peer.
type Call struct {
	Link   *Link
	Method wire.Method
	Body   []byte
	// OneWay is set when nobody waits for the answer.
	OneWay bool
}

func (l *Link) serve(lane wire.Lane, message *nats.Msg) {
	// NATS lets a sender name any reply subject, such as another node's orders.
	if message.Reply != "" && !strings.HasPrefix(message.Reply, l.Peer.Inbox()+".") {
		return
	}
	answer, err := l.answer(message)
	if message.Reply == "" {
		return
	}
	if err != nil {
		answer = &proto.Packet{Error: &proto.Error{Message: strings.ToValidUTF8(fmt.Sprintf("%.*s", longestRefusal, err), "?")}}
		if errors.Is(err, wire.ErrUnavailable) || !l.Alive() {
			answer.Error.Code = proto.Error_UNAVAILABLE
		}
	}
	answer.Protocol = wire.Protocol
	data, err := protobuf.Marshal(answer)
	if err == nil && l.Alive() {
		err = l.bus.lanes[lane].Publish(message.Reply, data)
		l.sent(len(data))
	}
	if err != nil {
		l.bus.log.Debug().Err(err).Stringer("peer", l.Peer).Msg("answer not sent")
	}
}

func (l *Link) answer(message *nats.Msg) (*proto.Packet, error) {
	_, method, _ := wire.ParseUp(message.Subject)
	var packet proto.Packet
	if err := protobuf.Unmarshal(message.Data, &packet); err != nil {
		return nil, errors.New("the packet is malformed")
	}
	if packet.Protocol != wire.Protocol {
		return nil, fmt.Errorf("this master speaks protocol %d, not %d; upgrade the master first", wire.Protocol, packet.Protocol)
	}
	call := Call{Link: l, Method: method, Body: packet.Body, OneWay: message.Reply == ""}
	if packet.Transfer != "" || method == wire.File {
		l.notePart()
	}
	switch {
	case l.Peer.Kind == wire.Stranger && packet.Transfer != "":
		return nil, errors.New("the request is too large")
	case l.Peer.Kind == wire.Stranger:
		packet.Limit = 0 // It cannot ask for the rest.
	case method == wire.More:
		return l.answers.part(&packet)
	case method == wire.Alive && l.Peer.Kind == wire.Node:
		l.hearSign(packet.Body)
		return &proto.Packet{}, nil
	case packet.Transfer != "" && call.OneWay:
		return nil, errors.New("the packet is malformed")
	case packet.Transfer != "":
		return l.answerPart(call, &packet)
	}
	return l.answerWhole(call, &packet, nil)
}

// answerPart takes a part of a large request, and answers the request once it is whole.
func (l *Link) answerPart(call Call, part *proto.Packet) (*proto.Packet, error) {
	if !l.Alive() {
		return nil, errTransferLost()
	}
	uploads := l.bus.uploadsOf(l.Peer)
	receipt, whole, err := uploads.gather(part)
	if whole == nil {
		return receipt, err
	}
	answer, err := l.answerWhole(call, part, whole.body)
	if errors.Is(err, wire.ErrUnavailable) || !l.Alive() {
		uploads.putBack(whole)
	} else {
		whole.body.Close()
	}
	return answer, err
}

// answerWhole has the service handle a call, whose body is spooled unless that is nil.
func (l *Link) answerWhole(call Call, request *proto.Packet, spooled *spool.Body) (_ *proto.Packet, err error) {
	ctx, release := l.bus.Spool.Scope(l.ctx)
	defer release()
	if spooled != nil {
		if err = spool.ReserveRequest(ctx, spooled.Size); err != nil {
			return nil, err
		} else if call.Body, err = spooled.Get(0, spooled.Size); err != nil {
			return nil, err
		}
	}
	response, err := Survive(ctx, &l.bus.log, call, l.bus.service.Handle)
	if err != nil || call.OneWay {
		return nil, err
	}
	answer, err := l.answers.offer(request, response)
	if !l.Alive() {
		l.answers.dropAll()
	}
	return answer, err
}

// Survive calls handle, and keeps one bad request from ending the master for everyone.
func Survive(ctx context.Context, log *zerolog.Logger, call Call, handle func(context.Context, Call) ([]byte, error)) (response []byte, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			log.Error().Stringer("peer", call.Link.Peer).Msgf("%s panicked: %v\n%s", call.Method, fault, debug.Stack())
			err = errors.New("the master failed on this request; its log has the details")
		}
	}()
	return handle(ctx, call)
}
