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

func (zypper) list(ctx context.Context, o options, forgiven []int, verb string, arguments ...string) (map[string]offer, error) {
	out, err := run(ctx, zypperCommand(o, []string{"--xmlout", verb}, flags(o.FromRepo != "", "--repo="+o.FromRepo), arguments)...)
	if err := forgive(err, forgiven...); err != nil {
		return nil, err
	}
	type entry struct {
		Name         string `xml:"name,attr"`
		Architecture string `xml:"arch,attr"`
		Version      string `xml:"edition,attr"`
		Repository   string `xml:"repository,attr"`
	}
	var stream struct {
		Found   []entry `xml:"search-result>solvable-list>solvable"`
		Updates []entry `xml:"update-status>update-list>update"`
	}
	err = xml.Unmarshal([]byte(out), &stream)
	offers := map[string]offer{}
	for _, e := range slices.Concat(stream.Found, stream.Updates) {
		// That is where a search finds what is only installed.
		if e.Repository != "(System Packages)" {
			addOffer(offers, e.Name, e.Architecture, e.Version)
		}
	}
	return offers, err
}

func (z zypper) offers(ctx context.Context, names []string, o options) (map[string]offer, error) {
	forgiven := []int{zypperNothingFound, zypperRepoSkipped}
	return z.list(ctx, o, forgiven, "search", append([]string{"--details", "--match-exact", "--type=package", "--"}, names...)...)
}

func (z zypper) upgrades(ctx context.Context, o options) (map[string]string, error) {
	// A repository that is skipped may be the one with the upgrades.
	offers, err := z.list(ctx, o, []int{zypperNothingFound}, "list-updates", flags(o.DistUpgrade, "--all")...)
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
