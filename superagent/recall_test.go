package superagent_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// recalled returns what the running worker's recall tool answers, or why it refuses.
func (w *world) recalled(a ticket.Recall) string {
	answer := make(chan string, 1)
	w.do(func(ctx context.Context, r *worldTurn) error {
		text, err := r.Do(ctx, ticket.Action{Recall: &a})
		if err != nil {
			text = err.Error()
		}
		answer <- text
		return nil
	})
	return <-answer
}

func (w *world) recalls(a ticket.Recall, has []string, lacks ...string) {
	w.t.Helper()
	got := w.recalled(a)
	for _, part := range has {
		if !strings.Contains(got, part) {
			w.t.Errorf("%+v lacks %q:\n%s", a, part, got)
		}
	}
	for _, part := range lacks {
		if strings.Contains(got, part) {
			w.t.Errorf("%+v has %q:\n%s", a, part, got)
		}
	}
}

func TestRecallKeepsToWhatTheAskerMaySee(t *testing.T) {
	opened := make(chan struct{})
	worldTest(t, worldOptions{config: func(c *superagent.Config) {
		c.Forge = closedForge{c.Forge, opened}
		c.Evaluator = st.AcceptAll
	}}, func(t *testing.T, w *world) {
		_, pull := w.announced()
		w.set(pull, deliver.PullMerged)
		fromIssue := w.rest(1, ticket.StageEnded).ID
		question := w.askInChat("c1", "When does Falcon ship? 登录页面").Ticket
		w.do(ready("Falcon ships in May."))
		change := w.askInChat("c2", "Prepare for Falcon.").Ticket
		w.do(commit("bird.txt", "fast"), ready("Falcon is prepared for."))
		w.rest(1, ticket.StageReview)

		w.ask()
		w.recalls(ticket.Recall{Query: "WARM, Saturday"}, []string{"- " + fromIssue + `: "@tern warm it", merged on Saturday, 2000-01-01, pull request ` + pull.URL, change}, question, "Falcon")
		w.recalls(ticket.Recall{Ticket: fromIssue}, []string{"> @tern warm it", "> It is warm now."})
		w.recalls(ticket.Recall{Query: "falcon"}, []string{"No earlier ticket"})
		w.recalls(ticket.Recall{Ticket: question}, []string{"no other ticket"})
		w.recalls(ticket.Recall{Ticket: change}, []string{"still open (review)"}, "Falcon")
		w.do(ready("Done."))

		w.askInChat("c3", "What was that?")
		w.recalls(ticket.Recall{Query: "修复登录"}, []string{question}, change)
		w.recalls(ticket.Recall{Ticket: question}, []string{"> Falcon ships in May."})
		w.do(ready("Done."))

		direct := st.Mention("d1", st.Asker, "What was that?")
		direct.Thread.Chat = "direct"
		direct.Thread.Repository = st.Repository
		w.Decide(direct)
		w.recalls(ticket.Recall{}, []string{fromIssue, change}, "Falcon")
		w.do(ready("Done."))

		close(opened)
		w.askInChat("c4", "What was that?")
		w.recalls(ticket.Recall{}, []string{fromIssue, change}, "Falcon")
	})
}

func TestThatFixFromTuesdayFindsItsTicket(t *testing.T) {
	prompts := make(chan string, 8)
	router := eval.EvaluatorFunc(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
		if strings.Contains(c.Last().Text, "Tuesday") {
			prompts <- llm.Render(c).Messages[1].Content
		}
		if len(c.Ended) > 0 && c.Last().Thread.Chat == "" {
			return eval.Assessment{Decision: eval.Attach, Ticket: c.Ended[0].ID}, nil
		}
		return st.AcceptAll.Assess(ctx, c)
	})
	worldTest(t, worldOptions{config: func(c *superagent.Config) { c.Evaluator = router }}, func(t *testing.T, w *world) {
		w.sleep(3 * oneDay)
		_, pull := w.announced()
		w.set(pull, deliver.PullMerged)
		fix := w.rest(1, ticket.StageEnded).ID
		w.askInChat("c1", "When does Falcon ship?")
		w.do(ready("In May."))
		w.sleep(2 * oneDay)

		w.forge.Comment(w.forge.OpenIssue(drifter, "Too warm."), mira, "@tern undo that fix from Tuesday")
		w.do(report(ticket.Question, "All of it?"))
		if got := <-prompts; !strings.Contains(got, "- "+fix+`: "@tern warm it", acme/kiln, merged on Tuesday, 2000-01-04, `+pull.URL) || strings.Contains(got, "Falcon") {
			t.Errorf("the router read:\n%s", got)
		}
		if next := w.ticket(); next.ID == fix || !strings.Contains(next.Note, fix) {
			t.Errorf("the request led to %+v", next)
		}

		w.sleep(2*oneWeek + time.Hour)
		w.forge.Comment(w.forge.OpenIssue(drifter, "Too warm."), mira, "@tern and that other one from Tuesday")
		if got := <-prompts; strings.Contains(got, fix) {
			t.Errorf("the router read:\n%s", got)
		}
	})
}
