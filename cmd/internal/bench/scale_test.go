package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/ticket"
)

// liveTickets is how many tickets are open, however long the past is.
const liveTickets = 50

// past returns the records around ticket n: 100 Triggers, a tenth of them with a
// Decision, and the ticket's transcript and result.
func past(n int, live bool) (c store.Change) {
	now := time.Now()
	var t source.Trigger
	for i := range batchSize {
		t = event(n*batchSize + i)
		stored := store.Trigger{Trigger: t, Received: now, Handling: store.Handling{Fate: store.Refused, Strength: policy.Ignore}}
		if i%10 == 0 {
			d := store.Decision{ID: t.ID, Time: now, Candidate: eval.Candidate{Triggers: []source.Trigger{t}}}
			if d.Outcome, d.WouldAccept, d.Rules = eval.Ignore, true, []string{"flaky"}; i == 0 {
				d.Mark = store.Right
			}
			c.Decisions, stored.Handling = append(c.Decisions, d), store.Handling{Fate: store.Observed, Strength: policy.Inferred, Decision: d.ID}
		}
		c.Triggers = append(c.Triggers, stored)
	}
	work := ticket.Ticket{ID: fmt.Sprint("t", n), Title: t.Thread.Title, Created: now, Status: ticket.Question, Mandate: policy.Mandate{Request: t.Text, Thread: t.Thread}}
	work.Subscriptions = []ticket.Subscription{{Thread: t.Thread}}
	if !live {
		work.Status, work.End, work.Ended = "", ticket.Merged, now
	}
	c.Tickets = []store.Ticket{{Ticket: work}}
	c.Messages = []deliver.Message{{Key: work.ID, Ticket: work.ID, Thread: t.Thread, Kind: deliver.Result, State: deliver.Sent, SentAt: now}}
	for range 10 {
		c.Entries = append(c.Entries, ticket.Entry{Ticket: work.ID, Time: now, Role: ticket.RoleTool, Text: t.Text})
	}
	return c
}

// site is a daemon's state with a past of some size.
type site struct {
	*e2e.World
	file    *config.File
	tickets int
}

func newSite(t *testing.T, tickets int) site {
	s := site{World: e2e.New(t, e2e.Options{}), tickets: tickets}
	s.Configure("github: {poll_interval: null}\npolicy: {rules: [{name: flaky, instruction: Fix flaky tests.}]}")
	s.file = e2e.Must(config.Load(filepath.Join(s.Dir, "superagent.yaml")))(t)
	db := e2e.Must(sqlite.Open(t.Context(), s.file.Database()))(t)
	for n := range tickets {
		check(t, db.Commit(t.Context(), past(n, n >= tickets-liveTickets)))
	}
	check(t, db.Close())
	return s
}

// start runs the daemon, and times it until its API says that it is running.
func (s site) start(t *testing.T) (daemon *e2e.Process, took time.Duration) {
	took = timed(func() {
		for daemon = s.Launch(); !daemon.Exited(); time.Sleep(time.Millisecond) {
			if client, err := s.file.PanelClient(); err == nil {
				if status, _ := client.Status(t.Context()); status.Running {
					return
				}
			}
		}
		t.Fatal("the daemon ended")
	})
	return daemon, took
}

func (s site) page(t *testing.T, path string) time.Duration {
	access := e2e.PanelAccess(t, s.file.StateDir)
	req := e2e.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, access.URL+path, nil))(t)
	req.Header.Set("Authorization", "Bearer "+access.Token)
	return timed(func() {
		resp, err := http.DefaultClient.Do(req)
		check(t, err)
		defer resp.Body.Close()
		if body := e2e.Must(io.ReadAll(resp.Body))(t); resp.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", path, body)
		}
	})
}

func TestScale(t *testing.T) {
	measuring(t)
	sites := [2]site{newSite(t, 100), newSite(t, 10_000)}
	// compare takes turns between the sizes, and reports the slowest of its cases.
	compare := func(what string, cases []string, run func(size int, name string) time.Duration) {
		var slowest, slowestSmall time.Duration
		for _, name := range cases {
			var times [2][]time.Duration
			for i := range 2 * 21 {
				times[i%2] = append(times[i%2], run(i%2, name))
			}
			small, large := median(times[0]), median(times[1])
			t.Logf("%s %s: %s, then %s", what, name, small, large)
			slowestSmall = max(slowestSmall, small)
			slowest = max(slowest, large)
		}
		row("With 1,000,000 Triggers and 10,000 tickets: "+what, "under 100 ms", slowest < 100*time.Millisecond,
			"at most %.1f ms, against %.1f ms with a hundredth", ms(slowest), ms(slowestSmall))
	}

	compare("start", []string{""}, func(size int, _ string) time.Duration {
		daemon, took := sites[size].start(t)
		daemon.Stop()
		return took
	})
	small, _ := sites[0].start(t)
	large, _ := sites[1].start(t)
	comment := event(7000).URL
	compare("panel pages", []string{
		"/", "/tickets", "/tickets?stage=failed", "/tickets?stage=ended", "/tickets/t7", "/decisions", "/decisions?would_accept=true", "/threads",
		"/thread?key=github:acme/kiln%237", "/explain?url=" + url.QueryEscape(comment), "/messages", "/system",
	}, func(size int, path string) time.Duration { return sites[size].page(t, path) })
	compare("searches", []string{"kiln", "7000", "#7", "dull glaze", "nowhere", comment}, func(size int, text string) time.Duration {
		return sites[size].page(t, "/search?q="+url.QueryEscape(text))
	})
	compare("CLI queries", []string{"status", "tickets", "tickets t7", "decisions", "decisions --would-accept", "explain " + comment}, func(size int, args string) time.Duration {
		cmd := sites[size].Command(strings.Fields(args)...)
		return timed(func() {
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v: %s", args, err, out)
			}
		})
	})
	small.Stop()
	large.Stop()

	puts := [2]func([]source.Trigger) time.Duration{intake(t, sites[0].file.Database()), intake(t, sites[1].file.Database())}
	compare("intake", []string{""}, func(size int, _ string) time.Duration {
		sites[size].tickets++
		return puts[size](events((sites[size].tickets + 10) * batchSize))
	})
}
