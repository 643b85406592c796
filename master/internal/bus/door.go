package bus

import (
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"orch/internal/rpc/wire"
)

const (
	// A stranger has nothing to do that takes longer.
	strangerLifetime = time.Minute
	floodPenalty     = 10 * time.Second
)

// doorman decides who may connect, and confines each to its own subjects.
type doorman struct{ *Bus }

// Check implements server.Authentication.
func (d doorman) Check(client server.ClientAuthentication) bool {
	options := client.GetOpts()
	if subtle.ConstantTimeCompare([]byte(options.Password), []byte(d.password)) == 1 {
		return d.register(client, options.Username, &server.User{})
	}
	handshake, greeted := d.greetings.end(client.RemoteAddress()), time.Now()
	select {
	case <-d.serving:
	case <-d.ctx.Done():
	}
	if d.ctx.Err() != nil {
		return d.hangUp(client)
	}
	peer, origin := wire.ParsePeer(options.Name), originOf(client.RemoteAddress())
	if !holdsKey(options.Nkey, client.GetNonce(), options.Sig) || d.service.Occupied(d.ctx, peer, options.Nkey) {
		return false
	}
	seated, err := d.usher(peer, options.Nkey, client.GetID(), origin)
	if errors.Is(err, wire.ErrUnavailable) {
		return d.hangUp(client)
	} else if err != nil {
		return false
	}
	joined := d.join(peer, options.Nkey, client.GetID(), origin)
	if seated(); !joined {
		return false
	}
	d.measure(client.GetID(), handshake, greeted)
	user := &server.User{Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{peer.Up(">")}},
		Subscribe: &server.SubjectPermission{Allow: []string{peer.Down(">")}},
	}}
	if peer.Kind == wire.Stranger {
		user.ConnectionDeadline = time.Now().Add(strangerLifetime)
	}
	admitted := d.register(client, fleetAccount, user)
	// A connection that ended before it was in the account leaves no event.
	if d.server.GetClient(client.GetID()) == nil {
		d.part(client.GetID())
	}
	return admitted
}

// hangUp is for a peer that cannot be served now. A refusal would tell it that its key is unknown.
func (d doorman) hangUp(client server.ClientAuthentication) (admitted bool) {
	_ = d.server.DisconnectClientByID(client.GetID()) // an error means that it is gone already
	return false
}

func (d doorman) register(client server.ClientAuthentication, account string, user *server.User) bool {
	var err error
	if user.Account, err = d.server.LookupAccount(account); err != nil {
		return false
	}
	client.RegisterUser(user)
	return true
}

func holdsKey(public string, nonce []byte, signature string) bool {
	key, err := nkeys.FromPublicKey(public)
	if err != nil {
		return false
	}
	decoded, err := base64.RawURLEncoding.DecodeString(signature)
	return err == nil && len(nonce) > 0 && key.Verify(nonce, decoded) == nil
}

// join adds a connection to its peer's link. The key is checked under the same
// lock that CutOff takes, so a key that is being deleted cannot slip in.
func (b *Bus) join(peer wire.Peer, key string, client uint64, origin netip.Prefix) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Now().Before(b.barred[peer]) || !b.service.Admit(peer, key) {
		return false
	}
	// An operator may have many connections. Two copies of a minion would each get its jobs.
	link := b.links[peer]
	if link != nil && (peer.Kind != wire.Operator || link.clients[client]) {
		delete(link.clients, client)
		b.end(link)
		link = nil
	}
	if link == nil {
		link = newLink(b, peer)
		b.links[peer], link.Origin = link, origin
		if peer.Kind == wire.Stranger {
			if surplus := b.strangers.surplus(); surplus != nil {
				b.end(surplus)
			}
			b.strangers.add(link)
		}
	}
	// One connection cannot be two peers.
	if other := b.byClient[client]; other != nil && other != link && other.Alive() {
		b.end(other)
	}
	link.clients[client], b.byClient[client] = true, link
	return true
}

func (b *Bus) disconnected(message *nats.Msg) {
	var event struct {
		Client struct {
			ID uint64 `json:"id"`
		} `json:"client"`
	}
	if json.Unmarshal(message.Data, &event) == nil {
		b.part(event.Client.ID)
	}
}

func (b *Bus) part(client uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	link := b.byClient[client]
	if link == nil {
		return
	}
	delete(b.byClient, client)
	if delete(link.clients, client); len(link.clients) == 0 {
		b.end(link)
	}
}

// CutOff ends a peer's connections, and drops what it has queued.
func (b *Bus) CutOff(peer wire.Peer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if link := b.links[peer]; link != nil {
		b.end(link)
	}
	b.dropUploads(peer)
}

func (b *Bus) bar(link *Link, why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !link.Alive() {
		return
	}
	now := time.Now()
	maps.DeleteFunc(b.barred, func(_ wire.Peer, until time.Time) bool { return now.After(until) })
	b.barred[link.Peer] = now.Add(floodPenalty)
	b.log.Warn().Stringer("peer", link.Peer).Msgf("cut off for %s: %s", floodPenalty, why)
	b.end(link)
}

// end is called with b.mu held.
func (b *Bus) end(link *Link) {
	if b.links[link.Peer] != link {
		return
	}
	delete(b.links, link.Peer)
	if link.Peer.Kind == wire.Stranger {
		b.strangers.remove(link)
	}
	link.cancel()
	for client := range link.clients {
		delete(b.byClient, client)
		// Closing can wait on a peer that does not read. An error means that it is gone already.
		go func() { _ = b.server.DisconnectClientByID(client) }()
	}
	go b.service.Left(link)
}
