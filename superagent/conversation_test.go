package superagent_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// watchedRouter keeps the Candidates that it is asked about. Its answers go by
// the message's text, and otherwise are pullRouter's.
type watchedRouter struct {
	answers map[string]eval.Assessment

	mu   sync.Mutex
	seen []eval.Candidate
}

func (r *watchedRouter) Assess(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen = append(r.seen, c)
	if a, ok := r.answers[c.Last().Text]; ok {
		return a, nil
	}
	return pullRouter(ctx, c)
}

func (r *watchedRouter) asked() []eval.Candidate {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.seen)
}

func (r *watchedRouter) install(cfg *superagent.Config) { cfg.Evaluator = r }

// perform calls one of the host's tools, and has the worker read the result.
func perform(a ticket.Action) step {
	return func(ctx context.Context, r *worldTurn) error {
		text, err := r.Do(ctx, a)
		r.w.hear(text)
		return err
	}
}

var giveBack = perform(ticket.Action{HandBack: &ticket.HandBack{}})

func tellProgress(message string) step {
	return perform(ticket.Action{Progress: &ticket.Report{Message: message}})
}

const offer = "The probe reads low. Shall I fix it?"

func TestYesToAnOfferOpensASuccessor(t *testing.T) {
	router := &watchedRouter{}
	worldTest(t, worldOptions{config: router.install}, func(t *testing.T, w *world) {
		issue := w.ask()
		w.do(ready(offer))
		first := w.rest(1, ticket.StageEnded)

		w.forge.Comment(issue, mira, "Go ahead.")
		w.do(giveBack)
		w.until("the successor", func() bool { return len(w.Tickets()) == 2 })
		w.Restart()
		w.do(func(ctx context.Context, r *worldTurn) error {
			entries, err := r.Transcript(ctx)
			knows := func(e ticket.Entry) bool {
				return e.Ticket == first.ID && strings.Contains(e.Text, "Go ahead.") && e.Input == 0
			}
			if r.Directory != first.ID || !slices.ContainsFunc(entries, knows) || !strings.Contains(r.Brief(), "> "+offer) {
				t.Errorf("the successor has the directory %q, the transcript %+v and the brief %s", r.Directory, entries, r.Brief())
			}
			return err
		}, commit("probe.txt", "true"), ready("The probe reads true."))
		w.until("the announcement", func() bool { return len(w.forge.Threads.Messages(issue.ID)) == 2 })
		w.said(issue, offer, "The probe reads true.")

		before, after := w.Tickets()[0], w.ticket()
		if before.End != ticket.Answered || before.Mandate.Request != first.Mandate.Request || after.Mandate.Offer != offer || after.Mandate.Request != "Go ahead." {
			t.Errorf("the tickets are %+v and %+v", before, after)
		}
		if asked := router.asked(); len(asked) != 2 || asked[1].Offer != offer {
			t.Errorf("the router was asked %+v", asked)
		}
		w.forge.Comment(issue, mira, "Why was it low?")
		w.do(ready("It was bent."))
		w.rest(after.Turn.Number+1, ticket.StageReview)
		if err := w.Retry(t.Context(), first.ID); err == nil || w.Tickets()[0].Turn.Number != 2 {
			t.Errorf("the first ticket ran again: %v", err)
		}
	})
}

// discarder is an Executor that only notes which directories it is asked to free.
type discarder struct {
	ticket.Executor
	freed chan string
}

func (d discarder) Discard(_ context.Context, directory, _ string) error {
	d.freed <- directory
	return nil
}

