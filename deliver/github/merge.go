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

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
)

// MergingForge is a [Forge] with a second account, which turns auto-merge on
// and off and does nothing else.
type MergingForge struct {
	*Forge
	merger *github.Client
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
	return &MergingForge{forge, merger}, nil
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
	// go-github fails on the kinds of rule that are newer than it.
	type count struct {
		N int `json:"required_approving_review_count"`
	}
	var rules []struct{ Parameters count }
	var classic count
	for path, out := range map[string]any{
		"rules/branches/" + url.PathEscape(base) + "?per_page=100":                       &rules,
		"branches/" + url.PathEscape(base) + "/protection/required_pull_request_reviews": &classic,
	} {
		path = fmt.Sprintf("repos/%s/%s", repo, path)
		_, err := f.optional(path, func() error {
			return github.Classify("read the rules of "+base, call(ctx, f.merger, http.MethodGet, path, nil, out))
		})
		if err != nil {
			return 0, err
		}
	}
	for _, rule := range rules {
		classic.N = max(classic.N, rule.Parameters.N)
	}
	return classic.N, nil
}

const (
	enableAutoMerge = `mutation($pull: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!) {
  enablePullRequestAutoMerge(input: {pullRequestId: $pull, expectedHeadOid: $head, mergeMethod: $method}) { clientMutationId }
}`
	disableAutoMerge = `mutation($pull: ID!) {
  disablePullRequestAutoMerge(input: {pullRequestId: $pull}) { clientMutationId }
}`
)

// AutoMerge turns auto-merge on, for p.Head only, or off. GitHub refuses
// auto-merge when nothing is left to wait for; p.Head is then merged at once,
// which is what auto-merge would have done.
func (f *MergingForge) AutoMerge(ctx context.Context, p deliver.Pull, on bool) error {
	repo, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err != nil || pull.GetState() == "closed" || !on && pull.AutoMerge == nil {
		return err
	}
	if !on {
		return github.Classify("withdraw auto-merge of "+p.Thread.ID, f.merger.GraphQL(ctx, disableAutoMerge, github.Variables{"pull": pull.GetNodeID()}, nil))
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
	settings, _, err := f.merger.REST().Repositories.Get(ctx, repo.Owner, repo.Name)
	if err != nil {
		return github.Classify(operation, err)
	}
	method := mergeMethod(settings)
	err = f.merger.GraphQL(ctx, enableAutoMerge, github.Variables{"pull": pull.GetNodeID(), "head": p.Head, "method": strings.ToUpper(method)}, nil)
	if e, ok := errors.AsType[*github.GraphQLError](err); ok && strings.Contains(e.Message, "clean status") {
		_, _, err = f.merger.REST().PullRequests.Merge(ctx, repo.Owner, repo.Name, pull.GetNumber(), "", &gh.PullRequestOptions{SHA: p.Head, MergeMethod: method})
	}
	return github.Classify(operation, err)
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
func mergeMethod(r *gh.Repository) string {
	switch {
	case r.AllowMergeCommit == nil, r.GetAllowMergeCommit():
		return "merge"
	case r.GetAllowRebaseMerge():
		return "rebase"
	}
	return "squash"
}
