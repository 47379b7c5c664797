package github

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
)

// MergingForge is a [Forge] with a second account, which turns auto-merge on
// and off and does nothing else.
type MergingForge struct {
	*Forge
	merger *github.Client
	// unqueued holds the ids of the open pull requests that are known not to be
	// in a merge queue by auto-merge.
	unqueued sync.Map
}

var _ deliver.Merger = (*MergingForge)(nil)

// NewMergingForge returns a Forge that merges through the account of merger,
// which must not be the agent's.
func NewMergingForge(cfg ForgeConfig, merger *github.Client) (*MergingForge, error) {
	forge, err := NewForge(cfg)
	if err != nil {
		return nil, err
	}
	if merger == nil || merger == cfg.Client {
		return nil, errors.New("github: merging needs the Client of a separate account")
	}
	return &MergingForge{Forge: forge, merger: merger}, nil
}

// Reviews returns each reviewer's latest verdict that stands, and how many
// approvals the base branch's rulesets and protection require. Only an
// administrator may read the latter; GitHub enforces it in any case.
func (f *MergingForge) Reviews(ctx context.Context, p deliver.Pull) ([]deliver.Review, int, error) {
	repo, err := github.ParseRepo(p.Thread.Repository)
	if err != nil {
		return nil, 0, err
	}
	if _, err := f.client.Self(ctx); err != nil {
		return nil, 0, err
	}
	all, err := f.client.Reviews(ctx, repo, p.Thread.Pull)
	if err != nil {
		return nil, 0, err
	}
	var reviews []deliver.Review
	for _, r := range all {
		reviewer, state := f.client.Actor(r.GetUser(), r.GetAuthorAssociation()), r.GetState()
		if reviewer.Kind == source.Ghost || state == "COMMENTED" {
			continue
		}
		reviews = slices.DeleteFunc(reviews, func(old deliver.Review) bool { return old.Reviewer.ID == reviewer.ID })
		if state != "DISMISSED" {
			reviews = append(reviews, deliver.Review{Reviewer: reviewer, Approved: state == "APPROVED", Commit: r.GetCommitID()})
		}
	}
	for i, r := range reviews {
		if r.Reviewer.Kind != source.Person {
			continue
		}
		level, _, err := f.client.REST().Repositories.GetPermissionLevel(ctx, repo.Owner, repo.Name, r.Reviewer.Login)
		if err = github.Classify("read the access of "+r.Reviewer.Login, err); err != nil && !github.Gone(err) {
			return nil, 0, err
		}
		reviews[i].Write = level.GetPermission() == "write" || level.GetPermission() == "admin"
	}
	required, err := f.required(ctx, repo, p.Base)
	return reviews, required, err
}

func (f *MergingForge) required(ctx context.Context, repo github.Repo, base string) (int, error) {
	rules, err := f.ruleset(ctx, repo.String(), base)
	if err != nil {
		return 0, err
	}
	var classic struct {
		Approvals int `json:"required_approving_review_count"`
	}
	path := fmt.Sprintf("repos/%s/branches/%s/protection/required_pull_request_reviews", repo, url.PathEscape(base))
	_, err = f.optional(path, func() error {
		return github.Classify("read the protection of "+base, call(ctx, f.merger, http.MethodGet, path, nil, &classic))
	})
	required := classic.Approvals
	for _, r := range rules {
		required = max(required, r.Parameters.Approvals)
	}
	return required, err
}

const (
	enableAutoMerge = `mutation($pull: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!) {
  enablePullRequestAutoMerge(input: {pullRequestId: $pull, expectedHeadOid: $head, mergeMethod: $method}) { clientMutationId }
}`
	disableAutoMerge = `mutation($pull: ID!) {
  disablePullRequestAutoMerge(input: {pullRequestId: $pull}) { clientMutationId }
}`
)

