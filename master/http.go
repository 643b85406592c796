package master

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"strings"

	"orch/master/internal/api"
	"orch/master/internal/openid"
	"orch/master/internal/store"
	"orch/master/internal/web"
)

// OIDC is the provider that people sign in with.
type OIDC = openid.Config

func (c Config) checkHTTP() error {
	provider, err := openid.Open(c.OIDC)
	switch {
	case err != nil:
		return err
	case (provider != nil || c.HTTPURL != "") && c.HTTPListen == "":
		return errors.New("oidc-issuer and http-url need http-listen, without which there is no HTTP")
	case c.HTTPURL != "" && !isHTTPS(c.HTTPURL):
		return errors.New("http-url is where browsers reach the master, such as https://orch.example.org:8000")
	case (c.HTTPCert == "") != (c.HTTPKey == ""):
		return errors.New("http-cert and http-key go together; with neither, the master signs a certificate itself")
	case c.HTTPCert != "" && c.HTTPListen == "":
		return errors.New("http-cert needs http-listen, without which there is no HTTP")
	}
	return nil
}

func isHTTPS(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Scheme == "https" && parsed.Hostname() != "" && parsed.User == nil && !strings.ContainsAny(address, "?#")
}

// openAPI makes the API, and has HTTP answer from it until ctx ends.
func (d *daemon) openAPI(ctx context.Context) *api.API {
	service := api.New(d.Parts)
	if d.web != nil {
		service.Tokens, service.URL, service.CheckHTTP = d.web.Tokens, d.web.URL, d.web.Check
		d.web.Activate(ctx, service, d.addressesFromAfar())
	}
	return service
}

// addressesFromAfar leaves out the host of a master that listens on every address, since it cannot know by which it is reached.
func (d *daemon) addressesFromAfar() []string {
	addresses := d.addresses()
	host, _, _ := net.SplitHostPort(d.config.Listen) // the bus has read it
	if d.member != nil || host != "" && !net.ParseIP(host).IsUnspecified() {
		return addresses
	}
	_, port, _ := net.SplitHostPort(addresses[0])
	return []string{":" + port}
}

// listenHTTP returns nil if HTTP is off. cluster is nil for a single master.
func (c Config) listenHTTP(cluster web.Cluster) (*web.Server, error) {
	if c.HTTPListen == "" {
		return nil, nil
	}
	sealer, err := store.OpenSealer(c.path(sealKey))
	if err != nil {
		return nil, err
	}
	tokens, err := sealer.Derive("orch http tokens")
	if err != nil {
		return nil, err
	}
	provider, err := openid.Open(c.OIDC)
	if err != nil {
		return nil, err
	}
	// Either may be missing.
	amongPeers, _, _ := net.SplitHostPort(c.Peers[c.Name])
	hostname, _ := os.Hostname()
	return web.Start(web.Config{
		Listen: c.HTTPListen, Host: cmp.Or(amongPeers, hostname, "localhost"), Cert: c.HTTPCert, Key: c.HTTPKey, Dir: c.path("http"),
		PublicURL: strings.TrimRight(c.HTTPURL, "/"), Provider: provider, Tokens: tokens, Cluster: cluster, Log: c.Log,
	})
}
