package content

import "sync"

// The cache holds so many bytes of encoded pillars, and so many more for each node.
const cachedBytes, cachedBytesPerNode = 16 << 20, 64 << 10

// pillarCache holds each node's latest pillar. Of one that does not fit it holds only the hash,
// which is all that a node needs that has the pillar already.
type pillarCache struct {
	mu     sync.Mutex
	byNode map[string]*Pillar
	bytes  int
}

// find returns nil unless the node's pillar would be the same if it were rendered again.
func (c *pillarCache) find(id string, from origin) *Pillar {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.byNode[id]; p != nil && p.origin == from {
		return p
	}
	return nil
}

func (c *pillarCache) keep(id string, p *Pillar) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(id)
	if p.Err != nil || p.fleeting {
		return
	}
	if c.bytes+len(p.Encoded) > cachedBytes+cachedBytesPerNode*len(c.byNode) {
		p = &Pillar{Hash: p.Hash, origin: p.origin}
	}
	if c.byNode == nil {
		c.byNode = map[string]*Pillar{}
	}
	c.byNode[id] = p
	c.bytes += len(p.Encoded)
}

func (c *pillarCache) forget(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(id)
}

func (c *pillarCache) drop(id string) {
	if p := c.byNode[id]; p != nil {
		c.bytes -= len(p.Encoded)
		delete(c.byNode, id)
	}
}
