package forge

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollingSlowsOnlyWhileDeliveriesArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &watch{wake: make(chan struct{}, 1)}
		check := func(when string, eager bool, want time.Duration) {
			began := time.Now()
			if w.pause(t.Context(), DefaultPollInterval, eager); time.Since(began) != want {
				t.Errorf("%s: paused %s, want %s", when, time.Since(began), want)
			}
		}
		check("before any delivery", false, 5*time.Second)
		w.delivered.Store(new(time.Now()))
		check("after one", false, time.Minute)
		if first := w.want(); w.want() != first {
			t.Error("two deliveries didn't share a poll")
		}
		check("when one asks", false, minPause)
		check("just after that", true, 5*time.Second)
		time.Sleep(webhookTrust)
		check("after an hour of silence", false, 5*time.Second)
	})
}

func TestManyRepositoriesStretchTheInterval(t *testing.T) {
	repos := []string{"acme/R0"}
	for i := range 40 {
		repos = append(repos, fmt.Sprint("acme/r", i))
	}
	if s, err := NewWatcher(WatcherConfig{Repositories: repos}); err != nil || s.interval != 20*time.Second {
		t.Errorf("40 repositories: %+v, %v", s, err)
	}
}
