package pkg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/fetch"
)

const ppaArchives = "https://ppa.launchpadcontent.net/"

// ppa is one of Launchpad's personal package archives.
type ppa struct{ owner, name string }

// namedPPA returns the PPA that a state's arguments mean, or nil. As in Salt, a line in name goes first outside Ubuntu.
func namedPPA(env *function.Env, name, given string) (*ppa, error) {
	if _, isLine := parseSource(name); isLine && env.Grains.At("os") == "Debian" || given == "" && !strings.HasPrefix(name, "ppa:") {
		return nil, nil
	}
	owner, archive, _ := strings.Cut(strings.TrimPrefix(cmp.Or(given, name), "ppa:"), "/")
	archive = cmp.Or(strings.TrimPrefix(archive, "ubuntu/"), "ppa")
	if owner == "" || strings.Trim(owner+archive, "abcdefghijklmnopqrstuvwxyz0123456789+.-") != "" || owner[0] == '.' || archive[0] == '.' {
		return nil, fmt.Errorf("%q is not a PPA such as deadsnakes/ppa", cmp.Or(given, name))
	}
	return &ppa{owner, archive}, nil
}

func (p ppa) line(env *function.Env, dist string) (string, error) {
	if dist == "" && !value.Truthy(env.Grains.At("oscodename")) {
		return "", errors.New("the node has no grain oscodename; give dist")
	}
	return fmt.Sprintf("deb %s%s/%s/ubuntu %s main", ppaArchives, p.owner, p.name, cmp.Or(dist, value.Str(env.Grains.At("oscodename")))), nil
}

func (p ppa) keyring() string {
	return fmt.Sprintf("/etc/apt/keyrings/orch-%s-ubuntu-%s.gpg", p.owner, p.name)
}

// key asks Launchpad, as add-apt-repository does.
func (p ppa) key(ctx context.Context, env *function.Env) (armored string, _ error) {
	address := fmt.Sprintf("https://api.launchpad.net/devel/~%s/+archive/ubuntu/%s?ws.op=getSigningKeyData", p.owner, p.name)
	answer, err := fetch.Text(ctx, env, fetch.Unverified(address))
	if err == nil {
		err = json.Unmarshal([]byte(answer), &armored)
	}
	if err != nil || armored == "" {
		return "", errors.Join(fmt.Errorf("cannot get the key of the PPA %s/%s from Launchpad", p.owner, p.name), err)
	}
	return armored, nil
}

// spelledOut returns the arguments that configure the PPA. One that the node has keeps its line and its key.
func (p ppa) spelledOut(ctx context.Context, env *function.Env, args repoArgs) (_ repoArgs, err error) {
	if args.Name, err = p.line(env, args.Dist); err != nil {
		return args, err
	}
	wanted, err := wantedSource(args)
	if err != nil {
		return args, err
	}
	found, err := configuredSources(wanted)
	if err != nil {
		return args, err
	}
	if len(found) > 0 {
		found[0].disabled = false
		args.Name = found[0].String()
		return args, nil
	}
	args.File = cmp.Or(args.File, fmt.Sprintf("%s/%s-ubuntu-%s-%s.list", aptListFolder, p.owner, p.name, wanted.dist))
	args.SignedBy = cmp.Or(args.SignedBy, p.keyring())
	if args.KeyText == "" && args.KeyURL == nil && args.KeyIDs == nil {
		args.KeyText, err = p.key(ctx, env)
	}
	return args, err
}

// archiveOf is the same for each address that a repository is known by.
func archiveOf(uri string) string {
	uri = strings.TrimRight(uri, "/")
	for _, older := range []string{"http://ppa.launchpad.net/", "https://ppa.launchpad.net/", "http://ppa.launchpadcontent.net/"} {
		if rest, isPPA := strings.CutPrefix(uri, older); isPPA {
			return ppaArchives + rest
		}
	}
	return uri
}
