package superagent_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/auth"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

var answersAtOnce = ticket.ExecutorFunc(func(ctx context.Context, _ ticket.Assignment, h ticket.Host) error {
	return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "It is warm."})
})

// problemsAfter lets time pass, and returns the subjects of the problems then.
func problemsAfter(t *testing.T, a *st.Agent, d time.Duration) (subjects []string) {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	status, err := a.Status(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range status.Problems {
		subjects = append(subjects, p.Subject)
	}
	return subjects
}

// backUp ends the engine, and returns a backup of its Store.
func backUp(t *testing.T, a *st.Agent) store.Store {
	t.Helper()
	a.Shutdown()
	path := t.TempDir() + "/copy.db"
	if err := a.Config.Store.(store.Backuper).Backup(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	db, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		a.Shutdown()
		_ = db.Close()
	})
	return db
}

// Each letter is a message on one Thread, made after the backup: a request, the
// agent's answer, its notice that the model is away, or a stop.
func TestWhatARestoreHolds(t *testing.T) {
	t.Parallel()
	for thread, held := range map[string]int{"r": 1, "ra": 0, "rar": 1, "rra": 2, "rraa": 0, "ar": 1, "rn": 1, "rs": 0, "rsr": 1} {
		synctest.Test(t, func(t *testing.T) {
			a := st.Start(t, superagent.Config{Executor: answersAtOnce})
			restored := backUp(t, a)
			for _, letter := range thread {
				m := st.Mention("kiln", st.Asker, map[rune]string{'r': "warm it", 'a': "It is warm.", 's': "stop",
					'n': "I can't reach my model. Your request is saved, and I'll take it up when the model is back."}[letter])
				m.Time = time.Now()
				if letter == 'a' || letter == 'n' {
					m.Actor = source.Actor{ID: "tern", Kind: source.Agent}
				}
				a.Chat.Post(m)
				time.Sleep(time.Minute)
			}
			a.Config.Store = restored
			for range 2 { // what is held stays so
				a.Restart()
				if got := problemsAfter(t, a, time.Hour); len(got) != held || len(a.Tickets()) > 0 {
					t.Errorf("%s: %q are held, want %d; the tickets are %+v", thread, got, held, a.Tickets())
				}
			}
			if err := a.Retry(t.Context(), "held"); err != nil {
				t.Fatal(err)
			}
			if left := problemsAfter(t, a, time.Hour); len(left) > 0 || len(a.Tickets()) > 0 != (held > 0) {
				t.Errorf("%s: after the release, %q are held, and the tickets are %+v", thread, left, a.Tickets())
			}
		})
	}
}

func TestARestoredTicketGoesOnUnlessItWasAnswered(t *testing.T) {
	t.Parallel()
	for answered, want := range map[bool]int{true: 0, false: 1} {
		synctest.Test(t, func(t *testing.T) {
			a := st.Start(t, superagent.Config{Executor: ticket.ExecutorFunc(func(ctx context.Context, _ ticket.Assignment, _ ticket.Host) error {
				<-ctx.Done()
				return ctx.Err()
			})})
			a.Decide(st.Mention("kiln", st.Asker, "warm it"))
			time.Sleep(time.Minute)
			restored := backUp(t, a)
			if answered {
				a.Chat.Post(source.Trigger{Thread: source.Thread{ID: "kiln", Chat: "general"}, Actor: source.Actor{ID: "tern", Kind: source.Agent}, Text: "It is warm."})
			}
			a.Config.Store = restored
			a.Config.Executor = answersAtOnce
			a.Restart()
			if got := problemsAfter(t, a, time.Hour); len(got) > 0 || len(a.Chat.Messages("kiln")) != want || a.Tickets()[0].End != ticket.Answered {
				t.Errorf("answered %t: the problems are %q, the messages %+v", answered, got, a.Chat.Messages("kiln"))
			}
		})
	}
}

func TestAMessageWaitsForItsCredential(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		a := st.Start(t, superagent.Config{Executor: answersAtOnce})
		a.Chat.Fail(func(deliver.Message) (bool, error) { return false, auth.Refused(errors.New("expired"), "Replace it.") })
		a.Decide(st.Mention("kiln", st.Asker, "warm it"))
		if got := problemsAfter(t, a, 48*time.Hour); !slices.Equal(got, []string{"chat channel"}) {
			t.Errorf("the problems are %q", got)
		}
		a.Chat.Fail(nil)
		a.Restart()
		if got := problemsAfter(t, a, time.Second); len(got) > 0 || len(a.Chat.Messages("kiln")) != 1 {
			t.Errorf("the problems are %q, and the messages %+v", got, a.Chat.Messages("kiln"))
		}
	})
}

func TestAProblemLeavesWithWhatWaitedOnIt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		router := eval.EvaluatorFunc(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
			if strings.Contains(c.Last().Text, "later") {
				return eval.Assessment{}, errors.New("overloaded")
			}
			return st.AcceptAll.Assess(ctx, c)
		})
		a := st.Start(t, superagent.Config{Executor: answersAtOnce, Evaluator: router})
		a.Chat.Fail(func(m deliver.Message) (bool, error) { return false, source.Temporary(errors.New("away"), 0) })
		a.Decide(st.Mention("kiln", st.Asker, "warm it"))
		a.Post(st.Mention("glaze", st.Asker, "do it later"))
		if got := problemsAfter(t, a, 5*time.Minute); !slices.Equal(got, []string{"chat channel", "model"}) {
			t.Errorf("the problems are %q", got)
		}
		a.Chat.Post(st.Mention("kiln", st.Asker, "stop"), st.Mention("glaze", st.Asker, "stop"))
		if got := problemsAfter(t, a, 15*time.Minute); len(got) > 0 {
			t.Errorf("with nothing left to send or assess, the problems are %q", got)
		}
	})
}

// fillableStore refuses to commit or prune while it is full.
type fillableStore struct {
	store.Store
	full atomic.Bool
}

func (s *fillableStore) Commit(ctx context.Context, c store.Change) error {
	if s.full.Load() {
		return sqlite.ErrFull
	}
	return s.Store.Commit(ctx, c)
}

func (s *fillableStore) Prune(context.Context, store.Retention) error {
	if s.full.Load() {
		return sqlite.ErrFull
	}
	return nil
}

func TestTheStoresProblemsLeaveThoughNothingHappens(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		a := st.Start(t, superagent.Config{Executor: answersAtOnce})
		db := &fillableStore{Store: a.Config.Store}
		a.Config.Store = db
		a.Restart()
		synctest.Wait()
		db.full.Store(true)
		if err := a.Pause(t.Context()); err == nil || !slices.Equal(problemsAfter(t, a, time.Hour), []string{"retention", "store"}) {
			t.Errorf("a full store gave %v, and no lasting problem", err)
		}
		db.full.Store(false)
		if got := problemsAfter(t, a, 6*time.Minute); len(got) > 0 {
			t.Errorf("the problems are %q", got)
		}
	})
}
