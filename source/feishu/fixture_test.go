package feishu_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu"
	"github.com/superagent/superagent/source/feishu/feishutest"
	"github.com/superagent/superagent/source/sourcetest"
)

// No goroutine, the SDK's included, may outlive the tests.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var text = feishutest.Text

// world is a tenant where mira and oskar share the configured chat dev.
type world struct {
	*feishutest.Server
	t                *testing.T
	dev              *feishutest.Chat
	bot, mira, oskar *feishutest.User
	cfg              feishu.ClientConfig
	sink             *sourcetest.Sink
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newWorld(t *testing.T, cfg feishutest.Config) *world {
	t.Parallel()
	w := &world{Server: must(feishutest.New(cfg)), t: t, sink: &sourcetest.Sink{}}
	t.Cleanup(w.Close)
	w.bot, w.mira, w.oskar = w.Bot(), w.User("Mira K", "mira@example.com"), w.User("Oskar", "")
	w.dev = w.Group("dev", w.mira, w.oskar)
	w.cfg = feishu.ClientConfig{AppID: feishutest.AppID, AppSecret: feishutest.AppSecret, BaseURL: w.URL(), Unpaced: true}
	return w
}

func (w *world) client() *feishu.Client { return must(feishu.NewClient(w.cfg)) }

func (w *world) source() *feishu.Source {
	return must(feishu.NewSource(feishu.Config{
		Client: w.client(), Chats: []feishu.Chat{{ID: w.dev.ID, Repository: "acme/kiln"}}, RetryInterval: 5 * time.Millisecond,
	}))
}

// launch runs a new Source from the stored position.
func (w *world) launch() (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	done := make(chan error, 1)
	src, position := w.source(), w.sink.Position()
	go func() { done <- src.Run(ctx, position, w.sink) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			w.t.Errorf("Run returned %v", err)
		}
		w.Disconnect()
	})
	w.t.Cleanup(stop)
	return stop
}

// start launches a Source, and waits until it has connected and read dev.
func (w *world) start() (stop func()) {
	w.t.Helper()
	part := "chat " + w.dev.ID
	w.sink.Health(part, errors.New("not read yet"))
	stop = w.launch()
	w.await("a catch-up", func() bool { return w.sink.Parts()[part] == nil })
	tick()
	return stop
}

// tick waits for the next millisecond, which is the grain of Feishu's clock.
func tick() { time.Sleep(2 * time.Millisecond) }

func (w *world) await(what string, ok func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !ok(); tick() {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s; health: %v", what, w.sink.Parts())
		}
	}
}

// trigger waits for a message's Trigger.
func (w *world) trigger(m *feishutest.Message) source.Trigger {
	w.t.Helper()
	w.await("the Trigger of "+m.Content().JSON, func() bool { return w.sink.Received(m.ID) > 0 })
	all := w.sink.Triggers()
	return all[slices.IndexFunc(all, func(t source.Trigger) bool { return t.ID == m.ID })]
}

func (w *world) acks(m *feishutest.Message, n int) []int {
	w.t.Helper()
	w.await("acknowledgements", func() bool { return len(m.Acks()) >= n })
	return m.Acks()
}

func thread(c *feishutest.Chat, root *feishutest.Message) source.Thread {
	return source.Thread{Source: feishu.Name, ID: root.ID, Chat: c.ID}
}
