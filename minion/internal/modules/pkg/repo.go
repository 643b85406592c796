package pkg

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

type repoArgs struct {
	Name      string   `arg:"name,required" doc:"apt: the line, as in sources.list, or ppa:OWNER/NAME. dnf and zypper: the repository's ID."`
	File      string   `arg:"file" doc:"Where to add it, if no file has it yet. apt: a name that ends in .sources gets the format deb822."`
	Enabled   *bool    `arg:"enabled" doc:"Whether it is used. True by default."`
	Disabled  *bool    `arg:"disabled" doc:"The opposite of enabled."`
	CleanFile bool     `arg:"clean_file" doc:"When the repository has to be written, leave nothing else in file."`
	Refresh   *bool    `arg:"refresh|refresh_db" doc:"apt: fetch the package lists after a change, which is the default. zypper: the setting autorefresh."`
	Comments  []string `arg:"comments" doc:"Comments to write beside it."`
	KeyURL    []string `arg:"key_url" doc:"Where its signing keys are. apt keeps them in the signed-by file, or else in trusted.gpg.d."`

	PPA           string   `arg:"ppa" doc:"apt: a PPA, as OWNER/NAME. Its key comes from Launchpad."`
	KeyText       string   `arg:"key_text" doc:"apt: its signing key, armored."`
	KeyIDs        []string `arg:"keyid" doc:"apt: the IDs or fingerprints of keys to fetch from keyserver. It needs gnupg."`
	KeyServer     string   `arg:"keyserver" doc:"apt: where keyid is fetched from."`
	InsecureKey   bool     `arg:"allow_insecure_key" default:"true" doc:"Accept a key_url that is plain http."`
	SignedBy      string   `arg:"signedby" doc:"apt: the option signed-by."`
	Dist          string   `arg:"dist" doc:"apt: the distribution, in place of the line's."`
	Comps         []string `arg:"comps" doc:"apt: the components, in place of the line's."`
	Architectures []string `arg:"architectures" doc:"apt: the option arch."`
	AptKey        bool     `arg:"aptkey" doc:"Has no effect: apt-key is never used."`

	HumanName     string      `arg:"humanname" doc:"dnf and zypper: the setting name."`
	GPGAutoImport bool        `arg:"gpgautoimport" doc:"zypper: trust the repository's key when it is first fetched."`
	Settings      *value.Dict `arg:"**settings" doc:"dnf and zypper: any other setting, such as baseurl, gpgcheck or gpgkey."`
}

func (a repoArgs) enabled() bool {
	return (a.Enabled == nil || *a.Enabled) && (a.Disabled == nil || !*a.Disabled)
}

// rewrites holds the new text of files, by path. An empty text removes the file.
type rewrites map[string]string

// write keeps a new file from other users if it holds a secret, such as the password in a repository's address.
func (r rewrites) write(secrets *secret.Set) error {
	for file, text := range r {
		mode := disk.Mode(0o644)
		if secrets.Holds(text) && isRepositoryFile(file) {
			mode = 0o600
		}
		var err error
		if strings.TrimSpace(text) == "" {
			err = os.Remove(file)
		} else if err = os.MkdirAll(filepath.Dir(file), 0o755); err == nil {
			err = disk.WriteText(file, text, mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isRepositoryFile is false for a keyring, which apt reads as a user of its own.
func isRepositoryFile(file string) bool {
	return filepath.Ext(file) == ".list" || filepath.Ext(file) == stanzaSuffix || filepath.Ext(file) == ".repo"
}

// configure completes change, which writes edits and then calls refresh, unless that is nil.
// A file in the cache marks the refresh as owed until it succeeds. Otherwise a repository
// that cannot be reached would fail once, and be "already configured" ever after.
func (p packages) configure(name string, change state.Change, edits rewrites, refresh func(context.Context) error) state.Change {
	owed := filepath.Join(p.env.Node.CacheDir(), "unrefreshed", fmt.Sprintf("%x", sha256.Sum256([]byte(name))))
	if change.Changes.Len() == 0 {
		if _, err := os.Stat(owed); err != nil || refresh == nil {
			return state.Change{Summary: "The repository " + name + " is already configured", Warnings: change.Warnings}
		}
		change.Summary, change.Changes, edits = "fetch the package lists of "+name, value.NewDict("refreshed", name), nil
	}
	change.Undo = edits.subjects()
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		if refresh == nil {
			return edits.write(p.env.Secrets)
		}
		if err := (rewrites{owed: "owed\n"}).write(p.env.Secrets); err != nil {
			return err
		}
		if err := edits.write(p.env.Secrets); err != nil {
			return err
		}
		if len(edits) > 0 {
			done.Changes = done.Changes.Clone() // They stand, even if the lists cannot be fetched.
		}
		if err := refresh(ctx); err != nil {
			return err
		}
		return os.Remove(owed)
	}
	return change
}

func repoManaged(ctx context.Context, env *function.Env, args repoArgs) (state.Change, error) {
	switch {
	case args.Enabled != nil && args.Disabled != nil:
		return state.Change{}, errors.New("give enabled or disabled, not both")
	case args.File != "" && !filepath.IsAbs(args.File):
		return state.Change{}, fmt.Errorf("file %q is not an absolute path", args.File)
	case len(args.KeyIDs) > 0 && (args.KeyServer == "" || args.KeyText != "" || len(args.KeyURL) > 0):
		return state.Change{}, errors.New("keyid needs keyserver, and goes with neither key_url nor key_text")
	case args.CleanFile && args.File == "":
		return state.Change{}, errors.New("clean_file needs file")
	}
	for _, location := range args.KeyURL {
		if !args.InsecureKey && strings.HasPrefix(location, "http:") {
			return state.Change{}, errors.New("key_url is plain http, and allow_insecure_key is false")
		}
	}
	p, _, err := open(ctx, env)
	if err != nil {
		return state.Change{}, err
	}
	archive, err := namedPPA(env, args.Name, args.PPA)
	switch {
	case archive != nil && !p.isApt():
		err = errors.New("ppa is only for apt")
	case archive != nil:
		args, err = archive.spelledOut(ctx, env, args)
	}
	if err != nil {
		return state.Change{}, err
	}
	if p.isApt() {
		return p.aptRepo(ctx, args)
	}
	return p.rpmRepo(ctx, args)
}
