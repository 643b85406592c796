package web

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	"orch/master/internal/openid"
	"orch/proto"
)

// A certificate should have been renewed once it has this long left, or a tenth of its life if that is less.
const renewalOverdue = 14 * 24 * time.Hour

// Check is the part of `orchctl doctor` that is about HTTP.
func (s *Server) Check(ctx context.Context, operators *proto.OperatorList) []*proto.Finding {
	if s.Provider == nil {
		return []*proto.Finding{s.checkCertificate()}
	}
	return []*proto.Finding{s.checkCertificate(), s.checkSignIn(ctx, operators)}
}

func (s *Server) checkCertificate() *proto.Finding {
	const check, renew = "http-certificate", "Renew it. The master reads http-cert and http-key again by itself."
	file := s.certificate.cert
	pair, err := tls.LoadX509KeyPair(file, s.certificate.key)
	if err != nil {
		return proto.Failed(check, fmt.Sprintf("%s cannot be used: %v", file, err), "Put back a certificate and its key. The master serves the last good pair until it stops.")
	}
	leaf := pair.Leaf
	end := leaf.NotAfter.UTC().Format(time.RFC3339)
	switch left := time.Until(leaf.NotAfter); {
	case left < 0:
		return proto.Failed(check, fmt.Sprintf("%s expired at %s", file, end), renew)
	case left < min(renewalOverdue, leaf.NotAfter.Sub(leaf.NotBefore)/10):
		return proto.Failed(check, fmt.Sprintf("%s expires soon, at %s", file, end), renew)
	case time.Now().Before(leaf.NotBefore):
		return proto.Failed(check, file+" is not valid yet", "Set the master's clock, or have the certificate issued again.")
	// At http-url there may be a proxy, with a certificate of its own.
	case s.PublicURL == "" && leaf.VerifyHostname(s.Host) != nil:
		return proto.Failed(check, fmt.Sprintf("%s is not for %s, where orch sends browsers", file, s.URL), "Set http-url to the address that the certificate is for.")
	}
	return proto.Passed(check, "%s is valid until %s", file, end)
}

func (s *Server) checkSignIn(ctx context.Context, operators *proto.OperatorList) *proto.Finding {
	const check = "sign-in"
	if _, err := s.Provider.Link(ctx, s.URL+callbackPath, openid.NewAttempt()); err != nil {
		return proto.Failed(check, err.Error(), "Check oidc-issuer and oidc-ca, and that the master can reach the provider. Open sessions and operators' keys work meanwhile.")
	}
	admits := func(operator *proto.Operator) bool { return operator.IsGroup() && !operator.Suspended }
	if !slices.ContainsFunc(operators.Operators, admits) {
		return proto.Failed(check, "no group has rules in force, so nobody can sign in",
			"Run `orchctl operators add @GROUP` with a rule, or after a restore `orchctl operators confirm @GROUP`.")
	}
	return proto.Passed(check, "%s answers; it must allow the redirect URI %s", s.Provider.Issuer, s.URL+callbackPath)
}
