package run

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// backlog holds things that wait for their time and then for their turn. It
// keeps them in order, so that a pass looks only at those it can start.
type backlog[K comparable, V any] struct {
	order   func(a, b V) int
	entries map[K]*entry[V]
	early   []*entry[V] // by due time
	ready   []*entry[V] // by order
	serial  int64
}

type entry[V any] struct {
	value  V
	due    time.Time
	serial int64 // breaks ties, so that both orders are total
	ready  bool
}

func newBacklog[K comparable, V any](order func(a, b V) int) *backlog[K, V] {
	return &backlog[K, V]{order: order, entries: map[K]*entry[V]{}}
}

func (b *backlog[K, V]) byDue(x, y *entry[V]) int {
	return cmp.Or(x.due.Compare(y.due), cmp.Compare(x.serial, y.serial))
}

func (b *backlog[K, V]) byOrder(x, y *entry[V]) int {
	return cmp.Or(b.order(x.value, y.value), cmp.Compare(x.serial, y.serial))
}

// put replaces what waits under key. A zero due only removes it.
func (b *backlog[K, V]) put(key K, value V, due time.Time) {
	switch old := b.entries[key]; {
	case old == nil:
	case old.ready:
		b.ready = without(b.ready, old, b.byOrder)
	default:
		b.early = without(b.early, old, b.byDue)
	}
	delete(b.entries, key)
	if !due.IsZero() {
		b.serial++
		e := &entry[V]{value: value, due: due, serial: b.serial}
		b.entries[key] = e
		b.early = with(b.early, e, b.byDue)
	}
}

// due yields, in order, those whose time has come, and has the next pass come
// no later than the first of the rest.
func (b *backlog[K, V]) due(p *pass) iter.Seq[V] {
	for len(b.early) > 0 && p.reached(b.early[0].due) {
		e := b.early[0]
		e.ready = true
		b.early = without(b.early, e, b.byDue)
		b.ready = with(b.ready, e, b.byOrder)
	}
	return func(yield func(V) bool) {
		for _, e := range b.ready {
			if p.reached(e.due) && !yield(e.value) { // the clock may have been set back
				return
			}
		}
	}
}

// with adds v to a sorted list.
func with[T any](list []T, v T, order func(a, b T) int) []T {
	i, _ := slices.BinarySearchFunc(list, v, order)
	return slices.Insert(list, i, v)
}

// without removes v from a sorted list.
func without[T any](list []T, v T, order func(a, b T) int) []T {
	switch i, found := slices.BinarySearchFunc(list, v, order); {
	case !found:
		return list
	case i == 0: // the usual case, which needs no copying
		clear(list[:1])
		return list[1:]
	default:
		return slices.Delete(list, i, i+1)
	}
}
