package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/ticket"
)

// organisation is "acme/*" on a GitHub that enforces its limits and answers in
// 100 ms, and the real engine with default settings, in virtual time.
type organisation struct {
	*e2e.World
	clock *clock
	repos []*githubtest.Repo
	opts  config.Options
	tune  func(*superagent.Config)
	// errands are run outside the bubble, where the server's channels belong.
	errands chan func()
	done    chan struct{}

	mu        sync.Mutex
	exchanges []githubtest.Exchange
}

// sized returns the size for a measurement, or else the one for a test.
func sized(test, measured int) int {
	if *measure {
		return measured
	}
	return test
}

func newOrganisation(t *testing.T, repositories int) *organisation {
	o := &organisation{clock: &clock{latency: 100 * time.Millisecond}, errands: make(chan func()), done: make(chan struct{})}
	o.World = e2e.New(t, e2e.Options{GitHub: githubtest.Config{Now: o.clock.now, SecondaryLimits: true, OnExchange: func(x githubtest.Exchange) {
		x.RequestBody, x.ResponseBody = nil, nil
		o.mu.Lock()
		defer o.mu.Unlock()
		o.exchanges = append(o.exchanges, x)
	}}})
	o.repos = []*githubtest.Repo{o.Repo}
	for i := range repositories - 1 {
		cfg := githubtest.RepoConfig{Name: fmt.Sprint("acme/kiln", i), Empty: true, Private: true, Writers: []*githubtest.User{o.Tern, o.Mira}}
		o.repos = append(o.repos, e2e.Must(o.GitHub.CreateRepo(cfg))(t))
	}
	o.Configure(`github: {repositories: ["acme/*"], poll_interval: null, unpaced: null}`)
	o.opts.Evaluator = eval.EvaluatorFunc(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
		if c.Last().Addressed {
			return eval.Assessment{Decision: eval.Accept}, nil
		}
		return eval.Assessment{Decision: eval.Ignore}, nil
	})
	o.opts.Executor = ticket.ExecutorFunc(func(ctx context.Context, _ ticket.Assignment, h ticket.Host) error {
		return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Done."})
	})
	o.tune = func(cfg *superagent.Config) { cfg.Repositories = nil }
	go func() {
		for errand := range o.errands {
			errand()
			o.done <- struct{}{}
		}
	}()
	t.Cleanup(func() { close(o.errands) })
	return o
}

// run starts the engine at the server's time, and stops it after drive.
func (o *organisation) run(t *testing.T, drive func()) {
	inBubble(t, o.World, o.clock, o.opts, o.tune, drive)
}

// people has something happen on GitHub now.
func (o *organisation) people(errand func()) {
	o.clock.sync()
	o.errands <- errand
	<-o.done
}

// seen returns the exchanges since a time that match.
func (o *organisation) seen(since time.Time, match func(githubtest.Exchange) bool) []githubtest.Exchange {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.exchanges), func(x githubtest.Exchange) bool { return x.Time.Before(since.Truncate(time.Second)) || !match(x) })
}

func posted(suffix string) func(githubtest.Exchange) bool {
	return func(x githubtest.Exchange) bool {
		return x.Method == http.MethodPost && x.Status == http.StatusCreated && strings.HasSuffix(x.Path, suffix)
	}
}

func charged(protocol githubtest.Protocol) func(githubtest.Exchange) bool {
	return func(x githubtest.Exchange) bool { return x.Charged && x.Protocol == protocol }
}

// ask returns how long a mention waits for its reaction, or an hour if longer.
func (o *organisation) ask(who *githubtest.User, repo *githubtest.Repo) time.Duration {
	var issue *githubtest.Issue
	o.people(func() { issue = repo.OpenIssue(who, "A request", "@tern fix this") })
	asked := time.Now()
	for time.Since(asked) < time.Hour && len(issue.Reactions()) == 0 {
		time.Sleep(max(50*time.Millisecond, time.Since(asked)/100))
	}
	return time.Since(asked)
}

