package file

import (
	"context"
	"errors"
	"io"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/tree"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
)

const small = 256 << 10

// content is what a file should hold.
type content interface {
	// available fails if the content cannot be had, as far as that can be told without fetching it.
	available(ctx context.Context) error
	equals(ctx context.Context, path string, size int64) (bool, error)
	open(ctx context.Context) (io.ReadCloser, error)
	holdsSecret(env *function.Env) bool
	// isSmall reports whether it is at hand, and takes about as long to write as to sync.
	isSmall() bool
}

func withReader(ctx context.Context, c content, use func(io.Reader) error) error {
	reader, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	return use(reader)
}

// literal is content that is in memory.
type literal string

func (literal) available(context.Context) error { return nil }

func (l literal) equals(_ context.Context, path string, size int64) (bool, error) {
	if size != int64(len(l)) {
		return false, nil
	}
	file, err := tree.OpenOnDisk(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	data := make([]byte, size+1) // It may have grown.
	count, err := io.ReadFull(file, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return string(data[:count]) == string(l), err
}

func (l literal) open(context.Context) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(string(l))), nil
}

func (l literal) holdsSecret(env *function.Env) bool { return env.Secrets.Holds(string(l)) }

func (l literal) isSmall() bool { return len(l) <= small }

// streamed is content of any size, which is compared by its hash.
type streamed struct{ source *fetch.File }

func (s streamed) available(ctx context.Context) error {
	_, err := s.source.Sum(ctx)
	return err
}

func (s streamed) equals(ctx context.Context, path string, _ int64) (bool, error) {
	return s.source.SameAs(ctx, path)
}

func (s streamed) open(ctx context.Context) (io.ReadCloser, error) { return s.source.Open(ctx) }

// holdsSecret is true only of a file of the node. What a tree or a server hands out did not come from the pillar.
func (s streamed) holdsSecret(env *function.Env) bool {
	return s.source.IsLocal() && disk.HoldsSecret(env, s.source.LocalPath())
}

func (s streamed) isSmall() bool {
	info, err := s.source.Stat()
	return err == nil && info.Mode().IsRegular() && info.Size() <= small
}

// sourced is content that came from a source, rendered or not.
type sourced struct {
	content
	*fetch.File
}
