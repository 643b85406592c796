package relay

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus/spool"
	"orch/proto"
)

const (
	// A larger body waits with its sender, until the other side has room for it and fetches it.
	largestInline = 64 << 10
	parallelParts = 4
	// An error may quote its request. This counts characters.
	longestError = 64 << 10
)

type largeBody struct {
	data  []byte
	taken chan struct{}
}

// unavailable is an error of the other side that wraps wire.ErrUnavailable.
type unavailable string

func (u unavailable) Error() string { return string(u) }
func (unavailable) Unwrap() error   { return wire.ErrUnavailable }

// ask sends a frame and returns the answer. Both may have a body of any size. Only a refusal is not wire.ErrUnavailable.
func (t *trunk) ask(ctx context.Context, frame *proto.TrunkFrame) (*proto.TrunkFrame, error) {
	answers := make(chan *proto.TrunkFrame, 1)
	t.mu.Lock()
	t.numbered++
	number := t.numbered
	t.awaited[number] = answers
	t.mu.Unlock()
	defer t.forget(number, answers)
	frame.Ask = number
	t.sendAny(ctx, frame)
	select {
	case <-ctx.Done():
		return nil, errNoActive()
	case <-t.ctx.Done():
		return nil, errNoActive()
	case answer := <-answers:
		if answer.Error.GetCode() == proto.Error_UNAVAILABLE {
			return nil, unavailable(answer.Error.Message)
		} else if answer.Error != nil {
			return nil, errors.New(answer.Error.Message)
		}
		return answer, t.fetch(ctx, answer, spool.Reserve)
	}
}

// answer returns once the other side has the body.
func (t *trunk) answer(ctx context.Context, ask uint64, answer *proto.TrunkFrame, err error) {
	if err != nil {
		answer = &proto.TrunkFrame{Error: &proto.Error{Message: strings.ToValidUTF8(fmt.Sprintf("%.*s", longestError, err), "?")}}
		if errors.Is(err, wire.ErrUnavailable) || ctx.Err() != nil {
			answer.Error.Code = proto.Error_UNAVAILABLE
		}
	}
	answer.Ask = ask
	t.sendAny(ctx, answer)
}

func (t *trunk) deliver(answer *proto.TrunkFrame) {
	t.mu.Lock()
	answers := t.awaited[answer.Ask]
	if delete(t.awaited, answer.Ask); answers != nil {
		answers <- answer
	}
	t.mu.Unlock()
	if answers == nil {
		t.letGo(answer)
	}
}

func (t *trunk) forget(number uint64, answers chan *proto.TrunkFrame) {
	t.mu.Lock()
	delete(t.awaited, number)
	t.mu.Unlock()
	if len(answers) > 0 {
		t.letGo(<-answers)
	}
}

// sendAny is send for a body of any size. It waits until a large one has been fetched, and gives back the room that it took.
func (t *trunk) sendAny(ctx context.Context, frame *proto.TrunkFrame) {
	if len(frame.Body) <= largestInline {
		t.send(frame)
		return
	}
	body := &largeBody{data: frame.Body, taken: make(chan struct{})}
	t.mu.Lock()
	t.numbered++
	frame.Large, frame.Size, frame.Body = t.numbered, uint64(len(body.data)), nil
	t.large[frame.Large] = body
	t.mu.Unlock()
	t.send(frame)
	select {
	case <-body.taken:
	case <-ctx.Done():
	case <-t.ctx.Done():
	}
	t.dropLarge(frame.Large)
	spool.Release(ctx)
}

func (t *trunk) dropLarge(number uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if body := t.large[number]; body != nil {
		delete(t.large, number)
		close(body.taken)
	}
}

// sendPart answers with nothing once the body has been dropped.
func (t *trunk) sendPart(request *proto.TrunkFrame) {
	t.mu.Lock()
	body := t.large[request.Large]
	t.mu.Unlock()
	part := &proto.TrunkFrame{Ask: request.Ask}
	if body != nil && request.Offset < uint64(len(body.data)) {
		rest := body.data[request.Offset:]
		part.Body = rest[:min(len(rest), wire.PartSize)]
	}
	t.send(part)
}

func (t *trunk) letGo(frame *proto.TrunkFrame) {
	if frame.Large != 0 {
		t.send(&proto.TrunkFrame{Kind: proto.TrunkFrame_TAKEN, Large: frame.Large})
	}
}

// fetch gives a frame its body, if that is large, once reserve has made room for it.
func (t *trunk) fetch(ctx context.Context, frame *proto.TrunkFrame, reserve func(context.Context, int64) error) error {
	if frame.Large == 0 {
		return nil
	}
	defer t.letGo(frame)
	if reserve(ctx, int64(frame.Size)) != nil {
		return errNoActive()
	}
	frame.Body = make([]byte, frame.Size)
	parts, ctx := errgroup.WithContext(ctx)
	parts.SetLimit(parallelParts)
	for offset := uint64(0); offset < frame.Size && ctx.Err() == nil; offset += wire.PartSize {
		parts.Go(func() error { return t.fetchPart(ctx, frame, offset) })
	}
	cutShort := ctx.Err() != nil
	if parts.Wait() != nil || cutShort {
		return wire.Unavailable("a transfer between two masters was cut short")
	}
	return nil
}

func (t *trunk) fetchPart(ctx context.Context, whole *proto.TrunkFrame, offset uint64) error {
	part, err := t.ask(ctx, &proto.TrunkFrame{Kind: proto.TrunkFrame_PART, Large: whole.Large, Offset: offset})
	if err == nil && uint64(copy(whole.Body[offset:], part.Body)) != min(whole.Size-offset, wire.PartSize) {
		return wire.ErrShort
	}
	return err
}

// anySize is fetch's reserve for a body that no peer has chosen.
func anySize(context.Context, int64) error { return nil }
