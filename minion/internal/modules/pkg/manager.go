package pkg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/modules/service"
	"orch/minion/internal/process"
)

// manager is apt, dnf or zypper.
type manager interface {
	compare(a, b string) int
	// database and repositories return globs of the files that change when the installed
	// packages do, and when the configured repositories do.
	database(ctx context.Context) ([]string, error)
	repositories() []string

	query(ctx context.Context) (*inventory, error)
	holds(installed *inventory) ([]string, error)
	offers(ctx context.Context, names []string, o options) (map[string]offer, error)
	// upgrades returns the versions that upgrade would install.
	upgrades(ctx context.Context, o options) (map[string]string, error)

	// refresh fails unless the lists of every enabled repository were fetched.
	refresh(ctx context.Context, o options) error
	// pin is how install is told one version of a package.
	pin(name, version string) string
	// install takes names, pins and absolute paths.
	install(ctx context.Context, targets []string, o options) error
	remove(ctx context.Context, names []string, purge bool) error
	upgrade(ctx context.Context, o options) error
	hold(ctx context.Context, names []string, held bool) error
}

// offer is what the repositories have of one package.
type offer struct {
	candidate string // what installing it by name gives; "" for a virtual package
	versions  []string
}

// options steer the package manager. Each heeds those that it has.
type options struct {
	Refresh           *bool         `arg:"refresh" doc:"Whether to fetch the package lists first. By default they are fetched once in a job, when needed, and again if the repositories change. Never under test."`
	CacheValidTime    time.Duration `arg:"cache_valid_time" doc:"apt: do not fetch lists that are younger than this."`
	FromRepo          string        `arg:"fromrepo|repo" doc:"The release (apt) or the repository to take packages from."`
	SkipVerify        bool          `arg:"skip_verify" doc:"Accept packages without a valid signature."`
	InstallRecommends bool          `arg:"install_recommends" default:"true" doc:"Also install what packages recommend, if the node is set up to."`
	NoRecommends      bool          `arg:"no_recommends" doc:"The opposite of install_recommends."`
	ForceYes          bool          `arg:"force_yes" doc:"apt: also accept unsigned packages and changes to held ones."`
	ForceConfNew      bool          `arg:"force_conf_new" doc:"apt: replace edited configuration files with the package's."`
	DistUpgrade       bool          `arg:"dist_upgrade" doc:"apt and zypper: an upgrade may also add and remove packages."`
	EnableRepo        []string      `arg:"enablerepo" doc:"dnf: repositories to turn on for this."`
	DisableRepo       []string      `arg:"disablerepo" doc:"dnf: repositories to turn off for this."`
	DisableExcludes   string        `arg:"disableexcludes" doc:"dnf: whose excludes to ignore: all, main or a repository."`
	SetOpt            []string      `arg:"setopt" doc:"dnf: settings, each as KEY=VALUE."`
}

func (o options) recommends() bool { return o.InstallRecommends && !o.NoRecommends }

// managerFor goes by the grain os_family, since one distribution can carry another's tools.
func managerFor(env *function.Env) (manager, error) {
	family := value.Str(env.Grains.At("os_family"))
	known := []struct {
		family, program string
		manager         manager
	}{{"Debian", "apt-get", apt{}}, {"RedHat", "dnf", dnf{}}, {"Suse", "zypper", zypper{}}}
	for _, k := range known {
		if k.family == family {
			return k.manager, nil
		}
	}
	for _, k := range known {
		if _, err := exec.LookPath(k.program); err == nil {
			return k.manager, nil
		}
	}
	return nil, fmt.Errorf("packages need apt, dnf or zypper, and this node (os_family %s) has none", family)
}

// flags returns the arguments if wanted, and otherwise none.
func flags(wanted bool, arguments ...string) []string {
	if wanted {
		return arguments
	}
	return nil
}

// lockWait is how long another program may hold the package lock before we give up.
const lockWait = 15 * time.Minute

// run is runLoudly for those who need only the standard output.
func run(ctx context.Context, argv ...string) (string, error) {
	result, err := runLoudly(ctx, argv...)
	return result.Stdout, err
}

// runLoudly runs a package manager, and runs it again for as long as another has the lock.
func runLoudly(ctx context.Context, argv ...string) (process.Result, error) {
	command := process.Command{Argv: argv, Env: []string{
		"LC_ALL=C.UTF-8", "LANGUAGE=", "DEBIAN_FRONTEND=noninteractive", "APT_LISTCHANGES_FRONTEND=none", "APT_LISTBUGS_FRONTEND=none",
	}}
	deadline := time.Now().Add(lockWait)
	for {
		out, err := command.Run(ctx)
		if err == nil && out.Code != 0 {
			err = &process.ExitError{Argv: argv, Result: out}
		}
		if !isLocked(err) {
			return out, err
		}
		if time.Now().After(deadline) {
			return out, fmt.Errorf("another program has held the package lock for %s: %w", lockWait, err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return out, fmt.Errorf("%w, while waiting for the package lock: %w", context.Cause(ctx), err)
		}
	}
}

func isLocked(err error) bool {
	exit, failed := errors.AsType[*process.ExitError](err)
	// Once dpkg has run, a lock in the output is that of some package's script.
	if !failed || strings.Contains(exit.Stderr, "returned an error code (1)") {
		return false
	}
	said := exit.Stderr + exit.Stdout
	return slices.ContainsFunc([]string{
		"Could not get lock", "locked by another process", "System management is locked", "Failed to obtain rpm transaction lock",
	}, func(sign string) bool { return strings.Contains(said, sign) })
}

// transact is run for a command that changes packages. Under systemd it gets a scope of its
// own, so that a package that restarts the minion does not end its own installation halfway.
func transact(ctx context.Context, argv ...string) error {
	scoped := os.Geteuid() == 0 && os.Getenv("INVOCATION_ID") != "" && service.OwnUnit() != ""
	_, err := run(ctx, append(flags(scoped, "systemd-run", "--scope", "--quiet", "--collect", "--"), argv...)...)
	if exit, failed := errors.AsType[*process.ExitError](err); failed {
		// These tools put the cause on one stream and the verdict on the other.
		lines := strings.Split(strings.TrimSpace(exit.Stdout+exit.Stderr), "\n")
		exit.Argv, exit.Stderr = argv[:1], strings.Join(lines[max(0, len(lines)-30):], "\n")
	}
	return err
}
