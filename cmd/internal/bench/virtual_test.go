package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/ticket"
)

// clock lends a bubble's time to a GitHub test server outside it. It is also
// the HTTP transport: no connection is kept, since time stands still while any
// goroutine of the bubble waits on the network.
type clock struct {
	nanos atomic.Int64
	// latency is how long each request takes.
	latency time.Duration
}

func (c *clock) now() time.Time {
	if n := c.nanos.Load(); n != 0 {
		return time.Unix(0, n)
	}
	return time.Now()
}

func (c *clock) sync() { c.nanos.Store(time.Now().UnixNano()) }

func (c *clock) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(c.latency)
	c.sync()
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
}

// inBubble runs the World's configuration in virtual time, from now on, while
// drive plays the people's part.
func inBubble(t *testing.T, w *e2e.World, c *clock, opts config.Options, tune func(*superagent.Config), drive func()) {
	start := c.now()
	file := e2e.Must(config.Load(filepath.Join(w.Dir, "superagent.yaml")))(t)
	opts.HTTPClient, opts.Getenv = &http.Client{Transport: c}, w.Getenv
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(start))
		parts := e2e.Must(file.Build(t.Context(), opts))(t)
		defer parts.Close()
		parts.Config.Services = nil // a listener would hold time still
		tune(&parts.Config)
		engine := e2e.Must(parts.Engine())(t)
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- engine.Run(ctx) }()
		drive()
		stop()
		check(t, <-done)
	})
}

const assessment = 3 * time.Second

// simulate plays half an hour of a busy repository, and returns for each
// request how long its answer took and how long it had to take.
func simulate(t *testing.T, seed uint64, poll string, tune func(*superagent.Config)) (took, floor []time.Duration) {
	c := &clock{}
	var mu sync.Mutex
	answered := map[string]time.Time{} // by the path of an issue's comments
	w := e2e.New(t, e2e.Options{GitHub: githubtest.Config{Now: c.now, OnExchange: func(x githubtest.Exchange) {
		if mu.Lock(); x.Method == http.MethodPost && strings.HasSuffix(x.Path, "/comments") {
			answered[x.Path] = x.Time
		}
		mu.Unlock()
	}}})
	// With a rule enabled, every listed person's message costs an assessment.
	w.Configure("github: {poll_interval: " + poll + "}\npolicy: {rules: [{name: flaky, instruction: Fix flaky tests.}]}")
	opts := config.Options{
		Evaluator: eval.EvaluatorFunc(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
			if time.Sleep(assessment); c.Last().Addressed {
				return eval.Assessment{Decision: eval.Accept}, nil
			}
			return eval.Assessment{Decision: eval.Ignore}, nil
		}),
		Executor: ticket.ExecutorFunc(func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
			work, err := time.ParseDuration(a.Mandate.Request[strings.LastIndex(a.Mandate.Request, " ")+1:])
			if time.Sleep(work); err != nil {
				return err
			}
			return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Done."})
		}),
	}
	random := rand.New(rand.NewPCG(seed, 0))
	arrivals := make([]time.Duration, 300)
	for i := range arrivals {
		arrivals[i] = time.Duration(random.Int64N(int64(30 * time.Minute)))
	}
	slices.Sort(arrivals)
	requests := random.Perm(len(arrivals))[:20]
	// The server's own channels must be made outside the bubble.
	bodies, opened := make(chan string), make(chan int)
	defer close(bodies)
	go func() {
		for body := range bodies {
			opened <- w.Repo.OpenIssue(w.Mira, "A message", body).Number()
		}
	}()
	post := func(body string) int {
		c.sync()
		bodies <- body
		return <-opened
	}

	inBubble(t, w, c, opts, func(cfg *superagent.Config) {
		cfg.Repositories = nil // the work is a timer
		tune(cfg)
	}, func() {
		time.Sleep(time.Second)
		start := time.Now()
		var asked []time.Time
		var paths []string
		for i, at := range arrivals {
			time.Sleep(time.Until(start.Add(at)))
			if !slices.Contains(requests, i) {
				post("It asks for nothing.")
				continue
			}
			work := 8*time.Minute + time.Duration(random.Int64N(int64(6*time.Minute)))
			number := post("@tern work for " + work.String())
			asked, floor = append(asked, time.Now()), append(floor, work+assessment)
			paths = append(paths, fmt.Sprintf("/repos/acme/kiln/issues/%d/comments", number))
		}
		for i := 0; i < len(paths) && time.Since(start) < 8*time.Hour; {
			mu.Lock()
			at, ok := answered[paths[i]]
			if mu.Unlock(); !ok {
				time.Sleep(time.Minute)
				continue
			}
			took = append(took, at.Sub(asked[i]))
			i++
		}
	})
	if len(took) != len(requests) {
		t.Fatalf("%d of %d requests were answered", len(took), len(requests))
	}
	return took, floor
}

