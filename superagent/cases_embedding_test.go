package superagent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestCase59_RefusalThatAnExecutorReturnsCostsNoSecondRun(t *testing.T) {
	long := strings.TrimSpace(strings.Repeat("cold ", 300))
	asItIs := func(err error) error { return err }
	for name, tt := range map[string]struct {
		status ticket.Status
		wrap   func(error) error
		stage  ticket.Stage
	}{
		"an answer":          {ticket.Ready, asItIs, ticket.StageEnded},
		"an answer, wrapped": {ticket.Ready, func(err error) error { return fmt.Errorf("report: %w", err) }, ticket.StageEnded},
		"a question":         {ticket.Question, asItIs, ticket.StageQuestion},
		"what blocks":        {ticket.Blocked, asItIs, ticket.StageBlocked},
	} {
		t.Run(name, func(t *testing.T) {
			var runs atomic.Int32
			work := func(ctx context.Context, _ ticket.Assignment, h ticket.Host) error {
				runs.Add(1)
				if err := h.Report(ctx, ticket.Report{Status: tt.status, Message: long}); err != nil {
					return tt.wrap(err)
				}
				return nil
			}
			lifeTest(t, superagent.Config{Executor: ticket.ExecutorFunc(work)}, func(t *testing.T, l *life) {
				id := l.ask("a", "why is it cold?").Ticket
				l.sleep(time.Hour)
				lifeWant(t, "runs", runs.Load(), 1)
				lifeWant(t, "stage", l.ticket(id).Stage(), tt.stage)
				if got := l.Chat.Messages("a"); len(got) != 1 || got[0].Attachment == nil || got[0].Attachment.Text != long {
					t.Errorf("the asker got %+v", got)
				}
			})
		})
	}
}

// rivals are engines on one Store, which they know only by its interface.
type rivals struct {
	t       *testing.T
	db      store.Store
	chat    *st.Chat      // only its Channel is used
	release chan struct{} // lets workers answer
	answers atomic.Int32  // that a Host accepted
}

// rival is one of them, with its own connection to the service.
type rival struct {
	feed *source.Feed
	done chan error
}

func (r *rivals) start() rival {
	one := rival{feed: source.NewFeed(st.ChatName), done: make(chan error, 1)}
	engine := pullMust(superagent.New(superagent.Config{
		Store: struct{ store.Store }{r.db}, Evaluator: st.AcceptAll, Executor: ticket.ExecutorFunc(r.work),
		Sources: []source.Source{one.feed}, Channels: map[string]deliver.Channel{st.ChatName: r.chat},
		Policy: policy.Policy{Sources: map[string]policy.Access{st.ChatName: {Allow: []string{st.Asker}}}},
	}))(r.t)
	var running sync.WaitGroup
	running.Go(func() { one.done <- engine.Run(r.t.Context()) })
	r.t.Cleanup(running.Wait)
	synctest.Wait()
	return one
}

func (r *rivals) work(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-r.release:
	}
	err := answering(ctx, a, h)
	if err == nil {
		r.answers.Add(1)
	}
	return err
}

// hear gives an engine the request. One that was replaced may not take it.
func (r *rivals) hear(one rival) {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
	defer cancel()
	request := st.Mention("a", st.Asker, "fix it")
	request.ID = "m1"
	_ = one.feed.Put(ctx, request)
	synctest.Wait()
}

func TestCase60_SecondEngineOnAStoreStopsTheFirst(t *testing.T) {
	for name, overlap := range map[string]func(r *rivals, older rival) (newer rival){
		"before a request": func(r *rivals, older rival) rival {
			newer := r.start()
			r.hear(older)
			r.hear(newer)
			close(r.release)
			return newer
		},
		"during a turn": func(r *rivals, older rival) rival {
			r.hear(older)
			newer := r.start()
			close(r.release)
			return newer
		},
		"while a message waits": func(r *rivals, older rival) rival {
			r.chat.Fail(func(deliver.Message) (bool, error) { return false, source.Temporary(errLifeFault, time.Minute) })
			close(r.release)
			r.hear(older)
			r.chat.Fail(nil)
			return r.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &rivals{t: t, db: newLifeStore(t), chat: st.NewChat(st.ChatName), release: make(chan struct{})}
				older := r.start()
				newer := overlap(r, older)
				time.Sleep(time.Hour)
				synctest.Wait()
				if len(older.done) == 0 || !errors.Is(<-older.done, store.ErrReplaced) {
					t.Error("the older engine's Run has not returned store.ErrReplaced")
				}
				lifeWant(t, "returns of the newer engine's Run", len(newer.done), 0)
				lifeWant(t, "accepted answers", r.answers.Load(), 1)
				lifeWant(t, "messages", len(r.chat.Messages("")), 1)
				lifeWant(t, "tickets", len(pullMust(r.db.Tickets(t.Context(), store.TicketQuery{}))(t)), 1)
			})
		})
	}
}

func TestCase62_NoObjectionIsNoError(t *testing.T) {
	// What satisfies error here would be a typed nil after "return deliver.Object(d)".
	for name, none := range map[string]any{
		"Object": deliver.Object(deliver.Draft{Kind: deliver.Result, Text: "Done."}),
		"Leak":   deliver.Leak("Done.", []string{"Ilse"}, nil),
	} {
		if _, isError := none.(error); isError {
			t.Errorf("with nothing to object to, %s returns a %T that is an error and not nil", name, none)
		}
	}
	draft := deliver.Draft{Kind: deliver.Result, Chat: true, Announces: true, Text: "Fixed in 3fa9c21."}
	if objection := deliver.Object(draft); objection == nil || objection.Reason == "" {
		t.Error("the draft from the embedding guide has no reason to be held back")
	}
}

func TestCase62_PolicyForNoSourceIsAnError(t *testing.T) {
	access := policy.Access{Allow: []string{"u1"}}
	for key, lists := range map[string]map[string]policy.Access{
		"apq":  {"apq": access},
		"App":  {"App": access},
		"app ": {"app ": access},
		"desk": {"app": access, "desk": access},
	} {
		_, err := superagent.New(superagent.Config{
			Store: newLifeStore(t), Evaluator: st.AcceptAll, Executor: answering,
			Sources: []source.Source{source.NewFeed("app")}, Policy: policy.Policy{Sources: lists},
		})
		if err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("with the key %q, the error is %v", key, err)
		}
	}
}
