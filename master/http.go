package master

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"

	"orch/master/internal/api"
	"orch/master/internal/store"
	"orch/master/internal/web"
)

func (c Config) checkHTTP() error {
	switch {
	case (c.HTTPCert == "") != (c.HTTPKey == ""):
		return errors.New("http-cert and http-key go together; with neither, the master signs a certificate itself")
	case c.HTTPCert != "" && c.HTTPListen == "":
		return errors.New("http-cert needs http-listen, without which there is no HTTP")
	}
	return nil
}

// openAPI makes the API, and has HTTP answer from it until ctx ends.
func (d *daemon) openAPI(ctx context.Context) *api.API {
	service := api.New(d.Parts)
	if d.web != nil {
		service.Tokens, service.URL = d.web.Tokens, d.web.URL
		d.web.Activate(ctx, service)
	}
	return service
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
	// Either may be missing.
	amongPeers, _, _ := net.SplitHostPort(c.Peers[c.Name])
	hostname, _ := os.Hostname()
	return web.Start(web.Config{
		Listen: c.HTTPListen, Host: cmp.Or(amongPeers, hostname, "localhost"), Cert: c.HTTPCert, Key: c.HTTPKey, Dir: c.path("http"),
		Tokens: tokens, Cluster: cluster, Log: c.Log,
	})
}