func TestCompletion(t *testing.T) {
	measuring(t)
	run := func(poll string, tune func(*superagent.Config)) (took, floor, delay []time.Duration) {
		for seed := range uint64(5) {
			t.Run(fmt.Sprint(poll, " ", seed), func(t *testing.T) {
				a, b := simulate(t, seed+1, poll, tune)
				took, floor = append(took, a...), append(floor, b...)
			})
		}
		for i := range took {
			delay = append(delay, took[i]-floor[i])
		}
		return took, floor, delay
	}
	took, floor, delay := run("null", func(*superagent.Config) {})
	_, _, slow := run("60s", func(c *superagent.Config) { c.Assessments = 1 })
	_, _, single := run("60s", func(c *superagent.Config) { c.Assessments, c.Slots = 1, 1 })

	over := func(q float64) float64 { return 100 * (quantile(took, q).Seconds()/quantile(floor, q).Seconds() - 1) }
	row("Completion of 20 requests among 300 messages", "within 1% of the floor", max(over(0.5), over(0.95)) <= 1,
		"p50 %.0f s, %.2f%% over; p95 %.0f s, %.2f%% over", median(took).Seconds(), over(0.5), quantile(took, 0.95).Seconds(), over(0.95))
	ours, theirs := quantile(delay, 0.95).Seconds(), quantile(slow, 0.95).Seconds()
	row("Delay above the floor, p95", "8 times less than the first baseline", theirs >= 8*ours,
		"%.1f s; %.1f times less than a 60 s poll with one assessment at a time (%.0f s); with one worker too, %.0f min", ours, theirs/ours, theirs, quantile(single, 0.95).Minutes())
}

func TestIdleQuota(t *testing.T) {
	measuring(t)
	c := &clock{}
	w := e2e.New(t, e2e.Options{GitHub: githubtest.Config{Now: c.now, RateLimit: 1 << 20}})
	repos, names := []*githubtest.Repo{w.Repo}, []string{w.Repo.Name()}
	for i := range 9 {
		repo := e2e.Must(w.GitHub.CreateRepo(githubtest.RepoConfig{Name: fmt.Sprint("acme/kiln", i), Writers: []*githubtest.User{w.Tern, w.Mira}}))(t)
		repos, names = append(repos, repo), append(names, repo.Name())
	}
	w.Configure("github: {repositories: [" + strings.Join(names, ", ") + "]}")
	daemon := w.Run()
	w.AwaitPolls(100)
	var issues []*githubtest.Issue
	for i := range 100 {
		issues = append(issues, repos[i%len(repos)].OpenIssue(w.Mira, "A request", "@tern fix this"))
	}
	for _, issue := range issues {
		w.AwaitComments(issue, 1)
	}
	daemon.Stop()

	w.Configure("github: {poll_interval: null}")
	opts := config.Options{Executor: ticket.ExecutorFunc(func(context.Context, ticket.Assignment, ticket.Host) error { return nil })}
	inBubble(t, w, c, opts, func(*superagent.Config) {}, func() {
		time.Sleep(10 * time.Minute) // a start has no ETags, so it pays for each address once
		from := len(w.GitHub.Requests())
		time.Sleep(time.Hour)
		charged, perMinute := 0, map[time.Time]int{}
		hour := w.GitHub.Requests()[from:]
		for _, x := range hour {
			if perMinute[x.Time.Truncate(time.Minute)]++; x.Charged {
				charged++
				t.Log("charged:", x.Method, x.URL)
			}
		}
		peak := 0
		for _, n := range perMinute {
			peak = max(peak, n)
		}
		row("Quota in an idle hour, 10 repositories, 100 open pull requests", "0", charged == 0, "%d, in %d conditional requests (at most %d a minute)", charged, len(hour), peak)
	})
	if open := slices.DeleteFunc(w.Tickets(), func(t ticket.Ticket) bool { return t.Stage() != ticket.StageReview }); len(open) != len(issues) {
		t.Errorf("%d tickets are in review", len(open))
	}
}
