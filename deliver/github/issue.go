package github

import (
	"context"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
)

var _ pulls.IssueReader = (*Forge)(nil)

// Closure reads who closed an issue, and why.
func (f *Forge) Closure(ctx context.Context, t source.Thread) (pulls.Closure, error) {
	repo, number, err := github.ParseThreadID(t.ID)
	if err != nil {
		return pulls.Closure{}, source.Permanent(err, "")
	}
	issues := f.client.REST().Issues
	issue, _, err := issues.Get(ctx, repo.Owner, repo.Name, number)
	if err != nil || issue.GetState() != "closed" {
		return pulls.Closure{}, github.Classify("read "+t.ID, err)
	}
	by := issue.ClosedBy
	if by == nil {
		events, err := github.All(func(page gh.ListOptions) ([]*gh.IssueEvent, *gh.Response, error) {
			return issues.ListIssueEvents(ctx, repo.Owner, repo.Name, number, &page)
		})
		if err = github.Classify("read the events of "+t.ID, err); err != nil && !github.Absent(err) {
			return pulls.Closure{}, err
		}
		for _, e := range events {
			if e.GetEvent() == "closed" {
				by = e.Actor
			}
		}
	}
	closure := pulls.Closure{Time: issue.GetClosedAt().Time, NotPlanned: issue.GetStateReason() == "not_planned"}
	if by != nil {
		closure.By = f.client.Actor(by, "")
	}
	return closure, nil
}
