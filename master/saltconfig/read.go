package saltconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// reader reads a master's files in Salt's order.
type reader struct {
	files []string
	// fileOf holds the last file that set each key.
	fileOf map[string]string
}

// readMaster returns the settings in force. A key of an included file replaces the main file's whole.
func (r *reader) readMaster(main string) (*value.Dict, error) {
	settings, err := r.readFile(main)
	if errors.Is(err, fs.ErrNotExist) {
		settings, err = value.NewDict(), nil
	}
	if err != nil {
		return nil, err
	}
	usual, isSet := settings.Get("default_include")
	if !isSet {
		usual = "master.d/*.conf"
	}
	for _, patterns := range []any{usual, settings.At("include")} {
		included, err := r.readIncluded(patterns, []string{main})
		if err != nil {
			return nil, err
		}
		settings.Update(included)
	}
	if len(r.files) == 0 {
		return nil, fmt.Errorf("there is no %s, and no master.d/*.conf beside it; name the folder of a Salt master's settings, such as /etc/salt", main)
	}
	settings.Delete("include")
	settings.Delete("default_include")
	return settings, nil
}

// readIncluded merges files at every depth, lists too. from holds the files that led here.
func (r *reader) readIncluded(patterns any, from []string) (*value.Dict, error) {
	merged := value.NewDict()
	for _, pattern := range texts(patterns) {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(from[len(from)-1]), pattern)
		}
		// Glob takes a folder that it cannot read for an empty one.
		if _, err := os.ReadDir(filepath.Dir(pattern)); errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		files, err := filepath.Glob(pattern)
		if err != nil {
			return nil, fmt.Errorf("include %s: %w", pattern, err)
		}
		for _, file := range files {
			if slices.Contains(from, file) {
				return nil, fmt.Errorf("%s includes itself", file)
			}
			settings, err := r.readFile(file)
			if err != nil {
				return nil, err
			}
			nested, err := r.readIncluded(settings.At("include"), append(slices.Clip(from), file))
			if err != nil {
				return nil, err
			}
			settings.Update(nested)
			value.Merge(merged, settings, true)
		}
	}
	return merged, nil
}

func (r *reader) readFile(file string) (*value.Dict, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	loaded, err := saltyaml.Load(source.Text(data))
	if fault, located := errors.AsType[*saltyaml.Error](err); located {
		return nil, source.Position{File: file, Line: fault.Line}.Errorf("%s", fault.Message)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	settings, isDict := loaded.(*value.Dict)
	if !isDict && loaded != nil {
		return nil, fmt.Errorf("%s: want lines of `key: value`", file)
	}
	r.files = append(r.files, file)
	for key := range settings.All() {
		r.fileOf[value.Str(key)] = file
	}
	return settings.Clone(), nil
}

// items returns a list's, or one value as a list of one.
func items(v any) []any {
	if list, isList := value.Items(v); isList || v == nil {
		return list
	}
	return []any{v}
}

func texts(v any) (all []string) {
	for _, item := range items(v) {
		all = append(all, text(item))
	}
	return all
}

// text is value.Str, but for None.
func text(v any) string {
	if v == nil {
		return ""
	}
	return value.Str(v)
}

// options returns a dict, or Salt's list of dicts with one key each as one.
func options(v any) *value.Dict {
	all := value.NewDict()
	for _, item := range items(v) {
		dict, _ := item.(*value.Dict)
		all.Update(dict)
	}
	return all
}

// named splits an entry that is either a name, or a name with settings under it.
func named(entry any) (name string, settings any) {
	if dict, isDict := entry.(*value.Dict); isDict && dict.Len() > 0 {
		return value.Str(dict.Keys()[0]), dict.At(dict.Keys()[0])
	}
	return text(entry), nil
}
