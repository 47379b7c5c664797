package superagent_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestPullThatWaitsCostsNoQuota(t *testing.T) {
	for name, tt := range map[string]struct {
		merger, noActions bool
		requests          int
	}{
		"by default":                           {requests: 4},
		"with a merge account, and no Actions": {merger: true, noActions: true, requests: 6},
	} {
		t.Run(name, func(t *testing.T) {
			w := pullStart(t, pullOptions{merger: tt.merger})
			if tt.noActions {
				w.hub.Inject(githubtest.Forbidden().On("GET", "/repos/*/*/actions/runs", 0))
			}
			_, pull := w.announced()
			pull.Review(w.oskar, githubtest.ChangesRequested, "")
			w.stored(source.Reviewed, 1)
			w.hub.Advance(time.Minute) // the Source reads a pull request's reviews for a while after it moved
			var free []string
			read := fmt.Sprintf("/repos/%s/pulls/%d", pullRepo, pull.Number())
			w.until("ten looks and two surveys in a row that cost nothing", func() bool {
				all, from := w.hub.Requests(), 0
				free = nil
				for i, x := range all {
					if x.Charged || x.Status != http.StatusNotModified {
						from, free = i+1, nil
					} else if !strings.Contains(x.Path, "/issues") && !strings.HasSuffix(x.Path, "/comments") { // not the Source's feeds
						free = append(free, x.Path)
					}
				}
				return w.requests(from, read) >= 10 && w.requests(from, "/branches") >= 2
			})
			var looks []int
			for _, path := range free {
				if path == read {
					looks = append(looks, 0)
				}
				if len(looks) > 0 {
					looks[len(looks)-1]++
				}
			}
			// Some looks also list the repository's branches.
			if slices.Min(looks[:len(looks)-1]) != tt.requests {
				t.Errorf("requests of each look: %v, want %d", looks, tt.requests)
			}
		})
	}
}

func TestPullsThatWaitBackOff(t *testing.T) {
	const pulls, minutes = 100, 50
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		start := time.Now()
		for n := range pulls {
			w.ask()
			w.do(commit(fmt.Sprint(n, ".txt"), "warm"), ready("It is warm now."))
		}
		w.sleep(minutes * time.Minute)
		w.Shutdown()
		if got := len(w.forge.Threads.Messages("")); got != pulls {
			t.Fatalf("%d pull requests were announced", got)
		}

		var perMinute [minutes + 1]int
		for _, at := range w.looked() {
			perMinute[at.Sub(start)/time.Minute]++
		}
		t.Logf("looks in each minute: %v", perMinute)
		last := 0
		for minute, n := range perMinute[:minutes] {
			// GitHub allows 900 reads a minute of each endpoint, and a look reads each once.
			if n > 900/5 {
				t.Errorf("%d looks in minute %d", n, minute)
			}
			if minute >= minutes-5 {
				last += n
			}
		}
		if last != pulls {
			t.Errorf("%d looks in the last five minutes, want one at each pull request", last)
		}
	})
}