func TestADirectoryIsKeptForASuccessorUntilThatEnds(t *testing.T) {
	var freed chan string
	config := func(cfg *superagent.Config) {
		freed = make(chan string, 100)
		cfg.Executor = discarder{cfg.Executor, freed}
		cfg.Retention.Tickets = time.Second
		cfg.Evaluator = eval.EvaluatorFunc(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
			time.Sleep(10 * time.Second)
			return pullRouter(ctx, c)
		})
	}
	worldTest(t, worldOptions{config: config}, func(t *testing.T, w *world) {
		prune := func() (directories []string) {
			w.sleep(2 * time.Second)
			pullOK(t, w.Prune(t.Context()))
			for len(freed) > 0 {
				directories = append(directories, <-freed)
			}
			return slices.Compact(directories)
		}
		issue := w.ask()
		w.do(ready(offer))
		first := w.rest(1, ticket.StageEnded)
		prune()
		w.forge.Comment(issue, mira, "Go ahead.")
		w.do(giveBack)
		undecided := prune()
		w.until("the successor", func() bool { return len(w.Tickets()) == 2 })
		working := prune()
		w.do(ready("Done."))
		if ended := prune(); len(undecided)+len(working) > 0 || !slices.Equal(ended, []string{first.ID}) {
			t.Errorf("it freed %q, then %q, then %q", undecided, working, ended)
		}
	})
}

func TestOnlyAListedPersonsYesNeedsNoMention(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue := w.ask()
		w.do(ready(offer))
		w.rest(1, ticket.StageEnded)
		w.forge.Comment(issue, drifter, "Go ahead.")
		w.forge.Comment(issue, st.Member("ilse"), "Yes, do.")
		w.do(giveBack, report(ticket.Dropped, ""))
		w.rest(2, ticket.StageEnded)
		w.told("It can't become a ticket of its own")
		if len(w.Tickets()) != 1 {
			t.Errorf("the tickets are %+v", w.Tickets())
		}
	})
}

func TestYesToTheRoutersOwnOffer(t *testing.T) {
	const cannot = "I can't deploy. Shall I write the script?"
	router := &watchedRouter{answers: map[string]eval.Assessment{
		"@tern deploy":    {Decision: eval.Ignore, Reply: cannot},
		"Oskar, can you?": {Decision: eval.Ignore},
	}}
	worldTest(t, worldOptions{config: router.install}, func(t *testing.T, w *world) {
		talk := func(texts ...string) source.Thread {
			issue := w.forge.OpenIssue(drifter, "It is not deployed.")
			for _, text := range texts {
				w.forge.Comment(issue, mira, text)
				w.sleep(time.Minute)
			}
			return issue
		}
		among := talk("@tern deploy", "Oskar, can you?", "Do it today, please.")
		w.said(among, cannot)
		if len(w.Tickets()) != 0 || len(router.asked()) != 2 || len(w.forge.Threads.Reactions(among.ID)) != 1 {
			t.Fatalf("people talking to each other caused %+v", w.Tickets())
		}
		talk("@tern deploy", "Yes please.")
		if m := w.ticket().Mandate; m.Offer != cannot || m.Request != "Yes please." {
			t.Errorf("the Mandate is %+v", m)
		}
	})
}

func TestAQuestionDuringAFixLeavesTheAnnouncement(t *testing.T) {
	const answer = "One test fails, and I'm fixing it."
	for name, steps := range map[string][]step{
		"answered with progress": {tellProgress(answer), tellProgress("Nearly there."), commit("heat.txt", "hot"), ready("I fixed the test.")},
		"answered with the fix":  {commit("heat.txt", "hot"), ready(answer)},
	} {
		t.Run(name, func(t *testing.T) {
			worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
				issue, _ := w.pushed()
				w.check(deliver.CheckFailed)
				w.do(tellProgress("Reading the log."))
				w.told("not sent: nobody has asked")
				w.forge.Comment(issue, mira, "Any news?")
				w.sleep(time.Second)
				w.do(commit("notes.txt", "cold"))
				w.do(steps...)
				w.checking(2)
				w.said(issue, answer)
				w.check(deliver.CheckPassed)
				w.rest(2, ticket.StageReview)
				w.said(issue, answer, "It is warm now.\n\n"+w.pull().Thread.URL)
			})
		})
	}
}

