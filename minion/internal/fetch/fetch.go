// Package fetch reads a state's source: salt://, a path on the node, or http(s) with a hash.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

// MaxText is the size of the largest source that is read into memory.
const MaxText = 64 << 20

// Request holds the arguments that name a source. Its zero value verifies everything.
type Request struct {
	Source     []any  `arg:"source" doc:"A salt:// or http(s) URL or a path on the node; or a list, of which the first that exists is used."`
	Hash       string `arg:"source_hash" doc:"The source's hash, as HEX or TYPE=HEX, or where to find a file of hashes."`
	HashName   string `arg:"source_hash_name" doc:"The name to look for in the file of hashes."`
	SkipVerify bool   `arg:"skip_verify" doc:"Accept a download that has no hash."`
	UseETag    bool   `arg:"use_etag" doc:"Accept a download that has no hash, and read it again only when its ETag changes."`
	VerifyTLS  *bool  `arg:"verify_ssl" default:"true" doc:"Check the server's certificate."`
	KeepSource *bool  `arg:"keep_source|keep" default:"true" doc:"Keep a download in the cache, and use it again for as long as it is current."`
	// Destination is the file that the source becomes. A file of hashes may list it by that name.
	Destination string
}

// Unverified is the request for whatever is at location now.
func Unverified(location string) Request {
	return Request{Source: []any{location}, SkipVerify: true, KeepSource: new(false)}
}

// File is a source that has been chosen, and perhaps not yet fetched.
type File struct {
	env      *function.Env
	request  Request
	location string
	// One of these three is set.
	inTree string
	local  string
	remote *url.URL

	wanted     *Sum     // The request's hash, once it has been worked out.
	downloaded *os.File // A download that is not kept. It has no name, and goes with Close.
	current    bool     // The server has been asked, and the cache has what it gave.
}

// Find chooses among the request's sources. The caller closes the result.
func Find(ctx context.Context, env *function.Env, request Request) (*File, error) {
	var tried []string
	for _, candidate := range request.Source {
		file, err := newFile(env, request, candidate)
		if err != nil || len(request.Source) == 1 || file.exists(ctx) {
			return file, err
		}
		tried = append(tried, file.String())
	}
	if tried == nil {
		return nil, errors.New(`the argument "source" is required`)
	}
	return nil, fmt.Errorf("none of the sources exists: %s", strings.Join(tried, ", "))
}

// Text returns the whole of a small source.
func Text(ctx context.Context, env *function.Env, request Request) (string, error) {
	file, err := Find(ctx, env, request)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return file.Text(ctx)
}

func newFile(env *function.Env, request Request, candidate any) (*File, error) {
	if withHash, isDict := candidate.(*value.Dict); isDict && withHash.Len() == 1 {
		candidate = withHash.Keys()[0]
		if hash := withHash.At(candidate); hash != nil {
			request.Hash = value.Str(hash)
		}
	}
	location := value.Str(candidate)
	file := &File{env: env, request: request, location: location}
	scheme, rest, _ := strings.Cut(location, "://")
	if scheme != "salt" {
		env.AwaitAll()
	}
	switch scheme {
	case "salt":
		rest, escaped := strings.CutPrefix(rest, "|")
		var saltenv string
		if !escaped {
			rest, saltenv, _ = strings.Cut(rest, "?saltenv=")
		}
		if err := environment.Own(env.Environment, environment.StatesArgument, saltenv); err != nil {
			return nil, fmt.Errorf("%s: %w", location, err)
		}
		if file.inTree = path.Clean(strings.TrimLeft(rest, "/")); !fs.ValidPath(file.inTree) {
			return nil, fmt.Errorf("%s is outside the state tree", location)
		}
		env.AwaitInTree(file.inTree)
	case "http", "https":
		var err error
		if file.remote, err = url.Parse(location); err != nil {
			return nil, fmt.Errorf("the source is not a valid URL: %w", errors.Unwrap(err))
		}
	default:
		if file.local = disk.ExpandHome(strings.TrimPrefix(location, "file://")); !path.IsAbs(file.local) {
			return nil, fmt.Errorf("the source %.100q is not a salt://, http:// or https:// URL or an absolute path", scheme)
		}
	}
	return file, nil
}

