package gitea

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/compose"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/gitea"
	"github.com/superagent/superagent/ticket"
)

// draftMark matches the start of a title that makes a pull request a draft.
var draftMark = regexp.MustCompile(`(?i)^(?:(?:WIP:|\[WIP\])\s*)*`)

// Forge keeps pull requests. It never merges.
type Forge struct {
	// ConflictWait is how long a pull request must read as unmergeable to be in
	// conflict: Gitea says the same while it is finding out. It is 30 seconds.
	ConflictWait time.Duration

	client *gitea.Client
	// unmergeable holds since when that was so, for a pull request at two commits.
	unmergeable *lru.Cache[[3]string, time.Time]
}

var (
	_ deliver.Forge     = (*Forge)(nil)
	_ deliver.LogReader = (*Forge)(nil)
	_ deliver.Reviewer  = (*Forge)(nil)
	_ deliver.Surveyor  = (*Forge)(nil)
)

// NewForge returns a Forge. It makes no request.
func NewForge(client *gitea.Client) *Forge {
	unmergeable, _ := lru.New[[3]string, time.Time](10_000) // the size is positive
	return &Forge{ConflictWait: 30 * time.Second, client: client, unmergeable: unmergeable}
}

// Dialect is every known one, since Gitea mirrors repositories to other forges.
func (f *Forge) Dialect() dialect.Dialect { return dialect.Known() }

// Remote says how git reaches a repository.
func (f *Forge) Remote(ctx context.Context, repository string) (ticket.Remote, error) {
	repo, err := forge.ParseRepo(repository)
	self, selfErr := f.client.Self(ctx)
	if err = cmp.Or(err, selfErr); err != nil {
		return ticket.Remote{}, err
	}
	r, _, err := f.client.API(ctx).GetRepo(repo.Owner, repo.Name)
	if err != nil {
		return ticket.Remote{}, gitea.Wrap("read the repository "+repository, err)
	}
	return ticket.Remote{
		Name: repository, URL: f.client.CloneURL(r), User: self.Login, Token: f.client.Token(), Default: r.DefaultBranch,
		Public: !r.Private && !r.Internal, Agent: ticket.Identity{Name: self.Login, Email: self.Email},
	}, nil
}

func (f *Forge) openPulls(ctx context.Context, repository string) (forge.Repo, []*sdk.PullRequest, error) {
	repo, err := forge.ParseRepo(repository)
	if err != nil {
		return repo, nil, err
	}
	pulls, err := gitea.All(func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return f.client.API(ctx).ListRepoPullRequests(repo.Owner, repo.Name, sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateOpen})
	})
	pulls = slices.DeleteFunc(pulls, func(p *sdk.PullRequest) bool { return p == nil || p.Head == nil || p.Base == nil }) // a broken one
	return repo, pulls, gitea.Wrap("list the pull requests of "+repository, err)
}

// Open opens a draft, which is a title that starts with "WIP:". If the branch has
// an open pull request already, it returns that.
func (f *Forge) Open(ctx context.Context, p deliver.Proposal) (deliver.Pull, error) {
	title, body, err := compose.Proposal(undrafted(p), f.Dialect())
	repo, open, listErr := f.openPulls(ctx, p.Repository)
	if err = cmp.Or(err, listErr); err != nil {
		return deliver.Pull{}, err
	}
	for _, pull := range open {
		if pull.Head.Name == p.Branch && !isFork(pull) {
			return f.convert(repo, pull), nil
		}
	}
	pull, _, err := f.client.API(ctx).CreatePullRequest(repo.Owner, repo.Name, sdk.CreatePullRequestOption{Head: p.Branch, Base: p.Base, Title: "WIP: " + title, Body: body})
	if forge.Status(err) == http.StatusConflict { // an earlier attempt has only just taken effect
		err = source.Temporary(err, 0)
	}
	if err != nil {
		return deliver.Pull{}, gitea.Wrap(fmt.Sprintf("open a pull request for %s in %s", p.Branch, repo), err)
	}
	return f.convert(repo, pull), nil
}

func undrafted(p deliver.Proposal) deliver.Proposal {
	p.Title = draftMark.ReplaceAllString(strings.TrimSpace(p.Title), "")
	return p
}

