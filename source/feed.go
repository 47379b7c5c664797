package source

import "context"

// Feed is a Source for a program that already has its events, such as another
// agent or an HTTP handler: it calls Put. It is safe for concurrent use.
type Feed struct {
	name  string
	sinks chan loan
}

// loan is the Sink, lent to one Put, which closes returned when it is done.
type loan struct {
	sink     Sink
	returned chan struct{}
}

// NewFeed returns a Feed with the given Source name.
func NewFeed(name string) *Feed { return &Feed{name: name, sinks: make(chan loan)} }

// Name implements [Source].
func (f *Feed) Name() string { return f.name }

// Run implements [Source]. A Feed has no position.
func (f *Feed) Run(ctx context.Context, _ string, sink Sink) error {
	for {
		l := loan{sink, make(chan struct{})}
		select {
		case <-ctx.Done():
			return nil
		case f.sinks <- l:
			<-l.returned
		}
	}
}

// Put returns once the Triggers are stored, waiting for the engine to run if it
// must. After an error it is safe to repeat, since an ID counts once.
func (f *Feed) Put(ctx context.Context, triggers ...Trigger) error {
	for _, t := range triggers {
		if err := t.Validate(); err != nil {
			return err
		}
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case l := <-f.sinks:
		defer close(l.returned)
		return l.sink.Put(ctx, Batch{Triggers: triggers})
	}
}
