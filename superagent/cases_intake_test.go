package superagent_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// answering is a worker that answers each request at once.
var answering = ticket.ExecutorFunc(func(ctx context.Context, _ ticket.Assignment, h ticket.Host) error {
	return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Done."})
})

func TestCase55_RequestThatAlwaysFailsKeepsItsBackoff(t *testing.T) {
	const others, poison = 100, "assess this"
	for name, fail := range map[string]func() error{
		"an error":        func() error { return errLifeFault },
		"a lasting error": func() error { return source.Permanent(errLifeFault, "") },
		"a panic":         func() error { panic("no") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			attempts := func(busy bool) (n int) {
				lifeTest(t, superagent.Config{Executor: answering}, func(t *testing.T, l *life) {
					l.route(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
						if c.Last().Text == poison {
							return eval.Assessment{}, fail()
						}
						return st.AcceptAll.Assess(ctx, c)
					})
					l.ask("bad", poison)
					for i := range others {
						l.sleep(3 * time.Second)
						if busy {
							lifeWant(t, "fate", l.ask(fmt.Sprint("good", i), "fix it").Fate, store.Accepted)
						}
					}
					n = len(slices.DeleteFunc(l.texts(), func(text string) bool { return text != poison }))
				})
				return n
			}
			// The first success may be the end of an outage, which is worth one more try.
			if alone, among := attempts(false), attempts(true); among > alone+1 {
				t.Errorf("it was assessed %d times alone, and %d times among requests that succeed", alone, among)
			}
		})
	}
}

func TestCase56_StopThatOvertakesItsRequestAppliesWhateverComesBetween(t *testing.T) {
	for name, tt := range map[string]struct {
		between int
		who     string
		restart bool
	}{
		"ten of a stranger's":      {10, "drifter77", false},
		"ten of the asker's":       {10, st.Asker, false},
		"ten, and a restart":       {10, "drifter77", true},
		"more than a page of them": {600, "drifter77", false},
	} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
				request := st.Mention("a", st.Asker, "rewrite it all")
				request.Time = time.Now()
				l.sleep(time.Second)
				l.ask("a", "@tern stop")
				l.sleep(time.Second)
				l.post(slices.Repeat([]source.Trigger{st.Remark("a", tt.who, "Hm.")}, tt.between)...)
				if tt.restart {
					l.restart()
				}
				lifeWant(t, "the earlier request", l.post(request).Fate, store.Withdrawn)
				lifeWant(t, "tickets", len(l.Tickets()), 0)
				lifeWant(t, "a later request", l.ask("a", "a new request").Fate, store.Accepted)
			})
		})
	}
}

func TestCase57_InvitationToReplyHoldsForATeammate(t *testing.T) {
	saysWho := regexp.MustCompile(`(?i)listed|allow list|maintainer|名单|维护者`)
	overspend := func(r *lifeTurn) {
		for r.Spend(r.ctx, eval.Usage{Input: 600}) == nil {
			synctest.Wait()
		}
	}
	for name, tt := range map[string]struct {
		cfg  superagent.Config
		halt func(*lifeTurn)
	}{
		"the token budget":             {superagent.Config{Budgets: superagent.Budgets{TicketTokens: 1000}}, overspend},
		"the token budget, in Chinese": {superagent.Config{Budgets: superagent.Budgets{TicketTokens: 1000}, Language: superagent.Chinese}, overspend},
		"the step limit":               {superagent.Config{Budgets: superagent.Budgets{TurnSteps: 2}}, overspend},
		"an error":                     {superagent.Config{}, func(r *lifeTurn) { r.end(source.Permanent(errLifeFault, "")) }},
	} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, tt.cfg, func(t *testing.T, l *life) {
				r := l.open("a")
				tt.halt(r)
				if got := l.said("a"); !slices.Equal(got, []deliver.Kind{deliver.Failure}) {
					t.Fatalf("it said %q", got)
				}
				reply := st.Remark("a", "teammate", "Go on.")
				reply.Actor.Member = true
				l.post(reply)
				l.sleep(time.Minute)
				if text := l.Chat.Messages("a")[0].Text; !l.works(r.Ticket) && !saysWho.MatchString(text) {
					t.Errorf("a teammate's reply did nothing, after %q", text)
				}
			})
		})
	}
}

func TestCase58_ProblemOfAMalformedTriggerClears(t *testing.T) {
	good := st.Mention("a", st.Asker, "fix it")
	good.ID = "good"
	for name, malformed := range map[string]source.Trigger{
		"no id":     st.Mention("a", st.Asker, "fix it"),
		"no thread": {ID: "bad", Actor: good.Actor, Text: "fix it"},
		"nothing":   {},
	} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
				feed := source.NewFeed(st.ChatName)
				l.attend(passOn{feed, malformed})
				l.sleep(time.Minute)
				lifeWant(t, "problems after the malformed one", len(l.problems()), 1)
				l.must(feed.Put(t.Context(), good))
				lifeWant(t, "problems after a good one", l.problems(), nil)
				lifeWant(t, "tickets", len(l.Tickets()), 1)
			})
		})
	}
}

// passOn is a Source that hands over one Trigger unchecked before it runs.
type passOn struct {
	source.Source
	first source.Trigger
}

func (s passOn) Run(ctx context.Context, position string, sink source.Sink) error {
	if err := sink.Put(ctx, source.Batch{Triggers: []source.Trigger{s.first}}); err != nil {
		return err
	}
	return s.Source.Run(ctx, position, sink)
}
