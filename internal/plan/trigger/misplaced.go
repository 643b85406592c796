package trigger

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"orch/internal/salt/source"
)

func isRead(file string) bool {
	hidden := strings.HasPrefix(path.Base(file), ".")
	return path.Dir(file) == Dir && !hidden && slices.Contains([]string{".yaml", ".yml", ".conf"}, path.Ext(file))
}

// eachText visits the small files under dir that are wanted. What cannot be read is reported by those who need it.
func eachText(tree fs.FS, dir string, wanted func(file string) bool, visit func(file, text string)) {
	_ = fs.WalkDir(tree, dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !wanted(file) {
			return nil //nolint:nilerr // see above
		}
		if info, err := fs.Stat(tree, file); err == nil && info.Mode().IsRegular() && info.Size() <= maxFile {
			data, _ := fs.ReadFile(tree, file)
			visit(file, source.Text(data))
		}
		return nil
	})
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// Misplaced names the files that hold rules or schedules, and that are not read because of their name or folder.
func Misplaced(tree fs.FS) (faults []error) {
	nearby := regexp.MustCompile(`(?i)^(?:_?events?|_reactors?|_schedules?)(?:\.(?:ya?ml|conf))?$|^_events\.|^(?:reactor|schedules?)\.(?:ya?ml|conf)$`)
	// An ID of that name has a function under it, and a section has a list of tags or entries with functions.
	section := regexp.MustCompile(`(?m)^["']?(?:reactor["']?:\s*[-\[#]|schedule["']?:(?s:.*)\bfunction["']?:)`)
	setAside := []string{".disabled", ".off", ".bak", ".old", ".orig", ".example", ".sample", ".dist", ".md"}
	wanted := func(file string) bool { return !isRead(file) && !slices.Contains(setAside, path.Ext(file)) }
	top, _ := fs.ReadDir(tree, ".") // Read reports that
	for _, entry := range top {
		if !nearby.MatchString(entry.Name()) {
			continue
		}
		eachText(tree, entry.Name(), wanted, func(file, text string) {
			if at := section.FindStringIndex(text); at != nil {
				faults = append(faults, source.At(file, text, lineAt(text, at[0])).Errorf(
					"this is not read; rules and schedules are in the *.yaml and *.conf files directly in %s. Move it there, or end its name in .disabled", Dir))
			}
		})
	}
	return faults
}

// InPillar names those of the keys that stand at the top of a pillar file, where only Salt acts on them.
// One that the states read is taken to be theirs.
func InPillar(pillar, states fs.FS, keys ...string) (faults []error) {
	instead := map[string]string{
		"schedule": "move it to " + Dir + "/schedule.yaml in the state tree, and give each entry a tgt",
		"reactor":  "move it to " + Dir + "/reactor.yaml in the state tree",
		"beacons":  "have a state write it to the minion's beacons.yaml",
	}
	for _, key := range keys {
		section := regexp.MustCompile(`(?m)^["']?` + key + `["']?:.*(?:\n(?:[\s#{-].*)?)*`)
		var found []error
		eachText(pillar, ".", hasEnding(".sls"), func(file, text string) {
			at := section.FindStringIndex(text)
			if at != nil && (key != "schedule" || strings.Contains(text[at[0]:at[1]], "function")) {
				found = append(found, source.Position{File: file, Line: lineAt(text, at[0])}.Errorf("the pillar key %s has no effect in orch; %s", key, instead[key]))
			}
		})
		if len(found) > 0 && !readsPillar(states, key) {
			faults = append(faults, found...)
		}
	}
	return faults
}

func hasEnding(endings ...string) func(string) bool {
	return func(file string) bool { return slices.Contains(endings, path.Ext(file)) }
}

func readsPillar(states fs.FS, key string) (reads bool) {
	pattern := `(?:pillar|config)(?:\.get)?[\[\]('":. ]+` + key + `\b`
	mention := regexp.MustCompile(pattern)
	eachText(states, ".", hasEnding(".sls", ".jinja", ".j2", ".yaml", ".yml", ".conf"), func(_, text string) { reads = reads || mention.MatchString(text) })
	return reads
}
