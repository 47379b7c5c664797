package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/compose"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/ticket"
)

// remoteLife is how long a repository's URL, default branch and visibility are
// trusted before they are read again.
const remoteLife = 5 * time.Minute

// refusalLife is how long an optional read is left alone once GitHub refused it.
const refusalLife = time.Hour

// ForgeConfig configures a [Forge].
type ForgeConfig struct {
	// Client is required.
	Client *github.Client
}

// Forge keeps pull requests. It can't merge: see [NewMergingForge]. It is safe
// for concurrent use.
type Forge struct {
	client *github.Client

	mu       sync.Mutex
	remotes  map[string]knownRemote
	refusals map[string]refusal
}

type knownRemote struct {
	ticket.Remote
	read time.Time
}

var (
	_ deliver.Forge     = (*Forge)(nil)
	_ deliver.LogReader = (*Forge)(nil)
	_ deliver.Resolver  = (*Forge)(nil)
	_ deliver.Surveyor  = (*Forge)(nil)
	_ pulls.Refresher   = (*Forge)(nil)
)

// NewForge returns a Forge. It makes no request.
func NewForge(cfg ForgeConfig) (*Forge, error) {
	if cfg.Client == nil {
		return nil, errors.New("github: ForgeConfig.Client is required")
	}
	return &Forge{client: cfg.Client, remotes: map[string]knownRemote{}, refusals: map[string]refusal{}}, nil
}

// Dialect implements [dialect.Speaker].
func (f *Forge) Dialect() dialect.Dialect { return dialect.GitHub() }

// Remote says how git reaches a repository. The token is fresh on each call,
// and the rest is kept for five minutes. An App asks each time, which costs no
// quota: that replaces a token that GitHub has dropped early, as git could not.
func (f *Forge) Remote(ctx context.Context, repository string) (ticket.Remote, error) {
	f.mu.Lock()
	known, ok := f.remotes[repository]
	f.mu.Unlock()
	if !ok || time.Since(known.read) > remoteLife || f.client.IsApp() {
		remote, err := f.readRemote(ctx, repository)
		if err != nil {
			return ticket.Remote{}, err
		}
		known = knownRemote{remote, time.Now()}
		f.mu.Lock()
		f.remotes[repository] = known
		f.mu.Unlock()
	}
	token, err := f.client.Token(within(ctx, repository))
	if err != nil {
		return ticket.Remote{}, err
	}
	known.Token = token
	return known.Remote, nil
}

// Refresh implements [pulls.Refresher].
func (f *Forge) Refresh(repository string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.remotes, repository)
}

// refusal is GitHub's 403, 404 or 501 for a read that work can go on without.
type refusal struct {
	err error
	at  time.Time
}

// optional makes a read that the token or the repository may not allow. It
// returns a refusal apart from other errors. Unlike a 304 those cost quota, so
// they are remembered under key.
func (f *Forge) optional(key string, read func() error) (refused, err error) {
	if refused = f.refusal(key); refused != nil {
		return refused, nil
	}
	err = read()
	if !github.Gone(err) && !github.Absent(err) && github.Status(err) != http.StatusForbidden {
		return nil, err
	}
	f.remember(key, err)
	return err, nil
}

func (f *Forge) refusal(key string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.refusals[key]; time.Since(r.at) < refusalLife {
		return r.err
	}
	return nil
}

func (f *Forge) remember(key string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.refusals, func(_ string, r refusal) bool { return time.Since(r.at) >= refusalLife })
	f.refusals[key] = refusal{err: err, at: time.Now()}
}

func (f *Forge) forget(key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.refusals, key)
}

func (f *Forge) readRemote(ctx context.Context, repository string) (ticket.Remote, error) {
	repo, err := github.ParseRepo(repository)
	if err != nil {
		return ticket.Remote{}, err
	}
	self, err := f.client.Self(ctx)
	if err != nil {
		return ticket.Remote{}, err
	}
	r, _, err := f.client.REST().Repositories.Get(ctx, repo.Owner, repo.Name)
	if err != nil {
		return ticket.Remote{}, github.Classify("read the repository "+repository, err)
	}
	return ticket.Remote{
		Name: repository, URL: r.GetCloneURL(), User: "x-access-token", Default: r.GetDefaultBranch(), Public: !r.GetPrivate(),
		Agent: ticket.Identity{Name: self.Login, Email: self.Email},
	}, nil
}

