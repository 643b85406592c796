package access

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATokenCannotBeAltered(t *testing.T) {
	tokens, bearer := Tokens("one key"), Bearer{PublicKey: "UANN", Expires: time.UnixMilli(9_000_000_000_000)}
	token := tokens.Issue(bearer)
	read, err := tokens.Read(token + "\r\n")
	require.NoError(t, err)
	assert.Equal(t, bearer, read)

	for _, altered := range []string{
		"", "orch-http...", token[:len(token)-1], token + "0", strings.TrimPrefix(token, tokenPrefix),
		strings.Replace(token, "UANN", "UBOB", 1), strings.Replace(token, ".9", ".99", 1), Tokens("another key").Issue(bearer),
	} {
		_, err := tokens.Read(altered)
		assert.ErrorContains(t, err, "not one of this master's", altered)
	}
	bearer.Session = "K7Q2M9XW4D"
	session := tokens.Issue(bearer)
	read, err = tokens.Read(session)
	require.NoError(t, err)
	assert.Equal(t, bearer, read)
	for _, other := range []string{"", ".", ".1-X"} {
		_, err = tokens.Read(strings.Replace(session, "."+bearer.Session, other, 1))
		assert.ErrorContains(t, err, "not one of this master's", other)
	}
	_, err = tokens.Read(tokens.Issue(Bearer{PublicKey: "UANN", Expires: time.UnixMilli(1000)}))
	assert.ErrorContains(t, err, "expired at 1970-01-01T00:00:01Z")
}

func TestATokenFromBeforeTokensWereListedHasAnIDOfItsOwn(t *testing.T) {
	token := Bearer{PublicKey: "UANN", Expires: time.UnixMilli(9_000_000_000_000)}
	session := Bearer{PublicKey: "UANN", Expires: time.UnixMilli(8_000_000_000_000), Session: "9000000000000-ABC"}
	listed, origin := session.Unlisted()
	assert.Equal(t, []string{session.ID(), token.ID(), "9000000000000"}, []string{listed.Id, listed.Parent, origin})
	assert.NotEqual(t, token.ID(), session.ID())
	assert.NotEqual(t, token.ID(), Bearer{PublicKey: "UBOB", Expires: token.Expires}.ID())
	assert.Equal(t, "K7Q2M9XW4D", Bearer{Session: "K7Q2M9XW4D"}.ID())
}
