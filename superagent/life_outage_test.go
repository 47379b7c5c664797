package superagent_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// outageMirror can't fetch until a given time.
type outageMirror struct {
	ticket.Mirror
	until time.Time
}

func (m outageMirror) Fetch(context.Context, ticket.Remote, time.Time, ...string) error {
	if time.Now().Before(m.until) {
		return errors.New("502 Bad Gateway")
	}
	return nil
}

func (outageMirror) Snapshot(context.Context, string, string) (ticket.Snapshot, error) {
	return ticket.Snapshot{Commit: "c1", Branch: "main"}, nil
}

func TestOnlyALongOutageOfTheRemoteFailsATicket(t *testing.T) {
	for outage, want := range map[time.Duration]ticket.Stage{10 * time.Minute: ticket.StageEnded, time.Hour: ticket.StageFailed} {
		synctest.Test(t, func(t *testing.T) {
			a := superagenttest.Start(t, superagent.Config{
				Repositories: []superagent.Repository{{Name: "kiln", URL: "/kiln.git"}}, Mirror: outageMirror{until: time.Now().Add(outage)},
				Executor: ticket.ExecutorFunc(func(ctx context.Context, _ ticket.Assignment, h ticket.Host) error {
					return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Looked."})
				}),
			})
			a.Ask("a", "look")
			time.Sleep(5 * time.Minute)
			if status, _ := a.Status(t.Context()); len(status.Problems) != 1 || len(a.Chat.Messages("")) != 0 {
				t.Errorf("during the outage, the operator sees %v and the asker %v", status.Problems, a.Chat.Messages(""))
			}
			time.Sleep(2 * time.Hour)
			if got := a.Tickets()[0]; got.Stage() != want || len(a.Chat.Messages("")) != 1 {
				t.Errorf("after %s: %s, with %d messages", outage, got.Stage(), len(a.Chat.Messages("")))
			}
		})
	}
}

func TestAStopThatOvertakesItsRequestStillApplies(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		request := superagenttest.Mention("a", superagenttest.Asker, "rewrite it all")
		request.Time = time.Now().Add(-time.Second)
		l.Ask("a", "@tern stop")
		if got := l.Decide(request); got.Fate != store.Withdrawn || len(l.Tickets()) != 0 {
			t.Errorf("the earlier request is %s", got.Fate)
		}
		if got := l.Ask("a", "a new request"); got.Fate != store.Accepted {
			t.Errorf("a later request is %s", got.Fate)
		}
	})
}

func TestALateStopSparesWhatWasAskedAfterIt(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		stop := superagenttest.Mention("a", superagenttest.Asker, "@tern stop")
		stop.Time = time.Now().Add(-time.Hour)
		id := l.Ask("a", "new work").Ticket
		l.Decide(stop)
		l.AwaitStage(id, ticket.StageWorking)
	})
}

// forgetful is a Source whose service refuses to give history.
type forgetful struct{ *superagenttest.Chat }

func (forgetful) History(context.Context, source.Thread, source.Window) ([]source.Post, error) {
	return nil, source.Permanent(errors.New("missing scope"), "Grant it.")
}

func TestRefusedHistoryFallsBackOnWhatWasStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		desk := forgetful{superagenttest.NewChat("desk")}
		var seen []source.Post
		a := superagenttest.Start(t, superagent.Config{
			Sources: []source.Source{desk}, Policy: policy.Policy{Sources: map[string]policy.Access{"desk": {Allow: []string{"u1"}}}},
			Executor: ticket.ExecutorFunc(func(context.Context, ticket.Assignment, ticket.Host) error { return nil }),
			Evaluator: eval.EvaluatorFunc(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
				seen = c.History
				return eval.Assessment{Decision: eval.Ignore}, nil
			}),
		})
		desk.Post(superagenttest.Remark("a", "u2", "The export breaks."), superagenttest.Mention("a", "u1", "fix this"))
		synctest.Wait()
		if a.Shutdown(); len(seen) != 1 || seen[0].Text != "The export breaks." {
			t.Errorf("the router saw %+v", seen)
		}
	})
}
