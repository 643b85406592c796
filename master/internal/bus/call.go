package bus

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/wire"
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
	body := packet.Body
	switch {
	case packet.Transfer != "" && l.Peer.Kind == wire.Stranger:
		return nil, errors.New("the request is too large")
	case method == wire.More:
		return l.transfers.part(packet.Transfer, packet.Offset)
	case packet.Transfer != "":
		var err error
		if body, err = l.transfers.gather(&packet); body == nil {
			return &proto.Packet{}, err
		}
	}
	response, err := l.handle(Call{Link: l, Method: method, Body: body, OneWay: message.Reply == ""})
	if err != nil {
		return nil, err
	}
	return l.transfers.offer(response), nil
}

// handle keeps one bad request from ending the master for everyone.
func (l *Link) handle(call Call) (response []byte, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			l.bus.log.Error().Stringer("peer", l.Peer).Msgf("%s panicked: %v\n%s", call.Method, fault, debug.Stack())
			err = errors.New("the master failed on this request; its log has the details")
		}
	}()
	return l.bus.service.Handle(l.ctx, call)
}
