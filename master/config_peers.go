package master

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/master/internal/store"
)

const defaultPeerPort = "4506"

// checkPeers also gives each peer its port, and fills in PeerListen.
func (c *Config) checkPeers() error {
	if len(c.Peers) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(c.Peers))
	if len(names) != 3 && len(names) != 5 {
		return fmt.Errorf("peers: a cluster has three or five masters, each with its own name, and this one has %d", len(names))
	} else if !slices.Contains(names, c.Name) {
		return fmt.Errorf("peers: this master is called %q, and the list has only %s; give --name", c.Name, strings.Join(names, ", "))
	}
	host, port, err := net.SplitHostPort(c.Listen)
	if err != nil || port == "0" {
		return errors.New("listen: a master of a cluster needs HOST:PORT, with the same port as the others")
	}
	peers, owners := map[string]string{}, map[string]string{}
	for _, name := range names {
		address := c.Peers[name]
		if err := target.ValidateID(name); err != nil {
			return fmt.Errorf("peers: a master is named like a node: %w", err)
		} else if err := wire.CheckAddress(address); err != nil {
			return fmt.Errorf("peers: %s: %w", name, err)
		} else if _, _, err := net.SplitHostPort(address); err != nil {
			address = net.JoinHostPort(address, defaultPeerPort)
		}
		if other := owners[address]; other != "" {
			return fmt.Errorf("peers: %s and %s are both at %s", other, name, address)
		}
		peers[name], owners[address] = address, name
	}
	_, peerPort, _ := net.SplitHostPort(peers[c.Name])
	if c.Peers, c.PeerListen = peers, cmp.Or(c.PeerListen, net.JoinHostPort(host, peerPort)); c.PeerListen == c.Listen {
		return fmt.Errorf("peers: port %s is for minions; the masters need another for each other, such as %s", port, defaultPeerPort)
	}
	return nil
}

// addressOf returns where a master of the cluster listens for minions and orchctl.
func (c Config) addressOf(name string) string {
	host, _, _ := net.SplitHostPort(c.Peers[name])
	_, port, _ := net.SplitHostPort(c.Listen)
	return net.JoinHostPort(host, port)
}

// mode is what the data folder is bound to. Raft knows a member by its name, and counts its majority from the list.
func (c Config) mode() string {
	if len(c.Peers) == 0 {
		return store.Standalone
	}
	return c.Name + " of the cluster " + strings.Join(slices.Sorted(maps.Keys(c.Peers)), ", ")
}
