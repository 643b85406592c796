package uplink

import (
	"context"
	"io"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/proto"
)

// Well inside what the master queues for a node.
const concurrentCalls = 16

// slots limits the calls that are under way. Each size has its own, so that none waits for a larger one,
// and together they stay within what the master holds of a node's requests.
type slots struct{ control, bulk, large, huge chan struct{} }

func newSlots() slots {
	some := func() chan struct{} { return make(chan struct{}, concurrentCalls) }
	return slots{control: some(), bulk: some(), large: some(), huge: make(chan struct{}, 1)}
}

func (s slots) of(method wire.Method, request protobuf.Message) chan struct{} {
	switch size := protobuf.Size(request); {
	case size > wire.MaxBody/concurrentCalls:
		return s.huge
	case size > wire.MaxControl:
		return s.large
	case method.Lane() == wire.Bulk:
		return s.bulk
	}
	return s.control
}

// Call asks the master until it answers or refuses, across any number of connections.
func (u *Uplink) Call(ctx context.Context, method wire.Method, request, response protobuf.Message) error {
	var progress wire.Progress
	return u.persist(ctx, u.slots.of(method, request), func(conn *wire.Conn) error {
		return conn.Resume(ctx, &progress, method, request, response)
	})
}

// Download writes size bytes of files, across any number of connections. ask returns the request for some of them.
func (u *Uplink) Download(ctx context.Context, size int64, ask func(offset, length int64) *proto.FileRequest, to io.Writer) error {
	counted := &countingWriter{to: to}
	err := u.persist(ctx, u.slots.bulk, func(conn *wire.Conn) error {
		if err := conn.Download(ctx, counted.written, size, ask, counted); counted.err == nil {
			return err
		}
		return nil // The fault is not the link's.
	})
	if err != nil {
		return err
	}
	return counted.err
}

// Window is about how many bytes can come from the master in the time that it takes to ask for them.
func (u *Uplink) Window() int64 {
	if conn, _ := u.current(); conn != nil {
		return conn.Window()
	}
	return 0
}

type countingWriter struct {
	to      io.Writer
	written int64
	err     error
}

func (w *countingWriter) Write(data []byte) (size int, err error) {
	size, w.err = w.to.Write(data)
	w.written += int64(size)
	return size, w.err
}

// persist holds a slot only while it tries, so calls that the master keeps putting off block no others.
func (u *Uplink) persist(ctx context.Context, slot chan struct{}, try func(*wire.Conn) error) error {
	for delay := firstRetry; ctx.Err() == nil; delay = min(2*delay, slowestRetry) {
		conn, online := u.current()
		if conn != nil {
			select {
			case slot <- struct{}{}:
			case <-ctx.Done():
				return ctx.Err()
			}
			err := try(conn)
			<-slot
			if err == nil || wire.IsRefusal(err) {
				return err
			}
			online = nil
		}
		select {
		case <-ctx.Done():
		case <-online:
		case <-time.After(delay):
		}
	}
	return ctx.Err()
}
