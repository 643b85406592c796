package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"orch/internal/salt/value"
	"orch/minion/internal/fetch"
	"orch/minion/internal/process"
)

// rpmKey is a key in rpm's database, or the renewal that is to take its place.
type rpmKey struct {
	signingKey
	// name is that of the package that rpm makes of it.
	name string
}

// trustedByRPM returns the keys that rpm has imported, by their primary key.
func trustedByRPM(ctx context.Context) (map[string][]rpmKey, error) {
	out, err := process.Output(ctx, "rpm", "--query", "--queryformat=\f%{NAME}-%{VERSION}-%{RELEASE}\n%{DESCRIPTION}", "gpg-pubkey")
	if strings.HasPrefix(out, "package gpg-pubkey is not installed") {
		return nil, nil
	}
	trusted := map[string][]rpmKey{}
	for entry := range strings.SplitSeq(out, "\f") {
		name, armored, _ := strings.Cut(entry, "\n")
		if keys, err := splitKeys(armored); err == nil && len(keys) == 1 {
			trusted[keys[0].primary] = append(trusted[keys[0].primary], rpmKey{keys[0], name})
		}
	}
	return trusted, err
}

// rpmRenewals returns the keys of a gpgkey setting of which rpm has an older copy. dnf takes such a key for one that
// it has already. A key that rpm lacks is left for dnf or zypper to import, as they would.
func (p packages) rpmRenewals(ctx context.Context, gpgkey string) (renewals []rpmKey, _ error) {
	trusted, err := trustedByRPM(ctx)
	if err != nil || len(trusted) == 0 {
		return nil, err
	}
	var faults []error
	for location := range strings.FieldsSeq(strings.ReplaceAll(gpgkey, ",", " ")) {
		keys, err := p.fetchKeys(ctx, location)
		faults = append(faults, err)
		for _, key := range keys {
			for _, held := range trusted[key.primary] {
				if key.signed > held.signed {
					renewals = append(renewals, rpmKey{key, held.name})
				}
			}
		}
	}
	return renewals, errors.Join(faults...)
}

func (p packages) fetchKeys(ctx context.Context, location string) ([]signingKey, error) {
	release, architecture := value.Str(p.env.Grains.At("osmajorrelease")), value.Str(p.env.Grains.At("cpuarch"))
	if p.manager == manager(zypper{}) {
		release = value.Str(p.env.Grains.At("osrelease"))
	}
	location = os.Expand(location, func(name string) string {
		return cmp.Or(map[string]string{"releasever": release, "basearch": architecture, "arch": architecture}[name], "$"+name)
	})
	text, err := fetch.Text(ctx, p.env, fetch.Unverified(location))
	if err != nil {
		return nil, err
	}
	return splitKeys(text)
}

// renewRPMKeys puts each renewal in the place of the older copy, which rpm before version 6 would keep.
func renewRPMKeys(ctx context.Context, renewals []rpmKey) error {
	folder, err := os.MkdirTemp("", "orch-rpm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	file := filepath.Join(folder, "key.asc")
	for _, renewal := range renewals {
		if err := os.WriteFile(file, []byte(renewal.armor()), 0o600); err != nil {
			return err
		}
		// The first is a trial in an empty database, so that a key which rpm refuses costs nothing.
		for _, argv := range [][]string{
			{"rpm", "--dbpath", filepath.Join(folder, "trial"), "--import", file},
			{"rpm", "--erase", "--allmatches", renewal.name},
			{"rpm", "--import", file},
		} {
			if _, err := run(ctx, argv...); err != nil {
				return fmt.Errorf("renewing %s: %w", renewal.name, err)
			}
		}
	}
	return nil
}