// AutoMerge turns auto-merge on, for p.Head only, or off. When nothing is left to
// wait for, p.Head is merged at once, or joins the base's merge queue; off takes
// it out of that. Where the repository doesn't allow auto-merge, a pull request
// that still waits gives [pulls.ErrNotYet].
func (f *MergingForge) AutoMerge(ctx context.Context, p deliver.Pull, on bool) error {
	repo, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err != nil || pull.GetState() == "closed" {
		return err
	}
	f.unqueued.Delete(p.Thread.ID)
	if !on {
		return github.Classify("withdraw auto-merge of "+p.Thread.ID, f.withdraw(ctx, repo, pull))
	}
	operation := "enable auto-merge of " + p.Thread.ID
	if pull.GetHead().GetSHA() != p.Head {
		return source.Temporary(fmt.Errorf("%s: its head has moved", operation), 0)
	}
	if pull.AutoMerge != nil {
		return nil
	}
	if err := f.separate(ctx); err != nil {
		return fmt.Errorf("%s: %w", operation, err)
	}
	return github.Classify(operation, f.merge(ctx, repo, pull))
}

func (f *MergingForge) withdraw(ctx context.Context, repo github.Repo, pull *gh.PullRequest) error {
	variables := github.Variables{"pull": pull.GetNodeID()}
	if pull.AutoMerge != nil {
		if err := f.merger.GraphQL(ctx, disableAutoMerge, variables, nil); err != nil {
			return err
		}
	}
	queued, err := f.queued(ctx, repo.String(), pull.GetBase().GetRef(), pull.GetNodeID())
	if err != nil || !queued {
		return err
	}
	return f.merger.GraphQL(ctx, dequeue, variables, nil)
}

func (f *MergingForge) merge(ctx context.Context, repo github.Repo, pull *gh.PullRequest) error {
	settings, _, err := f.merger.REST().Repositories.Get(ctx, repo.Owner, repo.Name)
	if err != nil {
		return err
	}
	rules, err := f.ruleset(ctx, repo.String(), pull.GetBase().GetRef())
	if err != nil {
		return err
	}
	head, method := pull.GetHead().GetSHA(), mergeMethod(settings, rules)
	ready := slices.Contains([]string{"clean", "unstable", "has_hooks"}, pull.GetMergeableState())
	allowed := settings.AllowAutoMerge == nil || settings.GetAllowAutoMerge()
	if !ready && allowed {
		err = f.merger.GraphQL(ctx, enableAutoMerge, github.Variables{"pull": pull.GetNodeID(), "head": head, "method": strings.ToUpper(method)}, nil)
		ready = answeredWith(err, "clean status")
		if !ready && !answeredWith(err, "merge is not allowed") {
			return err
		}
	}
	switch {
	case !ready:
		return pulls.ErrNotYet
	case summarize(rules).Queue:
		return f.merger.GraphQL(ctx, enqueue, github.Variables{"pull": pull.GetNodeID(), "head": head}, nil)
	}
	_, _, err = f.merger.REST().PullRequests.Merge(ctx, repo.Owner, repo.Name, pull.GetNumber(), "", &gh.PullRequestOptions{SHA: head, MergeMethod: method})
	return err
}

func answeredWith(err error, words string) bool {
	e, ok := errors.AsType[*github.GraphQLError](err)
	return ok && strings.Contains(strings.ToLower(e.Message), words)
}

// separate checks that the two tokens aren't one account's.
func (f *MergingForge) separate(ctx context.Context) error {
	agent, err := f.client.Self(ctx)
	if err != nil {
		return err
	}
	merger, err := f.merger.Self(ctx)
	if err == nil && merger.ID == agent.ID {
		return source.Permanent(fmt.Errorf("the merge token belongs to the agent's account, %s", agent), "Use another account's token for merging.")
	}
	return err
}

// mergeMethod prefers the methods that keep each commit, with its trailers.
func mergeMethod(r *gh.Repository, rules []rule) string {
	allowed := map[string]bool{"merge": r.AllowMergeCommit == nil || r.GetAllowMergeCommit(), "rebase": r.GetAllowRebaseMerge()}
	for _, rule := range rules {
		switch rule.Type {
		case "required_linear_history":
			allowed["merge"] = false
		case "required_signatures": // GitHub can't sign the commits that it rebases
			allowed["rebase"] = false
		}
		if methods := rule.Parameters.Methods; len(methods) > 0 {
			maps.DeleteFunc(allowed, func(method string, _ bool) bool { return !slices.Contains(methods, method) })
		}
	}
	switch {
	case allowed["merge"]:
		return "merge"
	case allowed["rebase"]:
		return "rebase"
	}
	return "squash"
}
