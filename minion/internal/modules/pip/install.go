package pip

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/fetch"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/userinfo"
)

const editableMark = "--editable="

// sources holds the arguments that say where packages come from.
type sources struct {
	Requirements []string `arg:"requirements" doc:"Files of requirements: salt://, http(s) or paths."`
	Index        string   `arg:"index_url" doc:"The index to use."`
	ExtraIndexes []string `arg:"extra_index_url" doc:"Further indexes."`
	NoIndex      bool     `arg:"no_index" doc:"Use no index."`
	FindLinks    []string `arg:"find_links" doc:"Directories or pages that hold packages."`
	TrustedHosts []string `arg:"trusted_host" doc:"Hosts that need no valid certificate."`
	Cert         string   `arg:"cert" doc:"The path of the CAs to trust."`
	Proxy        string   `arg:"proxy" doc:"The proxy's URL."`
	Timeout      string   `arg:"timeout" doc:"Seconds to wait for a server."`
	PreReleases  bool     `arg:"pre_releases" doc:"Take pre-releases too."`
	NoDeps       bool     `arg:"no_deps" doc:"Install no dependencies."`
	NoBinary     []string `arg:"no_binary" doc:"Packages to build from source, or :all:."`
	Extra        []any    `arg:"extra_args" doc:"More arguments for pip install, each a flag or {flag: value}."`
}

func (s sources) extra() []string { return value.Texts(value.NewList(s.Extra...)) }

// installation is what one state wants of an environment.
type installation struct {
	environment
	sources
	wanted          []string
	upgrade, always bool
	flags           []string
	log             string
}

func (in installation) look(ctx context.Context, env *function.Env) (state.Change, error) {
	if err := userinfo.Refuse(env.Secrets, "give it in index_url, extra_index_url, find_links or proxy", in.extra()...); err != nil {
		return state.Change{}, err
	}
	for _, requirement := range in.wanted {
		userinfo.Cut(env.Secrets, requirement) // It may be the state's name, which results show.
	}
	listed, err := in.listed(ctx, env)
	if err != nil || len(listed)+len(in.wanted) == 0 {
		return state.None("There are no packages to install"), err
	}
	before, err := in.installed(ctx)
	if err != nil {
		return state.Change{}, err
	}
	open := slices.Concat(in.wanted, listed)
	if !in.upgrade && !in.always {
		open = slices.DeleteFunc(open, before.satisfies)
	}
	if len(open) == 0 {
		return state.None("The packages are already installed"), nil
	}
	change := state.Change{Summary: "install Python packages", Apply: func(ctx context.Context, done *state.Outcome) error {
		_, failure := in.install(ctx, env, process.Flags("--log", in.log)...)
		after, err := in.installed(ctx)
		if done.Changes = after.changesSince(before); failure != nil {
			return failure
		}
		if done.Changes.Len() == 0 {
			done.Comment = "The packages are already installed"
		}
		return err
	}}
	if !env.Test {
		return change, nil
	}
	if change.Changes, err = in.predict(ctx, env, open); err != nil {
		change.Summary += " if need be"
		change.Warnings = []string{"What it would change is not known: " + err.Error()}
	} else if change.Changes.Len() == 0 {
		return state.None("The packages are already installed"), nil
	}
	return change, nil
}

// predict asks pip what it would install, as far as that builds nothing.
func (in installation) predict(ctx context.Context, env *function.Env, open []string) (*value.Dict, error) {
	for _, requirement := range open {
		withoutMarker, _, _ := strings.Cut(requirement, ";")
		if _, _, isNamed := named(strings.TrimSpace(withoutMarker)); !isNamed {
			return nil, fmt.Errorf("pip may have to build %s to tell", userinfo.Without(requirement))
		}
	}
	out, err := in.install(ctx, env, "--dry-run", "--report=-", "--no-cache-dir", "--only-binary=:all:")
	if err != nil {
		return nil, err
	}
	var report struct {
		Install []struct{ Metadata distribution }
	}
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		return nil, fmt.Errorf("the report of pip: %w", err)
	}
	changes := value.NewDict()
	for _, item := range report.Install {
		changes.Set(item.Metadata.Name+"=="+item.Metadata.Version, "Installed")
	}
	return changes, nil
}

// files returns the locations of the files of requirements.
func (in installation) files() (locations []string) {
	for _, given := range in.Requirements {
		for location := range strings.SplitSeq(given, ",") {
			if location = strings.TrimSpace(location); !strings.Contains(location, "://") && !filepath.IsAbs(location) {
				location = filepath.Join("/", string(in.Cwd), location)
			}
			locations = append(locations, location)
		}
	}
	return locations
}

// listed returns what the files of requirements ask for, without the options that only say where from.
func (in installation) listed(ctx context.Context, env *function.Env) (requirements []string, _ error) {
	for _, location := range in.files() {
		if _, err := os.Stat(location); err != nil && filepath.IsAbs(location) {
			return nil, err
		}
		text, err := fetch.Text(ctx, env, fetch.Unverified(location))
		if err != nil {
			return nil, err
		}
		for _, line := range lines.Split(strings.ReplaceAll(lines.Plain(text), "\\\n", " ")) {
			line, _, _ = strings.Cut(" "+line, " #")
			line, _, _ = strings.Cut(line, " --hash")
			line = strings.TrimSpace(line)
			addsMore := slices.ContainsFunc([]string{"-r", "--requirement", "-e", "--editable", "-c", "--constraint"}, func(flag string) bool {
				return strings.HasPrefix(line, flag)
			})
			if line != "" && (line[0] != '-' || addsMore) {
				requirements = append(requirements, line)
			}
		}
	}
	return requirements, nil
}

func (in installation) install(ctx context.Context, env *function.Env, more ...string) (string, error) {
	// These may hold passwords.
	in.Env = slices.Concat(in.Env, process.Flags(
		"PIP_INDEX_URL", in.Index, "PIP_EXTRA_INDEX_URL", strings.Join(in.ExtraIndexes, " "),
		"PIP_FIND_LINKS", strings.Join(in.FindLinks, " "), "PIP_PROXY", in.Proxy))
	arguments := slices.Concat([]string{"install", "--quiet"}, in.flags, process.Flags(
		"--upgrade", in.upgrade, "--no-index", in.NoIndex, "--trusted-host", in.TrustedHosts, "--cert", in.Cert, "--timeout", in.Timeout,
		"--pre", in.PreReleases, "--no-deps", in.NoDeps, "--no-binary", in.NoBinary), in.extra(), more)
	private := copies{runner: in.runner, secrets: env.Secrets}
	defer private.remove()
	for _, location := range in.files() {
		file, err := private.of(ctx, env, location)
		if err != nil {
			return "", err
		}
		arguments = append(arguments, "--requirement="+file)
	}
	// In a file, the password in a requirement's URL stays off the command line.
	file, err := private.ofText(ctx, strings.Join(in.wanted, "\n")+"\n")
	if err != nil {
		return "", err
	}
	in.Env = append(in.Env, userinfo.ForGit(private.logins...)...)
	return in.pip(ctx, append(arguments, "--requirement="+file)...)
}
