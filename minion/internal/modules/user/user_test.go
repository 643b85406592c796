package user

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
)

func TestGecosKeepsWhatIsNotGiven(t *testing.T) {
	changes := value.NewDict()
	gecos, err := presentArgs{FullName: new("Zoë"), WorkPhone: new("12")}.gecos("Zoë,room,,,", changes)
	require.NoError(t, err)
	assert.Equal(t, "Zoë,room,12", gecos)
	assert.Equal(t, "{'workphone': '12'}", value.Repr(changes))

	_, err = presentArgs{FullName: new("a:0:0")}.gecos("", changes)
	assert.ErrorContains(t, err, "fullname cannot hold")
}

func TestAPasswordThatIsNotEnforcedIsSetOnce(t *testing.T) {
	for current, want := range map[string]string{"!": "$6$new", "": "$6$new", "$6$mine": "$6$mine", "!$6$locked": "!$6$locked"} {
		got, err := shadowArgs{Password: "$6$new"}.hash(t.Context(), current)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
