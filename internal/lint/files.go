package lint

import (
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/internal/salt/tree/encrypted"
	"orch/proto"
)

const topFile = "top.sls"

// files is a tree as the master would serve it.
type files struct {
	fs tree.FS
	// own holds the paths of the operator's SLS files.
	own []string
	// data holds the paths of the operator's YAML files.
	data []string
	all  []string // the paths of all SLS files
	// faults holds what the master would not serve, and why.
	faults  []error
	shipped map[string]bool
	texts   map[string]string
}

func readTree(shipped fs.FS, ignore tree.Ignore, own ...fs.FS) (*files, error) {
	listing, err := tree.Walker{Ignore: ignore}.Walk(own...)
	if err != nil {
		return nil, err
	}
	sources := listing.Sources
	isOwn := map[string]bool{}
	for _, s := range sources {
		isOwn[s.Path] = true
	}
	if shipped != nil {
		under, err := tree.Walker{}.Walk(shipped)
		if err != nil {
			return nil, err
		}
		sources = tree.Over(sources, under.Sources)
	}
	f := &files{shipped: map[string]bool{}, texts: map[string]string{}}
	manifest, layers := &proto.Manifest{}, map[string]fs.FS{}
	for _, s := range sources {
		if layers[s.Path] != nil {
			continue
		}
		if s.Fault == nil && !s.IsDir() {
			s.Fault = tryOpen(s)
		}
		entry := s.Entry()
		manifest.Files, layers[s.Path] = append(manifest.Files, entry), s.Layer
		f.shipped[s.Path] = !isOwn[s.Path] && s.Fault == nil
		if s.Fault != nil {
			f.faults = append(f.faults, source.Position{File: s.Path}.Errorf("%w", s.Fault))
		} else if !s.IsDir() {
			entry.Size = s.Info.Size()
			entry.Hash = "unread" // only a directory has none, and lint compares no content
			f.sort(s.Path)
		}
	}
	f.fs = tree.FS{Index: tree.NewIndex(manifest), Content: func(file *proto.File) (io.ReadCloser, error) {
		return layers[file.Path].Open(file.Path)
	}}
	return f, nil
}

func tryOpen(s tree.Source) error {
	file, err := s.Layer.Open(s.Path)
	if err != nil {
		return tree.CannotRead(s.Path, err)
	}
	return file.Close()
}

// readPillar is readTree with a word in place of each encrypted value, since only a master has the key.
func readPillar(own fs.FS, ignore tree.Ignore) (*files, error) {
	f, err := readTree(nil, ignore, own)
	if err == nil {
		f.fs = encrypted.Replace(encrypted.ReplaceSOPS(f.fs, sketchSOPS), func(encrypted.Value) string { return "encrypted" })
	}
	return f, err
}

func (f *files) sort(file string) {
	if strings.HasPrefix(file, "_") || strings.Contains("/"+file, "/.") {
		return
	}
	switch own := !f.shipped[file]; path.Ext(file) {
	case ".sls":
		if f.all = append(f.all, file); own {
			f.own = append(f.own, file)
		}
	case ".yaml", ".yml":
		if own {
			f.data = append(f.data, file)
		}
	}
}

// text returns a file's content. One that cannot be read is reported when it is rendered.
func (f *files) text(file string) string {
	if _, known := f.texts[file]; !known {
		data, _ := fs.ReadFile(f.fs, file)
		f.texts[file] = source.Text(data)
	}
	return f.texts[file]
}

// borrowed returns the files that another imports, includes by Jinja or copies, out of candidates.
// An SLS among them need not hold states.
func (f *files) borrowed(candidates []string, how string) map[string]bool {
	mention := regexp.MustCompile(`(?:` + how + `).*?([\w./-]+\.(?:sls|ya?ml))\b`)
	type use struct{ by, tail string }
	var uses []use
	_ = fs.WalkDir(f.fs, ".", func(file string, _ fs.DirEntry, _ error) error {
		if slices.Contains([]string{".sls", ".jinja", ".j2"}, path.Ext(file)) {
			for _, match := range mention.FindAllStringSubmatch(f.text(file), -1) {
				uses = append(uses, use{file, "/" + strings.TrimLeft(match[1], "./")})
			}
		}
		return nil
	})
	found := map[string]bool{}
	for _, file := range candidates {
		found[file] = slices.ContainsFunc(uses, func(u use) bool { return u.by != file && strings.HasSuffix("/"+file, u.tail) })
	}
	return found
}
