package github

import (
	"context"
	"math"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// cacheSize bounds what is polled: the repositories' feeds and, apart from
	// them, open pull requests. passingSize bounds what is read for a ticket, which
	// would otherwise follow the number of tickets.
	cacheSize     = 64 << 20
	passingSize   = 1 << 20
	entryOverhead = 512
	// cacheAge is how long a response is kept without being asked for. An open pull
	// request is asked for more often. A feed may not be, so it is kept until it moves.
	cacheAge = 15 * time.Minute
	forever  = math.MaxInt64
)

// use says how a read will be repeated, and so which cache keeps it.
type use int

const (
	forAWhile use = iota
	inAFeed       // for as long as its repository is watched
	soonOrNever
)

type useKey struct{}

func inPassing(ctx context.Context) context.Context {
	return context.WithValue(ctx, useKey{}, soonOrNever)
}

func asFeed(ctx context.Context) context.Context { return context.WithValue(ctx, useKey{}, inAFeed) }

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
	age     time.Duration
	free    int
	entries *simplelru.LRU[string, *cached]
}

func newCache(size int, age time.Duration) *cache {
	c := &cache{size: size, age: age, free: size}
	c.entries, _ = simplelru.NewLRU(size/entryOverhead, func(_ string, old *cached) { c.free += old.size() }) // the count is positive
	return c
}

func (c *cache) get(key string) *cached {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.entries.Get(key)
	if ok {
		entry.used = time.Now()
	}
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
	c.entries.Remove(key)
	if entry.size() > c.size {
		return // it would only push out everything else
	}
	c.entries.Add(key, entry)
	c.free -= entry.size()
	for {
		_, oldest, _ := c.entries.GetOldest()
		if oldest == entry || c.free >= 0 && time.Since(oldest.used) <= c.age {
			return
		}
		c.entries.RemoveOldest()
	}
}

// retire drops the pages of the feed at path that a reading which began then did
// not ask for. A feed only moves forward, so no later one will.
func (c *cache) retire(path string, began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range c.entries.Values() {
		if entry.used.Before(began) && strings.Contains(entry.key, path) {
			c.entries.Remove(entry.key)
		}
	}
}
