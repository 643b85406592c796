package access

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"strconv"
	"strings"
	"time"

	"orch/master/internal/fleet"
	"orch/proto"
)

// BearerOf returns what the token of a session says.
func BearerOf(session *proto.Session) Bearer {
	return Bearer{PublicKey: session.OperatorKey, Expires: time.UnixMilli(session.ExpiresMs), Session: session.Id}
}

// ID returns that of the token's session.
func (b Bearer) ID() string {
	if unlisted, _ := b.Unlisted(); unlisted != nil {
		return unlisted.Id
	}
	return b.Session
}

// Unlisted returns the session of a token from before tokens were listed, and otherwise nil. Such a token is
// named by its end, and a session of salt-api by that name and a random one. origin is the former.
func (b Bearer) Unlisted() (_ *proto.Session, origin string) {
	if len(b.Session) == fleet.SessionIDLength {
		return nil, ""
	}
	idOf := func(name string) string {
		sum := sha256.Sum256([]byte(b.PublicKey + "." + name))
		return base32.StdEncoding.EncodeToString(sum[:])[:fleet.SessionIDLength]
	}
	name := cmp.Or(b.Session, strconv.FormatInt(b.Expires.UnixMilli(), 10))
	session := &proto.Session{Id: idOf(name), OperatorKey: b.PublicKey, ExpiresMs: b.Expires.UnixMilli(), LogoutName: name}
	origin, _, isSession := strings.Cut(name, "-")
	if isSession {
		session.Kind, session.Parent = proto.Session_SALT_API, idOf(origin)
	}
	return session, origin
}
