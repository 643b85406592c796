// Package acme gets certificates from Let's Encrypt and its like, with the node's own certbot.
package acme

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the acme states.
func States() []state.Func {
	return []state.Func{
		state.New("acme.cert", "Have a certificate under /etc/letsencrypt/live, and renew it. This agrees to the issuer's terms.", cert).
			Without("tls_sni_01_port", "tls_sni_01_address"),
	}
}

type certArgs struct {
	Name        string    `arg:"name,required" doc:"The domain."`
	Aliases     []string  `arg:"aliases" doc:"More domains."`
	CertName    string    `arg:"certname" doc:"The name of its directory; by default the domain."`
	Email       string    `arg:"email" doc:"The account's address."`
	Renew       any       `arg:"renew" doc:"Renew it this many days before it expires, or with force in every run. By default, when a third of its life is left."`
	Server      string    `arg:"server" doc:"The issuer's directory URL."`
	Staging     bool      `arg:"test_cert" doc:"Ask Let's Encrypt's staging server."`
	KeySize     string    `arg:"keysize" doc:"The size of an RSA key."`
	Webroot     any       `arg:"webroot" doc:"A web server's root, to answer through. Without it, certbot listens itself."`
	DNSPlugin   string    `arg:"dns_plugin" doc:"A plugin, such as cloudflare, to answer through DNS."`
	Credentials string    `arg:"dns_plugin_credentials" doc:"The path of its credentials."`
	Challenges  string    `arg:"preferred_challenges" doc:"Such as http or dns."`
	Port        string    `arg:"http_01_port" doc:"The port that certbot listens on."`
	Address     string    `arg:"http_01_address" doc:"The address that it listens on."`
	Owner       string    `arg:"owner" default:"root" doc:"The owner of the key."`
	Group       string    `arg:"group" default:"root" doc:"Its group."`
	Mode        disk.Mode `arg:"mode" default:"0640" doc:"Its mode."`
}

func (a certArgs) file(name string) string { return "/etc/letsencrypt/live/" + a.CertName + "/" + name }

// due returns why a certificate is to be asked for, or "".
func (a certArgs) due() (string, error) {
	forced := a.Renew == true || strings.EqualFold(value.Str(a.Renew), "force")
	days, err := strconv.Atoi(value.Str(a.Renew))
	if err != nil && value.Truthy(a.Renew) && !forced {
		return "", errors.New("renew is a number of days, or force")
	}
	text, err := disk.Read(a.file("cert.pem"))
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return "new", err
	}
	have, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return "", fmt.Errorf("%s: %w", a.file("cert.pem"), err)
	}
	margin := cmp.Or(time.Duration(days)*24*time.Hour, have.NotAfter.Sub(have.NotBefore)/3)
	lacks := func(domain string) bool { return !slices.Contains(have.DNSNames, strings.ToLower(domain)) }
	switch {
	case lacks(a.Name) || slices.ContainsFunc(a.Aliases, lacks):
		return "more domains", nil
	case forced || time.Until(have.NotAfter) < margin:
		return "renewed", nil
	}
	return "", nil
}

func (a certArgs) command() []string {
	authenticator := []string{"--standalone"}
	if path, _ := a.Webroot.(string); value.Truthy(a.Webroot) {
		authenticator = process.Flags("--webroot", true, "--webroot-path", path)
	} else if a.DNSPlugin != "" {
		authenticator = process.Flags("--authenticator", "dns-"+a.DNSPlugin, "--dns-"+a.DNSPlugin+"-credentials", a.Credentials)
	}
	// certbot 2 makes an elliptic key unless it is told, and then passes over the size.
	key := process.Flags("--key-type=rsa", a.KeySize != "", "--rsa-key-size", a.KeySize)
	return slices.Concat([]string{"certbot", "certonly", "--non-interactive", "--agree-tos", "--force-renewal"}, authenticator, key, process.Flags(
		"--cert-name", a.CertName, "--domains", append([]string{a.Name}, a.Aliases...), "--email", a.Email,
		"--server", a.Server, "--test-cert", a.Staging,
		"--preferred-challenges", a.Challenges, "--http-01-port", a.Port, "--http-01-address", a.Address))
}

func cert(_ context.Context, env *function.Env, args certArgs) (state.Change, error) {
	args.CertName = cmp.Or(args.CertName, args.Name)
	owner := disk.Owner{User: args.Owner, Group: args.Group}
	want, ownerErr := owner.Perms(env, &args.Mode)
	reason, dueErr := args.due()
	if err := cmp.Or(ownerErr, dueErr); err != nil {
		return state.Change{}, err
	}
	protect := func(context.Context, *state.Outcome) error {
		key, err := disk.Resolve(args.file("privkey.pem"))
		if err != nil {
			return err
		}
		return want.Set(key)
	}
	if reason != "" {
		return state.Change{Summary: "get a certificate for " + args.Name, Changes: value.NewDict("certificate", reason),
			Apply: func(ctx context.Context, done *state.Outcome) error {
				if _, err := process.Output(ctx, args.command()...); err != nil {
					return err
				}
				return protect(ctx, done)
			}}, nil
	}
	key, err := os.Stat(args.file("privkey.pem"))
	if err != nil || want.Lacking(key) == (disk.Perms{}) {
		return state.None("The certificate for %s is not due", args.Name), err
	}
	return state.Change{Summary: "set the owner and mode of the key", Changes: owner.Describe(want.Lacking(key), value.NewDict()), Apply: protect}, nil
}
