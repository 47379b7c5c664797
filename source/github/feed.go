package github

import (
	"maps"
	"net/http"
	"slices"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/forge"
)

// feedSlack is how many items a feed's answer may hold before since moves on.
// Each move changes the URL, and so costs one request of quota.
const feedSlack = 30

// feed is the state of one of a repository's lists of things by time of update.
type feed struct {
	since time.Time
	// retire drops the cached pages that a reading which began then didn't use.
	retire func(began time.Time)
	// crowded reports that the last answer held over feedSlack items.
	crowded bool
	// seen has a fingerprint of each thing that was handed over.
	seen map[sightingKey]sighting
}

type sightingKey struct {
	ref  Ref
	what string
}

type sighting struct {
	fingerprint uint64
	updated     time.Time
}

// forget drops what is too old to be looked at again.
func (f *feed) forget(floor time.Time) {
	maps.DeleteFunc(f.seen, func(_ sightingKey, s sighting) bool { return s.updated.Before(floor) })
}

// readFeed returns the items updated from floor on, oldest first. It pages by
// advancing since, as GitHub refuses deep pages and items move between them.
// It asks from a second earlier, so that since may be inclusive or not.
func readFeed[T payload](f *feed, floor time.Time, list func(since time.Time, page gh.ListOptions) ([]T, *gh.Response, error)) ([]T, error) {
	began := time.Now()
	if f.since.IsZero() || f.crowded || floor.Before(f.since) {
		f.since = floor.Add(-time.Second)
	}
	var all []T
	var first int64 // of the previous answer
	index := map[int64]int{}
	for since, page := f.since, 1; ; {
		items, resp, err := list(since.UTC(), gh.ListOptions{Page: page, PerPage: pageSize})
		if err != nil && page > 1 && resp != nil && resp.StatusCode == http.StatusUnprocessableEntity {
			// One second holds more than GitHub will list. The rest must not wait for it.
			since, page = since.Add(time.Second), 1
			continue
		}
		if err != nil {
			return nil, err
		}
		known := len(all)
		for _, item := range items {
			if i, again := index[item.GetID()]; again {
				all[i] = item
			} else if item.GetID() != 0 {
				index[item.GetID()], all = len(all), append(all, item)
			}
		}
		if len(items) == 0 || len(items) < pageSize && resp.NextPage == 0 {
			break
		}
		if page > 1 && len(all) == known && resp.NextPage == 0 && items[0].GetID() == first { // the server doesn't page
			break
		}
		first = items[0].GetID()
		if next := items[len(items)-1].GetUpdatedAt().Add(-time.Second); next.After(since) {
			since, page = next, 1
		} else {
			page++
		}
	}
	if f.crowded {
		f.retire(began)
	}
	f.crowded = len(all) > feedSlack
	f.forget(floor)
	return slices.DeleteFunc(all, func(item T) bool { return item.GetUpdatedAt().Before(floor) }), nil
}

// newest returns a feed's mark after it has listed items.
func newest[T payload](mark, now time.Time, items []T) time.Time {
	stamps := make([]time.Time, len(items))
	for i, item := range items {
		stamps[i] = item.GetUpdatedAt().Time
	}
	return forge.Advance(mark, now, stamps...)
}
