package superagent_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/ticket"
)

func TestPullQuestionOutlastsABotsReview(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue, pull := w.announced()
	issue.Comment(w.mira, "Make it hotter.")
	w.do(llmtest.Report("question", "How hot?"))
	w.rest(2, ticket.StageQuestion)
	pull.Review(w.hub.User("linty"), githubtest.Commented, "Name the unit.")
	w.do(pullCommit("unit.txt", "celsius"), pullReady("I named the unit."))
	w.until("the fix to pass", func() bool { work := w.ticket().Work; return work.Pushes == 2 && work.Phase == ticket.InReview })
	if got := w.ticket(); got.Stage() != ticket.StageQuestion || got.Message != "How hot?" {
		t.Fatalf("the stage is %s, with the message %q", got.Stage(), got.Message)
	}
	issue.Comment(w.drifter, "900 degrees.")
	w.do(pullCommit("heat.txt", "900"), pullReady("It is at 900."))
	w.rest(4, ticket.StageReview)
	w.said(issue, "It is warm now.", "How hot?", "It is at 900.")
}

func TestPullExplicitFollowUpIsNotDroppedInSilence(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue, _ := w.announced()
	issue.Comment(w.mira, "@tern warm the lid too")
	w.do(llmtest.Report("dropped", "The lid is warm already. I measured it."))
	w.rest(2, ticket.StageReview)
	w.said(issue, "It is warm now.", "The lid is warm already.")
}

func TestAttentionChatStaysOutOfAnAttachment(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.askInChat("warm it")
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	w.rest(1, ticket.StageReview)
	w.pull().Comment(w.oskar, "Who wants this?")
	long := llmtest.Report("ready", "Ilse Brandt does. "+strings.Repeat("Truly. ", deliver.MaxText/7+1))
	w.do(long, long)
	w.rest(2, ticket.StageReview)
	for _, x := range w.hub.Requests() {
		if strings.Contains(string(x.RequestBody), "Ilse") {
			t.Errorf("%s %s names someone from the chat", x.Method, x.Path)
		}
	}
}

func TestPullQuestionOutlastsAReviewThatCameFirst(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue, pull := w.announced()
	issue.Comment(w.mira, "Make it hotter.")
	w.reads("Make it hotter.")
	pull.Review(w.hub.User("linty"), githubtest.Commented, "Name the unit.")
	w.stored(source.Reviewed, 1)
	w.do(llmtest.Report("question", "How hot?"), llmtest.Report("ready", "The bot is wrong."))
	w.until("the third turn to end", func() bool { turn := w.ticket().Turn; return turn.Number == 3 && !turn.Running })
	w.rest(3, ticket.StageQuestion)
	w.said(issue, "It is warm now.", "How hot?")
}

func TestCase23_TitlesOfOtherThreadsAreStoredWithoutSecrets(t *testing.T) {
	w := pullStart(t, pullOptions{})
	secret := w.tern.Token()
	w.Config.Secrets.Add(secret)
	other := w.repo.OpenIssue(w.drifter, "Leaked: "+secret, "Oops.")
	w.commit(w.oskar, "glaze", "glaze.txt", "blue")
	theirs := pullMust(w.repo.OpenPull(w.oskar, githubtest.PullConfig{Title: "Drop " + secret, Head: "glaze"}))(t)
	theirs.Comment(w.mira, "@tern tidy this")
	w.do(llmtest.Call("follow_thread", llmtest.Args{"link": fmt.Sprint("#", other.Number())}), llmtest.Report("question", "How?"))
	got := w.rest(1, ticket.StageQuestion)
	if row := pullMust(json.Marshal(got))(t); len(got.Subscriptions) != 2 || strings.Contains(string(row), secret) {
		t.Errorf("the ticket is stored as %s", row)
	}
}
