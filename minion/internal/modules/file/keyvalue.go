package file

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

type keyvalueArgs struct {
	Name      disk.Path   `arg:"name,required" doc:"The file."`
	Key       string      `arg:"key" doc:"The key."`
	Value     any         `arg:"value" doc:"Its value. Quote yes and no: a boolean is written as True or False, unless it replaces one such as yes, on or true."`
	Pairs     *value.Dict `arg:"key_values" doc:"Several keys and their values."`
	Separator string      `arg:"separator" default:"=" doc:"What stands between a key and its value. Blanks around it do not count when looking for the key."`
	ifNotFound
	Count           int    `arg:"count" default:"1" doc:"How many lines of each key are kept; the rest in its section are removed. With -1, all are kept."`
	Uncomment       string `arg:"uncomment" doc:"Comment signs. If the key has too few lines, those that start with these are used."`
	KeyIgnoreCase   bool   `arg:"key_ignore_case" doc:"Case does not count in keys."`
	ValueIgnoreCase bool   `arg:"value_ignore_case" doc:"Case does not count in values."`
	IgnoreIfMissing bool   `arg:"ignore_if_missing" doc:"A missing file is no failure."`
	CreateIfMissing bool   `arg:"create_if_missing" doc:"Create a missing file."`
	ShowChanges     bool   `arg:"show_changes" default:"true" doc:"With false, no diff is shown."`
}

func keyvalue(_ context.Context, env *function.Env, args keyvalueArgs) (state.Change, error) {
	single := args.Key != "" && args.Value != nil
	if single == (args.Pairs.Len() > 0) {
		return state.Change{}, errors.New("give either key and value, or key_values")
	}
	if single {
		args.Pairs = value.NewDict(args.Key, args.Value)
	}
	if _, err := os.Stat(string(args.Name)); isMissing(err) {
		if !args.CreateIfMissing && args.IgnoreIfMissing {
			return state.None("%s is not there", args.Name), nil
		}
		args.Append = true
	}
	return edit{name: args.Name, hide: !args.ShowChanges, create: args.CreateIfMissing}.look(env, args.transform)
}

func (a keyvalueArgs) transform(text string) (string, error) {
	a.Prepend = a.Prepend && !a.Append
	for k, v := range a.Pairs.All() {
		key, wanted := value.Str(k), chomp(value.Str(v))
		if v == nil {
			return "", fmt.Errorf("the key %q has no value; write '' for an empty one", key)
		}
		if strings.TrimSpace(key) == "" || a.Separator == "" || strings.ContainsAny(key+a.Separator+wanted, "\r\n") {
			return "", fmt.Errorf("the key %q, the separator and the value do not make one line", key)
		}
		edited, found := a.set(text, strings.TrimSpace(key), v)
		if text = edited; found || a.Count == 0 {
			continue
		}
		var err error
		if text, err = a.add(text, key+a.Separator+wanted+"\n"); err != nil {
			return "", err
		}
	}
	return text, nil
}

// pair is a line that sets the key, or would if it were no comment.
type pair struct {
	at                 int
	indent, key, value string
	commented          bool
	// depth is how far into the line the key starts.
	depth int
}

func same(a, b string, ignoreCase bool) bool { return a == b || ignoreCase && strings.EqualFold(a, b) }

// valueAfter returns what follows key and the separator in line.
func (a keyvalueArgs) valueAfter(line, key string) (string, bool) {
	if len(line) < len(key) || !same(line[:len(key)], key, a.KeyIgnoreCase) {
		return "", false
	}
	rest := chomp(line[len(key):])
	separator := strings.TrimSpace(a.Separator)
	if separator == "" {
		return strings.TrimSpace(rest), rest == "" || indentOf(rest) != ""
	}
	rest, found := strings.CutPrefix(strings.TrimSpace(rest), separator)
	return strings.TrimSpace(rest), found
}

// pairs returns the lines of key. When some are to be kept, those that are indented further than another
// belong to some block, and are left alone.
func (a keyvalueArgs) pairs(lines []string, key string) (active, commented []pair) {
	least := math.MaxInt
	for i, line := range lines {
		indent := indentOf(line)
		uncommented := strings.TrimLeft(line, a.Uncomment+" \t")
		if current, found := a.valueAfter(line[len(indent):], key); found {
			active = append(active, pair{i, indent, line[len(indent):][:len(key)], current, false, len(indent)})
			least = min(least, len(indent))
		} else if current, found := a.valueAfter(uncommented, key); found {
			commented = append(commented, pair{i, indent, uncommented[:len(key)], current, true, len(line) - len(uncommented)})
		}
	}
	// "#Key x" is a setting that is turned off, where "# Key x" may be a sentence.
	slices.SortStableFunc(commented, func(p, q pair) int { return p.depth - q.depth })
	return slices.DeleteFunc(active, func(p pair) bool { return a.Count > 0 && len(p.indent) > least }), commented
}

// heading matches a line that starts a section, where the same key is another setting.
var heading = regexp.MustCompile(`^\s*(\[.*\]\s*([#;]|$)|(?i:match|host)\s+[^\s=:]|<\w|[^#;\s].*[{:]\s*$)`)

// spelt returns v as text. YAML has made a boolean of yes and off, so that takes the words of the value that it replaces.
func spelt(v any, current string) string {
	if truth, isBool := v.(bool); isBool {
		for _, words := range [][]string{{"yes", "no"}, {"on", "off"}, {"true", "false"}} {
			if slices.Contains(words, current) {
				return map[bool]string{true: words[0], false: words[1]}[truth]
			}
		}
	}
	return chomp(value.Str(v))
}

// set puts right the lines of one key, and reports whether it has any.
func (a keyvalueArgs) set(text, key string, v any) (edited string, found bool) {
	lines := splitLines(text)
	active, commented := a.pairs(lines, key)
	left := a.Count
	if left < 0 {
		left = max(len(active), 1)
	}
	lastKept := -1
	for _, p := range slices.Concat(active, commented) {
		if left == 0 {
			if !p.commented && (lastKept < 0 || !slices.ContainsFunc(lines[lastKept+1:p.at], heading.MatchString)) {
				lines[p.at] = ""
			}
			continue
		}
		left--
		lastKept = p.at
		wanted := spelt(v, p.value)
		if p.commented || !same(p.value, strings.TrimSpace(wanted), a.ValueIgnoreCase) {
			ending := strings.TrimPrefix(lines[p.at], chomp(lines[p.at]))
			lines[p.at] = p.indent + p.key + a.Separator + wanted + ending
		}
	}
	return strings.Join(lines, ""), len(active)+len(commented) > 0
}
