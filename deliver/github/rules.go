package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source/github"
)

var _ pulls.RuleReader = (*Forge)(nil)

// rule is one rule of a ruleset. go-github fails on the kinds that are newer than it.
type rule struct {
	Type       string
	Parameters struct {
		Approvals int                        `json:"required_approving_review_count"`
		Methods   []string                   `json:"allowed_merge_methods"`
		Checks    []struct{ Context string } `json:"required_status_checks"`
		Operator  string
		Pattern   string
		Negate    bool
	}
}

var operators = map[string]pulls.Operator{"starts_with": pulls.StartsWith, "ends_with": pulls.EndsWith, "contains": pulls.Contains, "regex": pulls.Matches}

func (r rule) pattern() pulls.Pattern {
	return pulls.Pattern{Operator: operators[r.Parameters.Operator], Text: r.Parameters.Pattern, Negate: r.Parameters.Negate}
}

// ruleset returns the rules that rulesets give a branch. A plan or a server
// without rulesets has none.
func (f *Forge) ruleset(ctx context.Context, repository, branch string) ([]rule, error) {
	var all []rule
	_, err := f.optional(repository+" rules", func() error {
		const pageSize = 100
		for page := 1; len(all) == (page-1)*pageSize; page++ {
			var rules []rule
			path := fmt.Sprintf("repos/%s/rules/branches/%s?per_page=%d&page=%d", repository, url.PathEscape(branch), pageSize, page)
			if err := call(ctx, f.client, http.MethodGet, path, nil, &rules); err != nil {
				return github.Classify("read the rules of "+branch+" in "+repository, err)
			}
			all = append(all, rules...)
		}
		return nil
	})
	return all, err
}

// branchState is what anyone who can read a branch learns of its protection. Any
// ruleset makes it Protected, and only a branch protection rule is Enabled.
type branchState struct {
	Protected  bool
	Protection struct {
		Enabled bool
		Checks  struct{ Contexts []string } `json:"required_status_checks"`
	}
}

func (f *Forge) readBranch(ctx context.Context, repository, branch string, state *branchState) error {
	err := call(ctx, f.client, http.MethodGet, "repos/"+repository+"/branches/"+url.PathEscape(branch), nil, state)
	return github.Classify("read the branch "+branch+" of "+repository, err)
}

// Rules returns what the rulesets and the branch protection rule ask. Of the
// latter, only an administrator can read more than its checks.
func (f *Forge) Rules(ctx context.Context, repository, branch string) (pulls.Rules, error) {
	if _, err := github.ParseRepo(repository); err != nil {
		return pulls.Rules{}, err
	}
	list, err := f.ruleset(ctx, repository, branch)
	if err != nil {
		return pulls.Rules{}, err
	}
	var state branchState
	_, err = f.optional(repository+" branch "+branch, func() error { return f.readBranch(ctx, repository, branch, &state) })
	rules := summarize(list)
	rules.Checks = append(rules.Checks, state.Protection.Checks.Contexts...)
	slices.Sort(rules.Checks)
	rules.Checks = slices.Compact(rules.Checks)
	return rules, err
}

func summarize(list []rule) (rules pulls.Rules) {
	for _, r := range list {
		switch r.Type {
		case "creation":
			rules.NoCreation = true
		case "update", "pull_request", "required_deployments", "workflows":
			rules.NoPush = true
		case "required_status_checks": // a new commit has passed none
			rules.NoPush = true
			for _, c := range r.Parameters.Checks {
				rules.Checks = append(rules.Checks, c.Context)
			}
		case "merge_queue":
			rules.NoPush = true
			rules.Queue = true
		case "non_fast_forward":
			rules.NoForce = true
		case "required_signatures":
			rules.Signed = true
		case "branch_name_pattern":
			rules.Names = append(rules.Names, r.pattern())
		case "commit_message_pattern":
			rules.Messages = append(rules.Messages, r.pattern())
		}
	}
	return rules
}
