package sandbox

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"github.com/superagent/superagent/ticket/internal/disk"
)

// A cancellation in the middle of bubblewrap's start once left its child behind,
// and newSpace waiting for it.
func TestNewSpaceReturnsWheneverItIsCancelled(t *testing.T) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		t.Skip(err)
	}
	for after := time.Duration(0); after < 5*time.Millisecond; after += 25 * time.Microsecond {
		ctx, cancel := context.WithTimeout(t.Context(), after)
		done := make(chan struct{})
		go func() {
			defer close(done)
			if s, err := newSpace(ctx, bwrap, 1, disk.Self(), nil); err == nil {
				_ = s.close()
			}
		}()
		select {
		case <-done:
		case <-time.After(time.Minute):
			t.Fatalf("it hangs when cancelled after %s", after)
		}
		cancel()
	}
}
