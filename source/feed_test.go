package source_test

import (
	"context"
	"errors"
	"testing"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/sourcetest"
)

func TestFeedReturnsWhatTheStoreSays(t *testing.T) {
	feed, sink := source.NewFeed("app"), &sourcetest.Sink{}
	trigger := source.Trigger{ID: "1", Thread: source.Thread{ID: "a"}}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- feed.Run(ctx, "", sink) }()

	full := errors.New("disk full")
	sink.Fail(func(source.Batch) error { return full })
	if err := feed.Put(ctx, trigger); !errors.Is(err, full) {
		t.Errorf("with a failing store: %v", err)
	}
	sink.Fail(nil)
	if err := feed.Put(ctx, trigger); err != nil || len(sink.Triggers()) != 1 {
		t.Errorf("%v, with %d stored", err, len(sink.Triggers()))
	}
	if err := feed.Put(ctx, source.Trigger{ID: "2"}); err == nil {
		t.Error("a Trigger with no Thread was taken")
	}
	cancel()
	if err := <-done; err != nil || !errors.Is(feed.Put(ctx, trigger), context.Canceled) {
		t.Errorf("after the end: %v", err)
	}
}
