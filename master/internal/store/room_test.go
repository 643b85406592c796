package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAReturnLargerThanTheDiskIsRefused(t *testing.T) {
	s := &Store{Dir: t.TempDir()}
	assert.NoError(t, s.RoomForReturn(smallReturn))
	assert.ErrorContains(t, s.RoomForReturn(1<<60), "the master's disk is full")
}
