package e2e

import (
	"strings"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

// CheckBranchesAndTags has a running daemon's worker read a tag and another
// branch in two turns, between which both change.
func (w *World) CheckBranchesAndTags() {
	t := w.t
	w.Model.SetScript(llmtest.Roles(Router(), func(r llmtest.Request) llmtest.Reply {
		last := r.Messages[len(r.Messages)-1]
		if _, seen, ok := strings.Cut(last.Content, "SEEN "); ok && last.Role == "tool" {
			return llmtest.Ready(seen, "", "")
		}
		return llmtest.Shell(`echo "SEEN $(git describe --abbrev=0 origin/main) and $(git log -1 --format=%s origin/2.x)."`)
	}))
	release := func(tag, subject string) {
		Must(w.Repo.Commit(w.Mira, githubtest.Change{Branch: "2.x", Message: subject, Files: map[string]string{"two.txt": subject}}))(t)
		head := Must(w.Repo.Commit(w.Mira, githubtest.Change{Files: map[string]string{"version.txt": tag}}))(t)
		if err := w.Repo.Tag(tag, head); err != nil {
			t.Fatal(err)
		}
	}
	release("v1.0", "Older")
	issue, _ := w.Ask("@tern how is it on the 2.x branch?")
	if got := w.AwaitComments(issue, 1)[0].Body(); !strings.Contains(got, "v1.0 and Older.") {
		t.Errorf("the first answer is %q", got)
	}
	release("v1.1", "Newer")
	issue.Comment(w.Mira, "@tern and now?")
	if got := w.AwaitComments(issue, 2)[1].Body(); !strings.Contains(got, "v1.1 and Newer.") {
		t.Errorf("the second answer is %q", got)
	}
	if n := len(w.Tickets()); n != 1 {
		t.Errorf("there are %d tickets, so the second answer was no later turn", n)
	}
}