func TestAPartForAnotherRepositoryIsNamed(t *testing.T) {
	const both = "@tern warm the kiln, and thin the glaze"
	router := &watchedRouter{answers: map[string]eval.Assessment{
		both:                 {Decision: eval.Accept, Parts: []eval.Part{{Title: "Warm the kiln"}, {Title: "Thin the glaze", Repository: "acme/glaze"}}},
		"@tern fix the site": {Decision: eval.Accept, Title: "Fix the site", Repository: "acme/site"},
	}}
	config := func(cfg *superagent.Config) {
		router.install(cfg)
		cfg.Repositories = append(cfg.Repositories, superagent.Repository{Name: "acme/glaze"})
	}
	worldTest(t, worldOptions{config: config}, func(t *testing.T, w *world) {
		issue := w.forge.OpenIssue(mira, both)
		w.do(commit("heat.txt", "warm"), ready("It is warm now."))
		w.rest(1, ticket.StageReview)
		w.told(`Yours is "Warm the kiln"`)
		w.said(issue, "“Thin the glaze” belongs in acme/glaze, which I can't change from here. Mention me in an issue there.", "It is warm now.")

		other := w.forge.OpenIssue(mira, "@tern fix the site")
		w.sleep(time.Minute)
		w.said(other, "belongs in acme/site, which I can't work in from here.")
		if len(w.Tickets()) != 1 {
			t.Errorf("the tickets are %+v", w.Tickets())
		}
	})
}

func readyWithReviewers(message string, logins ...string) step {
	return func(ctx context.Context, r *worldTurn) error {
		report := ticket.Report{Status: ticket.Ready, Message: message, Reviewers: logins}
		if r.dir.head() != r.Checkout.Head {
			report.Bundle = r.dir.head()
		}
		err := r.Report(ctx, report)
		r.over = err == nil
		return err
	}
}

func TestATeammateIsAskedForReviewOnlyAtAListedPersonsWish(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		asked := func(login string) {
			t.Helper()
			if got := w.pull().Reviewers; !slices.Equal(got, []string{login}) {
				t.Fatalf("%q were last asked, want %s", got, login)
			}
		}
		issue := w.forge.OpenIssue(drifter, "It is cold. Have eve review the fix.")
		w.forge.Comment(issue, mira, "@tern warm it, and ask Oskar9 to review it.")
		w.do(commit("heat.txt", "warm"), readyWithReviewers("Warm.", "eve"), readyWithReviewers("Warm.", "oskar"), readyWithReviewers("Warm, @eve.", "@oskar9"))
		w.rest(1, ticket.StageReview)
		w.told(`No listed person has named "eve"`)
		asked("oskar9")

		w.forge.Comment(issue, st.Member("ilse"), "Ask eve to review too.")
		w.do(readyWithReviewers("Asked.", "eve"), ready("Only a listed person can have me ask @eve."))
		w.rest(2, ticket.StageReview)
		asked("oskar9")

		w.forge.Comment(issue, mira, "Yes, eve should review.")
		w.do(ready("@eve, would you review this?"))
		w.rest(3, ticket.StageReview)
		asked("eve")
	})
}

func TestTheRouterIsAskedAboutAStopOnlyWhereThereCanBeOne(t *testing.T) {
	router := &watchedRouter{}
	worldTest(t, worldOptions{config: router.install}, func(t *testing.T, w *world) {
		issue, pull := w.announced()
		for i, say := range []func(){
			func() { w.forge.Review(pull, oskar, "Why 900?") },
			func() { w.forge.Comment(issue, mira, "Thanks!") },
			func() { w.forge.Comment(issue, mira, "Is it in Celsius?") },
		} {
			say()
			w.do(report(ticket.Dropped, ""))
			w.rest(i+2, ticket.StageReview)
		}
		w.set(pull, deliver.PullMerged)
		w.rest(4, ticket.StageEnded)
		w.forge.Comment(issue, mira, "Does the manual say so?")
		w.do(ready("It does."))
		w.rest(5, ticket.StageEnded)
		if asked := router.asked(); len(asked) != 2 || !asked[1].StopOnly || asked[1].Last().Text != "Is it in Celsius?" {
			t.Errorf("the router was asked %+v", asked)
		}
	})
}
