package api

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/rpc/calls"
)

func TestEveryDeclaredCallIsServed(t *testing.T) {
	assert.Equal(t, calls.Methods(), slices.Sorted(maps.Keys(New(Parts{}).operators)))
}
