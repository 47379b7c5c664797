package forge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/source"
)

// owner is a forge of one owner's repositories, and the Sink of their Watcher.
type owner struct {
	mu       sync.Mutex
	names    []string
	unlisted error
	blind    bool
	updated  map[string]time.Time
	polled   map[string][]time.Time
	starts   map[string]time.Time
	position string
	problems map[string]error
}

func newOwner(count int) *owner {
	o := &owner{updated: map[string]time.Time{}, polled: map[string][]time.Time{}, starts: map[string]time.Time{}, problems: map[string]error{}}
	for i := range count {
		o.names = append(o.names, fmt.Sprint("r", i))
	}
	return o
}

func (o *owner) do(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f()
}

func (o *owner) Put(_ context.Context, b source.Batch) error {
	o.do(func() { o.position = b.Position })
	return nil
}

func (o *owner) Health(part string, err error) { o.do(func() { o.problems[part] = err }) }

// watch runs a Watcher of "acme/*" while during does.
func (o *owner) watch(t *testing.T, during func()) {
	t.Helper()
	w, err := NewWatcher(WatcherConfig{
		Repositories: []string{"acme/*"}, Clock: &Clock{}, Identify: func(context.Context) error { return nil },
		List: func(context.Context, string) (names []string, err error) {
			o.do(func() { names, err = slices.Clone(o.names), o.unlisted })
			return names, err
		},
		Glance: func(_ context.Context, repos []Repo) map[Repo]time.Time {
			stamps := map[Repo]time.Time{}
			o.do(func() {
				for _, repo := range repos {
					if !o.blind {
						stamps[repo] = o.updated[repo.Name]
					}
				}
			})
			return stamps
		},
		Open: func(_ context.Context, repo Repo, from Cursor) Poller {
			o.do(func() { o.starts[repo.Name] = from.Start })
			return func(context.Context, bool) Harvest {
				o.do(func() {
					o.polled[repo.Name] = append(o.polled[repo.Name], time.Now())
					from.Issues = o.updated[repo.Name]
				})
				return Harvest{Cursor: from}
			}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { err = w.Run(ctx, o.position, o) })
	during()
	stop()
	running.Wait()
	if err != nil {
		t.Fatal(err)
	}
}

// polls returns how often a repository is polled in the time that follows.
func (o *owner) polls(name string, within time.Duration) (n int) {
	o.do(func() { clear(o.polled) })
	time.Sleep(within)
	synctest.Wait()
	o.do(func() { n = len(o.polled[name]) })
	return n
}

func (o *owner) touch(name string, at time.Time) { o.do(func() { o.updated[name] = at }) }

func TestAGlanceWakesOnlyWhatMoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(100)
		o.watch(t, func() {
			time.Sleep(time.Minute)
			o.touch("r77", time.Now())
			if n := o.polls("r77", 6*time.Second); n == 0 || len(o.polled) > 2 {
				t.Errorf("%d polls of it, among %d repositories", n, len(o.polled))
			}
			if o.polls("", 21*time.Minute); len(o.polled) != 100 {
				t.Errorf("the sweep reached %d repositories", len(o.polled))
			}
			o.touch("r77", time.Now().Add(10*time.Minute))
			if n := o.polls("r77", time.Minute); n < 10 {
				t.Errorf("behind a stamp that is ahead, %d polls in a minute", n)
			}
			o.do(func() { o.blind = true })
			if o.polls("", 2*time.Minute); len(o.polled) != 100 {
				t.Errorf("without glances, %d repositories were polled", len(o.polled))
			}
		})
	})
}

func TestAStartPollsOnlyWhatMovedMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(200)
		o.watch(t, func() {
			time.Sleep(time.Minute)
			o.touch("r98", time.Now())
			time.Sleep(time.Minute)
		})
		o.touch("r99", time.Now())
		time.Sleep(24 * time.Hour)
		o.watch(t, func() {
			if n := o.polls("r99", 30*time.Second); n != 1 || len(o.polled["r98"]) != 0 {
				t.Errorf("%d polls of the one that moved, and these in all: %v", n, o.polled)
			}
		})
	})
}

func TestRepositoriesComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(2)
		o.watch(t, func() {
			time.Sleep(72 * time.Minute)
			o.do(func() { o.names = []string{"r1", "new"} })
			time.Sleep(6 * time.Minute)
			if n := o.polls("new", time.Minute); n == 0 || len(o.polled["r0"]) != 0 || !o.starts["new"].Equal(o.starts["r1"]) {
				t.Errorf("polled %v, from %v", o.polled, o.starts)
			}
			o.do(func() { o.unlisted = errors.New("down") })
			time.Sleep(6 * time.Minute)
			if o.polls("r1", time.Minute) == 0 || o.problems["acme/*"] == nil {
				t.Error("a listing that fails should be shown, and stop no polling")
			}
		})
	})
}
