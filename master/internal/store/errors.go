package store

import "errors"

// ErrFull marks a refusal for want of room.
var ErrFull = errors.New("the master's disk is full")

const errLost = NotFound("it was lost when the master's log was damaged")

// NotFound is the error for something that the log does not hold, or holds no longer.
type NotFound string

func (n NotFound) Error() string { return string(n) }
