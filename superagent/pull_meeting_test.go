package superagent_test

import (
	"testing"
	"testing/synctest"

	"github.com/superagent/superagent/ticket"
)

func TestPullQuestionOutlastsABotsReview(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue, pull := w.announced()
		w.forge.Comment(issue, mira, "Make it hotter.")
		w.do(report(ticket.Question, "How hot?"))
		w.rest(2, ticket.StageQuestion)
		w.forge.Review(pull, linty, "Name the unit.")
		w.do(commit("unit.txt", "celsius"), ready("I named the unit."))
		w.until("the fix to pass", func() bool {
			return w.forge.Files(w.pull().Head)["unit.txt"] != "" && w.ticket().Work.Phase == ticket.InReview
		})
		if got := w.ticket(); got.Stage() != ticket.StageQuestion || got.Message != "How hot?" {
			t.Fatalf("the stage is %s, with the message %q", got.Stage(), got.Message)
		}
		w.forge.Comment(issue, oskar, "900 degrees.")
		w.do(commit("heat.txt", "900"), ready("It is at 900."))
		w.rest(4, ticket.StageReview)
		w.said(issue, "It is warm now.", "How hot?", "It is at 900.")
	})
}

func TestPullExplicitFollowUpIsNotDroppedInSilence(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue, _ := w.announced()
		w.forge.Comment(issue, mira, "@tern warm the lid too")
		w.do(report(ticket.Dropped, "The lid is warm already. I measured it."))
		w.rest(2, ticket.StageReview)
		w.said(issue, "It is warm now.", "The lid is warm already.")
	})
}

func TestPullQuestionOutlastsAReviewThatCameFirst(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue, pull := w.announced()
		w.forge.Comment(issue, mira, "Make it hotter.")
		w.told("Make it hotter.")
		w.forge.Review(pull, linty, "Name the unit.")
		synctest.Wait()
		w.do(report(ticket.Question, "How hot?"), ready("The bot is wrong."))
		w.until("the third turn to end", func() bool { turn := w.ticket().Turn; return turn.Number == 3 && !turn.Running })
		w.rest(3, ticket.StageQuestion)
		w.said(issue, "It is warm now.", "How hot?")
	})
}
