package github

import (
	"container/list"
	"net/http"
	"sync"
)

const (
	cacheSize     = 64 << 20
	entryOverhead = 512
)

// cached is a response that can be revalidated. It is never changed.
type cached struct {
	key    string
	header http.Header
	body   []byte
}

func (c *cached) size() int { return len(c.key) + len(c.body) + entryOverhead }

// cache keeps the most recently used responses, up to a number of bytes.
type cache struct {
	mu      sync.Mutex
	free    int
	order   list.List // of *cached, newest first
	entries map[string]*list.Element
}

func newCache(size int) *cache { return &cache{free: size, entries: map[string]*list.Element{}} }

func (c *cache) get(key string) *cached {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		return nil
	}
	c.order.MoveToFront(e)
	return e.Value.(*cached)
}

func (c *cache) put(key string, header http.Header, body []byte) {
	entry := &cached{key: key, body: body, header: http.Header{}}
	for _, name := range []string{"ETag", "Link", "Content-Type"} {
		if value := header.Get(name); value != "" {
			entry.header.Set(name, value)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[key]; old != nil {
		c.remove(old)
	}
	c.entries[key], c.free = c.order.PushFront(entry), c.free-entry.size()
	for c.free < 0 {
		c.remove(c.order.Back())
	}
}

func (c *cache) remove(e *list.Element) {
	entry := c.order.Remove(e).(*cached)
	delete(c.entries, entry.key)
	c.free += entry.size()
}
