package bus

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net/url"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

const routePingInterval = 2 * time.Second

// ReplicaConfig is what a Replica needs to start.
type ReplicaConfig struct {
	Name   string
	Listen string // HOST:PORT, for the other masters
	// Peers is every master's HOST:PORT by its name, with this one's.
	Peers map[string]string
	// StoreDir is for JetStream. Without one, the replica only reaches the other masters.
	StoreDir string
	// TLS serves and dials, and demands a certificate both ways.
	TLS *tls.Config
	Log zerolog.Logger
}

// Replica is a master's part in a JetStream cluster. It is a NATS server apart from
// the Bus, so a peer's subscriptions and floods stay off the routes.
type Replica struct {
	// Conn reaches JetStream and the other masters.
	Conn *nats.Conn
	// Trunks reaches them too. It is for the peers' calls, which the log is not to wait behind.
	Trunks *nats.Conn

	server *server.Server
	failed <-chan error
}

// StartReplica returns once it listens, whether or not the others are there.
func StartReplica(config ReplicaConfig) (*Replica, error) {
	host, port, err := splitAddress(config.Listen)
	if err != nil {
		return nil, err
	}
	// An account must have JetStream before the cluster's streams are recovered, and only a configuration can say so.
	options, password := &server.Options{}, rand.Text()
	if err := options.ProcessConfigString(fmt.Sprintf("accounts {%s {jetstream: enabled, users: [{user: %[1]s, password: %q}]}, %s {}}\nsystem_account: %[3]s",
		storeAccount, password, systemAccount)); err != nil {
		return nil, err
	}
	// NATS opens its routes only once it listens for clients. Nobody else has the password.
	options.ServerName, options.Host, options.Port, options.NoSigs = config.Name, "127.0.0.1", server.RANDOM_PORT, true
	options.AuthTimeout, options.LameDuckGracePeriod = handshakeTimeout.Seconds(), time.Millisecond
	options.Cluster = server.ClusterOpts{
		Name: "orch", Host: host, Port: port, Advertise: config.Peers[config.Name], PoolSize: 1,
		TLSConfig: config.TLS, TLSTimeout: handshakeTimeout.Seconds(), PingInterval: routePingInterval, MaxPingsOut: 4,
	}
	for _, address := range config.Peers {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: address})
	}
	enableJetStream(options, config.StoreDir)
	r := &Replica{}
	if r.server, err = server.NewServer(options); err != nil {
		return nil, err
	}
	// It has been made to announce JetStream in any case, or the others would count a smaller majority.
	options.JetStream = config.StoreDir != ""
	if r.failed, err = launch(r.server, config.Log); err != nil {
		return nil, err
	}
	if r.Conn, err = connectInProcess(r.server, storeAccount, password, config.Log); err == nil {
		r.Trunks, err = connectInProcess(r.server, storeAccount, password, config.Log)
	}
	if err != nil {
		r.Conn.Close()
		r.server.Shutdown()
		return nil, err
	}
	return r, nil
}

// Leads reports whether this master is the Raft leader of a stream, as far as it knows.
func (r *Replica) Leads(stream string) bool {
	return r.server.JetStreamIsStreamLeader(storeAccount, stream)
}

// Current reports whether this master has caught up with the leader of a stream.
func (r *Replica) Current(stream string) bool {
	return r.server.JetStreamIsStreamCurrent(storeAccount, stream)
}

// StepDown hands the lead of a stream to another master.
func (r *Replica) StepDown(stream string) error {
	return r.server.JetStreamStepdownStream(storeAccount, stream)
}

// Progress is how far a Raft group has come: the term and index of the last entry that it has on disk, and the last that it has applied.
type Progress struct {
	Term, Index, Applied uint64
	// Current means that it has a leader, and has applied all that it knows to be committed.
	Current bool
}

// Progress returns that of each running group, by its name.
func (r *Replica) Progress() map[string]Progress {
	groups := map[string]Progress{}
	// The list of streams belongs to the system's account, and each stream to its own.
	for _, account := range []string{systemAccount, storeAccount} {
		// It gives nil only if it is given no account.
		status := *r.server.Raftz(&server.RaftzOptions{AccountFilter: account})
		for name, group := range status[account] {
			if group.State != server.Closed.String() {
				current := group.Leader != "" && !group.CatchingUp && group.Applied >= group.Committed
				groups[name] = Progress{group.PTerm, group.PIndex, group.Applied, current}
			}
		}
	}
	return groups
}

// Extent returns the last sequence of this master's copy of a stream, and whether messages are missing from its middle.
func (r *Replica) Extent(stream string) (last uint64, holes bool) {
	account, err := r.server.JszAccount(&server.JSzOptions{Account: storeAccount, Streams: true})
	if err != nil {
		return 0, false
	}
	for _, detail := range account.Streams {
		if detail.Name == stream {
			return detail.State.LastSeq, detail.State.NumDeleted > 0
		}
	}
	return 0, false
}

// Peers counts the other masters that it is connected to.
func (r *Replica) Peers() int { return r.server.NumRemotes() }

// Failed gives the error after which JetStream can write no more.
func (r *Replica) Failed() <-chan error { return r.failed }

// Close hands over what it leads, and stops the server.
func (r *Replica) Close() {
	r.Trunks.Close()
	r.Conn.Close()
	// Shutdown alone stops before it has told the next leaders, who then wait for an election.
	r.server.LameDuckShutdown()
	r.server.Shutdown()
	r.server.WaitForShutdown()
}
