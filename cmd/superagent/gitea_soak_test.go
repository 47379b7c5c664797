package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

var giteaKills = flag.Int("gitea-kills", 0, "how often TestSoakGitea kills the daemon or Gitea")

// TestSoakGitea kills the daemon and a real Gitea by turns, each time in or just
// after a write, so that a slow machine reaches every step too. A fifth of the
// writes take effect and lose their answer.
func TestSoakGitea(t *testing.T) {
	if *giteaKills == 0 {
		t.Skip(`"make soak" runs this`)
	}
	work := func(r llmtest.Request) llmtest.Reply {
		if last := r.Last(); last.Role == "tool" && strings.Contains(last.Content, "all committed") {
			return llmtest.Ready("It is fixed.", "Fix it", "The fix.")
		}
		return llmtest.Shell("find .git -name '*.lock' -delete; echo fixed > fixed.txt && git add . && { git diff --cached --quiet || git commit -qm Fix; } && echo all committed")
	}
	w := newGiteaWorld(t, llmtest.Roles(e2e.Router(), work))
	var writes atomic.Int64
	var mu sync.Mutex
	faults, lost, calm := rand.New(rand.NewPCG(*soakSeed, 1)), 0, false
	w.proxy(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "/git-upload-pack") {
			next.ServeHTTP(rw, r)
			return
		}
		writes.Add(1)
		mu.Lock()
		lose := !calm && faults.IntN(5) == 0
		if lose {
			lost++
		}
		mu.Unlock()
		if lose {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(rw, r)
	})
	daemon := w.run()

	random := rand.New(rand.NewPCG(*soakSeed, 0))
	var issues []int
	unanswered := func() int {
		return len(slices.DeleteFunc(slices.Clone(issues), func(n int) bool { return len(w.byAgent("/issues/%d/comments", n)) > 0 }))
	}
	for kill := range *giteaKills {
		for range 3 - unanswered() { // with a longer queue, none would reach the later steps
			issues = append(issues, w.ask("@tern fix this"))
		}
		enough := writes.Load() + 1 + random.Int64N(3)
		e2e.Await(t, "more writes", func() bool { return writes.Load() >= enough || daemon.Exited() })
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		if daemon.Exited() {
			t.Fatal("the daemon ended by itself")
		}
		if kill%2 == 0 {
			w.gitea.Kill()
			w.gitea.Restart()
		} else {
			daemon.Kill()
			daemon = w.Launch()
		}
	}
	duringKills := len(issues) - unanswered()
	mu.Lock()
	calm = true
	mu.Unlock()

	pulls := map[int]giteaPull{}
	for _, issue := range issues {
		k := w.await(issue, fmt.Sprint("the pull request for #", issue), func(k ticket.Ticket) bool { return k.Stage() == ticket.StageReview })
		pulls[issue] = w.read("pulls", k.Work.Pull.Pull)
	}
	records := w.Records()
	e2e.Await(t, "every message to be sent", func() bool {
		return len(e2e.Must(records.Messages(t.Context(), store.MessageQuery{State: deliver.Pending}))(t)) == 0
	})
	daemon.Stop()

	var repo struct {
		Pulls int `json:"open_pr_counter"`
	}
	var branches []struct{ Ref string }
	w.mira.Do(t, http.MethodGet, "", nil, &repo)
	w.mira.Do(t, http.MethodGet, "/git/refs/heads", nil, &branches)
	tickets := w.Tickets()
	t.Logf("%d kills, half of them Gitea's, and %d lost answers; %d requests, %d of them answered between kills; %d tickets, %d pull requests",
		*giteaKills, lost, len(issues), duringKills, len(tickets), repo.Pulls)
	if len(tickets) != len(issues) || repo.Pulls != len(issues) || len(branches) != len(issues)+1 {
		t.Error("each request should have one ticket, one branch and one pull request")
	}
	for issue, pull := range pulls {
		var file struct{ Content []byte }
		w.mira.Do(t, http.MethodGet, "/contents/fixed.txt?ref="+pull.Head.SHA, nil, &file)
		comments := w.byAgent("/issues/%d/comments", issue)
		if len(comments) != 1 || !strings.Contains(comments[0].Body, pull.URL) || pull.Draft || string(file.Content) != "fixed\n" {
			t.Errorf("#%d has the comments %+v, and the pull request %+v", issue, comments, pull)
		}
	}
}
