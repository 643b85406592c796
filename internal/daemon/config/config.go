// Package config makes every flag also an ORCH_* variable and a key in a YAML file.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
)

// FileFlag names the flag that says where the file is.
const FileFlag = "config"

// TakesYAML is the annotation of a flag whose values are YAML, so that in the file they need no quotes.
const TakesYAML = "takes-yaml"

// Variable returns the environment variable of a flag.
func Variable(flag string) string {
	return "ORCH_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Load fills in each flag that was not given, from its variable or else from the
// file. The file is defaultFile, which need not exist, unless FileFlag names another.
func Load(flags *pflag.FlagSet, defaultFile func() string) error {
	file := &verbatim{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"help", "version", FileFlag}, flag.Name) {
			file.names = append(file.names, flag.Name)
		}
	})
	settings := viper.NewWithOptions(viper.WithDecoderRegistry(file))
	for _, name := range append(file.names, FileFlag) {
		settings.MustBindEnv(name, Variable(name))
	}
	// The default file's place may depend on other settings, so the variables come first.
	if err := fill(flags, append(file.names, FileFlag), settings); err != nil {
		return err
	}
	named := flags.Lookup(FileFlag).Value.String()
	file.path = cmp.Or(named, defaultFile())
	data, err := os.ReadFile(file.path)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(file.path); err == nil {
			return fmt.Errorf("%s is a link to %s, which is not there; fix the link or delete it", file.path, target)
		}
		return nil
	} else if err != nil {
		return err
	}
	settings.SetConfigType("yaml")
	if err := settings.ReadConfig(bytes.NewReader(data)); err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}
	return fill(flags, file.names, settings)
}

// fill gives each of these flags that has no value yet the one that settings has for it.
func fill(flags *pflag.FlagSet, names []string, settings *viper.Viper) error {
	for _, name := range names {
		flag := flags.Lookup(name)
		if flag.Changed {
			continue
		}
		switch given := settings.Get(name).(type) {
		case string:
			if err := flags.Set(name, given); err != nil {
				return fmt.Errorf("%s: %w", Variable(name), err)
			}
		case written:
			if err := set(flag, given.node); err != nil {
				return given.at.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// written is a setting as it stands in the file.
type written struct {
	at   source.Position
	node *yaml.Node
}

// verbatim decodes the file for viper, whose own codec would read the ID 007 as a number and put a node group's name in lower case.
type verbatim struct {
	path  string
	names []string
}

func (v *verbatim) Decoder(string) (viper.Decoder, error) { return v, nil }

func (v *verbatim) Decode(data []byte, settings map[string]any) error {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		if line := source.InvalidLine(string(data)); line > 0 {
			return source.Position{File: v.path, Line: line}.Errorf("%s", source.NotUTF8)
		}
		return fmt.Errorf("%s: %w", v.path, err)
	} else if len(document.Content) == 0 || isNull(document.Content[0]) {
		return nil
	} else if document.Content[0].Kind != yaml.MappingNode {
		return fmt.Errorf("%s: want lines of `key: value`, with the flags' names as keys", v.path)
	}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		at, name := source.Position{File: v.path, Line: pair[0].Line}, strings.ReplaceAll(pair[0].Value, "_", "-")
		switch _, seen := settings[name]; {
		case !slices.Contains(v.names, name):
			return at.Errorf("there is no setting %q%s", pair[0].Value, cmp.Or(suggest.Hint(name, v.names), "; --help lists them"))
		case seen:
			return at.Errorf("%s is set twice", name)
		case isNull(pair[1]):
			settings[name] = nil
		default:
			settings[name] = written{at, pair[1]}
		}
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
	if node.Kind == yaml.SequenceNode && flag.Annotations[TakesYAML] != nil {
		return setEntries(list, node)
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

func setEntries(list pflag.SliceValue, node *yaml.Node) error {
	entries := make([]string, len(node.Content))
	for i, item := range node.Content {
		text, err := yaml.Marshal(item)
		if err != nil {
			return err
		}
		entries[i] = cmp.Or(item.Value, string(text))
	}
	return list.Replace(entries)
}
