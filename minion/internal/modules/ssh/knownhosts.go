package ssh

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/account"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// A line of known_hosts has the shape of a key, with the hosts in the place of its options.

type hostArgs struct {
	Name   string `arg:"name,required" doc:"The host."`
	User   string `arg:"user" doc:"Whose file. By default, the one for all users."`
	Config string `arg:"config" doc:"The file, if not .ssh/known_hosts or /etc/ssh/ssh_known_hosts."`
	Port   int    `arg:"port" default:"22" doc:"The host's port."`
}

// host is in lower case, as ssh has it when it looks for a hash.
func (a hostArgs) host() string {
	name := strings.ToLower(a.Name)
	if a.Port == 22 {
		return name
	}
	return fmt.Sprintf("[%s]:%d", name, a.Port)
}

func hashHost(host string, salt []byte) string {
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(host))
	return "|1|" + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (a hostArgs) isOn(line string) bool {
	k, ok := parseKey(line)
	if parts := strings.Split(k.options, "|"); ok && len(parts) == 4 {
		salt, err := base64.StdEncoding.DecodeString(parts[2])
		return err == nil && hashHost(a.host(), salt) == k.options
	}
	return ok && slices.Contains(strings.Split(strings.ToLower(k.options), ","), a.host())
}

// read returns no file for a user who does not exist.
func (a hostArgs) read(ctx context.Context) (*keyFile, []string, error) {
	if a.Name == "" || a.Name[0] == '-' || strings.ContainsAny(a.Name, "#, \t\r\n") {
		return nil, nil, fmt.Errorf("%q is not one host", a.Name)
	}
	owner, err := account.FindUser(ctx, cmp.Or(a.User, "0"))
	if owner == nil {
		return nil, nil, err
	}
	file := newKeyFile(owner, cmp.Or(a.Config, "/etc/ssh/ssh_known_hosts"), 0o644)
	if a.User != "" {
		file = newKeyFile(owner, cmp.Or(a.Config, ".ssh/known_hosts"), 0o644)
	}
	entries, err := file.read()
	return &file, entries, err
}

// describeHosts gives Salt's shape to the lines for which is returns true, or nil if there is none.
func describeHosts(entries []string, is func(string) bool) any {
	described := value.NewList()
	for _, line := range entries {
		if k, _ := parseKey(line); is(line) {
			described.Append(value.NewDict("hostname", k.options, "enc", k.kind, "key", k.blob))
		}
	}
	if len(described.Items) == 0 {
		return nil
	}
	return described
}

type knownArgs struct {
	hostArgs
	Key         string `arg:"key" doc:"The host's key in base64. Without it, ssh-keyscan asks the host."`
	Fingerprint string `arg:"fingerprint" doc:"What the key must have: SHA256:... as ssh prints it, or SHA-256 or MD5 in hex."`
	Enc         string `arg:"enc" doc:"Only keys of this type."`
	Hash        bool   `arg:"hash_known_hosts" default:"true" doc:"Write the host's name as a hash."`
	Timeout     int    `arg:"timeout" default:"5" doc:"Seconds to wait for the host."`
	HashType    string `arg:"fingerprint_hash_type" doc:"Has no effect: the fingerprint's length tells."`
}

func (a knownArgs) accepts(k key) bool {
	data, err := base64.StdEncoding.DecodeString(k.blob)
	long, short, digits := sha256.Sum256(data), md5.Sum(data), strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(a.Fingerprint, "MD5:"), ":", ""))
	return err == nil && strings.Contains(k.kind, a.Enc) && (a.Key == "" || a.Key == k.blob) && (a.Fingerprint == "" ||
		a.Fingerprint == "SHA256:"+base64.RawStdEncoding.EncodeToString(long[:]) || digits == hex.EncodeToString(long[:]) || digits == hex.EncodeToString(short[:]))
}

