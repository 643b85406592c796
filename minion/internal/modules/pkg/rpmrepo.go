package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// cutSection finds [id] in a .repo file. Blank lines and comments at its end are left to what follows.
// The lines are those of [lines.Plain].
func cutSection(text, id string) (before, section, after []string) {
	all := slices.Collect(strings.Lines(lines.Plain(text)))
	start := slices.IndexFunc(all, func(line string) bool { return strings.TrimSpace(line) == "["+id+"]" })
	if start < 0 {
		return all, nil, nil
	}
	end := start + 1
	for at := end; at < len(all) && all[at][0] != '['; at++ {
		if line := strings.TrimSpace(all[at]); line != "" && line[0] != '#' && line[0] != ';' {
			end = at + 1
		}
	}
	return all[:start], slices.Clone(all[start:end]), all[end:]
}

func withoutSection(text, id string) string {
	before, _, after := cutSection(text, id)
	return lines.Restore(text, strings.Join(slices.Concat(before, after), ""))
}

// setSetting gives a section a setting, and returns what it was before, or nil.
func setSetting(section []string, key, text string) (_ []string, old any) {
	line := key + "=" + text + "\n"
	for start, first := range section {
		name, present, _ := strings.Cut(first, "=")
		if strings.TrimRight(name, " \t") != key {
			continue
		}
		end := start + 1
		for ; end < len(section) && strings.ContainsAny(section[end][:1], " \t"); end++ {
			present += section[end]
		}
		if present = settingText(present); present == text {
			return section, present
		}
		return slices.Replace(section, start, end, line), present
	}
	return append(section, line), nil
}

// settingText is a value on one line, with booleans as 1 and 0.
func settingText(v any) string {
	text := value.Str(v)
	if items, isList := value.Items(v); isList {
		text = ""
		for _, item := range items {
			text += " " + value.Str(item)
		}
	}
	switch text = strings.Join(strings.Fields(text), " "); strings.ToLower(text) {
	case "true", "yes":
		return "1"
	case "false", "no":
		return "0"
	}
	return text
}

func (p packages) rpmSettings(args repoArgs) *value.Dict {
	settings := value.NewDict("name", cmp.Or(args.HumanName, args.Name), "enabled", args.enabled())
	if len(args.KeyURL) > 0 {
		settings.Set("gpgkey", value.ListOf(args.KeyURL))
	}
	if p.manager == manager(zypper{}) && args.Refresh != nil {
		settings.Set("autorefresh", *args.Refresh)
	}
	spellings := map[string]string{"url": "baseurl", "cache": "keeppackages"}
	for key, v := range args.Settings.All() {
		if v != nil {
			settings.Set(cmp.Or(spellings[value.Str(key)], value.Str(key)), v)
		}
	}
	return settings
}

// findSection returns the file that has [id], or else fallback, and its text.
func findSection(files []string, id, fallback string) (file, text string, err error) {
	for _, file = range append(files, fallback) {
		text, err = disk.Read(file)
		if _, section, _ := cutSection(text, id); err != nil || section != nil {
			break
		}
	}
	return file, text, err
}

func (p packages) rpmRepo(ctx context.Context, args repoArgs) (state.Change, error) {
	if strings.ContainsAny(args.Name, "/[] \n") {
		return state.Change{}, fmt.Errorf("%q is not a repository's ID; put its address in baseurl and its title in humanname", args.Name)
	}
	if args.KeyText != "" || len(args.KeyIDs) > 0 {
		return state.Change{}, errors.New("key_text and keyid are for apt; give the key's address in gpgkey")
	}
	folder := filepath.Dir(p.repositories()[0])
	file, text, err := findSection(filesMatching(p.repositories()...), args.Name, cmp.Or(args.File, filepath.Join(folder, args.Name+".repo")))
	if err != nil {
		return state.Change{}, err
	}
	before, section, after := cutSection(endLine(text), args.Name)
	isNew, changes, settings := section == nil, value.NewDict(), p.rpmSettings(args)
	if isNew {
		if !settings.Has("baseurl") && !settings.Has("mirrorlist") && !settings.Has("metalink") {
			return state.Change{}, fmt.Errorf("the new repository %s needs baseurl, mirrorlist or metalink", args.Name)
		}
		section = []string{"[" + args.Name + "]\n"}
		for _, comment := range args.Comments {
			section = append(section, "# "+settingText(comment)+"\n")
		}
	} else if args.HumanName == "" {
		settings.Delete("name")
	}
	for key, v := range settings.All() {
		var old any
		if section, old = setSetting(section, value.Str(key), settingText(v)); old != settingText(v) {
			changes.Set(key, oldAndNew(old, settingText(v)))
		}
	}
	if isNew {
		changes = value.NewDict("repo", args.Name)
	}
	if args.CleanFile && file == args.File {
		before, after = nil, nil
	}
	var importKey func(context.Context) error
	if args.GPGAutoImport && args.enabled() && p.manager == manager(zypper{}) {
		importKey = func(ctx context.Context) error {
			_, err := run(ctx, "zypper", "--non-interactive", "--gpg-auto-import-keys", "refresh", "--", args.Name)
			return err
		}
	}
	edits := rewrites{file: lines.Restore(text, strings.Join(slices.Concat(before, section, after), ""))}
	change := state.Change{Summary: "configure the repository " + args.Name, Changes: changes}
	var renewals []rpmKey
	if args.enabled() && settings.Has("gpgkey") {
		// Only dnf may be able to reach the address, as through its own proxy.
		if renewals, err = p.rpmRenewals(ctx, settingText(settings.At("gpgkey"))); err != nil {
			change.Warnings = append(change.Warnings, fmt.Sprintf("%v: %v", errNotRenewed, err))
		}
	}
	if len(renewals) == 0 {
		return p.configure(args.Name, change, edits, importKey), nil
	}
	changes.Set("key", renewals[0].name)
	change = p.configure(args.Name, change, edits, importKey)
	change.Undo = append(change.Undo, undo.Lost("a key that rpm has renewed is not kept"))
	configure := change.Apply
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		if err := renewRPMKeys(ctx, renewals); err != nil {
			return err
		}
		return configure(ctx, done)
	}
	return change, nil
}
