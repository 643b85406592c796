package jinja

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	cacheBytes    = 2 << 20 // of template text; the parsed form is some times larger
	entryOverhead = 256
)

// Cache keeps parsed templates by their content, and drops the least recently used.
// It is safe for concurrent use. The zero Cache is empty, and a nil one keeps nothing.
type Cache struct {
	mutex     sync.Mutex
	templates *simplelru.LRU[string, *template]
	bytes     int
}

// NewCache returns an empty cache.
func NewCache() *Cache { return &Cache{} }

func (c *Cache) get(text string) (*template, bool) {
	if c == nil {
		return nil, false
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.templates == nil {
		return nil, false
	}
	return c.templates.Get(text)
}

func (c *Cache) add(text string, parsed *template) {
	if c == nil || len(text) > cacheBytes/2 {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.templates == nil {
		c.templates = must(simplelru.NewLRU[string, *template](math.MaxInt, nil))
	}
	if !c.templates.Contains(text) {
		c.templates.Add(text, parsed)
		c.bytes += len(text) + entryOverhead
	}
	for c.bytes > cacheBytes {
		oldest, _, _ := c.templates.RemoveOldest()
		c.bytes -= len(oldest) + entryOverhead
	}
}
