package feishu

import (
	"context"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
)

const maxCached = 2000

// cache keeps up to maxCached values, each for as long as its loader says.
type cache[V any] struct {
	mu      sync.Mutex
	entries map[string]*entry[V]
}

type entry[V any] struct {
	lock    chan struct{}
	value   V
	expires time.Time
}

func newCache[V any]() *cache[V] { return &cache[V]{entries: map[string]*entry[V]{}} }

// get returns key's value. Callers take turns to load a missing one, and a
// failure is not kept.
func (c *cache[V]) get(ctx context.Context, key string, load func() (V, time.Duration, error)) (value V, err error) {
	e := c.entry(key)
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-ctx.Done():
		return value, source.Temporary(ctx.Err(), 0)
	}
	if time.Now().Before(e.expires) {
		return e.value, nil
	}
	value, life, err := load()
	if err == nil {
		e.value, e.expires = value, time.Now().Add(life)
	}
	return value, err
}

func (c *cache[V]) entry(key string) *entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == nil {
		if len(c.entries) >= maxCached {
			clear(c.entries)
		}
		c.entries[key] = &entry[V]{lock: make(chan struct{}, 1)}
	}
	return c.entries[key]
}

func (c *cache[V]) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}
