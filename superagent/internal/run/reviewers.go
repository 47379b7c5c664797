package run

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

const maxReviewers = 10

var (
	// loginPattern matches what may be a login or a team, with its "@" if it has one.
	loginPattern  = regexp.MustCompile(`@?\w(?:[\w./-]*\w)?`)
	reviewPattern = regexp.MustCompile(`(?i)review|评审|审查|审阅`)
)

// logins returns the words of a text that may be logins, in lower case.
func logins(text string) []string { return loginPattern.FindAllString(strings.ToLower(text), -1) }

// names reports whether a text has a login as one of its words.
func names(text, login string) bool {
	return slices.ContainsFunc(logins(text), func(word string) bool { return strings.TrimPrefix(word, "@") == login })
}

// listedWords returns what listed people, and the operator, have said to a ticket.
func (e *Engine) listedWords(ctx context.Context, t *life.State) ([]string, error) {
	p := e.rules.Load().policy
	var said []string
	if m := t.Request().Mandate; m.Strength == policy.Explicit && p.Standing(m.Thread.Source, m.Sender) == policy.Listed {
		said = append(said, m.Request, m.Offer)
	}
	inputs, err := e.cfg.Store.Inputs(ctx, store.InputQuery{Ticket: t.ID(), Page: store.Page{Limit: lookupSize}})
	for _, in := range inputs {
		name, _ := in.Thread.Split()
		if in.Wakes && (in.Actor == life.Operator && in.Thread == "" || p.Standing(name, in.Actor) == policy.Listed) {
			said = append(said, in.Text)
		}
	}
	return said, err
}

// takeReviewers acts on the reviewers of a Report, and returns those who are to be
// asked once the draft is ready. A worker can ask only someone whom a listed
// person has named to it. It may also just mention them, if that person spoke of
// a review.
func (e *Engine) takeReviewers(ctx context.Context, t *life.State, report life.Reported, asked []string) ([]string, error) {
	var mentioned []string
	for _, word := range logins(report.Message + "\n" + report.Body) {
		if login, ok := strings.CutPrefix(word, "@"); ok && report.Status == ticket.Ready {
			mentioned = append(mentioned, login)
		}
	}
	if len(asked)+len(mentioned) == 0 {
		return nil, nil
	}
	said, err := e.listedWords(ctx, t)
	if err != nil {
		return nil, err
	}
	var wanted []string
	for _, login := range asked {
		login = strings.ToLower(strings.TrimPrefix(strings.TrimSpace(login), "@"))
		if !names(strings.Join(said, "\n"), login) {
			return nil, ticket.Refuse("No listed person has named %q to you, so the host won't ask them for a review. Report again without them, and say so if someone wanted it.", source.Clip(login, 80))
		}
		wanted = append(wanted, login)
	}
	for _, login := range mentioned[:min(len(mentioned), maxReviewers)] {
		if slices.ContainsFunc(said, func(text string) bool { return reviewPattern.MatchString(text) && names(text, login) }) {
			wanted = append(wanted, login)
		}
	}
	wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
	switch {
	case len(wanted) == 0:
		return nil, nil
	case len(wanted) > maxReviewers:
		return nil, ticket.Refuse("Ask %d reviewers at most.", maxReviewers)
	}
	later, err := e.askReviewers(ctx, t, wanted, report.Commit)
	if len(asked) == 0 {
		return later, nil // a mention need not be a request, so it is no reason to refuse
	}
	return later, err
}

// askReviewers asks for reviews now, if the pull request is ready for them. It
// returns those who are to be asked once the host has made it so. commit is the
// one that came with the Report.
func (e *Engine) askReviewers(ctx context.Context, t *life.State, wanted []string, commit string) ([]string, error) {
	b := t.Branch()
	repository := e.repository(t.Request().Repository)
	switch {
	case repository.Forge == nil, b.Pull.Thread.ID == "" && commit == "" && b.Phase.Name == "":
		return nil, ticket.Refuse("There is no pull request for anyone to review. Report again without reviewers.")
	case !b.Foreign && !b.Pull.Readied:
		return wanted, nil
	}
	err := e.guard(func() error {
		pull, err := repository.Forge.Pull(ctx, repository.Name, b.Pull.Thread.Pull)
		if err != nil {
			return err
		}
		if pull.Draft {
			return fmt.Errorf("%s is a draft, which is for a person to change", pull.Thread.ID)
		}
		return repository.Forge.Ready(ctx, pull, wanted)
	})
	if err != nil {
		return nil, ticket.Refuse("Nobody was asked for a review: %s. Report again without reviewers, and say so.", e.Describe(err))
	}
	return nil, nil
}
