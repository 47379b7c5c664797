package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
)

// Client returns the Source's connection.
func (s *Source) Client() *Client { return s.client }

// Access is what a token can't do in a repository that it can see. Each error
// has a fix that can be done with that kind of token.
type Access struct {
	Private bool
	// Missing has an error for each thing without which no pull request can be
	// delivered. Limited has one for each that work goes on without.
	Missing, Limited []error
}

// Access tries the token on a repository, and changes nothing. It fails if the
// repository can't be read at all.
//
// GitHub doesn't list a fine-grained token's permissions. So for such a token,
// and for an App, Access asks for an issue with no title and a pull request with
// no branches, which GitHub refuses as invalid only to those who may open one.
func (c *Client) Access(ctx context.Context, repo Repo) (Access, error) {
	ctx = context.WithValue(WithRepo(ctx, repo), readOnly{}, true)
	about, _, err := c.rest.Repositories.Get(ctx, repo.Owner, repo.Name)
	if err != nil {
		return Access{}, Classify("read "+repo.String(), err)
	}
	token, err := c.Token(ctx)
	if err != nil {
		return Access{}, err
	}
	t := trial{client: c, repo: repo, about: about, token: token, kind: kindOf(token)}
	a := Access{Private: about.GetPrivate()}
	if err := t.usable(ctx); err != nil {
		a.Missing = []error{err}
		return a, nil //nolint:nilerr // what the token lacks is the answer
	}
	ci, limited := t.ci(ctx)
	a.Missing = failed(append([]error{t.issues(ctx), t.pulls(ctx), t.push(ctx)}, ci...))
	a.Limited = failed([]error{limited})
	return a, nil
}

func failed(errs []error) []error {
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

// trial tries one token on one repository.
type trial struct {
	client *Client
	repo   Repo
	about  *gh.Repository
	token  string
	kind   tokenKind
}

var firstItem = gh.ListOptions{PerPage: 1}

// needs is [Classify] for a call that takes a permission, which its fix names
// whether or not GitHub does.
func (t trial) needs(permission, operation string, err error) error {
	err = Classify(operation, err)
	refusal, ok := errors.AsType[*permissionError](err)
	if !ok {
		return err
	}
	return source.Permanent(err, refusal.kind.fixPermission(permission))
}

// usable finds what no permission would cure.
func (t trial) usable(ctx context.Context) error {
	if t.about.GetArchived() {
		return source.Permanent(errors.New("the repository is archived"), fixArchived)
	}
	owner := t.about.GetOwner()
	if t.kind != fineGrainedToken || owner.GetType() != "User" {
		return nil
	}
	self, err := t.client.Self(ctx)
	if err != nil || self.ID == fmt.Sprint(owner.GetID()) {
		return err
	}
	return source.Permanent(fmt.Errorf("a fine-grained token of %s can't write to a repository of %s", self.Login, owner.GetLogin()),
		"Use a classic token with the scope repo, or a GitHub App.")
}

func (t trial) issues(ctx context.Context) error {
	issues := t.client.rest.Issues
	_, _, err := issues.ListByRepo(ctx, t.repo.Owner, t.repo.Name, &gh.IssueListByRepoOptions{ListOptions: firstItem})
	if err != nil || t.kind == classicToken {
		return t.needs(writeIssues, "read issues", err)
	}
	_, _, err = issues.Create(ctx, t.repo.Owner, t.repo.Name, &gh.IssueRequest{Title: new("")})
	return unlessInvalid(t.needs(writeIssues, "write to issues", err))
}

func (t trial) pulls(ctx context.Context) error {
	pulls := t.client.rest.PullRequests
	_, _, err := pulls.List(ctx, t.repo.Owner, t.repo.Name, &gh.PullRequestListOptions{ListOptions: firstItem})
	if err != nil || t.kind == classicToken {
		return t.needs(writePulls, "read pull requests", err)
	}
	_, _, err = pulls.Create(ctx, t.repo.Owner, t.repo.Name, &gh.NewPullRequest{Head: new(""), Base: new("")})
	return unlessInvalid(t.needs(writePulls, "open pull requests", err))
}

// unlessInvalid drops the refusals that a permitted token gets for an empty
// request: that it is invalid, or that the repository has issues turned off.
func unlessInvalid(err error) error {
	if status := Status(err); status == http.StatusUnprocessableEntity || status == http.StatusGone {
		return nil
	}
	return err
}

// ci tries the three kinds of result. Statuses must be readable, and so must
// either Actions or check runs, which both show Actions' work.
func (t trial) ci(ctx context.Context) (missing []error, limited error) {
	rest, owner, name, branch := t.client.rest, t.repo.Owner, t.repo.Name, t.about.GetDefaultBranch()
	refused := func(permission, operation string, err error) error {
		err = t.needs(permission, operation, err)
		if source.IsPermanent(err) && Status(err) != http.StatusForbidden {
			return nil // some servers don't offer them
		}
		return err
	}
	_, _, err := rest.Repositories.GetCombinedStatus(ctx, owner, name, branch, &firstItem)
	statuses := refused(readStatuses, "read commit statuses", err)
	_, _, err = rest.Actions.ListRepositoryWorkflowRuns(ctx, owner, name, &gh.ListWorkflowRunsOptions{ListOptions: firstItem})
	actions := refused(readActions, "read workflow runs", err)
	_, _, err = rest.Checks.ListCheckRunsForRef(ctx, owner, name, branch, &gh.ListCheckRunsOptions{ListOptions: firstItem})
	checks := refused(readChecks, "read checks", err)
	switch {
	case Status(Classify("", err)) == http.StatusConflict:
		return []error{source.Permanent(errors.New("the repository is empty"), "Push a first commit, for pull requests to start from.")}, nil
	case err == nil:
		return []error{statuses}, actions
	case ChecksHidden(checks) && statuses == nil && actions == nil:
		return nil, source.Permanent(checks, "Nothing, if your CI is Actions or commit statuses. Of other Apps' check runs a fine-grained token "+
			"sees only the overall result; a classic token with the scope repo, or a GitHub App, sees each.")
	case checks == nil, ChecksHidden(checks):
		return []error{statuses, actions}, nil
	}
	return []error{statuses, checks}, actions
}

// push makes the read with which a push begins. The repository's own list of
// permissions is the account's, and a token may have fewer.
func (t trial) push(ctx context.Context) error {
	refusal := errors.New("the token may not push")
	if may, known := t.about.Permissions["push"]; known && !may && t.kind != appToken {
		fix := classicToken.fixPermission(writeContents)
		if t.kind == fineGrainedToken {
			fix = "Give the token's account write access to the repository, and the token Contents: read and write."
		}
		return source.Permanent(refusal, fix)
	}
	web := t.client.web
	clone, err := url.Parse(t.about.GetCloneURL())
	if ours := err == nil && clone.Scheme == web.Scheme && strings.EqualFold(clone.Host, web.Host); !ours {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.client.transport.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, clone.String()+"/info/refs?service=git-receive-pack", nil)
	if err != nil {
		return err
	}
	req.SetBasicAuth("x-access-token", t.token)
	resp, err := t.client.transport.next.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("reach the git server: %w", err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return source.Permanent(refusal, t.kind.fixPermission(writeContents))
	}
	return fmt.Errorf("reach the git server: %w", &StatusError{Service: service, Status: resp.StatusCode})
}
