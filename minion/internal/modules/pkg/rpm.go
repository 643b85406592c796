package pkg

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"orch/minion/internal/process"
)

// rpm is what dnf and zypper share.
type rpm struct{}

func (rpm) compare(a, b string) int { return compareRPM(a, b) }

func (rpm) database(ctx context.Context) ([]string, error) {
	out, err := process.Output(ctx, "rpm", "--eval", "%{_dbpath}")
	if err != nil {
		return nil, err
	}
	// The folder's other files change on a mere query.
	folder := strings.TrimSpace(out)
	return []string{filepath.Join(folder, "Packages*"), filepath.Join(folder, "rpmdb.sqlite"), filepath.Join(folder, "rpmdb.sqlite-wal")}, nil
}

func (rpm) query(ctx context.Context) (*inventory, error) {
	out, err := process.Output(ctx, "rpm", "--query", "--all", "--nodigest", "--nosignature",
		"--queryformat=%{NAME}\t%{ARCH}\t%{EPOCHNUM}:%{VERSION}-%{RELEASE}[\t%{PROVIDENAME}][\t!%{OBSOLETENEVRS}]\n")
	return parseRPM(out), err
}

const rpmForeign = ".i686"

// rpmName is a package's name, with its architecture if it is a 32-bit one on a 64-bit node.
func rpmName(name, architecture string) string {
	if runtime.GOARCH == "amd64" && "."+architecture == rpmForeign {
		return name + rpmForeign
	}
	return name
}

func parseRPM(out string) *inventory {
	installed := newInventory()
	installed.native = []string{".noarch", ".x86_64", ".aarch64", ".ppc64le", ".s390x"}
	for line := range strings.SplitSeq(out, "\n") {
		fields := strings.Split(line, "\t")
		if len(fields) < 3 || fields[0] == "gpg-pubkey" {
			continue
		}
		name := rpmName(fields[0], fields[1])
		installed.versions[name] = append(installed.versions[name], strings.TrimPrefix(fields[2], "0:"))
		slices.SortFunc(installed.versions[name], compareRPM)
		for _, field := range fields[3:] {
			if replaced, found := strings.CutPrefix(field, "!"); found {
				replaced, versions, _ := strings.Cut(replaced, " ")
				installed.obsoleted[replaced] = append(installed.obsoleted[replaced], versions)
			} else {
				installed.providers[field] = append(installed.providers[field], name)
			}
		}
	}
	return installed
}

// listing is one version of a package, in a repository of some priority.
type listing struct {
	name, architecture, version string
	priority                    int
}

// offersOf takes for the candidate the newest version in the repositories of the best priority.
func offersOf(listings []listing) map[string]offer {
	slices.SortFunc(listings, func(a, b listing) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), compareRPM(a.version, b.version))
	})
	offers := map[string]offer{}
	for _, l := range listings {
		if l.architecture != "src" {
			name, version := rpmName(l.name, l.architecture), strings.TrimPrefix(l.version, "0:")
			offers[name] = offer{candidate: version, versions: append(offers[name].versions, version)}
		}
	}
	return offers
}

func candidates(offers map[string]offer) map[string]string {
	versions := map[string]string{}
	for name, o := range offers {
		versions[name] = o.candidate
	}
	return versions
}

// readLocks returns the names that parse finds in the lines of a file, which need not exist.
func readLocks(file string, parse func(line string) (name string, found bool)) ([]string, error) {
	text, err := os.ReadFile(file)
	if os.IsNotExist(err) {
		return nil, nil
	}
	var names []string
	for line := range strings.Lines(string(text)) {
		if name, found := parse(strings.TrimSpace(line)); found {
			names = append(names, name)
		}
	}
	return names, err
}
