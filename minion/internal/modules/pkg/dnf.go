package pkg

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"orch/minion/internal/disk"
	"orch/minion/internal/process"
)

const (
	dnfRepoFolder = "/etc/yum.repos.d"
	dnf5Overrides = "/etc/dnf/repos.override.d/*.repo"
	dnf5Locks     = "/etc/dnf/versionlock.toml"
)

type dnf struct{ rpm }

func (dnf) repositories() []string { return []string{dnfRepoFolder + "/*.repo"} }

func (dnf) pin(name, version string) string {
	base := strings.TrimSuffix(name, rpmForeign)
	return base + "-" + version + name[len(base):]
}

func dnfCommand(o options, arguments ...string) []string {
	return slices.Concat([]string{"dnf", "-q", "-y"}, dnfFlags(o), arguments)
}

func dnfFlags(o options) []string {
	if o.DisableExcludes == "all" {
		o.DisableExcludes = "all,*" // The second is dnf 5's word.
	}
	argv := slices.Concat(
		flags(o.FromRepo != "", "--disablerepo=*", "--enablerepo="+o.FromRepo),
		flags(len(o.DisableRepo) > 0, "--disablerepo="+strings.Join(o.DisableRepo, ",")),
		flags(len(o.EnableRepo) > 0, "--enablerepo="+strings.Join(o.EnableRepo, ",")),
		flags(o.DisableExcludes != "", "--setopt=disable_excludes="+o.DisableExcludes),
		flags(o.SkipVerify, "--nogpgcheck"),
		flags(!o.recommends(), "--setopt=install_weak_deps=False"))
	for _, setting := range o.SetOpt {
		argv = append(argv, "--setopt="+setting)
	}
	return argv
}

func (d dnf) offers(ctx context.Context, names []string, o options) (map[string]offer, error) {
	priorities, err := d.priorities(o)
	if err != nil {
		return nil, err
	}
	out, err := run(ctx, append(dnfCommand(o, "repoquery", "--queryformat=%{name} %{arch} %{epoch}:%{version}-%{release} %{repoid}\n"), names...)...)
	var listings []listing
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 4 {
			listings = append(listings, listing{fields[0], fields[1], fields[2], priorities.of(fields[3])})
		}
	}
	return offersOf(listings), err
}

// upgrades declines a real upgrade, because only the solver heeds priorities, obsoletes, locks and dependencies.
func (dnf) upgrades(ctx context.Context, o options) (map[string]string, error) {
	out, err := run(ctx, slices.Concat([]string{"dnf", "--assumeno", "--setopt=color=never"}, dnfFlags(o), []string{"upgrade"})...)
	due := parseTransaction(out)
	if exit, failed := errors.AsType[*process.ExitError](err); failed && len(due) > 0 && strings.Contains(exit.Stderr, "Operation aborted") {
		return due, nil
	}
	return due, err
}

// parseTransaction returns the versions that the table of a transaction brings.
func parseTransaction(out string) map[string]string {
	var listings []listing
	brings := false
	for line := range strings.Lines(out) {
		// Name, architecture, version, repository, size and unit.
		fields := strings.Fields(line)
		switch {
		case len(fields) > 0 && line[0] != ' ':
			brings = slices.Contains([]string{"Installing", "Upgrading", "Downgrading"}, strings.TrimSuffix(fields[0], ":"))
		case brings && len(fields) >= 5 && fields[0] != "replacing" && strings.Contains(fields[2], "-"):
			listings = append(listings, listing{name: fields[0], architecture: fields[1], version: fields[2]})
		}
	}
	return candidates(offersOf(listings))
}

func (dnf) refresh(ctx context.Context, o options) error {
	// The first is for the default, and the second for repositories that have a setting of their own.
	o.SetOpt = append([]string{"skip_if_unavailable=False", "*.skip_if_unavailable=False"}, o.SetOpt...)
	_, err := run(ctx, dnfCommand(o, "--refresh", "makecache")...)
	return err
}

func (dnf) install(ctx context.Context, targets []string, o options) error {
	return transact(ctx, append(dnfCommand(o, "install", "--allowerasing"), targets...)...)
}

func (dnf) remove(ctx context.Context, names []string, _ bool) error {
	return transact(ctx, append(dnfCommand(options{}, "remove"), names...)...)
}

func (dnf) upgrade(ctx context.Context, o options) error {
	return transact(ctx, dnfCommand(o, "upgrade")...)
}

// holds reads dnf's file, since asking dnf takes most of a second. dnf 5 ignores one that dnf 4 has left.
func (dnf) holds(*inventory) ([]string, error) {
	if !isDnf5() {
		return readLocks("/etc/dnf/plugins/versionlock.list", parseVersionlock)
	}
	text, err := disk.Read(dnf5Locks)
	if err != nil {
		return nil, err
	}
	return parseVersionlock5(text)
}

func isDnf5() bool {
	program, _ := exec.LookPath("dnf") // Whatever runs it says that it is missing.
	program, _ = filepath.EvalSymlinks(program)
	return filepath.Base(program) == "dnf5"
}

func parseVersionlock5(text string) (names []string, _ error) {
	type condition struct{ Comparator string }
	var file struct {
		Packages []struct {
			Name       string
			Conditions []condition
		}
	}
	if err := toml.Unmarshal([]byte(text), &file); err != nil {
		return nil, fmt.Errorf("%s: %w", dnf5Locks, err)
	}
	for _, entry := range file.Packages {
		if slices.ContainsFunc(entry.Conditions, func(c condition) bool { return c.Comparator != "!=" }) {
			names = append(names, entry.Name)
		}
	}
	return names, nil
}

// parseVersionlock reads name-epoch:version-release.*.
func parseVersionlock(line string) (string, bool) {
	parts := strings.Split(line, "-")
	if len(parts) < 3 || line[0] == '#' || line[0] == '!' {
		return "", false
	}
	return strings.Join(parts[:len(parts)-2], "-"), true
}

func (dnf) hold(ctx context.Context, names []string, held bool) error {
	verb := "delete"
	if held {
		verb = "add"
	}
	_, err := run(ctx, append([]string{"dnf", "-q", "-y", "versionlock", verb}, names...)...)
	if err != nil && strings.Contains(err.Error(), "No such command") {
		return fmt.Errorf("holds need dnf's versionlock plugin; install python3-dnf-plugin-versionlock: %w", err)
	}
	return err
}
