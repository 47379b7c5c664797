package github

import (
	"context"
	"slices"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/forge"
)

// see shows the witness an opening post, and sets its stood.
func (s *Source) see(thread string, p *post) forge.Testimony {
	seen := s.witness.See(thread, p.title, p.body, p.updated)
	p.stood = seen.Since
	return seen
}

// survey shows the witness a repository's most recently active issues, which
// polling would first see when a request has already moved them.
func (s *Source) survey(ctx context.Context, repo Repo) {
	// Polling reports any failure.
	issues, _, _ := s.client.rest.Issues.ListByRepo(ctx, repo.Owner, repo.Name,
		&gh.IssueListByRepoOptions{Sort: "updated", ListOptions: gh.ListOptions{PerPage: pageSize}})
	for _, issue := range issues {
		s.see(repo.ThreadID(issue.GetNumber()), s.client.issuePost(issue))
	}
}

// ownRequest reports whether the opening post, posts[0], last moved in the second
// asOf, and only its own author posted in that second: their request moved it.
func ownRequest(posts []*post, asOf time.Time) bool {
	opening := posts[0]
	then := slices.DeleteFunc(slices.Clone(posts[1:]), func(p *post) bool { return !p.published.Equal(asOf) })
	return opening.updated.Equal(asOf) && opening.author.ID != "" && len(then) > 0 &&
		!slices.ContainsFunc(then, func(p *post) bool { return p.author.ID != opening.author.ID })
}
