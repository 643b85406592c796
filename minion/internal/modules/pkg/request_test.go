package pkg

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
)

func TestChoose(t *testing.T) {
	onOffer := offer{candidate: "5:1.33.4-1", versions: []string{"5:1.33.4-1", "5:1.34.3-1", "5:1.33.10-1", "5:1.4.0-1"}}
	for version, want := range map[string]string{
		"1.33.10-1":        "5:1.33.10-1",
		"=5:1.34.3-1":      "5:1.34.3-1",
		"1.33.*":           "5:1.33.4-1",
		">1.33.4-1, <1.34": "5:1.33.10-1",
		"!=1.33.*":         "5:1.34.3-1",
		">1.33.*":          "5:1.34.3-1",
		"<= 1.5":           "5:1.4.0-1",
		"4:1.34.3-1":       "",
		"1.33.4":           "",
	} {
		r, err := newRequest("kubelet", version)
		require.NoError(t, err)
		got, err := matcher{compare: compareDeb}.choose(r, onOffer)
		assert.Equal(t, want, got, version)
		if want == "" {
			assert.ErrorContains(t, err, "on offer are 5:1.34.3-1, 5:1.33.10-1, 5:1.33.4-1")
		}
	}
}

func TestAllowUpdates(t *testing.T) {
	r, err := newRequest("a", "1.2-1")
	require.NoError(t, err)
	m := matcher{compare: compareDeb, allowUpdates: true}
	assert.True(t, m.accepts(r, "1.3-1"))
	assert.False(t, m.accepts(r, "1.1-1"))
}

func TestRequests(t *testing.T) {
	requests, err := selection{Name: "ignored", Pkgs: []any{"a", value.NewDict("b", 1.5), value.NewDict("a", "latest")}}.requests()
	require.NoError(t, err)
	assert.Equal(t, "a latest, b 1.5", listed(requests))

	for _, bad := range []selection{{}, {Name: "-oX"}, {Name: "vim-"}, {Name: "a b"}, {Name: "a=1"}, {Name: "a", Version: "=>1"}, {Name: "a", Version: ">"}, {Pkgs: []any{nil}}} {
		_, err := bad.requests()
		assert.Error(t, err, "%+v", bad)
	}
}
