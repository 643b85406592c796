// Package client reaches the Kubernetes API of a cluster whose nodes are minions.
package client

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"orch/internal/salt/value"
	"orch/master/internal/step"
	"orch/orchestrate"
)

// Manager is the field manager of what orch writes.
const Manager = "orch"

// serverName is in the certificate of every API server, whatever address it is reached at.
const serverName = "kubernetes"

// Minions is what a client needs of step.Minions.
type Minions interface {
	Nodes() []orchestrate.Node
	Call(ctx context.Context, minion, function string, keywords *value.Dict) (any, error)
}

// Client is the API of one cluster. Many goroutines may use one.
//
// A request that gets no answer is sent to each API server in turn until its context ends,
// or for a minute if that has no deadline. So a write may arrive twice.
type Client struct {
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface
	// Config makes further clients, which share the credentials and the failover.
	Config  *rest.Config
	Minions Minions
	// Admitting is held from counting the Nodes that are out of service until one more is.
	Admitting sync.Mutex

	credentials *credentials
}

// Of returns the client of a step's cluster.
func Of(env *step.Env) *Client {
	return step.Keep(env.Shared, func(minions step.Minions) *Client { return New(minions) })
}

// New returns a client. It asks for nothing until it is used.
func New(minions Minions) *Client {
	c := &Client{Minions: minions, credentials: &credentials{minions: minions}}
	c.Config = &rest.Config{
		Host: "https://" + serverName, Transport: &failover{minions: minions, credentials: c.credentials},
		UserAgent: Manager, WarningHandler: rest.NoWarnings{},
		// API servers pace their clients. client-go's own limiter would fail a step just before its deadline, and hide why.
		QPS: -1,
	}
	// These fail only on a Config that contradicts itself.
	c.Typed, c.Dynamic = kubernetes.NewForConfigOrDie(c.Config), dynamic.NewForConfigOrDie(c.Config)
	return c
}

// APIServer returns a client of the API server on one control-plane node. It tries each request once.
func (c *Client) APIServer(ctx context.Context, minion string) (kubernetes.Interface, error) {
	node, err := c.Minion(minion)
	if err != nil {
		return nil, err
	} else if apiAddress(node) == "" {
		return nil, errNoServer
	}
	transport, err := c.credentials.current(ctx)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfigAndClient(&rest.Config{Host: "https://" + apiAddress(node), UserAgent: Manager}, &http.Client{Transport: transport})
}

// IsControlPlane reports whether a node has the role "master". Roles are assigned, so no node can claim it.
func IsControlPlane(node orchestrate.Node) bool {
	roles, _ := value.Items(node.Grains.At("roles"))
	return slices.Contains(roles, any("master"))
}

func apiAddress(node orchestrate.Node) string {
	if address, _ := node.Grains.At("kubernetes_api").(string); IsControlPlane(node) {
		return address
	}
	return ""
}