func TestDelayAndIdleQuota(t *testing.T) {
	measuring(t)
	for _, tt := range []struct {
		repositories int
		target       time.Duration
	}{{10, 3 * time.Second}, {100, 4 * time.Second}, {1000, 20 * time.Second}} {
		o := newOrganisation(t, tt.repositories)
		o.run(t, func() {
			time.Sleep(10 * time.Minute)
			idle := time.Now()
			time.Sleep(time.Hour)
			rest, graphQL := len(o.seen(idle, charged(githubtest.REST))), len(o.seen(idle, charged(githubtest.GraphQL)))
			row(fmt.Sprintf("Idle use of the hourly quotas of 5,000, %d repositories", tt.repositories), "under half", max(rest, graphQL) < 2500, "REST %d, GraphQL %d", rest, graphQL)

			const mentions = 60
			random := rand.New(rand.NewPCG(1, 0))
			var total time.Duration
			for range mentions {
				time.Sleep(30*time.Second + time.Duration(random.Int64N(int64(30*time.Second))))
				total += o.ask(o.Mira, o.repos[random.IntN(len(o.repos))])
			}
			mean := total / mentions
			row(fmt.Sprintf("Mention to reaction, mean, %d repositories", tt.repositories), tt.target.String(), mean <= tt.target, "%.1f s", mean.Seconds())
		})
	}
}

func TestCase113AMentionBehindABacklog(t *testing.T) {
	o := newOrganisation(t, 1)
	o.Configure("policy: {rules: [{name: flaky, instruction: Fix flaky tests.}]}")
	var alone time.Duration
	o.run(t, func() {
		time.Sleep(time.Minute)
		alone = o.ask(o.Mira, o.Repo)
		time.Sleep(time.Minute)
	})
	threads := sized(200, 2600)
	for range threads {
		o.clock.nanos.Add(int64(24 * time.Hour / time.Duration(threads)))
		o.Repo.OpenIssue(o.Drifter, "Chatter", "It is cold.").Comment(o.Mira, "So it is.")
	}
	o.clock.nanos.Add(int64(time.Hour))
	const left = 2600 // of 5,000, so that a test's backlog reaches the reserve too
	if !*measure {
		o.Tern.SetQuota(left, o.clock.now().Add(time.Hour))
	}
	o.run(t, func() {
		time.Sleep(5 * time.Minute)
		behind := o.ask(o.Mira, o.Repo)
		var quota githubtest.Quota
		o.people(func() { quota = o.Tern.Quota() })
		row(fmt.Sprintf("A mention behind %d unaddressed threads", threads), "as with none", behind < 7*time.Second, "%.1f s, against %.1f s", behind.Seconds(), alone.Seconds())
		if behind > 7*time.Second || quota.Limit-quota.Used < 2400 {
			t.Errorf("the mention waited %s, and the quota is %+v", behind, quota)
		}
	})
}

// commitAFile is a worker that needs no directory.
func commitAFile(dir string) ticket.ExecutorFunc {
	const script = `git init -q --bare "$1" && cd "$1" && echo "$2/objects" > objects/info/alternates &&
		printf 'commit refs/heads/work\ncommitter %s 1 +0000\ndata 4\nFix\nfrom %s\nM 644 inline %s\ndata 0\n' "$4" "$3" "${1##*/}" | git fast-import --quiet &&
		git symbolic-ref HEAD refs/heads/work && git bundle create -q bundle HEAD "^$3"`
	return func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
		own := filepath.Join(dir, fmt.Sprint(a.Ticket, a.Turn))
		defer os.RemoveAll(own)
		c := a.Checkout
		out, err := exec.Command("sh", "-c", script, "sh", own, c.Mirror, c.Head, c.Agent.Name+" <"+c.Agent.Email+">").CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "It is fixed.", Title: "Fix it", Bundle: filepath.Join(own, "bundle")})
	}
}

