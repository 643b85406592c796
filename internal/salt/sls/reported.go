package sls

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/jinja"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/standin"
	"orch/internal/salt/value"
)

var (
	plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w-]+([./][\w-]+)*$`) })
	jinjaTag  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)\{[{%](?:'[^']*'|"[^"]*"|.)*?(?:[}%]\}|$)`)
	})
)

// CheckReportedName refuses an SLS name with which a node could pick any file. It may only fill in a word of the author's name.
func CheckReportedName(data *reported.Set, name string) error { return checkName(data, name, file{}) }

func checkName(data *reported.Set, name string, from file) error {
	shadow, isReported := data.Shadow(name)
	if !isReported {
		return nil
	}
	words, allowed := standin.Gaps(name, shadow)
	for _, word := range words {
		allowed = allowed && plainName().MatchString(word)
	}
	whole, _ := absolute(shadow, from)
	if !allowed || strings.Trim(strings.Join(standin.Around(whole), ""), "./") == "" {
		return fmt.Errorf("what a node reported cannot choose the SLS %.80q; it may be a plain word in a name such as os.{{ grains.os }}", name)
	}
	return nil
}

// checkKeywords refuses a file in which a node's data is one of the keywords, or chooses what is included.
func (t *tree) checkKeywords(f file, body *value.Dict, at location) error {
	data := t.env.Reported
	for m, at := range at.members(body) {
		if data.Has(m.key) && (m.key == "include" || m.key == "extend" || m.key == "exclude") {
			return at.errorf("what a node reported cannot be the key %s", m.key)
		}
		entries, _ := value.Items(m.value)
		for i := 0; i < len(entries) && m.key == "include"; i++ {
			names := []any{entries[i]}
			if entry, hasOptions := sole(entries[i]); hasOptions {
				names = []any{entry.key, entry.value}
			}
			for _, name := range names {
				text, _ := name.(string)
				if err := checkName(data, text, f); err != nil {
					return at.child(i).errorf("%w", err)
				}
			}
		}
	}
	return nil
}

// checkArgumentName refuses the name of a function or an argument that a node has chosen.
func (c *compiler) checkArgumentName(name any, at location) {
	if c.tree.env.Reported.Has(name) {
		c.fail(at, "what a node reported cannot be the name of a function or an argument, here %.80q; write the name outright", name)
	}
}

// checkTemplate refuses a state that would run a node's data as Jinja.
func (c *compiler) checkTemplate(chunk *Chunk) {
	data := c.tree.env.Reported
	if !data.Any() || !value.Truthy(chunk.Args.At("template")) {
		return
	}
	for _, a := range chunk.arguments {
		if a.key == "context" || a.key == "defaults" {
			continue
		}
		texts := value.Texts(a.value)
		if a.key == "contents_pillar" {
			delimiter, _ := chunk.Args.At("contents_delimiter").(string)
			for _, key := range value.Texts(a.value) {
				found, _ := value.Lookup(c.tree.env.Pillar, key, cmp.Or(delimiter, ":"))
				texts = append(texts, value.Texts(found)...)
			}
		}
		for _, text := range texts {
			if wouldRun(data, text) {
				c.fail(a.at, "what a node reported would be run as a template in %s; hand it over in context", a.key)
			}
		}
	}
}

// wouldRun reports whether Jinja would run some of a node's data in text: because that opens a tag, or stands in one.
func wouldRun(data *reported.Set, text string) bool {
	shadow, isReported := data.Shadow(text)
	if !isReported {
		return false
	}
	return tags(text) > tags(shadow) || standin.In(strings.Join(jinjaTag().FindAllString(shadow, -1), ""))
}

// checkCall refuses a template's call whose function a node has chosen, or a keyword of one that acts.
func checkCall(data *reported.Set, name string, keywords *value.Dict) error {
	if data.IsAll(name) || data.Any() && workOf(name) == jinja.Acts && slices.ContainsFunc(keywords.Keys(), data.IsAll) {
		return fmt.Errorf("%.80s: what a node reported cannot be the name of a function or an argument; write the name outright", name)
	}
	return nil
}

func tags(text string) int {
	return strings.Count(text, "{{") + strings.Count(text, "{%") + strings.Count(text, "{#")
}