// TreeURL is the source that names a path in the state tree. After a bar, nothing in the path has a meaning.
func TreeURL(name string) string {
	if strings.ContainsAny(name, "|?") {
		return "salt://|" + name
	}
	return "salt://" + name
}

// String names the source, without any password.
func (f *File) String() string {
	if f.remote != nil {
		return f.remote.Redacted()
	}
	return f.location
}

// TreePath is the source's path in the state tree, or "" if it is elsewhere.
func (f *File) TreePath() string { return f.inTree }

// LocalPath is the source's path on the node, or "" if it is elsewhere.
func (f *File) LocalPath() string { return f.local }

// IsLocal reports whether the source is a path on the node.
func (f *File) IsLocal() bool { return f.local != "" }

// Base is the last part of the source's path.
func (f *File) Base() string {
	if f.remote != nil {
		return path.Base(f.remote.Path)
	}
	return path.Base(f.inTree + f.local)
}

// DropHash makes the source ignore the request's hash, and reports whether it had one.
func (f *File) DropHash() bool {
	had := f.request.Hash != ""
	f.request.Hash = ""
	return had
}

// Stat describes a source in the tree or on the node.
func (f *File) Stat() (fs.FileInfo, error) {
	if f.inTree != "" {
		return fs.Stat(f.env.Files, f.inTree)
	}
	return os.Stat(f.local)
}

func (f *File) exists(ctx context.Context) bool {
	if f.remote != nil {
		return f.existsRemotely(ctx)
	}
	_, err := f.Stat()
	return err == nil || source.IsUnreadable(err) // opening it says why
}

// Open returns the content, which has been checked against the request's hash.
func (f *File) Open(ctx context.Context) (io.ReadCloser, error) {
	wanted, err := f.wantedSum(ctx)
	if err != nil {
		return nil, err
	}
	if f.remote != nil {
		return f.openRemote(ctx, wanted)
	}
	if wanted != nil {
		got, err := f.hash(wanted.Type)
		if err != nil {
			return nil, err
		}
		if err := f.compare(got, wanted); err != nil {
			return nil, err
		}
	}
	return f.openNearby()
}

func (f *File) openNearby() (file fs.File, err error) {
	if f.inTree != "" {
		file, err = f.env.Files.Open(f.inTree)
	} else {
		file, err = os.Open(f.local)
	}
	return file, f.explain(err)
}

func (f *File) explain(err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var siblings []string
	if f.inTree != "" {
		entries, _ := fs.ReadDir(f.env.Files, path.Dir(f.inTree))
		for _, entry := range entries {
			siblings = append(siblings, entry.Name())
		}
	}
	return &args.Error{Argument: "source", Err: fmt.Errorf("the source %s does not exist%s", f, suggest.Hint(f.Base(), siblings))}
}

// Text returns the whole content, which may be at most [MaxText] bytes.
func (f *File) Text(ctx context.Context) (string, error) {
	content, err := f.Open(ctx)
	if err != nil {
		return "", err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, MaxText+1))
	if err != nil {
		return "", fmt.Errorf("%s: %w", f, err)
	}
	if len(data) > MaxText {
		return "", fmt.Errorf("%s is larger than the %d MiB that a template or text may be", f, MaxText>>20)
	}
	return string(data), nil
}

// Close frees a download that is not kept.
func (f *File) Close() {
	if f.downloaded != nil {
		_ = f.downloaded.Close() // It is only read.
		f.downloaded = nil
	}
}

// CloseAfter closes f once change has been applied, or now if it never will be.
func (f *File) CloseAfter(change state.Change) state.Change {
	apply := change.Apply
	if apply == nil || f.env.Test {
		f.Close()
		return change
	}
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		defer f.Close()
		return apply(ctx, done)
	}
	return change
}
