// Package config makes every flag also an ORCH_* variable and a key in a YAML file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
)

// FileFlag names the flag that says where the file is.
const FileFlag = "config"

// Variable returns the environment variable of a flag.
func Variable(flag string) string {
	return "ORCH_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Load fills in each flag that was not given, from its variable or else from the
// file. The file is defaultFile, which need not exist, unless FileFlag names another.
func Load(flags *pflag.FlagSet, defaultFile func() string) error {
	var names []string
	var failure error
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name == "help" || flag.Name == "version" {
			return
		}
		names = append(names, flag.Name)
		if text := os.Getenv(Variable(flag.Name)); text != "" && !flag.Changed {
			if err := flags.Set(flag.Name, text); err != nil {
				failure = fmt.Errorf("%s: %w", Variable(flag.Name), err)
			}
		}
	})
	if failure != nil {
		return failure
	}
	named := flags.Lookup(FileFlag).Value.String()
	path := cmp.Or(named, defaultFile())
	data, err := os.ReadFile(path)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(path); err == nil {
			return fmt.Errorf("%s is a link to %s, which is not there; fix the link or delete it", path, target)
		}
		return nil
	} else if err != nil {
		return err
	}
	return apply(flags, names, path, data)
}

// apply reads the file as nodes, so that a value such as the ID 007 reaches its flag as it was written.
func apply(flags *pflag.FlagSet, names []string, path string, data []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		if line := source.InvalidLine(string(data)); line > 0 {
			return source.Position{File: path, Line: line}.Errorf("%s", source.NotUTF8)
		}
		return fmt.Errorf("%s: %w", path, err)
	} else if len(document.Content) == 0 || isNull(document.Content[0]) {
		return nil
	} else if document.Content[0].Kind != yaml.MappingNode {
		return fmt.Errorf("%s: want lines of `key: value`, with the flags' names as keys", path)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		at, name := source.Position{File: path, Line: pair[0].Line}, strings.ReplaceAll(pair[0].Value, "_", "-")
		switch flag := flags.Lookup(name); {
		case name == FileFlag || !slices.Contains(names, name):
			return at.Errorf("there is no setting %q%s", pair[0].Value, cmp.Or(suggest.Hint(name, names), "; --help lists them"))
		case seen[name]:
			return at.Errorf("%s is set twice", name)
		case !flag.Changed && !isNull(pair[1]):
			if err := set(flag, pair[1]); err != nil {
				return at.Errorf("%s: %w", name, err)
			}
		}
		seen[name] = true
	}
	return nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func set(flag *pflag.Flag, node *yaml.Node) error {
	flag.Changed = true
	var text string
	if node.Decode(&text) == nil {
		return flag.Value.Set(text)
	}
	list, takesList := flag.Value.(pflag.SliceValue)
	if !takesList {
		return errors.New("want one value")
	}
	var words []string
	if node.Decode(&words) == nil {
		return list.Replace(words)
	}
	var named map[string]string
	if node.Decode(&named) != nil {
		return errors.New("want a list of values")
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		words = append(words, name+"="+named[name])
	}
	return list.Replace(words)
}
