package helm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/fetch"
	"orch/minion/internal/process"
	"orch/minion/internal/userinfo"
)

// valueFiles holds what is kept off helm's command line, since any text may be a password.
type valueFiles struct {
	paths []string
	err   error
}

// add returns the path of a new file with text. A failure is kept in err.
func (f *valueFiles) add(text string) string {
	path, err := process.TempFile("", text)
	f.paths, f.err = append(f.paths, path), errors.Join(f.err, err)
	return path
}

func (f *valueFiles) remove() {
	for _, path := range f.paths {
		os.Remove(path)
	}
}

// setting is one KEY=VALUE as helm reads it after --set.
type setting struct {
	key, value string
	// isText keeps a value such as 1 or true from being read as anything else.
	isText bool
}

// settings returns them in the order in which helm heeds them, and only the last for a key.
func (a presentArgs) settings() (all []setting, _ error) {
	for i, entries := range [][]string{append(a.flag("set"), a.Set...), a.flag("set-string")} {
		for _, written := range splitAt(',', strings.Join(entries, ",")) {
			key := splitAt('=', written)[0]
			if written == "" {
				continue
			} else if key == written {
				return nil, errors.New(`an entry of set is not KEY=VALUE; write a comma in a value as \,`)
			}
			all = slices.DeleteFunc(all, func(s setting) bool { return s.key == key })
			all = append(all, setting{key, written[len(key)+1:], i == 1})
		}
	}
	return all, nil
}

// valueFlags returns the flags that give a release its values. Only keys, whole numbers, booleans and null stand in them.
func (a presentArgs) valueFlags(ctx context.Context, env *function.Env, files *valueFiles) (flags []string, _ error) {
	for _, location := range append(a.flag("values"), a.Values...) {
		if _, login := userinfo.Cut(env.Secrets, location); login != nil {
			text, err := fetch.Text(ctx, env, fetch.Unverified(location))
			if err != nil {
				return nil, err
			}
			location = files.add(text)
		}
		flags = append(flags, "--values="+location)
	}
	settings, err := a.settings()
	for _, s := range settings {
		// shown returns what stands for a value after --set. Helm reads --set-file later, which then fills in a text.
		shown := func(key, text string) string {
			if text == "" || !s.isText && isTyped(text) && !env.Secrets.Holds(text) {
				return text
			}
			flags = append(flags, "--set-file="+key+"="+files.add(strings.NewReplacer(`\\`, `\`, `\`, "").Replace(text)))
			return ""
		}
		var placeholder string
		if strings.HasPrefix(s.value, "{") && strings.HasSuffix(s.value, "}") {
			items := splitAt(',', s.value[1:len(s.value)-1])
			for i, item := range items {
				items[i] = shown(fmt.Sprintf("%s[%d]", s.key, i), item)
			}
			placeholder = "{" + strings.Join(items, ",") + "}"
		} else {
			placeholder = shown(s.key, s.value)
		}
		flags = append(flags, "--set="+s.key+"="+placeholder)
	}
	for _, written := range a.flag("set-literal") {
		key, text, _ := strings.Cut(written, "=")
		flags = append(flags, "--set-file="+key+"="+files.add(text))
	}
	return flags, errors.Join(err, files.err)
}

// isTyped reports whether --set makes something other than text of a value.
func isTyped(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil && text[0] != '0' || slices.Contains([]string{"0", "true", "false", "null"}, strings.ToLower(text))
}

// splitAt cuts at each separator that is not escaped, and at no comma in a list.
func splitAt(separator byte, text string) (parts []string) {
	start, inList := 0, false
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] == separator && !inList:
			parts, start = append(parts, text[start:i]), i+1
		case strings.HasPrefix(text[i:], "={"):
			inList = true
		case text[i] == '}':
			inList = false
		}
	}
	return append(parts, text[start:])
}
