package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
)

// Client returns the Source's connection.
func (s *Source) Client() *Client { return s.client }

// Access is what a token can't do in a repository that it can see.
type Access struct {
	Private bool
	// Missing has an error, with its fix, for each thing that the agent can't work
	// without. Limited has one for each kind of CI result that it can't read.
	Missing, Limited []error
}

// Access tries the token on a repository, and writes nothing. It fails if the
// repository can't be read at all. GitHub shows whether a token may comment or
// open a pull request only when it tries to, so that is not covered.
func (c *Client) Access(ctx context.Context, repo Repo) (a Access, _ error) {
	about, _, err := c.rest.Repositories.Get(ctx, repo.Owner, repo.Name)
	if err != nil {
		return a, Classify("read "+repo.String(), err)
	}
	a.Private = about.GetPrivate()
	one, branch := gh.ListOptions{PerPage: 1}, about.GetDefaultBranch()
	_, _, issues := c.rest.Issues.ListByRepo(ctx, repo.Owner, repo.Name, &gh.IssueListByRepoOptions{ListOptions: one})
	_, _, pulls := c.rest.PullRequests.List(ctx, repo.Owner, repo.Name, &gh.PullRequestListOptions{ListOptions: one})
	for _, err := range []error{Classify("read issues", issues), Classify("read pull requests", pulls), c.mayPush(WithRepo(ctx, repo), about)} {
		if err != nil {
			a.Missing = append(a.Missing, err)
		}
	}
	_, _, checks := c.rest.Checks.ListCheckRunsForRef(ctx, repo.Owner, repo.Name, branch, &gh.ListCheckRunsOptions{ListOptions: one})
	_, _, statuses := c.rest.Repositories.GetCombinedStatus(ctx, repo.Owner, repo.Name, branch, &one)
	_, _, runs := c.rest.Actions.ListRepositoryWorkflowRuns(ctx, repo.Owner, repo.Name, &gh.ListWorkflowRunsOptions{ListOptions: one})
	for _, err := range []error{Classify("read checks", checks), Classify("read commit statuses", statuses), Classify("read workflow runs", runs)} {
		if Status(err) == http.StatusForbidden { // an empty repository has none, and answers otherwise
			a.Limited = append(a.Limited, err)
		}
	}
	return a, nil
}

// mayPush makes the read with which a push begins. The repository's own list of
// permissions is the account's, and a token may have fewer.
func (c *Client) mayPush(ctx context.Context, about *gh.Repository) error {
	refused := source.Permanent(errors.New("the token may not push"),
		"Give its account write access to the repository, and the token Contents: read and write (a classic token: the scope repo).")
	if about.GetArchived() {
		return source.Permanent(errors.New("the repository is archived"), "Unarchive it, or remove it from the configuration.")
	}
	clone, err := url.Parse(about.GetCloneURL())
	if ours := err == nil && clone.Scheme == c.web.Scheme && strings.EqualFold(clone.Host, c.web.Host); !ours {
		if may, known := about.Permissions["push"]; known && !may && c.transport.app == nil {
			return refused
		}
		return nil
	}
	token, err := c.Token(ctx)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, clone.String()+"/info/refs?service=git-receive-pack", nil)
	if err != nil {
		return err
	}
	req.SetBasicAuth("x-access-token", token)
	resp, err := c.transport.next.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("reach the git server: %w", err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return refused
	}
	return fmt.Errorf("reach the git server: %w", &StatusError{Status: resp.StatusCode})
}