// Open opens a draft pull request, or a plain one where the plan has no drafts.
// If the branch has an open one already, it returns that.
func (f *Forge) Open(ctx context.Context, p deliver.Proposal) (deliver.Pull, error) {
	repo, err := github.ParseRepo(p.Repository)
	if err != nil {
		return deliver.Pull{}, err
	}
	operation := fmt.Sprintf("open a pull request for %s in %s", p.Branch, repo)
	title, body, err := compose.Proposal(p, f.Dialect())
	if err != nil {
		return deliver.Pull{}, fmt.Errorf("%s: %w", operation, err)
	}
	service := f.client.REST().PullRequests
	create := func(draft bool) (*gh.PullRequest, error) {
		pull, _, err := service.Create(ctx, repo.Owner, repo.Name, &gh.NewPullRequest{Title: &title, Body: &body, Head: &p.Branch, Base: &p.Base, Draft: &draft})
		return pull, github.Classify(operation, err)
	}
	pull, err := create(true)
	if refusedFor(err, "draft pull requests") {
		pull, err = create(false)
	}
	if github.Status(err) == http.StatusUnprocessableEntity {
		// A renamed owner is known to the head filter only by its new name.
		r, _, lookErr := f.client.REST().Repositories.Get(ctx, repo.Owner, repo.Name)
		var open []*gh.PullRequest
		if lookErr == nil {
			open, _, lookErr = service.List(ctx, repo.Owner, repo.Name, &gh.PullRequestListOptions{State: "open", Head: r.GetOwner().GetLogin() + ":" + p.Branch})
		}
		if lookErr != nil {
			return deliver.Pull{}, github.Classify(operation, lookErr)
		}
		for _, o := range open {
			if o.GetHead().GetRef() == p.Branch && !isFork(o) && (pull == nil || o.GetBase().GetRef() == p.Base) {
				pull = o
			}
		}
		switch {
		case pull != nil:
			err = nil
		case refusedFor(err, "already exists"), refusedFor(err, "head invalid"): // the list lags, or the branch does
			err = source.Temporary(err, 0)
		}
	}
	if err != nil {
		return deliver.Pull{}, err
	}
	return f.convert(repo, pull), nil
}

func refusedFor(err error, reason string) bool {
	e, ok := errors.AsType[*github.StatusError](err)
	return ok && e.Status == http.StatusUnprocessableEntity && strings.Contains(strings.ToLower(e.Message), reason)
}

// Pull reads a pull request.
func (f *Forge) Pull(ctx context.Context, repository string, number int) (deliver.Pull, error) {
	repo, pull, err := f.read(ctx, repository, number)
	if err != nil {
		return deliver.Pull{}, err
	}
	return f.convert(repo, pull), nil
}

func (f *Forge) read(ctx context.Context, repository string, number int) (github.Repo, *gh.PullRequest, error) {
	repo, err := github.ParseRepo(repository)
	if err != nil {
		return repo, nil, err
	}
	pull, _, err := f.client.REST().PullRequests.Get(ctx, repo.Owner, repo.Name, number)
	return repo, pull, github.Classify("read "+repo.ThreadID(number), err)
}

// within names the repository whose installation an App is to use.
func within(ctx context.Context, repository string) context.Context {
	if repo, err := github.ParseRepo(repository); err == nil {
		return github.WithRepo(ctx, repo)
	}
	return ctx
}

// isFork also holds when the head's repository was deleted.
func isFork(p *gh.PullRequest) bool {
	return p.GetHead().GetRepo() == nil || p.GetHead().GetRepo().GetID() != p.GetBase().GetRepo().GetID()
}

func pullRef(number int) string { return fmt.Sprintf("refs/pull/%d/head", number) }

func (f *Forge) convert(repo github.Repo, p *gh.PullRequest) deliver.Pull {
	pull := deliver.Pull{
		Thread: source.Thread{
			Source: github.Name, ID: repo.ThreadID(p.GetNumber()), Title: p.GetTitle(), URL: cmp.Or(p.GetHTMLURL(), f.client.PullURL(repo, p.GetNumber())),
			Author: f.client.Actor(p.GetUser(), "").ID, Repository: repo.String(), Pull: p.GetNumber(),
		},
		Node: p.GetNodeID(), State: deliver.PullOpen, Draft: p.GetDraft(),
		Branch: p.GetHead().GetRef(), Head: p.GetHead().GetSHA(), Ref: pullRef(p.GetNumber()), Base: p.GetBase().GetRef(),
		Fork: isFork(p), AutoMerge: p.AutoMerge != nil,
	}
	switch {
	case p.GetMerged(), p.MergedAt != nil:
		pull.State = deliver.PullMerged
	case p.GetState() == "closed":
		pull.State = deliver.PullClosed
	default:
		pull.Conflicts, pull.Computing = p.Mergeable != nil && !p.GetMergeable(), p.Mergeable == nil
	}
	if pull.Fork && p.GetMaintainerCanModify() {
		pull.ForkURL = p.GetHead().GetRepo().GetCloneURL()
	}
	return pull
}

