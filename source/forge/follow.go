package forge

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// listEvery is the pause between two listings of an owner's repositories, in intervals.
	listEvery = 60
	// lookBack is how far back a repository is read when it appears under an owner.
	lookBack = 24 * time.Hour
)

// Repositories returns those that are watched now, each once: the named ones, then
// those that were found under "owner/*".
func (w *Watcher) Repositories() []Repo {
	w.mu.Lock()
	defer w.mu.Unlock()
	found := slices.SortedFunc(maps.Values(w.found), func(a, b Repo) int { return strings.Compare(a.Key(), b.Key()) })
	return slices.Concat(w.named, found)
}

// Configured returns a repository as Threads spell it, and reports whether it is watched.
func (w *Watcher) Configured(repo Repo) (Repo, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if found, ok := w.found[repo.Key()]; ok {
		return found, true
	}
	if i := slices.IndexFunc(w.named, repo.is); i >= 0 {
		return w.named[i], true
	}
	if i := slices.IndexFunc(w.owners, repo.pattern().is); i >= 0 { // it may be listed next time
		return Repo{Owner: w.owners[i].Owner, Name: repo.Name}, true
	}
	return repo, false
}

// Watches reports whether the repository that the engine calls so is one of this
// Watcher's, rather than another forge's of the same name.
func (w *Watcher) Watches(repository string) bool {
	repo, _ := ParseRepo(repository) // a bad name is not a watched one
	watched, ok := w.Configured(repo)
	return ok && watched.Forge == repo.Forge
}

// List finds the repositories under each "owner/*", and tells report how that went.
// An owner that can't be listed keeps those that it had.
func (w *Watcher) List(ctx context.Context, report func(pattern string, err error)) {
	for _, owner := range w.owners {
		names, err := w.cfg.List(ctx, owner.Owner)
		report(owner.String(), err)
		if err != nil {
			continue
		}
		w.mu.Lock()
		maps.DeleteFunc(w.found, func(_ string, r Repo) bool { return r.pattern().is(owner) })
		for _, name := range names {
			repo := Repo{Owner: owner.Owner, Name: name}
			if !slices.ContainsFunc(w.named, repo.is) {
				w.found[repo.Key()] = repo
			}
		}
		w.mu.Unlock()
	}
}

// follow keeps one poller running for each repository, as they come and go.
func (w *Watcher) follow(ctx context.Context, live *session, book *ledger, group *errgroup.Group) error {
	stops := map[Repo]context.CancelFunc{}
	for {
		repos := w.Repositories()
		watched := map[Repo]bool{}
		for i, repo := range repos {
			watched[repo] = true
			if stops[repo] != nil {
				continue
			}
			ctx, stop := context.WithCancel(ctx)
			stops[repo] = stop
			pace := live.add(repo, book.cursor(repo), w.scouts())
			// Spread over the pause, so that requests don't come in bursts.
			share := float64(i) / float64(len(repos))
			group.Go(func() error { return w.watch(ctx, repo, book, pace, share) })
		}
		for repo, stop := range stops {
			if !watched[repo] {
				stop()
				delete(stops, repo)
				live.remove(repo)
				book.sink.Health(repo.String(), nil)
			}
		}
		if len(w.owners) == 0 || !Sleep(ctx, listEvery*w.cfg.Interval) {
			return nil
		}
		w.List(ctx, book.sink.Health)
		if err := book.start(ctx, w.owners, w.named, w.Repositories(), w.cfg.Clock.Now()); err != nil {
			return err
		}
	}
}
