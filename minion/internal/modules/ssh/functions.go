package ssh

import (
	"context"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

// Functions returns the ssh functions.
func Functions() []function.Func {
	return []function.Func{
		function.Changes("ssh.set_auth_key", "Add a key to a user's authorized_keys, and return new, replace or no change.", setAuthKey),
		function.Changes("ssh.rm_auth_key", "Remove a key from a user's authorized_keys.", removeAuthKey),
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
