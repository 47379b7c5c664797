package slack_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/slack"
	"github.com/superagent/superagent/source/slack/slacktest"
	"github.com/superagent/superagent/source/sourcetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	dev, random, direct = "C0DEV", "C0RANDOM", "D0MIRA"
	mira, guest, helper = "U0MIRA", "U0GUEST", "U0HELPER"
	tern                = slacktest.Mention
)

type message = slacktest.Message

// workspace has the configured channel dev, another channel and a direct one.
type workspace struct {
	*slacktest.Server
	sourcetest.Sink
	t       *testing.T
	silence time.Duration
	// wentSilent is set once a silent connection was reported.
	wentSilent atomic.Bool
}

func newWorkspace(t *testing.T, cfg slacktest.Config) *workspace {
	t.Parallel()
	cfg.PageSize = 2
	w := &workspace{Server: slacktest.Start(cfg), t: t, silence: time.Hour}
	t.Cleanup(w.Close)
	w.AddUser(slacktest.User{ID: mira, Name: "mira.k", DisplayName: "Mira", Email: "mira@acme.example"})
	w.AddUser(slacktest.User{ID: guest, Name: "guest", Team: "T0OTHER"})
	w.AddUser(slacktest.User{ID: helper, Name: "helper", Bot: true})
	for _, id := range []string{dev, random, direct} {
		w.AddChannel(slacktest.Channel{ID: id, Name: strings.ToLower(id[2:]), Members: []string{slacktest.BotUserID, guest, helper, mira}})
	}
	return w
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *workspace) client(appToken, botToken string) *slack.Client {
	return must(slack.NewClient(slack.ClientConfig{BaseURL: w.URL(), AppToken: appToken, BotToken: botToken, Unpaced: true}))
}

func (w *workspace) source() *slack.Source {
	return must(slack.NewSource(slack.Config{
		Client: w.client(slacktest.AppToken, slacktest.BotToken), Chats: []slack.Chat{{ID: dev, Repository: "acme/kiln"}}, Silence: w.silence,
	}))
}

// start runs a new Source from the stored position, and waits for its first
// catch-up to end, well or not.
func (w *workspace) start() (stop func()) {
	w.t.Helper()
	ctx, cancel := context.WithCancel(w.t.Context())
	sink := &catchUpSink{workspace: w, done: make(chan struct{})}
	done := make(chan error, 1)
	go func() { done <- w.source().Run(ctx, w.Position(), sink) }()
	select {
	case <-sink.done:
	case err := <-done:
		w.t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			w.t.Errorf("Run ended with %v", err)
		}
	})
	w.t.Cleanup(stop)
	return stop
}

type catchUpSink struct {
	*workspace
	once sync.Once
	done chan struct{}
}

func (s *catchUpSink) Health(part string, err error) {
	if part == "connection" && err != nil && strings.Contains(err.Error(), "silent") {
		s.wentSilent.Store(true)
	}
	if s.Sink.Health(part, err); part == "catch-up" {
		s.once.Do(func() { close(s.done) })
	}
}

func (w *workspace) until(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s; stored %q; health %v", what, w.texts(), w.Parts())
		}
	}
}

// say posts as Mira in dev.
func (w *workspace) say(text string) message {
	return w.Post(message{Channel: dev, User: mira, Text: text})
}

func reply(to message, text string) message {
	return message{Channel: to.Channel, User: mira, ThreadTS: to.TS, Text: text}
}

func (w *workspace) await(m message) (t source.Trigger) {
	w.t.Helper()
	w.until(m.Text, func() bool {
		all := w.Triggers()
		i := slices.IndexFunc(all, func(t source.Trigger) bool { return t.Ref == m.TS })
		if i >= 0 {
			t = all[i]
		}
		return i >= 0
	})
	return t
}

func (w *workspace) texts() (texts []string) {
	for _, t := range w.Triggers() {
		texts = append(texts, t.Text)
	}
	return texts
}

// expect waits until every event sent so far is handled, and compares what is stored.
func (w *workspace) expect(want ...string) {
	w.t.Helper()
	last := w.Post(message{Channel: dev, User: mira, Subtype: "channel_join", Text: "has joined"})
	w.until("the last ack", func() bool { return w.Acks(last) == 1 })
	if got := w.texts(); !slices.Equal(got, want) {
		w.t.Fatalf("stored %q, want %q", got, want)
	}
}

func ago(d time.Duration) string { return slacktest.Timestamp(time.Now().Add(-d)) }
