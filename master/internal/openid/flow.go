package openid

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"orch/proto"
)

// Attempt is what a browser keeps while it is at the provider. State ties the answer to that browser,
// Verifier the code to this attempt, and Nonce the ID token.
type Attempt struct{ State, Nonce, Verifier string }

// NewAttempt returns a random one.
func NewAttempt() Attempt {
	return Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
}

// discover asks the provider for its addresses. callback is where it sends the browser back to.
func (p *Provider) discover(ctx context.Context, callback string) (*oidc.Provider, *oauth2.Config, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.Issuer)
	if err != nil {
		return nil, nil, fmt.Errorf("the provider %s cannot be used: %.300s", p.Issuer, err.Error())
	}
	secret, err := p.secret()
	if err != nil {
		return nil, nil, err
	}
	scopes := p.Scopes
	if len(scopes) == 0 {
		scopes = []string{"email", "profile"}
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		// Some providers name no groups without this scope, and others refuse it.
		if provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	client := &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: secret, Endpoint: provider.Endpoint(), RedirectURL: callback,
		Scopes: slices.Compact(append([]string{oidc.ScopeOpenID}, scopes...)),
	}
	if secret == "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return provider, client, nil
}

// Link returns where to send a browser.
func (p *Provider) Link(ctx context.Context, callback string, attempt Attempt) (string, error) {
	_, client, err := p.discover(ctx, callback)
	if err != nil {
		return "", err
	}
	return client.AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)), nil
}

// Person returns the name, subject and groups of the one for whom the provider gave a code.
func (p *Provider) Person(ctx context.Context, callback string, attempt Attempt, code string) (*proto.Operator, error) {
	ctx = oidc.ClientContext(ctx, p.client)
	provider, client, err := p.discover(ctx, callback)
	if err != nil {
		return nil, err
	}
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return nil, fmt.Errorf("the provider did not take its own code (%.300s); if that happens again, check oidc-client-id and the client's secret", err.Error())
	}
	signed, _ := tokens.Extra("id_token").(string) // Verify refuses an empty one
	identity, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	if err != nil {
		return nil, fmt.Errorf("the provider's ID token is not valid: %.300s", err.Error())
	}
	var said claims
	if err := identity.Claims(&said); err != nil {
		return nil, err
	}
	if party, named := said["azp"]; identity.Nonce != attempt.Nonce || named && party != p.ClientID {
		return nil, errors.New("the provider's ID token is for another sign-in")
	}
	if (said[p.NameClaim] == nil || said[p.GroupsClaim] == nil) && provider.UserInfoEndpoint() != "" {
		if said, err = withUserInfo(ctx, provider, tokens, said); err != nil {
			return nil, err
		}
	}
	return p.personOf(said)
}

// withUserInfo adds what a provider keeps out of its ID tokens.
func withUserInfo(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, said claims) (claims, error) {
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return nil, fmt.Errorf("the provider's userinfo cannot be had: %.300s", err.Error())
	} else if info.Subject != said.text("sub") {
		return nil, errors.New("the provider's userinfo is about someone else")
	}
	all := claims{}
	if err := info.Claims(&all); err != nil {
		return nil, err
	}
	maps.DeleteFunc(said, func(_ string, claim any) bool { return claim == nil })
	maps.Insert(all, maps.All(said))
	return all, nil
}
