package user

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/value"
	"orch/minion/internal/account"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
)

// groups are the groups that a state names, looked up.
type groups struct {
	primary        *account.Group // nil if none is named, or under test if it is not there yet
	others         []string
	namesakeExists bool
}

// resolveGroups lets a group be missing under test, since an earlier state may add it.
func resolveGroups(ctx context.Context, args presentArgs, isNew, test bool) (wanted groups, err error) {
	find := func(key string, required bool) *account.Group {
		found, failure := account.FindGroup(ctx, key)
		if found == nil && failure == nil && required && !test {
			failure = fmt.Errorf("there is no group %s for the user %s; add it with group.present", key, args.Name)
		}
		err = cmp.Or(err, failure)
		return found
	}
	// To learn that a group is missing takes a program, and only useradd needs to know.
	wanted.namesakeExists = isNew && find(args.Name, false) != nil
	if args.GID != "" {
		wanted.primary = find(args.GID, true)
	}
	for i, key := range slices.Concat(args.Groups, args.OptionalGroups) {
		if found := find(key, i < len(args.Groups)); found != nil {
			wanted.others = append(wanted.others, found.Name)
		} else if i < len(args.Groups) {
			wanted.others = append(wanted.others, key)
		}
	}
	return wanted, err
}

// differences is what a user lacks.
type differences struct {
	changes  *value.Dict
	commands []process.Command
	// makeHome, if set, is the user as it will be, whose home is missing.
	makeHome *account.User
}

func (d *differences) apply(ctx context.Context) error {
	for _, command := range d.commands {
		if _, err := command.Output(ctx); err != nil {
			return err
		}
	}
	if d.makeHome == nil {
		return nil
	}
	mode := disk.Mode(0o755)
	if err := disk.MakeDirs(filepath.Dir(d.makeHome.Home), disk.Perms{Mode: &mode}); err != nil {
		return err
	}
	return disk.MakeDirs(d.makeHome.Home, disk.Perms{UID: &d.makeHome.UID, GID: &d.makeHome.GID, Mode: &mode})
}

func compare(ctx context.Context, args presentArgs, wanted groups, found *account.User) (*differences, error) {
	d, next := &differences{changes: value.NewDict()}, *found
	var flags []string
	set := func(key string, v any, arguments ...string) {
		d.changes.Set(key, v)
		flags = append(flags, arguments...)
	}
	if args.UID != nil && *args.UID != found.UID {
		if !args.AllowUIDChange {
			return nil, fmt.Errorf("%s has the ID %d, not %d; set allow_uid_change to change it, and then fix the owner of its files", found.Name, found.UID, *args.UID)
		}
		next.UID = *args.UID
		if set("uid", next.UID, "--uid", strconv.Itoa(next.UID)); !args.Unique {
			flags = append(flags, "--non-unique")
		}
	}
	if args.GID != "" && (wanted.primary == nil || wanted.primary.GID != found.GID) {
		if !args.AllowGIDChange {
			return nil, fmt.Errorf("the primary group of %s is %d, not %s; set allow_gid_change to change it", found.Name, found.GID, args.GID)
		}
		if set("gid", args.GID, "--gid", args.GID); wanted.primary != nil {
			next.GID = wanted.primary.GID
			d.changes.Set("gid", next.GID)
		}
	}
	if memberships, differ, err := compareGroups(ctx, args, wanted, &next); err != nil {
		return nil, err
	} else if differ {
		set("groups", value.ListOf(memberships), "--groups", strings.Join(memberships, ","))
	}
	if args.Home != "" && filepath.Clean(args.Home) != filepath.Clean(found.Home) {
		next.Home = args.Home
		set("home", args.Home, "--home", args.Home)
	}
	if _, err := os.Stat(next.Home); args.CreateHome && filepath.IsAbs(next.Home) && os.IsNotExist(err) {
		d.makeHome = &next
		set("home", next.Home)
	}
	if args.Shell != "" && args.Shell != found.Shell {
		set("shell", args.Shell, "--shell", args.Shell)
	}
	if gecos, err := args.gecos(found.Gecos, d.changes); err != nil {
		return nil, err
	} else if gecos != found.Gecos {
		flags = append(flags, "--comment", gecos)
	}
	if len(flags) > 0 {
		d.commands = append(d.commands, process.Command{Argv: slices.Concat([]string{"usermod"}, flags, []string{found.Name})})
	}
	return d, d.compareShadow(ctx, found.Name, args.shadowArgs)
}

// compareGroups returns the groups that should list the user. Whether the primary one does makes no difference.
func compareGroups(ctx context.Context, args presentArgs, wanted groups, u *account.User) (memberships []string, differ bool, err error) {
	current, err := account.LocalGroupsOf(u.Name)
	if err != nil {
		return nil, false, err
	}
	memberships = slices.Clone(wanted.others)
	if args.Groups == nil || !args.RemoveGroups {
		memberships = append(memberships, current...)
	}
	slices.Sort(memberships)
	memberships = slices.Compact(memberships)
	primary, err := account.FindGroup(ctx, strconv.Itoa(u.GID))
	besidesPrimary := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return primary != nil && name == primary.Name })
	}
	return memberships, !slices.Equal(besidesPrimary(memberships), besidesPrimary(current)), err
}

func gecosKeys() []string {
	return []string{"fullname", "roomnumber", "workphone", "homephone", "other"}
}

func splitGecos(gecos string) []string {
	fields := make([]string, len(gecosKeys()))
	copy(fields, strings.SplitN(gecos, ",", len(fields)))
	return fields
}

// gecos returns current with the fields that are given, and notes those that differ in changes.
func (a presentArgs) gecos(current string, changes *value.Dict) (string, error) {
	fields, keys, differs := splitGecos(current), gecosKeys(), false
	for i, given := range []*string{a.FullName, a.RoomNumber, a.WorkPhone, a.HomePhone, a.Other} {
		if given == nil || *given == fields[i] {
			continue
		}
		if strings.ContainsAny(*given, ":\n") || keys[i] != "other" && strings.Contains(*given, ",") {
			return "", fmt.Errorf("%s cannot hold a comma, a colon or a newline: %q", keys[i], *given)
		}
		fields[i], differs = *given, true
		changes.Set(keys[i], *given)
	}
	if !differs {
		return current, nil
	}
	return strings.TrimRight(strings.Join(fields, ","), ","), nil
}
