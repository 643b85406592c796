package main

import (
	"github.com/spf13/pflag"

	"orch/master"
)

func addOIDCFlags(flags *pflag.FlagSet, config *master.OIDC) {
	flags.StringVar(&config.Issuer, "oidc-issuer", "", "the `URL` of the OpenID Connect provider that people sign in with (default: none)")
	flags.StringVar(&config.ClientID, "oidc-client-id", "", "the master's client `ID` at the provider, whose redirect URI is --http-url with /oidc/callback")
	flags.StringVar(&config.ClientSecretFile, "oidc-client-secret-file", "", "the `file` with that client's secret (default: none, for a public client)")
	flags.StringVar(&config.CAFile, "oidc-ca", "", "the `file` with the CA of the provider's certificate (default: the system's)")
	flags.StringSliceVar(&config.Scopes, "oidc-scopes", nil, "the `scopes` to ask for beside openid (default: email, profile, and groups if the provider has it)")
	flags.StringVar(&config.NameClaim, "oidc-name-claim", "", "the `claim` that names a person at the first sign-in (default: email)")
	flags.StringVar(&config.GroupsClaim, "oidc-groups-claim", "", "the `claim` that lists a person's groups (default: groups)")
	flags.DurationVar(&config.SessionTTL, "oidc-session-ttl", 0, "how long a person stays signed in, up to 720h (default: 12h)")
}