// scan asks the host for its keys.
func (a knownArgs) scan(ctx context.Context) (keys []key, _ error) {
	out, err := process.Output(ctx, "ssh-keyscan", "-T", strconv.Itoa(a.Timeout), "-p", strconv.Itoa(a.Port), "--", a.Name)
	for _, line := range lines.Split(out) {
		if k, ok := parseKey(line); ok {
			keys = append(keys, k)
		}
	}
	return keys, err
}

func (a knownArgs) keys(ctx context.Context) (keys []key, err error) {
	if a.Key != "" {
		kind, err := kindOf(a.Key, a.Enc)
		if err != nil {
			return nil, err
		}
		keys = []key{{kind: kind, blob: a.Key}}
	} else if keys, err = a.scan(ctx); err != nil {
		return nil, fmt.Errorf("%s gave no key: %w", a.host(), err)
	}
	if keys = slices.DeleteFunc(keys, func(k key) bool { return !a.accepts(k) }); len(keys) == 0 {
		return nil, errors.New(a.host() + " has no key with that fingerprint and type")
	}
	return keys, nil
}

func hostPresent(ctx context.Context, env *function.Env, args knownArgs) (state.Change, error) {
	args.Key = strings.Join(strings.Fields(args.Key), "")
	file, entries, err := args.read(ctx)
	if err != nil || slices.ContainsFunc(entries, func(line string) bool { k, _ := parseKey(line); return args.isOn(line) && args.accepts(k) }) {
		return state.None("%s is already known", args.host()), err
	} else if file == nil && !env.Test {
		return state.Change{}, fmt.Errorf("there is no user %s", args.User)
	}
	before := describeHosts(entries, args.isOn)
	return state.Change{
		Summary: "add the key of " + args.host(),
		Changes: value.NewDict("old", before, "new", value.NewList(value.NewDict("hostname", args.host()))),
		Undo:    file.subjects(),
		Apply: func(ctx context.Context, done *state.Outcome) error {
			keys, err := args.keys(ctx)
			if err != nil {
				return err
			}
			for _, k := range keys {
				if k.options = args.host(); args.Hash {
					k.options = hashHost(args.host(), []byte(rand.Text()[:sha1.Size]))
				}
				entries = append(args.forget(entries, k.kind), k.String())
			}
			if err := file.write(entries); err != nil {
				return err
			}
			done.Changes = value.NewDict("old", before, "new", describeHosts(entries, args.isOn))
			return nil
		},
	}, nil
}

// forget takes the host from its lines with keys of one kind, or of any. Other hosts on those lines stay.
func (a hostArgs) forget(entries []string, kind string) (rest []string) {
	for _, line := range entries {
		k, _ := parseKey(line)
		others := slices.DeleteFunc(strings.Split(k.options, ","), func(host string) bool { return strings.EqualFold(host, a.host()) || strings.HasPrefix(host, "|") })
		if !a.isOn(line) || kind != "" && k.kind != kind {
			rest = append(rest, line)
		} else if k.options = strings.Join(others, ","); k.options != "" {
			rest = append(rest, k.String())
		}
	}
	return rest
}

// subjects is also for the nil file of a user who, under test, is not there yet.
func (f *keyFile) subjects() []undo.Subject {
	if f == nil {
		return undo.Nothing()
	}
	return []undo.Subject{undo.File(f.String())}
}

func hostAbsent(ctx context.Context, _ *function.Env, args hostArgs) (state.Change, error) {
	file, entries, err := args.read(ctx)
	if !slices.ContainsFunc(entries, args.isOn) {
		return state.None("%s is not known", args.host()), err
	}
	return state.Change{
		Summary: "remove the keys of " + args.host(),
		Changes: value.NewDict("old", describeHosts(entries, args.isOn), "new", nil),
		Undo:    file.subjects(),
		Apply:   func(context.Context, *state.Outcome) error { return file.write(args.forget(entries, "")) },
	}, err
}