const markReady = `mutation($pull: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $pull}) { clientMutationId }
}`

// Ready takes a pull request out of draft and asks for reviews, from logins or
// from teams written "org/team". One that GitHub won't ask, such as the author
// or someone without access, is skipped. So is one who was asked already or has
// reviewed, so that repeating the call notifies nobody twice. A server without
// GraphQL can't end a draft, which gives [errors.ErrUnsupported].
func (f *Forge) Ready(ctx context.Context, p deliver.Pull, reviewers []string) error {
	repo, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err != nil {
		return err
	}
	if pull.GetDraft() {
		err := f.client.GraphQL(github.WithRepo(ctx, repo), markReady, github.Variables{"pull": pull.GetNodeID()}, nil)
		if err = github.Classify("mark "+p.Thread.ID+" ready", err); github.Absent(err) {
			return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
		} else if err != nil {
			return err
		}
	}
	if len(reviewers) == 0 {
		return nil
	}
	reviews, err := f.client.Reviews(ctx, repo, pull.GetNumber())
	if err != nil && !github.Absent(err) {
		return err
	}
	asked := map[string]bool{strings.ToLower(pull.GetUser().GetLogin()): true}
	for _, u := range pull.RequestedReviewers {
		asked[strings.ToLower(u.GetLogin())] = true
	}
	for _, r := range reviews {
		asked[strings.ToLower(r.GetUser().GetLogin())] = true
	}
	// One at a time, since GitHub refuses a whole request for one bad name.
	for _, name := range reviewers {
		if name = strings.ToLower(strings.TrimPrefix(name, "@")); asked[name] {
			continue
		}
		asked[name] = true
		request := gh.ReviewersRequest{Reviewers: []string{name}}
		if _, team, ok := strings.Cut(name, "/"); ok {
			request = gh.ReviewersRequest{TeamReviewers: []string{team}}
		}
		_, _, err := f.client.REST().PullRequests.RequestReviewers(ctx, repo.Owner, repo.Name, pull.GetNumber(), request)
		if err = github.Classify("ask "+name+" to review "+p.Thread.ID, err); err != nil && !github.Absent(err) && github.Status(err) != http.StatusUnprocessableEntity {
			return err
		}
	}
	return nil
}

// Close closes a pull request. One that is closed or merged is left alone.
func (f *Forge) Close(ctx context.Context, p deliver.Pull) error {
	repo, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err != nil || pull.GetState() == "closed" {
		return err
	}
	_, _, err = f.client.REST().PullRequests.Edit(ctx, repo.Owner, repo.Name, pull.GetNumber(), &gh.PullRequest{State: gh.String("closed")})
	return github.Classify("close "+p.Thread.ID, err)
}

const (
	listThreads = `query($pull: ID!, $after: String) {
  node(id: $pull) { ... on PullRequest {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}`
	resolveThread = `mutation($thread: ID!) {
  resolveReviewThread(input: {threadId: $thread}) { clientMutationId }
}`
)

// Resolve resolves the review threads of these findings. An id that names no
// open thread of this pull request is skipped.
func (f *Forge) Resolve(ctx context.Context, p deliver.Pull, findings []string) error {
	ctx = within(ctx, p.Thread.Repository)
	operation := "resolve review threads of " + p.Thread.ID
	wanted := map[string]bool{}
	for _, finding := range findings {
		if id, err := findingID(finding); err == nil {
			wanted[fmt.Sprint(id)] = true
		}
	}
	var failed error
	for variables := (github.Variables{"pull": p.Node}); len(wanted) > 0; {
		var data struct {
			Node struct {
				ReviewThreads struct {
					PageInfo struct {
						HasNextPage bool
						EndCursor   string
					}
					Nodes []struct {
						ID         string
						IsResolved bool
						Comments   struct {
							Nodes []struct{ FullDatabaseID string }
						}
					}
				}
			}
		}
		if err := f.client.GraphQL(ctx, listThreads, variables, &data); err != nil {
			return github.Classify(operation, err)
		}
		threads := data.Node.ReviewThreads
		for _, t := range threads.Nodes {
			if t.IsResolved || len(t.Comments.Nodes) == 0 || !wanted[t.Comments.Nodes[0].FullDatabaseID] {
				continue
			}
			if err := github.Classify(operation, f.client.GraphQL(ctx, resolveThread, github.Variables{"thread": t.ID}, nil)); !github.Gone(err) {
				failed = cmp.Or(failed, err)
			}
		}
		if !threads.PageInfo.HasNextPage {
			break
		}
		variables["after"] = threads.PageInfo.EndCursor
	}
	return failed
}
