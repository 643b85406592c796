package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/state"
)

// copyFunctions bring files of the tree, and downloads, to the node.
func copyFunctions() []function.Func {
	return []function.Func{
		function.Changes("cp.get_file", "Copy a salt:// or http(s) file to the node, and return its path there.", getFile),
		function.HeedsTest("cp.get_url", "Copy a salt:// or http(s) file to the node or to the minion's cache, or return its text.", getURL),
		function.Changes("cp.get_template", "Render a template to a file of the node that only its owner may read, and return its path.", getTemplate),
		function.Changes("cp.get_dir", "Copy a folder of the tree into a directory of the node, and return the paths of its files.", getDir),
		function.HeedsTest("cp.cache_file", "Copy a salt:// or http(s) file to the minion's cache, and return its path there.", cacheFile),
		function.HeedsTest("cp.cache_files", "Copy several files to the minion's cache, and return their paths there.", cacheFiles),
		function.HeedsTest("cp.cache_dir", "Copy a folder of the tree to the minion's cache, and return the paths of its files.", cacheDir),
		function.Reads("cp.is_cached", "Return the path of a file in the minion's cache, or an empty text.", isCached),
	}
}

type saltenvArg struct {
	Saltenv any `arg:"saltenv" doc:"Only the job's own."`
}

type sourceArgs struct {
	Source string `arg:"path,required" doc:"What to copy."`
	saltenvArg
}

type getArgs struct {
	Source string    `arg:"path,required" doc:"What to copy."`
	Dest   disk.Path `arg:"dest,required" doc:"Where it goes. A directory that is there gets it under its own name."`
}

type getFileArgs struct {
	getArgs
	saltenvArg
	MakeDirs bool `arg:"makedirs" doc:"Create missing parent directories."`
}

// applying makes the change of a state, which is given alternating keywords and values.
func applying[A any](ctx context.Context, env *function.Env, look func(context.Context, *function.Env, A) (state.Change, error), pairs ...any) error {
	_, err := state.Applying(state.Typed(look))(ctx, env, value.NewDict(pairs...))
	return err
}

// get takes more arguments of file.managed.
func (a getArgs) get(ctx context.Context, env *function.Env, more ...any) (any, error) {
	dest := string(a.Dest)
	if isDir(dest) {
		location, _, _ := strings.Cut(a.Source, "?")
		dest = filepath.Join(dest, path.Base(location))
	}
	return dest, applying(ctx, env, managed, append([]any{"name", dest, "source", a.Source, "skip_verify", true}, more...)...)
}

func getFile(ctx context.Context, env *function.Env, args getFileArgs) (any, error) {
	return args.get(ctx, env, "makedirs", args.MakeDirs)
}

type getURLArgs struct {
	Source string `arg:"path,required" doc:"What to copy."`
	Dest   any    `arg:"dest" default:"\"\"" doc:"Where it goes; by default to the cache. With None, its text is returned."`
	saltenvArg
	MakeDirs bool   `arg:"makedirs" doc:"Create missing parent directories."`
	Hash     string `arg:"source_hash" doc:"The hash that it must have."`
}

func getURL(ctx context.Context, env *function.Env, args getURLArgs) (any, error) {
	switch {
	case args.Dest == nil:
		request := fetch.Unverified(args.Source)
		request.Hash, request.SkipVerify = args.Hash, args.Hash == ""
		return fetch.Text(ctx, env, request)
	case args.Dest == "":
		return cacheFile(ctx, env, cacheArgs{sourceArgs{Source: args.Source}, args.Hash})
	case env.Test:
		return nil, function.Decline(ctx, "call cp.get_url with dest")
	}
	file := getArgs{Source: args.Source}
	if err := file.Dest.UnmarshalArg(args.Dest); err != nil {
		return nil, err
	}
	return file.get(ctx, env, "makedirs", args.MakeDirs, "source_hash", args.Hash, "skip_verify", args.Hash == "")
}

type getTemplateArgs struct {
	getArgs
	Engine string `arg:"template" default:"jinja" doc:"Only jinja is supported."`
	saltenvArg
	MakeDirs  bool        `arg:"makedirs" doc:"Create missing parent directories."`
	Variables *value.Dict `arg:"**kwargs" doc:"Variables for the template."`
}

