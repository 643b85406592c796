// Package cache gives a job its snapshot's files and pillar, and fetches only what the minion does not hold.
package cache

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/tree"
	"orch/proto"
)

// Master answers calls.
type Master interface {
	Call(ctx context.Context, method wire.Method, request, response protobuf.Message) error
	// Download writes size bytes of files. ask returns the request for some of them.
	Download(ctx context.Context, size int64, ask func(offset, length int64) *proto.FileRequest, to io.Writer) error
	// Window is about how many bytes can come in the time that it takes to ask for them.
	Window() int64
}

// Cache keeps files on disk by their hash. Pillar is kept only in memory.
type Cache struct {
	master Master
	dir    string
	claims sync.Map // by hash, for each file that is being written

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
	now, request := c.request(offer.Job)
	var response proto.ContextResponse
	if err := c.master.Call(ctx, wire.Context, request, &response); err != nil {
		return err
	} else if response.ManifestHash == "" || response.PillarHash == "" {
		return errors.New("the master's answer names no tree or no pillar for the job")
	}
	return c.take(ctx, now, offer.Snapshot, &response, env)
}

// FillForCall is Fill for a function that is called on this node. It returns what a job's offer would have said.
func (c *Cache) FillForCall(ctx context.Context, name string, env *function.Env) (*proto.Offer, error) {
	now, request := c.request("")
	var response proto.CallResponse
	if err := c.master.Call(ctx, wire.OwnCall, &proto.CallRequest{Function: name, Context: request}, &response); err != nil {
		return nil, err
	}
	return response.Offer, c.take(ctx, now, response.Offer.Snapshot, response.Context, env)
}

func (c *Cache) request(job string) (held, *proto.ContextRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest, &proto.ContextRequest{Job: job, ManifestHash: c.latest.manifestHash, PillarHash: c.latest.pillarHash, TakesPending: true, TakesEnvironment: true}
}

// take lays an answer over what was held when it was asked for.
func (c *Cache) take(ctx context.Context, now held, snapshot string, response *proto.ContextResponse, env *function.Env) error {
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

	env.Files, env.Environment = c.filesOf(ctx, snapshot, now.index), response.Environment
	env.Pillar, env.Groups = wire.DecodeDict(now.pillar.Data), response.NodeGroups
	env.Pillar = reported.Adopt(env.Reported, env.Pillar, now.pillar.Reported)
	env.Secrets.Add(now.pillar.Secrets...)
	if now.pillar.Error != "" {
		env.PillarErr = errors.New(now.pillar.Error)
	}
	return nil
}
