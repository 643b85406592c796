package sls

import (
	"path"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// expect tells the tree of the SLS files that are about to be read. What is wrong with a name is reported then.
func (t *tree) expect(names []any, from *file) {
	expecter, is := t.env.Files.(function.Expecter)
	if !is {
		return
	}
	for _, item := range names {
		name, _ := item.(string)
		if from != nil {
			name, _ = absolute(name, *from)
		}
		files, _ := t.find(name)
		for _, f := range files {
			expecter.Expect(f.path)
		}
	}
}

// ExpectSources tells env.Files of the salt:// sources of the chosen chunks.
func (p *Program) ExpectSources(env *function.Env, chosen []int) {
	expecter, is := env.Files.(function.Expecter)
	if !is {
		return
	}
	for _, index := range chosen {
		args := p.Chunks[index].Args
		// Such a state reads only some of a folder.
		if args.At("include_pat") != nil || args.At("exclude_pat") != nil || args.At("maxdepth") != nil {
			continue
		}
		sources, isList := value.Items(args.At("source"))
		if !isList {
			sources = []any{args.At("source")}
		}
		for _, source := range sources {
			location, _ := source.(string)
			if name, inTree := strings.CutPrefix(location, "salt://"); inTree {
				name, _, _ = strings.Cut(name, "?")
				expecter.Expect(path.Clean(strings.TrimLeft(name, "/")))
			}
		}
	}
}