func getTemplate(ctx context.Context, env *function.Env, args getTemplateArgs) (any, error) {
	return args.get(ctx, env, "makedirs", args.MakeDirs, "template", args.Engine, "context", args.Variables, "mode", "0600", "dir_mode", "0755")
}

// files returns the path in the tree of a salt:// folder, and those of its files.
func (a sourceArgs) files(env *function.Env) (folder string, names []string, _ error) {
	folder, inTree := strings.CutPrefix(a.Source, "salt://")
	if folder = path.Clean(strings.Trim(folder, "/")); !inTree || !fs.ValidPath(folder) {
		return "", nil, fmt.Errorf("%q is not a salt:// folder", a.Source)
	}
	err := fs.WalkDir(env.Files, folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return folder, names, err
}

type getDirArgs struct {
	getArgs
	saltenvArg
}

func getDir(ctx context.Context, env *function.Env, args getDirArgs) (any, error) {
	folder, names, err := sourceArgs{Source: args.Source}.files(env)
	if err != nil {
		return nil, err
	}
	dest := filepath.Join(string(args.Dest), path.Base(folder))
	for i, name := range names {
		names[i] = filepath.Join(dest, strings.TrimPrefix(name, folder+"/"))
	}
	return value.ListOf(names), applying(ctx, env, recurse, "name", dest, "source", args.Source)
}

// cachePath keeps a file's own name, which programs go by.
func (a sourceArgs) cachePath(env *function.Env) (string, error) {
	name, inTree := strings.CutPrefix(a.Source, "salt://")
	if inTree {
		return filepath.Join(env.Node.CacheDir(), "files", "base", path.Clean("/"+strings.TrimPrefix(name, "|"))), nil
	}
	address, err := url.Parse(a.Source)
	if err != nil || !strings.HasPrefix(address.Scheme, "http") {
		return "", errors.New("the path is neither salt:// nor http(s)")
	}
	name = strings.TrimSuffix(address.Path+"-"+url.PathEscape(address.RawQuery), "-")
	return filepath.Join(env.Node.CacheDir(), "extrn_files", path.Clean("/"+address.Host+"/"+name)), nil
}

type cacheArgs struct {
	sourceArgs
	Hash string `arg:"source_hash" doc:"The hash that it must have."`
}

func cacheFile(ctx context.Context, env *function.Env, args cacheArgs) (any, error) {
	if name, inTree := strings.CutPrefix(args.Source, "salt://"); inTree && !strings.ContainsAny(name, "|?") {
		if _, err := fs.Stat(env.Files, name); errors.Is(err, fs.ErrNotExist) {
			return nil, &function.Failed{Value: false, Reason: "the state tree has no " + name}
		}
	}
	source, err := fetch.Find(ctx, env, fetch.Request{Source: []any{args.Source}, Hash: args.Hash, SkipVerify: args.Hash == ""})
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if source.IsLocal() {
		return source.LocalPath(), nil
	}
	cached, err := args.cachePath(env)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(cached), 0o700); err != nil {
		return nil, err
	}
	return cached, withReader(ctx, streamed{source}, func(content io.Reader) error { return disk.Write(cached, content, disk.Perms{}) })
}

type cacheFilesArgs struct {
	Sources []string `arg:"paths,required" doc:"A list, or text with commas between."`
	saltenvArg
}

func cacheFiles(ctx context.Context, env *function.Env, args cacheFilesArgs) (any, error) {
	if len(args.Sources) == 1 {
		args.Sources = strings.Split(args.Sources[0], ",")
	}
	return cacheEach(ctx, env, args.Sources)
}

func cacheDir(ctx context.Context, env *function.Env, args sourceArgs) (any, error) {
	_, names, err := args.files(env)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		names[i] = fetch.TreeURL(name)
	}
	return cacheEach(ctx, env, names)
}

func cacheEach(ctx context.Context, env *function.Env, sources []string) (any, error) {
	paths := value.NewList()
	for _, source := range sources {
		cached, err := cacheFile(ctx, env, cacheArgs{sourceArgs: sourceArgs{Source: source}})
		if err != nil {
			return nil, err
		}
		paths.Append(cached)
	}
	return paths, nil
}

func isCached(_ context.Context, env *function.Env, args sourceArgs) (any, error) {
	cached, err := args.cachePath(env)
	if _, missing := os.Stat(cached); missing != nil {
		return "", err
	}
	return cached, err
}
