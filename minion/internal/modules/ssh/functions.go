package ssh

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// Functions returns the ssh functions.
func Functions() []function.Func {
	return []function.Func{
		function.Changes("ssh.set_auth_key", "Add a key to a user's authorized_keys, and return new, replace or no change.", setAuthKey),
		function.Changes("ssh.rm_auth_key", "Remove a key from a user's authorized_keys.", removeAuthKey),
		function.Reads("ssh.recv_known_host_entries", "Ask a host for its keys. If it gives none, return None.", receiveKeys),
	}
}

type userKeyArgs struct {
	User string `arg:"user,required" doc:"Whom it lets in."`
	Key  string `arg:"key,required" doc:"The key in base64."`
}

type setArgs struct {
	userKeyArgs
	Enc     string   `arg:"enc" default:"ssh-rsa" doc:"The key's type, if the key itself does not say."`
	Comment string   `arg:"comment" doc:"What to write after the key."`
	Options []string `arg:"options" doc:"Options to write before the key."`
	Config  string   `arg:"config" default:".ssh/authorized_keys" doc:"The file, from the user's home."`
}

func setAuthKey(ctx context.Context, env *function.Env, args setArgs) (any, error) {
	changes, err := state.Applying(present)(ctx, env,
		keyArgs{Name: args.Key, User: args.User, Enc: args.Enc, Comment: args.Comment, Options: args.Options, Config: args.Config})
	return map[any]string{nil: "no change", "New": "new", "Updated": "replace"}[changes.(*value.Dict).At(args.Key)], err
}

type removeArgs struct {
	userKeyArgs
	Config string `arg:"config" default:".ssh/authorized_keys" doc:"The file, from the user's home."`
}

func removeAuthKey(ctx context.Context, env *function.Env, args removeArgs) (any, error) {
	changes, err := state.Applying(absent)(ctx, env, keyArgs{Name: args.Key, User: args.User, Enc: "ssh-rsa", Config: args.Config})
	if value.Truthy(changes) {
		return "Key removed", err
	}
	return "Key not present", err
}

type receiveArgs struct {
	Host     string `arg:"hostname,required" doc:"The host."`
	Enc      string `arg:"enc" doc:"Only keys of this type."`
	Port     int    `arg:"port" default:"22" doc:"The host's port."`
	Hash     bool   `arg:"hash_known_hosts" default:"true" doc:"Give the host's name as a hash."`
	Timeout  int    `arg:"timeout" default:"5" doc:"Seconds to wait for the host."`
	HashType string `arg:"fingerprint_hash_type" default:"sha256" doc:"sha256 or md5."`
}

func receiveKeys(ctx context.Context, _ *function.Env, args receiveArgs) (any, error) {
	if args.HashType != "sha256" && args.HashType != "md5" {
		return nil, errors.New("fingerprint_hash_type is sha256 or md5")
	}
	host := knownArgs{hostArgs: hostArgs{Name: args.Host, Port: args.Port}, Enc: args.Enc, Timeout: args.Timeout}
	keys, err := host.scan(ctx)
	if err != nil && !errors.As(err, new(*process.ExitError)) {
		return nil, err
	}
	if keys = slices.DeleteFunc(keys, func(k key) bool { return !host.accepts(k) }); len(keys) == 0 {
		return nil, nil
	}
	slices.SortFunc(keys, func(a, b key) int { return strings.Compare(a.kind, b.kind) }) // They come in any order.
	entries := value.NewList()
	for _, k := range keys {
		name := host.host()
		if args.Hash {
			name = hashHost(name, []byte(rand.Text()[:20]))
		}
		data, _ := base64.StdEncoding.DecodeString(k.blob) // accepts has seen to that.
		digest := fmt.Sprintf("% x", sha256.Sum256(data))
		if args.HashType == "md5" {
			digest = fmt.Sprintf("% x", md5.Sum(data))
		}
		entries.Append(value.NewDict("hostname", name, "key", k.blob, "enc", k.kind, "fingerprint", strings.ReplaceAll(digest, " ", ":")))
	}
	return entries, nil
}