func TestCase114ABurstIsFinishedInOrder(t *testing.T) {
	requests := sized(30, 300)
	o := newOrganisation(t, 1)
	o.opts.Executor = commitAFile(t.TempDir())
	var problems sync.Map
	o.tune = func(cfg *superagent.Config) {
		cfg.Services = []superagent.Service{{Name: "status", Run: func(ctx context.Context, e *superagent.Engine) error {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Second) {
				status, _ := e.Status(ctx)
				for _, p := range status.Problems {
					problems.Store(p.Subject, true)
				}
			}
			return nil
		}}}
	}
	o.run(t, func() {
		burst := func(n int, wait time.Duration) (first time.Duration, answers int) {
			asked := time.Now()
			o.people(func() {
				for range n {
					o.Repo.OpenIssue(o.Mira, "A request", "@tern fix this")
				}
			})
			for time.Since(asked) < wait && answers < n {
				time.Sleep(max(time.Second, time.Since(asked)/20))
				answers = len(o.seen(asked, func(x githubtest.Exchange) bool { return posted("/comments")(x) && x.Time.Sub(asked) < wait }))
				if first == 0 && answers > 0 {
					first = time.Since(asked)
				}
			}
			return first, answers
		}
		time.Sleep(time.Minute)
		single, _ := burst(1, time.Minute)
		time.Sleep(time.Duration(sized(1, 60))*time.Minute - single)
		first, answers := burst(requests, time.Hour)
		refused := o.seen(time.Time{}, func(x githubtest.Exchange) bool { return x.Status == http.StatusForbidden })
		row(fmt.Sprintf("%d requests at once: the first answer; answers in an hour", requests), "as with one; 120", first < 2*single && answers >= 120,
			"%.0f s, against %.0f s; %d", first.Seconds(), single.Seconds(), answers)
		for _, x := range refused {
			t.Errorf("%s %s was refused", x.Method, x.Path)
		}
		_, shown := problems.Load("github write limit")
		if first > 30*time.Second || answers < min(requests, 120) || !shown {
			t.Errorf("the first of %d answers took %s; status showed the wait: %v", answers, first, shown)
		}
	})
}

func TestCase117AStartAndAnIdleHourCostLittle(t *testing.T) {
	repositories := sized(160, 1000)
	o := newOrganisation(t, repositories)
	began := time.Now()
	for range 2 {
		o.run(t, func() { time.Sleep(2 * time.Minute) })
	}
	rest, graphQL := len(o.seen(began, charged(githubtest.REST))), len(o.seen(began, charged(githubtest.GraphQL)))
	row(fmt.Sprintf("Quota of two starts and their first two minutes, %d repositories", repositories), "a tenth", max(rest, graphQL) < 500, "REST %d, GraphQL %d", rest, graphQL)
	if max(rest, graphQL) > 200 {
		t.Errorf("two starts cost %d REST and %d GraphQL", rest, graphQL)
	}
	if *measure {
		return
	}
	o.run(t, func() {
		time.Sleep(33 * time.Minute) // one sweep
		swept := time.Now()
		time.Sleep(33 * time.Minute)
		if again := o.seen(swept, charged(githubtest.REST)); len(again) > 0 {
			t.Errorf("the second sweep paid for %d answers, such as %s", len(again), again[0].URL)
		}
	})
}

func TestAnOwnersRepositoriesAndATeam(t *testing.T) {
	o := newOrganisation(t, 1)
	o.Env = append(o.Env, "GITHUB_TOKEN="+o.Tern.ClassicToken("repo", "read:org").String())
	o.Configure("policy: {github: {allow: [acme/platform]}}")
	o.Repo.Owner().SetTeam("platform", o.Mira)
	o.opts.Executor = commitAFile(t.TempDir())
	o.tune = func(*superagent.Config) {}
	o.run(t, func() {
		time.Sleep(time.Minute)
		var glaze *githubtest.Repo
		o.people(func() {
			glaze, _ = o.GitHub.CreateRepo(githubtest.RepoConfig{Name: "acme/glaze", Writers: []*githubtest.User{o.Tern}})
			o.Repo.Owner().SetTeam("platform", o.Oskar)
			o.Repo.OpenIssue(o.Mira, "She has left", "@tern fix this")
		})
		waited := o.ask(o.Oskar, glaze)
		time.Sleep(time.Minute)
		if waited > 6*time.Minute || len(glaze.Pulls()) != 1 || len(o.Repo.Pulls()) != 0 {
			t.Errorf("a new member waited %s in a new repository, which has %d pull requests, and the old one %d", waited, len(glaze.Pulls()), len(o.Repo.Pulls()))
		}
	})
}
