package superagent_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

func TestPullLeavesOutWhatTheBaseDropped(t *testing.T) {
	for _, when := range []string{"during a turn", "between turns"} {
		t.Run(when, func(t *testing.T) {
			w := pullStart(t, pullOptions{})
			w.commit(w.oskar, "main", "key.txt", "leaked")
			issue := w.ask()
			w.do(pullCommit("heat.txt", "warm"))
			if when == "between turns" {
				w.do(llmtest.Report("question", "How warm?"))
				w.rest(1, ticket.StageQuestion)
			}
			base := pullMust(w.repo.Commit(w.oskar, githubtest.Change{Amend: true, Delete: []string{"key.txt"}, Files: map[string]string{"door.txt": "shut"}}))(t)
			if when == "between turns" {
				issue.Comment(w.mira, "Just warm.")
			} else {
				w.do(pullReady("It is warm now."))
			}
			w.reads("The history of main was rewritten")
			w.do(pullReady("It is warm now."))
			w.rest(2, ticket.StageReview)
			if log := pullMust(w.pull().Commits())(t); len(log) != 1 || log[0].Parents[0] != base {
				t.Errorf("commits: %+v", log)
			}
			w.has(w.pull().HeadSHA(), "heat.txt", "warm")
			if said := issue.CommentsBy(w.tern); !strings.Contains(said[len(said)-1].Body(), "It is warm now.") {
				t.Errorf("the last comment is %q", said[len(said)-1].Body())
			}
		})
	}
}

func TestTicketFollowsARenamedDefaultBranch(t *testing.T) {
	remote := filepath.Join(t.TempDir(), "kiln")
	pullGit(t, "", "init", "-qb", "master", remote)
	pullGit(t, remote, "commit", "-q", "--allow-empty", "-m", "First")
	w := pullStart(t, pullOptions{config: func(c *superagent.Config) { c.Repositories[0].URL = remote }})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), llmtest.Report("question", "How warm?"))
	w.rest(1, ticket.StageQuestion)
	pullGit(t, remote, "branch", "-m", "main")
	issue.Comment(w.mira, "Just warm.")
	w.until("the next turn", func() bool { return w.ticket().Turn.Number == 2 || w.ticket().Status == ticket.Failed })
	if got := w.ticket(); got.Work.Base != "main" {
		t.Fatalf("the base is %s: %s", got.Work.Base, got.Message)
	}
	pullGit(t, remote, "branch", "-m", "trunk")
	w.do(llmtest.Call("update_from_base", llmtest.Args{}))
	w.reads("already has all")
	pullGit(t, remote, "branch", "-m", "stem")
	w.do(pullReady("It is warm now."))
	if got := w.rest(2, ticket.StageEnded); got.Work.Base != "stem" || !got.Work.Pushed {
		t.Errorf("the work is %+v", got.Work)
	}
}
