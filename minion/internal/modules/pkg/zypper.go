package pkg

import (
	"context"
	"encoding/xml"
	"errors"
	"slices"
	"strings"

	"orch/minion/internal/process"
)

const zypperRepoFolder = "/etc/zypp/repos.d"

type zypper struct{ rpm }

func (zypper) repositories() []string          { return []string{zypperRepoFolder + "/*.repo"} }
func (zypper) pin(name, version string) string { return name + "=" + version }

func zypperCommand(o options, arguments ...[]string) []string {
	return slices.Concat([]string{"zypper", "--non-interactive", "--no-refresh"}, flags(o.SkipVerify, "--no-gpg-checks"), slices.Concat(arguments...))
}

// Exit statuses of zypper that are news, and not failures.
const (
	zypperNoRepos       = 6
	zypperRebootNeeded  = 102
	zypperRestartNeeded = 103
	zypperNothingFound  = 104
	zypperRepoSkipped   = 106
)

func forgive(err error, statuses ...int) error {
	if exit, failed := errors.AsType[*process.ExitError](err); failed && slices.Contains(statuses, exit.Code) {
		return nil
	}
	return err
}

// solvable is a package in zypper's XML.
type solvable struct {
	Type         string `xml:"type,attr"`
	Name         string `xml:"name,attr"`
	Architecture string `xml:"arch,attr"`
	Version      string `xml:"edition,attr"`
	Repository   string `xml:"repository,attr"`
}

// list returns the packages that a search finds, or that an upgrade would bring.
func (zypper) list(ctx context.Context, o options, ranks priorities, forgiven []int, verb string, arguments ...string) (map[string]offer, error) {
	out, err := run(ctx, zypperCommand(o, []string{"--xmlout", verb}, flags(o.FromRepo != "", "--repo="+o.FromRepo), arguments)...)
	if err := forgive(err, forgiven...); err != nil {
		return nil, err
	}
	var stream struct {
		Found      []solvable `xml:"search-result>solvable-list>solvable"`
		Updates    []solvable `xml:"update-status>update-list>update"`
		Installed  []solvable `xml:"install-summary>to-install>solvable"`
		Upgraded   []solvable `xml:"install-summary>to-upgrade>solvable"`
		Downgraded []solvable `xml:"install-summary>to-downgrade>solvable"`
	}
	err = xml.Unmarshal([]byte(out), &stream)
	var listings []listing
	for _, s := range slices.Concat(stream.Found, stream.Updates, stream.Installed, stream.Upgraded, stream.Downgraded) {
		// That is where a search finds what is only installed.
		if s.Repository != "(System Packages)" && (s.Type == "" || s.Type == "package") {
			listings = append(listings, listing{s.Name, s.Architecture, s.Version, ranks.of(s.Repository)})
		}
	}
	return offersOf(listings), err
}

func (z zypper) offers(ctx context.Context, names []string, o options) (map[string]offer, error) {
	ranks, err := z.priorities(ctx)
	if err != nil {
		return nil, err
	}
	forgiven := []int{zypperNothingFound, zypperRepoSkipped}
	return z.list(ctx, o, ranks, forgiven, "search", append([]string{"--details", "--match-exact", "--type=package", "--"}, names...)...)
}

func (z zypper) upgrades(ctx context.Context, o options) (map[string]string, error) {
	verb, arguments := "list-updates", []string(nil)
	if o.DistUpgrade {
		verb, arguments = "dist-upgrade", append(flags(!o.recommends(), "--no-recommends"), "--dry-run", "--auto-agree-with-licenses")
	}
	// A repository that is skipped may be the one with the upgrades.
	offers, err := z.list(ctx, o, nil, []int{zypperNothingFound, zypperRebootNeeded, zypperRestartNeeded}, verb, arguments...)
	return candidates(offers), err
}

func (zypper) refresh(ctx context.Context, o options) error {
	_, err := run(ctx, slices.Concat([]string{"zypper", "--non-interactive"}, flags(o.SkipVerify, "--no-gpg-checks"), []string{"refresh"})...)
	return err
}

func (zypper) change(ctx context.Context, o options, arguments ...[]string) error {
	return forgive(transact(ctx, zypperCommand(o, arguments...)...), zypperRebootNeeded, zypperRestartNeeded, zypperRepoSkipped)
}

func (z zypper) install(ctx context.Context, targets []string, o options) error {
	return z.change(ctx, o, []string{"install", "--auto-agree-with-licenses", "--oldpackage"},
		flags(o.FromRepo != "", "--from="+o.FromRepo), flags(!o.recommends(), "--no-recommends"), []string{"--"}, targets)
}

func (z zypper) remove(ctx context.Context, names []string, _ bool) error {
	return z.change(ctx, options{}, []string{"remove", "--"}, names)
}

func (z zypper) upgrade(ctx context.Context, o options) error {
	verb := "update"
	if o.DistUpgrade {
		verb = "dist-upgrade"
	}
	return z.change(ctx, o, []string{verb, "--auto-agree-with-licenses"},
		flags(o.FromRepo != "", "--repo="+o.FromRepo), flags(!o.recommends(), "--no-recommends"))
}

func (zypper) holds(*inventory) ([]string, error) {
	return readLocks("/etc/zypp/locks", func(line string) (string, bool) { return strings.CutPrefix(line, "solvable_name: ") })
}

func (zypper) hold(ctx context.Context, names []string, held bool) error {
	verb := "removelock"
	if held {
		verb = "addlock"
	}
	_, err := run(ctx, zypperCommand(options{}, []string{verb, "--"}, names)...)
	return err
}
