package lint

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"orch/internal/salt/sls"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

// checkTop checks the top file. It returns its entries, with only the names that
// exist, and the paths of the files that are part of it.
func (l *linter) checkTop() ([]sls.TopEntry, map[string]bool) {
	env := l.env()
	// Node groups are the master's, so any that is named is taken to exist.
	env.Groups = target.Groups{}
	for _, word := range regexp.MustCompile(`[\w.-]+`).FindAllString(l.tree.text(topFile), -1) {
		env.Groups[word] = "L@" + word
	}
	entries, err := sls.ReadTop(l.ctx, env)
	l.judge(Error, err)
	if env.Environment != nil {
		entries = slices.DeleteFunc(entries, sls.TopEntry.IsForeign)
	}
	parts := map[string]bool{topFile: true}
	roles, _ := value.Items(env.Grains.At("roles"))
	known := slices.Clone(l.words)
	for _, role := range append(roles, env.ID) {
		known = append(known, value.Str(role))
	}
	for i := range entries {
		entry := &entries[i]
		parts[entry.Position.File] = true
		if err := entry.Target.CheckWords(known); err != nil {
			reason := strings.Replace(err.Error()+".", "?.", "?", 1)
			l.judge(Warning, entry.Position.Errorf("%s If it is one, name it with --known", reason))
		}
		entry.Names = slices.DeleteFunc(entry.Names, func(name sls.TopName) bool {
			_, err := sls.Find(env, name.Name)
			if err != nil && !entry.IgnoreMissing {
				l.judge(Error, name.Position.Errorf("%w", err))
			}
			return err != nil
		})
	}
	return entries, parts
}

// highstates returns, for each entry of a top file, its names after those that every node gets.
func highstates(entries []sls.TopEntry) [][]string {
	var everywhere []string
	var each [][]string
	for _, entry := range entries {
		var names []string
		for _, name := range entry.Names {
			names = append(names, name.Name)
		}
		if each = append(each, names); entry.Target.String() == "*" {
			everywhere = append(everywhere, names...)
		}
	}
	for i, names := range each {
		each[i] = slices.Concat(everywhere, names)
	}
	return each
}

// checkPillar checks every file of a pillar tree, and returns the stand-in node's pillar.
func (l *linter) checkPillar() *value.Dict {
	l.node.Vault, l.node.InPillar = noVault{}, true
	// First, so that its secrets are known and masked.
	pillar, err := sls.Pillar(l.ctx, l.env(), sls.PillarOptions{})
	_, tops := l.checkTop()
	borrowed := l.tree.borrowed(l.tree.own, `\{%-?\s*(?:import|include|from)`)
	for _, file := range l.tree.own {
		if l.checkSyntax(file) && !tops[file] && !borrowed[file] {
			warnings, err := sls.InspectData(l.ctx, l.env(), sls.NameOf(file), file)
			l.judge(Error, err)
			l.add(Warning, errors.Join(warnings...))
		}
	}
	for _, err := range sls.Errors(err) {
		// checkTop has reported what is wrong with the lines of a top file, but not that there is none.
		if at := position(err); !tops[at.File] || at.Line == 0 {
			l.judge(Error, err)
		}
	}
	l.checkData()
	return cmp.Or(pillar, value.NewDict())
}
