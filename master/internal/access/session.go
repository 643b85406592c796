package access

import (
	"cmp"
	"crypto/rand"
	"strconv"
	"strings"
)

// A session is a token that /login has given for another. It ends when either of the two logs out.

// Name tells a token from the operator's others. One that is no session is known by its end, which is all that it holds.
func (b Bearer) Name() string {
	return cmp.Or(b.Session, strconv.FormatInt(b.Expires.UnixMilli(), 10))
}

// Origin is the name of the token that a session was given for, and otherwise the token's own.
func (b Bearer) Origin() string {
	origin, _, _ := strings.Cut(b.Name(), "-")
	return origin
}

// NextSession names the session that the bearer gets by logging in. A session gets itself, so that it cannot outlive its logout.
func (b Bearer) NextSession() string {
	return cmp.Or(b.Session, b.Name()+"-"+rand.Text())
}
