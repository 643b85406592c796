package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/internal/salt/target"
	"orch/internal/salt/tree"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	shortestSecret = 24
	// An expired token is kept this long, so that its user is told why it fails.
	expiredKept = 7 * 24 * time.Hour
	newToken    = "make a new one with `orchctl token create`"
)

func expired(token *proto.Token) bool { return time.Now().UnixMilli() >= token.ExpiresMs }

func forgettable(token *proto.Token) bool {
	return time.Since(time.UnixMilli(token.ExpiresMs)) > expiredKept
}

func usedUp(token *proto.Token) bool { return token.MaxUses > 0 && token.Uses >= token.MaxUses }

// CreateToken stores a join token, of which only the hash is kept. operator is empty for a plan's.
func (f *Fleet) CreateToken(operator string, request *proto.TokenCreateRequest) (*proto.TokenCreateResponse, error) {
	if len(request.Secret) < shortestSecret || strings.Contains(request.Secret, ".") {
		return nil, errors.New("the token's secret is too short, or holds a dot")
	} else if request.TtlMs <= 0 {
		return nil, errors.New("a token's --ttl must be more than zero, such as 24h")
	}
	if request.Node != "" {
		if err := target.ValidateNewID(request.Node); err != nil {
			return nil, err
		}
	}
	now := time.Now().UnixMilli()
	token := &proto.Token{
		Hash: tree.Sum([]byte(request.Secret)), Roles: unique(request.Roles), Cluster: cmp.Or(request.Cluster, DefaultCluster),
		Env: request.Env, Node: request.Node, MaxUses: request.MaxUses, CreatedMs: now, ExpiresMs: now + request.TtlMs, Operator: operator,
	}
	err := f.store.Update(func(tx *store.Tx) error {
		err := cmp.Or(environment.Choice{States: token.Env}.Check(), f.checkNewNames(tx, token.Roles, token.Cluster), f.checkAssignment(token.Node, token.Roles, token.Cluster))
		if err != nil || f.tokens[token.Hash] != nil {
			return err
		}
		// It is newer than every deletion, whatever the clock says.
		for _, deletion := range f.former {
			token.CreatedMs = max(token.CreatedMs, deletion.DeletedMs+1)
		}
		tx.Record(&proto.Record{Kind: &proto.Record_Token{Token: token}})
		return nil
	})
	return &proto.TokenCreateResponse{Token: wire.Token{Fingerprint: f.config.Fingerprint(), Secret: request.Secret}.String()}, err
}

// Tokens lists the tokens that have not expired, oldest first.
func (f *Fleet) Tokens() (*proto.TokenList, error) {
	var list proto.TokenList
	err := f.store.Update(func(*store.Tx) error {
		list.Tokens = slices.DeleteFunc(slices.Collect(maps.Values(f.tokens)), expired)
		return nil
	})
	slices.SortFunc(list.Tokens, func(a, b *proto.Token) int { return cmp.Compare(a.CreatedMs, b.CreatedMs) })
	return &list, err
}

// DeleteToken revokes a token, given whole or by the start of its hash.
func (f *Fleet) DeleteToken(name string) error { return f.withToken(name, revokeToken) }

func revokeToken(tx *store.Tx, token *proto.Token) {
	tx.Record(&proto.Record{Kind: &proto.Record_TokenDeleted{TokenDeleted: token.Hash}})
}

// revokeTokensOf keeps a former administrator from enrolling a node, and so reading pillar.
func (f *Fleet) revokeTokensOf(tx *store.Tx, operator string) {
	for _, token := range f.tokens {
		if token.Operator == operator {
			revokeToken(tx, token)
		}
	}
}

func (f *Fleet) withToken(name string, change func(*store.Tx, *proto.Token)) error {
	if whole, err := wire.ParseToken(name); err == nil {
		name = tree.Sum([]byte(whole.Secret))
	}
	return f.store.Update(func(tx *store.Tx) error {
		for hash, token := range f.tokens {
			if len(name) >= wire.TokenNameLength && strings.HasPrefix(hash, name) {
				change(tx, token)
				return nil
			}
		}
		return fmt.Errorf("there is no token %.16q; `orchctl token list` shows their names", name)
	})
}

// checkToken says why a token does not admit a node.
func checkToken(token *proto.Token, id string) error {
	switch {
	case token == nil:
		return errors.New("the master does not know this join token, or it was revoked; check that it was copied whole, or " + newToken)
	case expired(token):
		return fmt.Errorf("the join token expired at %s; %s", time.UnixMilli(token.ExpiresMs).UTC().Format(time.RFC3339), newToken)
	case usedUp(token):
		return fmt.Errorf("the join token is used up (it was good for %d); %s", token.MaxUses, newToken)
	case token.Node != "" && token.Node != id:
		return fmt.Errorf("the join token is for the node %s, not %s; give that --id, or %s", token.Node, id, newToken)
	}
	return nil
}

func spend(tx *store.Tx, token *proto.Token) {
	spent := protobuf.CloneOf(token)
	spent.Uses++
	tx.Record(&proto.Record{Kind: &proto.Record_Token{Token: spent}})
}
