package forge

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollingSlowsOnlyWhileDeliveriesArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watcher, _ := NewWatcher(WatcherConfig{Repositories: []string{"acme/kiln"}})
		w := &watch{wake: make(chan struct{}, 1)}
		check := func(when string, m mood, want time.Duration) {
			began := time.Now()
			if watcher.pause(t.Context(), w, 1, m); time.Since(began) != want {
				t.Errorf("%s: paused %s, want %s", when, time.Since(began), want)
			}
		}
		check("before any delivery", resting, 5*time.Second)
		w.delivered.Store(new(time.Now()))
		check("after one", resting, time.Minute)
		if first := w.want(true); w.want(true) != first {
			t.Error("two deliveries didn't share a poll")
		}
		check("when one asks", resting, minPause)
		check("just after that", expecting, 5*time.Second)
		time.Sleep(webhookTrust)
		check("after an hour of silence", resting, 5*time.Second)
	})
}

func TestManyRepositoriesStretchTheInterval(t *testing.T) {
	repos := []string{"acme/R0"}
	for i := range 40 {
		repos = append(repos, fmt.Sprint("acme/r", i))
	}
	if s, err := NewWatcher(WatcherConfig{Repositories: repos}); err != nil || s.stretched() != 20*time.Second {
		t.Errorf("40 repositories: %+v, %v", s, err)
	}
}
