package feishu

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/catchup"
	"github.com/superagent/superagent/source/internal/chatkit"
)

const (
	// Feishu wants an event acknowledged within 3 s. These are the shares of that
	// for a catch-up under way to finish, and for the look-ups.
	orderBudget, lookupBudget = time.Second, time.Second
	// steady is how long a connection must last to clear the count of failures.
	steady = time.Minute
)

// session is one call of [Source.Run].
type session struct {
	*Source
	self   Bot
	sink   source.Sink
	reader *catchup.Reader
	// heardSince is since when, by Feishu's clock, no event has been missed. It is
	// nil without a connection.
	heardSince atomic.Pointer[time.Time]
}

// Run keeps a long connection open until ctx ends, and catches up each time it
// connects. It reports on the parts "connection", "catch-up" and "chat ID". It
// returns early only if it can't learn who the bot is, or can't store where a
// first start begins.
func (s *Source) Run(ctx context.Context, stored string, sink source.Sink) error {
	self, err := s.client.Bot(ctx)
	if err != nil {
		return err
	}
	r := &session{Source: s, self: self, sink: sink}
	r.reader, err = catchup.New(ctx, catchup.Config{
		Service: r, Sink: sink, Logger: s.log, Interval: catchUpInterval, Retry: s.retry, MaxThreads: maxThreads, ThreadLife: threadLife,
	}, stored)
	if err != nil {
		return err
	}
	var group sync.WaitGroup
	group.Go(func() { r.reader.Run(ctx) })
	r.stayConnected(ctx, stored == "")
	group.Wait()
	return ctx.Err()
}

// stayConnected connects, and again whenever the connection ends.
func (r *session) stayConnected(ctx context.Context, firstStart bool) {
	for failures := 0; ctx.Err() == nil; failures++ {
		began := time.Now()
		err := r.listen(ctx, firstStart)
		firstStart = false
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > steady {
			failures = 0
		}
		r.sink.Health("connection", explainLoss(err))
		chatkit.Sleep(ctx, chatkit.Backoff(r.retry, failures, nil))
	}
}

// listen holds one connection, and returns why it ended. Before that of a first
// start, there was nothing to miss.
func (r *session) listen(ctx context.Context, firstStart bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := r.client.connect(ctx)
	if err != nil {
		return err
	}
	r.log.Debug("the long connection is open")
	r.sink.Health("connection", nil)
	since := r.client.Now()
	if firstStart {
		since = r.reader.Cursor("").Start
	}
	r.heardSince.Store(&since)
	defer r.heardSince.Store(nil)
	r.reader.Missed()
	return conn.serve(ctx, r.receive)
}

// missed notes that an event on a sound connection was not stored.
func (r *session) missed() {
	r.heardSince.Store(new(r.client.Now()))
	r.reader.Missed()
}

func explainLoss(cause error) error {
	err := fmt.Errorf("feishu: the long connection is down: %w", cause)
	if source.IsPermanent(err) {
		return err
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return &source.Fault{Err: err, Fix: "Feishu went silent. The connection is being reopened; if this lasts, check the network."}
	}
	return &source.Fault{Err: err, Fix: "The connection is being reopened; if this lasts, check the network."}
}

// receive handles one event. Only a nil error acknowledges it.
func (r *session) receive(ctx context.Context, payload []byte) error {
	e, err := decodeEvent(payload)
	if errors.Is(err, errOtherEvent) {
		return nil
	} else if err != nil {
		r.log.Warn("an event can't be read, and is left to a catch-up", "error", err)
		r.missed()
		return nil // sending it again would not help
	}
	if e.tenant != "" {
		r.client.heardTenant.Store(&e.tenant)
	}
	if e.message.Deleted {
		err = r.reader.Recall(ctx, e.message.ID)
	} else {
		err = r.receiveMessage(ctx, e.message, e.direct)
	}
	if err != nil {
		r.missed()
	}
	return err
}

func (r *session) receiveMessage(ctx context.Context, m message, direct bool) error {
	if !m.said() || m.Created > 0 && m.Created.time().Before(r.reader.Cursor(m.Chat).Start.Add(-minSkew)) {
		return nil
	}
	// A stop must not overtake the request that it stops.
	patience, cancel := context.WithTimeout(ctx, orderBudget)
	defer cancel()
	r.reader.Wait(patience)

	lookups, cancel := context.WithTimeout(ctx, lookupBudget)
	defer cancel()
	return r.reader.Receive(ctx, []source.Trigger{r.heard(lookups, m, direct, nil)}, direct)
}

// heard converts a message that follows the unstored ones. Other people's talk in
// a group that isn't configured is worth no call.
func (r *session) heard(ctx context.Context, m message, direct bool, unstored []source.Trigger) source.Trigger {
	t := r.bareTrigger(r.self, m, direct)
	asksHere := func(other source.Trigger) bool { return other.Addressed && other.Thread.ID == t.Thread.ID }
	if t.Scope != source.ScopeOtherChats || t.Addressed || r.reader.Follows(m.Chat, t.Thread.ID) || slices.ContainsFunc(unstored, asksHere) {
		r.complete(ctx, r.self, m, &t)
	}
	return t
}
