package chatkit_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

func ExampleWindow() {
	fmt.Println(chatkit.Window([]string{"request", "a", "b", "c"}, source.Window{Limit: 3}))
	// Output: [request b c]
}

func TestCacheKeepsAValueForItsLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c chatkit.Cache[int]
		loads := 0
		load := func() (int, time.Duration, error) { loads++; return loads, time.Hour, nil }
		if _, err := c.Get(t.Context(), "k", func() (int, time.Duration, error) { return 9, time.Hour, errors.New("no") }); err == nil {
			t.Error("the failure was lost")
		}
		late, cancel := context.WithCancel(t.Context())
		cancel()
		for range 100 {
			if got, err := c.Get(late, "k", load); got != 1 || err != nil {
				t.Fatalf("a caller out of time got %d, %v", got, err)
			}
		}
		time.Sleep(time.Hour)
		if got, _ := c.Get(t.Context(), "k", load); got != 2 {
			t.Errorf("after its life, got %d", got)
		}
	})
}