func (f *Forge) read(ctx context.Context, repository string, number int) (forge.Repo, *sdk.PullRequest, error) {
	repo, err := forge.ParseRepo(repository)
	if err != nil {
		return repo, nil, err
	}
	pull, _, err := f.client.API(ctx).GetPullRequest(repo.Owner, repo.Name, int64(number))
	return repo, pull, gitea.Wrap("read "+repo.ThreadID(number), err)
}

func (f *Forge) edit(ctx context.Context, repo forge.Repo, number int, change sdk.EditPullRequestOption) error {
	_, _, err := f.client.API(ctx).EditPullRequest(repo.Owner, repo.Name, int64(number), change)
	return gitea.Wrap("edit "+repo.ThreadID(number), err)
}

// Pull reads a pull request. Gitea doesn't say whether a draft has conflicts.
func (f *Forge) Pull(ctx context.Context, repository string, number int) (deliver.Pull, error) {
	repo, pull, err := f.read(ctx, repository, number)
	if err != nil {
		return deliver.Pull{}, err
	}
	return f.convert(repo, pull), nil
}

func isFork(p *sdk.PullRequest) bool { return p.Head.RepoID != p.Base.RepoID }

func (f *Forge) convert(repo forge.Repo, p *sdk.PullRequest) deliver.Pull {
	number := int(p.Index)
	pull := deliver.Pull{
		Thread: source.Thread{
			Source: gitea.Name, ID: repo.ThreadID(number), Title: draftMark.ReplaceAllString(p.Title, ""), URL: p.HTMLURL,
			Author: f.client.Actor(p.Poster).ID, Repository: repo.Repository(), Pull: number,
		},
		State: deliver.PullOpen, Draft: p.Draft, Fork: isFork(p),
		Branch: p.Head.Name, Head: p.Head.Sha, Ref: fmt.Sprintf("refs/pull/%d/head", number), Base: p.Base.Name,
	}
	switch key := [3]string{p.HTMLURL, p.Head.Sha, p.Base.Sha}; {
	case p.HasMerged:
		pull.State = deliver.PullMerged
	case p.State == sdk.StateClosed:
		pull.State = deliver.PullClosed
	case p.Mergeable || p.Draft:
		f.unmergeable.Remove(key)
	default:
		since, known, _ := f.unmergeable.PeekOrAdd(key, time.Now())
		pull.Conflicts = known && time.Since(since) >= f.ConflictWait
		pull.Computing = !pull.Conflicts
	}
	if pull.Fork && p.AllowMaintainerEdit && p.Head.Repository != nil {
		pull.ForkURL = f.client.CloneURL(p.Head.Repository)
	}
	return pull
}

// Ready takes a pull request out of draft and asks for reviews, from logins or
// from teams written "org/team". One whom Gitea won't ask is skipped. So is one
// who was asked already or has reviewed, so that nobody is notified twice.
func (f *Forge) Ready(ctx context.Context, p deliver.Pull, reviewers []string) error {
	repo, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err == nil && draftMark.FindString(pull.Title) != "" {
		err = f.edit(ctx, repo, p.Thread.Pull, sdk.EditPullRequestOption{Title: cmp.Or(draftMark.ReplaceAllString(pull.Title, ""), p.Branch)})
	}
	if err != nil {
		return err
	}
	for _, name := range reviewers {
		name = strings.TrimPrefix(name, "@")
		if slices.ContainsFunc(pull.RequestedReviewers, func(u *sdk.User) bool { return strings.EqualFold(f.client.Actor(u).Login, name) }) {
			continue
		}
		request := sdk.PullReviewRequestOptions{Reviewers: []string{name}}
		if _, team, ok := strings.Cut(name, "/"); ok {
			request = sdk.PullReviewRequestOptions{TeamReviewers: []string{team}}
		}
		_, err := f.client.API(ctx).CreateReviewRequests(repo.Owner, repo.Name, pull.Index, request)
		if err != nil && !source.IsPermanent(err) {
			return gitea.Wrap("ask "+name+" to review "+p.Thread.ID, err)
		}
	}
	return nil
}

// Close closes a pull request. One that is closed or merged is left alone.
func (f *Forge) Close(ctx context.Context, p deliver.Pull) error {
	repo, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err != nil || pull.State == sdk.StateClosed {
		return err
	}
	return f.edit(ctx, repo, p.Thread.Pull, sdk.EditPullRequestOption{State: new(sdk.StateClosed)})
}
