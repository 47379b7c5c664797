package demo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/integration/github"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/ticket"
)

// Panel returns the panel's comment box, which writes to the test server.
func (s *Stage) Panel() *panel.Demo {
	return &panel.Demo{Listed: listed, Stranger: stranger, Sample: "@" + agent + " add a usage message", Post: s.post}
}

func (s *Stage) post(_ context.Context, person, thread, text string) (string, error) {
	if thread == "" {
		return s.repo.OpenIssue(s.github.User(stranger), "From the panel", "").Comment(s.github.User(person), text).URL(), nil
	}
	number, _ := strconv.Atoi(strings.TrimPrefix(thread, repository+"#"))
	issue := s.repo.Issue(number)
	if issue == nil {
		return "", fmt.Errorf("thread %q: %w", thread, superagent.ErrNotFound)
	}
	return issue.Comment(s.github.User(person), text).URL(), nil
}

// PrepareDay makes up the counts of the day's earlier hours, for the charts. It
// also turns one ticket away, which so stays queued while a visitor's finds a
// free slot. Call it before an engine is made of cfg.
func (s *Stage) PrepareDay(ctx context.Context, cfg *superagent.Config) error {
	if s.scripted == nil {
		return nil
	}
	workers := cfg.Executor
	cfg.Executor = ticket.ExecutorFunc(func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
		if a.Title == deferred {
			return &source.Fault{Err: errors.New("the demo has no machine for this ticket today"), RetryAfter: 24 * time.Hour}
		}
		return workers.Run(ctx, a, h)
	})
	var change store.Change
	now := time.Now().Truncate(time.Hour)
	for i, events := range []int64{21, 14, 9, 6, 3, 2, 1, 2, 1, 3, 5, 11, 19, 31, 38, 27, 18, 29, 42, 35, 30, 24, 28} {
		tickets := events / 9
		for metric, n := range map[store.Metric]int64{
			store.Events: events, store.Opened: tickets, store.Merges: events / 15, store.Notifications: tickets + events/25,
			store.HeldBack: events / 5, store.Tokens: tickets*610_000 + events*23_000, store.Cost: tickets*640_000 + events*7_000,
		} {
			change.Tallies = append(change.Tallies, store.Tally{Hour: now.Add(time.Duration(i-23) * time.Hour), Metric: metric, Count: n})
		}
	}
	return cfg.Store.Commit(ctx, change)
}

// Day follows [Stage.Play]. People ask for more, until there is a ticket at each
// stage and an observe log. With a real model it does nothing, and so spends nothing.
func (s *Stage) Day(ctx context.Context, e *superagent.Engine) error {
	if s.scripted == nil {
		s.say("\nTo see a whole day of work in the panel, run the demo without a real model.")
		return nil
	}
	s.say("\n7. Filling the panel with a staged day of work. The failures that you find there are on purpose.")
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("no result in %s", timeLimit))
	defer cancel()
	if err := s.day(ctx, e); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("the demo's day did not finish: %w", err)
	}
	return nil
}

func (s *Stage) day(ctx context.Context, e *superagent.Engine) error {
	p := e.Policy()
	access := p.Sources[github.Name]
	access.Allow = []string{listed, colleague}
	access.Admission = map[string]policy.Row{source.ScopeIssues: {UnlistedUnaddressed: policy.Inferred}}
	p.Sources = maps.Clone(p.Sources)
	p.Sources[github.Name] = access
	for _, r := range rules() {
		p.Rules = append(p.Rules, r.Rule)
	}
	if err := e.Apply(ctx, p, e.Prompts()); err != nil {
		return err
	}
	all := scenes()
	issues := make([]*githubtest.Issue, len(all))
	for i, sc := range all {
		issues[i] = s.repo.OpenIssue(s.github.User(sc.asker), sc.issue, sc.body)
		if sc.then == refuse {
			s.github.Inject(githubtest.Forbidden().On(http.MethodPost, fmt.Sprintf("/repos/%s/issues/%d/comments", repository, issues[i].Number()), 1))
		}
		issues[i].Comment(s.github.User(sc.asker), "@"+agent+" "+sc.ask)
	}
	if err := s.observe(ctx, e); err != nil {
		return err
	}
	for i, sc := range all {
		if err := s.finish(ctx, e, sc, issues[i]); err != nil {
			return fmt.Errorf("%s: %w", sc.title, err)
		}
	}
	return nil
}

// observe fills the observe log, and marks some of it.
func (s *Stage) observe(ctx context.Context, e *superagent.Engine) error {
	for _, report := range []struct {
		author, title, body string
		mark                store.Mark
	}{
		{"lena-potter", "test.sh is flaky on macOS", "About one run in ten stops at the check for -40.", store.Right},
		{stranger, "My glaze comes out flaky at cone 6", "Could the temperature be too low?", store.Wrong},
		{"wen-ceramics", "Typo in the usage line", "It leaves out that the script prints Celsius.", store.Right},
		{"lena-potter", "Flaky result on the Raspberry Pi", "The last check passes on a second run.", ""},
		{"wen-ceramics", "README typo", "It says to run the tests, but there is only one file of them.", ""},
	} {
		address := s.repo.OpenIssue(s.github.User(report.author), report.title, report.body).URL()
		if report.mark == "" {
			continue
		}
		var decision string
		err := until(ctx, e, func() (bool, error) {
			found, err := e.Records().Triggers(ctx, store.TriggerQuery{URL: address})
			if len(found) > 0 {
				decision = found[0].Decision
			}
			return decision != "", err
		})
		if err == nil {
			err = e.Mark(ctx, decision, report.mark)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish waits for a scene's ticket, and plays its sequel.
func (s *Stage) finish(ctx context.Context, e *superagent.Engine, sc scene, issue *githubtest.Issue) error {
	var t ticket.Ticket
	reach := func(stage ticket.Stage) error {
		return until(ctx, e, func() (bool, error) {
			found, err := e.Records().Tickets(ctx, store.TicketQuery{})
			i := slices.IndexFunc(found, func(t store.Ticket) bool { return t.Title == sc.title })
			if i < 0 {
				return false, err
			}
			t = found[i].Ticket
			stuck := t.Status == ticket.Blocked || t.Status == ticket.Failed
			if stuck && t.Stage() != stage {
				return false, errors.New(t.Message)
			}
			return t.Turn.Number > 0 && t.Stage() == stage, nil
		})
	}
	if err := reach(sc.stage); err != nil {
		return err
	}
	switch sc.then {
	case merge:
		if err := s.repo.Pull(t.Work.Pull.Pull).Merge(s.github.User(sc.asker)); err != nil {
			return err
		}
	case callOff:
		issue.Comment(s.github.User(sc.asker), "@"+agent+" stop")
	default:
		return nil
	}
	return reach(ticket.StageEnded)
}

// until asks done now and after each event, until it is true or fails.
func until(ctx context.Context, e *superagent.Engine, done func() (bool, error)) error {
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	events := e.Events(watching)
	if ok, err := done(); ok || err != nil {
		return err
	}
	for range events {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return errors.Join(errors.New("it was cut short"), context.Cause(ctx))
}
