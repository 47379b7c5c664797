package chatkit

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/superagent/superagent/source"
)

const maxCached = 10_000

// Cache keeps a bounded number of values, each for as long as its loader says.
// Its zero value is empty. It is safe for concurrent use.
type Cache[V any] struct {
	setUp   sync.Once
	entries *lru.Cache[string, *entry[V]]
}

type entry[V any] struct {
	lock    chan struct{}
	value   V
	expires time.Time
}

// Get returns key's value. Callers take turns to load a missing one, and a
// failure is not kept. ctx ends only the wait for a turn.
func (c *Cache[V]) Get(ctx context.Context, key string, load func() (V, time.Duration, error)) (value V, err error) {
	e := &entry[V]{lock: make(chan struct{}, 1)}
	c.all().ContainsOrAdd(key, e)
	if kept, ok := c.all().Get(key); ok {
		e = kept
	}
	select {
	case e.lock <- struct{}{}:
	default:
		select {
		case e.lock <- struct{}{}:
		case <-ctx.Done():
			return value, source.Temporary(ctx.Err(), 0)
		}
	}
	defer func() { <-e.lock }()
	if time.Now().Before(e.expires) {
		return e.value, nil
	}
	value, life, err := load()
	if err == nil {
		e.value, e.expires = value, time.Now().Add(life)
	}
	return value, err
}

// Forget drops key's value.
func (c *Cache[V]) Forget(key string) { c.all().Remove(key) }

func (c *Cache[V]) all() *lru.Cache[string, *entry[V]] {
	c.setUp.Do(func() { c.entries, _ = lru.New[string, *entry[V]](maxCached) }) // the size is positive
	return c.entries
}
