// Package cache gives a job its snapshot's files and pillar, and fetches only what the minion does not hold.
package cache

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/function"
	"orch/internal/tree"
	"orch/internal/wire"
	"orch/proto"
)

// Master answers calls.
type Master interface {
	Call(ctx context.Context, method wire.Method, request, response protobuf.Message) error
}

// Cache keeps files on disk by their hash. Pillar is kept only in memory.
type Cache struct {
	master Master
	dir    string
	intact sync.Map // the hashes of files that this process has written or checked

	mu     sync.Mutex
	latest held
}

type held struct {
	manifestHash, pillarHash string
	index                    *tree.Index
	pillar                   *proto.Pillar
}

// Open returns the cache in dir.
func Open(dir string, master Master) (*Cache, error) {
	return &Cache{master: master, dir: dir}, os.MkdirAll(dir, 0o700)
}

// Fill sets env's Files, Pillar, Secrets and Groups for a job. Files are fetched as they are opened, while ctx lasts.
func (c *Cache) Fill(ctx context.Context, offer *proto.Offer, env *function.Env) error {
	c.mu.Lock()
	now := c.latest
	c.mu.Unlock()
	var response proto.ContextResponse
	request := &proto.ContextRequest{Job: offer.Job, ManifestHash: now.manifestHash, PillarHash: now.pillarHash}
	if err := c.master.Call(ctx, wire.Context, request, &response); err != nil {
		return err
	} else if response.ManifestHash == "" || response.PillarHash == "" {
		return errors.New("the master's answer names no tree or no pillar for the job")
	}
	if response.ManifestHash != now.manifestHash {
		var manifest proto.Manifest
		if err := protobuf.Unmarshal(response.Manifest, &manifest); err != nil {
			return err
		}
		now.manifestHash, now.index = response.ManifestHash, tree.NewIndex(&manifest)
		if err := c.prune(&manifest); err != nil {
			env.Log.Warn().Err(err).Msg("old files were not deleted from the cache")
		}
	}
	if response.PillarHash != now.pillarHash {
		now.pillarHash, now.pillar = response.PillarHash, &proto.Pillar{}
		if err := protobuf.Unmarshal(response.Pillar, now.pillar); err != nil {
			return err
		}
	}
	c.mu.Lock()
	c.latest = now
	c.mu.Unlock()

	env.Files = tree.FS{Index: now.index, Content: func(file *proto.File) (io.ReadCloser, error) { return c.open(ctx, offer.Snapshot, file) }}
	env.Pillar, env.Groups = wire.DecodeDict(now.pillar.Data), response.NodeGroups
	env.Secrets.Add(now.pillar.Secrets...)
	if now.pillar.Error != "" {
		env.PillarErr = errors.New(now.pillar.Error)
	}
	return nil
}
