// Package ssh manages the keys that let users log in, and those by which they know hosts.
package ssh

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/account"
	"orch/minion/internal/fetch"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
)

// States returns the ssh_auth and ssh_known_hosts states.
func States() []state.Func {
	return []state.Func{
		state.New("ssh_auth.present", "Have a key in a user's authorized_keys.", present),
		state.New("ssh_auth.absent", "Keep a key out of a user's authorized_keys.", absent),
		state.New("ssh_auth.manage", "Have exactly these keys in a user's authorized_keys.", manage),
		state.New("ssh_known_hosts.present", "Have a host's key in known_hosts.", hostPresent),
		state.New("ssh_known_hosts.absent", "Keep a host out of known_hosts.", hostAbsent),
	}
}

type keyArgs struct {
	Name     string   `arg:"name,required" doc:"The key in base64, or a whole line of authorized_keys."`
	User     string   `arg:"user,required" doc:"Whom it lets in."`
	Enc      string   `arg:"enc" default:"ssh-rsa" doc:"The key's type, if the key itself does not say."`
	Comment  string   `arg:"comment" doc:"What to write after the key."`
	Source   string   `arg:"source" doc:"A file of keys to use in place of name."`
	Options  []string `arg:"options" doc:"Options to write before the key, such as no-pty."`
	Config   string   `arg:"config" default:".ssh/authorized_keys" doc:"The file, from the user's home. %h, %u and %U are as for sshd."`
	HashType string   `arg:"fingerprint_hash_type" doc:"Has no effect."`
}

// namedKey is a key, and what to call it in changes.
type namedKey struct {
	key
	label string
}

func (a keyArgs) parse(text, label string) (_ namedKey, err error) {
	text = strings.TrimSpace(text)
	k, whole := parseKey(text)
	if !whole {
		k = key{kind: a.Enc}
		k.blob, k.comment = nextField(text)
	}
	k.options, k.comment = cmp.Or(k.options, strings.Join(a.Options, ",")), cmp.Or(k.comment, strings.TrimSpace(a.Comment))
	if k.kind, err = kindOf(k.blob, k.kind); err != nil {
		return namedKey{}, err
	}
	if again, _ := parseKey(k.String()); again != k || strings.ContainsAny(k.String(), "\r\n") {
		return namedKey{}, fmt.Errorf("the key %.40q does not make one line of authorized_keys; check its options and comment", text)
	}
	return namedKey{k, label}, nil
}

// keys returns the keys in source, if there is one, and those in texts.
func (a keyArgs) keys(ctx context.Context, env *function.Env, texts ...string) (keys []namedKey, err error) {
	labels := slices.Clone(texts)
	if a.Source != "" {
		text, err := fetch.Text(ctx, env, fetch.Unverified(a.Source))
		if err != nil {
			return nil, err
		}
		for _, line := range lines.Split(text) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				texts, labels = append(texts, line), append(labels, a.Name)
			}
		}
	}
	keys = make([]namedKey, len(texts))
	for i, text := range texts {
		if keys[i], err = a.parse(text, labels[i]); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func (a keyArgs) named(ctx context.Context, env *function.Env) ([]namedKey, error) {
	if a.Source != "" {
		return a.keys(ctx, env)
	}
	return a.keys(ctx, env, a.Name)
}

func (k key) isOn(line string) bool {
	found, ok := parseKey(line)
	return ok && found.blob == k.blob
}

func addKeys(entries []string, keys []namedKey, changes *value.Dict) []string {
	for i, k := range keys {
		if slices.ContainsFunc(keys[i+1:], func(later namedKey) bool { return later.blob == k.blob }) {
			continue
		}
		at := slices.IndexFunc(entries, k.isOn)
		if at < 0 {
			changes.Set(k.label, "New")
		} else if found, _ := parseKey(entries[at]); found != k.key {
			changes.Set(k.label, "Updated")
		} else {
			continue
		}
		entries = lines.Put(entries, k.String(), k.isOn)
	}
	return entries
}

// editing is the change that edit makes to the user's file.
func (a keyArgs) editing(ctx context.Context, env *function.Env, edit func([]string, *value.Dict) []string) (state.Change, error) {
	owner, err := account.FindUser(ctx, a.User)
	if err != nil {
		return state.Change{}, err
	}
	var file keyFile
	var entries []string
	if owner != nil {
		file = newKeyFile(owner, a.Config, 0o600)
		entries, err = file.read()
	}
	changes := value.NewDict()
	if entries = edit(entries, changes); err != nil || changes.Len() == 0 {
		return state.None("The keys of %s are already as they should be", a.User), err
	}
	// Under test, an earlier state may be about to add the user.
	if owner == nil && !env.Test {
		return state.Change{}, fmt.Errorf("there is no user %s", a.User)
	}
	return state.Change{
		Summary: "change the authorized keys of " + a.User,
		Changes: changes,
		Undo:    file.subjects(),
		Apply:   func(context.Context, *state.Outcome) error { return file.write(entries) },
	}, nil
}

func present(ctx context.Context, env *function.Env, args keyArgs) (state.Change, error) {
	keys, err := args.named(ctx, env)
	if err != nil {
		return state.Change{}, err
	}
	return args.editing(ctx, env, func(entries []string, changes *value.Dict) []string { return addKeys(entries, keys, changes) })
}

func absent(ctx context.Context, env *function.Env, args keyArgs) (state.Change, error) {
	keys, err := args.named(ctx, env)
	if err != nil {
		return state.Change{}, err
	}
	return args.editing(ctx, env, func(entries []string, changes *value.Dict) []string {
		for _, k := range keys {
			if slices.ContainsFunc(entries, k.isOn) {
				entries = slices.DeleteFunc(entries, k.isOn)
				changes.Set(k.label, "Removed")
			}
		}
		return entries
	})
}

type manageArgs struct {
	keyArgs
	Keys []string `arg:"ssh_keys,required" doc:"The keys, each as for name in ssh_auth.present."`
}

func manage(ctx context.Context, env *function.Env, args manageArgs) (state.Change, error) {
	keys, err := args.keys(ctx, env, args.Keys...)
	if err != nil {
		return state.Change{}, err
	}
	return args.editing(ctx, env, func(entries []string, changes *value.Dict) []string {
		return addKeys(slices.DeleteFunc(entries, func(line string) bool {
			found, ok := parseKey(line)
			unwanted := ok && !slices.ContainsFunc(keys, func(k namedKey) bool { return k.blob == found.blob })
			if unwanted {
				changes.Set(found.blob, "Removed")
			}
			return unwanted
		}), keys, changes)
	})
}
