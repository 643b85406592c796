package pkg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const dnfRepoFolder = "/etc/yum.repos.d"

type dnf struct{ rpm }

func (dnf) repositories() []string { return []string{dnfRepoFolder + "/*.repo"} }

func (dnf) pin(name, version string) string {
	base := strings.TrimSuffix(name, rpmForeign)
	return base + "-" + version + name[len(base):]
}

func dnfCommand(o options, arguments ...string) []string {
	argv := slices.Concat(
		[]string{"dnf", "-q", "-y"},
		flags(o.FromRepo != "", "--disablerepo=*", "--enablerepo="+o.FromRepo),
		flags(len(o.DisableRepo) > 0, "--disablerepo="+strings.Join(o.DisableRepo, ",")),
		flags(len(o.EnableRepo) > 0, "--enablerepo="+strings.Join(o.EnableRepo, ",")),
		flags(o.DisableExcludes != "", "--setopt=disable_excludes="+o.DisableExcludes),
		flags(o.SkipVerify, "--nogpgcheck"),
		flags(!o.recommends(), "--setopt=install_weak_deps=False"))
	for _, setting := range o.SetOpt {
		argv = append(argv, "--setopt="+setting)
	}
	return append(argv, arguments...)
}

func (dnf) repoquery(ctx context.Context, o options, arguments ...string) (map[string]offer, error) {
	out, err := run(ctx, append(dnfCommand(o, "repoquery", "--queryformat=%{name} %{arch} %{epoch}:%{version}-%{release}\n"), arguments...)...)
	offers := map[string]offer{}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 3 {
			addOffer(offers, fields[0], fields[1], fields[2])
		}
	}
	return offers, err
}

func (d dnf) offers(ctx context.Context, names []string, o options) (map[string]offer, error) {
	return d.repoquery(ctx, o, names...)
}

func (d dnf) upgrades(ctx context.Context, o options) (map[string]string, error) {
	offers, err := d.repoquery(ctx, o, "--upgrades")
	if err != nil {
		return nil, err
	}
	held, err := d.holds(nil)
	for _, name := range held {
		delete(offers, name)
	}
	return candidates(offers), err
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

// holds reads the files of dnf 4 and dnf 5, since asking dnf takes most of a second.
func (dnf) holds(*inventory) ([]string, error) {
	four, errFour := readLocks("/etc/dnf/plugins/versionlock.list", parseVersionlock)
	five, errFive := readLocks("/etc/dnf/versionlock.toml", func(line string) (string, bool) {
		name, found := strings.CutPrefix(line, "name = ")
		return strings.Trim(name, `"`), found
	})
	return append(four, five...), errors.Join(errFour, errFive)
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
