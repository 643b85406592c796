package pkg

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"orch/minion/internal/process"
)

type apt struct{}

func (apt) compare(a, b string) int         { return compareDeb(a, b) }
func (apt) pin(name, version string) string { return name + "=" + version }

func (apt) database(context.Context) ([]string, error) {
	return []string{"/var/lib/dpkg/status", "/var/lib/dpkg/updates/*"}, nil
}

func (apt) repositories() []string {
	return []string{aptMainList, aptListFolder + "/*", aptTrustedFolder + "/*", "/etc/apt/keyrings/*", "/var/lib/dpkg/arch"}
}

func (apt) query(ctx context.Context) (*inventory, error) {
	out, err := process.Output(ctx, "dpkg-query", "--show", "--showformat=${Package}\t${Architecture}\t${db:Status-Abbrev}\t${Version}\t${Provides}\n")
	return parseDpkg(out), err
}

func parseDpkg(out string) *inventory {
	installed := newInventory()
	// dpkg itself is always of the native architecture.
	_, rest, _ := strings.Cut("\n"+out, "\ndpkg\t")
	native, _, _ := strings.Cut(rest, "\t")
	installed.native = []string{":" + native, ":all"}
	for line := range strings.SplitSeq(out, "\n") {
		fields := strings.Split(line, "\t")
		if len(fields) != 5 || len(fields[2]) < 2 {
			continue
		}
		name, status, version := installed.canonical(fields[0]+":"+fields[1]), fields[2], fields[3]
		if status[0] == 'h' {
			installed.held = append(installed.held, name)
		}
		switch status[1] {
		case 'i', 'W', 't':
			installed.versions[name] = []string{version}
			for provided := range strings.SplitSeq(fields[4], ", ") {
				if provided, _, _ = strings.Cut(provided, " "); provided != "" {
					installed.providers[provided] = append(installed.providers[provided], name)
				}
			}
		case 'c':
			installed.leftover[name] = version
		case 'H', 'U', 'F':
			installed.broken[name] = version
		}
	}
	return installed
}

func (apt) holds(installed *inventory) ([]string, error) { return installed.held, nil }

// aptCommand keeps apt from reading a name that it does not know as a regular expression.
func aptCommand(program string, o options, arguments ...[]string) []string {
	return slices.Concat(
		[]string{program, "-q", "-o", "APT::Cmd::Pattern-Only=true"},
		flags(o.FromRepo != "", "-o", "APT::Default-Release="+o.FromRepo),
		slices.Concat(arguments...))
}

func aptGet(o options, arguments ...string) []string {
	return aptCommand("apt-get", o,
		[]string{"-y"},
		flags(o.ForceConfNew, "-o", "DPkg::Options::=--force-confnew"),
		flags(!o.ForceConfNew, "-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef"),
		flags(!o.recommends(), "--no-install-recommends"),
		flags(o.SkipVerify || o.ForceYes, "--allow-unauthenticated"),
		flags(o.ForceYes, "--allow-change-held-packages"),
		arguments)
}

func (apt) offers(ctx context.Context, names []string, o options) (map[string]offer, error) {
	out, err := run(ctx, aptCommand("apt-cache", o, []string{"policy", "--"}, names)...)
	return parsePolicy(out), err
}

func parsePolicy(out string) map[string]offer {
	offers, name := map[string]offer{}, ""
	for line := range strings.Lines(out) {
		line, _, _ = strings.Cut(line, " (phased ") // Ubuntu gives an update to a share of its machines first.
		fields, found := strings.Fields(strings.Replace(line, "***", "   ", 1)), offers[name]
		switch {
		case len(fields) == 1 && line[0] != ' ':
			name = strings.TrimSuffix(fields[0], ":")
			continue
		case len(fields) != 2:
			continue
		case fields[0] == "Candidate:" && fields[1] != "(none)":
			found.candidate = fields[1]
		case isDigit(rune(fields[0][0])) && !strings.Contains(fields[1], "/"):
			found.versions = append(found.versions, fields[0])
		}
		offers[name] = found
	}
	return offers
}

func aptUpgradeVerb(o options) string {
	if o.DistUpgrade {
		return "dist-upgrade"
	}
	return "upgrade"
}

func (apt) upgrades(ctx context.Context, o options) (map[string]string, error) {
	out, err := run(ctx, aptGet(o, "--simulate", aptUpgradeVerb(o))...)
	versions := map[string]string{}
	for line := range strings.Lines(out) {
		// Inst name [old] (new origin [architecture])
		if rest, found := strings.CutPrefix(line, "Inst "); found {
			name, _, _ := strings.Cut(rest, " ")
			_, rest, _ = strings.Cut(rest, "(")
			versions[name], _, _ = strings.Cut(rest, " ")
		}
	}
	return versions, err
}

func (apt) refresh(ctx context.Context, o options) error {
	if info, err := os.Stat("/var/lib/apt/lists"); err == nil && o.CacheValidTime > 0 && time.Since(info.ModTime()) < o.CacheValidTime {
		return nil
	}
	// This is --error-on=any, in the form that an apt before 2.1.16 ignores. That one only warns of a mirror that is down.
	result, err := runLoudly(ctx, "apt-get", "-q", "-o", "APT::Update::Error-Mode=any", "update")
	if err == nil && strings.Contains(result.Stderr, "W: Failed to fetch") {
		return fmt.Errorf("apt-get update did not fetch every list: %s", strings.TrimSpace(result.Stderr))
	}
	return err
}

// change first finishes what a crash or a power cut left half done, without which apt refuses to work.
func (apt) change(ctx context.Context, argv []string) error {
	err := transact(ctx, argv...)
	if err == nil || !strings.Contains(err.Error(), "dpkg was interrupted") {
		return err
	}
	if err := transact(ctx, "dpkg", "--force-confold", "--force-confdef", "--configure", "--pending"); err != nil {
		return err
	}
	return transact(ctx, argv...)
}

func (a apt) install(ctx context.Context, targets []string, o options) error {
	return a.change(ctx, append(aptGet(o, "--allow-downgrades", "install", "--"), targets...))
}

func (a apt) remove(ctx context.Context, names []string, purge bool) error {
	return a.change(ctx, slices.Concat(aptGet(options{}, "remove"), flags(purge, "--purge"), []string{"--"}, names))
}

func (a apt) upgrade(ctx context.Context, o options) error {
	return a.change(ctx, aptGet(o, aptUpgradeVerb(o)))
}

func (apt) hold(ctx context.Context, names []string, held bool) error {
	_, err := run(ctx, slices.Concat([]string{"apt-mark", holdVerb(held), "--"}, names)...)
	return err
}
