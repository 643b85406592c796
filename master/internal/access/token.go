package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"orch/master/internal/fleet"
)

const tokenPrefix = "orch-http."

// Tokens is the key that signs the tokens which stand for operators over HTTP. A token names an
// operator's key, its own end and its session, so none is stored, and it is worth only what those are now.
type Tokens []byte

// Bearer is what a token says.
type Bearer struct {
	PublicKey string
	Expires   time.Time
	// Session is the ID of its session, unless the token is from before tokens were listed.
	Session string
}

// Unknown is the error for a caller who is no operator, or has not shown that it is one.
type Unknown string

func (u Unknown) Error() string { return string(u) }

// Issue returns the token of a bearer.
func (t Tokens) Issue(bearer Bearer) string {
	claim := fmt.Sprint(tokenPrefix, bearer.PublicKey, ".", bearer.Expires.UnixMilli())
	if bearer.Session != "" {
		claim += "." + bearer.Session
	}
	signature := hmac.New(sha256.New, t)
	signature.Write([]byte(claim))
	return claim + "." + hex.EncodeToString(signature.Sum(nil))
}

// Read returns the bearer of a token that Issue made, unless it has expired.
func (t Tokens) Read(token string) (Bearer, error) {
	token = strings.TrimSpace(token)
	public, rest, _ := strings.Cut(strings.TrimPrefix(token, tokenPrefix), ".")
	end, rest, _ := strings.Cut(rest, ".")
	expires, err := strconv.ParseInt(end, 10, 64)
	bearer := Bearer{PublicKey: public, Expires: time.UnixMilli(expires)}
	if session, _, isSession := strings.Cut(rest, "."); isSession {
		bearer.Session = session
	}
	if err != nil || !hmac.Equal([]byte(token), []byte(t.Issue(bearer))) {
		return Bearer{}, Unknown("the token is not one of this master's; get one with `orchctl http token`")
	}
	if time.Now().After(bearer.Expires) {
		return bearer, Unknown(fleet.Expired(expires).Error())
	}
	return bearer, nil
}
