package uplink

import (
	"context"
	"errors"
	"fmt"

	"github.com/rs/zerolog"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/proto"
)

var errCopied = errors.New("this machine's key was a copy of another node's")

// enrol asks the master to accept the key, and waits until it has.
func (u *Uplink) enrol(ctx context.Context, address string) error {
	public, err := u.config.Key.PublicKey()
	if err != nil {
		return fatal{err}
	}
	request := protobuf.CloneOf(u.config.Enrolment)
	request.Machine = u.machine()
	// The master ends a stranger's connection from time to time, which is no news.
	for answered := true; answered; {
		conn, dialErr := u.dial(ctx, address, wire.Peer{Kind: wire.Stranger, Name: public}, u.config.Key)
		if dialErr != nil {
			return dialErr
		}
		answered, err = u.ask(ctx, conn, request, public)
		conn.Close()
		switch {
		case wire.IsRefusal(err):
			return fatal{err}
		case errors.Is(err, errCopied):
			return errors.Join(err, u.replaceCopiedKey())
		case err == nil:
			return nil
		}
	}
	return err
}

// ask repeats the request on one connection until the key is accepted.
func (u *Uplink) ask(ctx context.Context, conn *wire.Conn, request *proto.EnrolRequest, public string) (answered bool, err error) {
	for ; ; answered, request.Wait = true, true {
		var response proto.EnrolResponse
		if err := conn.Call(ctx, wire.Enrol, request, &response); err != nil {
			return answered && ctx.Err() == nil, err
		}
		if err := u.config.Trust.keep(); err != nil {
			return false, err
		}
		switch {
		case response.State == proto.KeyState_KEY_STATE_ACCEPTED:
			return true, nil
		case response.Copied:
			return false, errCopied
		case response.Revoked:
			u.endEnrolment()
		}
		u.say(zerolog.WarnLevel, fmt.Sprintf("the key %s is %s; on the master, run: orchctl keys accept %s", public, response.State.Word(), request.Id))
	}
}
