package jinja

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/value"
)

// hostFilters look at the node's own files.
func hostFilters(t table) {
	t.define("is_empty(filename)", func(c *call) any {
		info, err := fs.Stat(c.host(), hostPath(c.str(0)))
		return err == nil && info.Size() == 0
	})
	t.define("is_text_file(fp_, blocksize=512)", func(c *call) any { return c.contentKind(c.int(1)) == "text" })
	t.define("is_bin_file(path)", func(c *call) any { return c.contentKind(2048) == "binary" })
	t.define("file_hashsum(path, form='sha256')", func(c *call) any {
		h := newHash(c.str(1))
		if err := c.copyHostFile(h, -1); err != nil {
			fail("file_hashsum: %w", err)
		}
		return hex.EncodeToString(h.Sum(nil))
	})
	t.define("list_files(directory)", func(c *call) any {
		root, names := hostPath(c.str(0)), value.NewList(c.args[0])
		err := fs.WalkDir(c.host(), root, func(name string, _ fs.DirEntry, _ error) error {
			if c.spend(stepsPerFunction); name != root {
				names.Append(path.Join(c.str(0), strings.TrimPrefix(name, root+"/")))
			}
			return nil // as in Salt, what cannot be read is left out
		})
		return must(names, err)
	})
	t.define("which(exe)", which)
	t.define("get_uid(user)", func(c *call) any {
		for line := range strings.Lines(string(must(fs.ReadFile(c.host(), "etc/passwd")))) {
			if fields := strings.Split(line, ":"); len(fields) > 2 && fields[0] == c.args[0] {
				return toNumber(fields[2])
			}
		}
		return nil
	})
}

func (c *call) host() fs.FS {
	if c.spend(stepsPerLoad); c.env.Host == nil {
		fail("%s reads a node's files, so it works only in a template that a node renders", c.builtin.name)
	}
	return c.env.Host()
}

func hostPath(name string) string {
	return cmp.Or(strings.TrimPrefix(must(filepath.Abs(name)), "/"), ".")
}

// copyHostFile copies up to size bytes of the subject, or all for -1. It refuses a device or a pipe, which might never end.
func (c *call) copyHostFile(to io.Writer, size int64) error {
	name := hostPath(c.str(0))
	info, err := fs.Stat(c.host(), name)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return &fs.PathError{Op: "read", Path: c.str(0), Err: fs.ErrInvalid}
	}
	file, err := c.host().Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var from io.Reader = file
	if size >= 0 {
		from = io.LimitReader(file, size)
	}
	_, err = io.Copy(to, from)
	return err
}

// contentKind judges the subject by its first bytes. It is "" for a file that cannot be read.
func (c *call) contentKind(size int) string {
	var start bytes.Buffer
	if c.copyHostFile(&start, int64(max(1, min(size, MaxText)))) != nil {
		return ""
	}
	odd := bytes.Count(start.Bytes(), []byte(string(utf8.RuneError))) + start.Len() - len(bytes.ToValidUTF8(start.Bytes(), nil))
	if bytes.IndexByte(start.Bytes(), 0) >= 0 || odd*10 > start.Len()*3 {
		return "binary"
	}
	return "text"
}

func which(c *call) any {
	for _, folder := range append([]string{""}, filepath.SplitList(os.Getenv("PATH")+":/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin")...) {
		name := path.Join(folder, c.str(0))
		if info, err := fs.Stat(c.host(), hostPath(name)); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return name
		}
	}
	return nil
}
