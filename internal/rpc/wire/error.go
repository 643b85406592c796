package wire

import (
	"errors"
	"fmt"
)

// Refusal is the master's answer that it will not do what was asked. Asking
// again is of no use. Any other error of a call leaves its outcome unknown.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

// IsRefusal reports whether err is a [Refusal].
func IsRefusal(err error) bool {
	_, refused := errors.AsType[*Refusal](err)
	return refused
}

// ErrUnavailable marks an error of a handler that the caller should retry.
var ErrUnavailable = errors.New("the master cannot answer now")

// Unavailable returns an error that wraps [ErrUnavailable].
func Unavailable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnavailable, fmt.Sprintf(format, args...))
}
