package github

import (
	"container/list"
	"context"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// cacheSize bounds what is polled, which follows the repositories and open
	// pull requests. passingSize bounds what is read for a ticket, which would
	// otherwise follow the number of tickets.
	cacheSize     = 64 << 20
	passingSize   = 1 << 20
	entryOverhead = 512
	// cacheAge is how long a response is kept without being asked for. Whatever
	// is polled is asked for more often.
	cacheAge = 15 * time.Minute
)

// passing is the context key that marks reads which are repeated soon or never.
type passing struct{}

func inPassing(ctx context.Context) context.Context { return context.WithValue(ctx, passing{}, true) }

// cached is a response that can be revalidated. Only used ever changes.
type cached struct {
	key    string
	used   time.Time
	header http.Header
	body   []byte
}

func (c *cached) size() int { return len(c.key) + len(c.body) + entryOverhead }

// cache keeps the most recently used responses, up to a number of bytes.
type cache struct {
	mu      sync.Mutex
	size    int
	free    int
	order   list.List // of *cached, newest first
	entries map[string]*list.Element
}

func newCache(size int) *cache {
	return &cache{size: size, free: size, entries: map[string]*list.Element{}}
}

func (c *cache) get(key string) *cached {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		return nil
	}
	c.order.MoveToFront(e)
	entry := e.Value.(*cached)
	entry.used = time.Now()
	return entry
}

func (c *cache) put(key string, header http.Header, body []byte) {
	entry := &cached{key: key, used: time.Now(), body: body, header: http.Header{}}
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
	if entry.size() > c.size {
		return // it would only push out everything else
	}
	c.entries[key], c.free = c.order.PushFront(entry), c.free-entry.size()
	for c.order.Len() > 0 && (c.free < 0 || time.Since(c.order.Back().Value.(*cached).used) > cacheAge) {
		c.remove(c.order.Back())
	}
}

// retire drops the pages of the feed at path that a reading which began then did
// not ask for. A feed only moves forward, so no later one will.
func (c *cache) retire(path string, began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		if e.Value.(*cached).used.Before(began) && strings.Contains(key, path) {
			c.remove(e)
		}
	}
}

func (c *cache) remove(e *list.Element) {
	entry := c.order.Remove(e).(*cached)
	delete(c.entries, entry.key)
	c.free += entry.size()
}
