package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/superagent/config"
)

// sampleTicket stands for a ticket's id in a branch's name.
const sampleTicket = "t1"

// signingKey checks the file, if the configuration names one.
func (x *exam) signingKey(context.Context) []Result {
	key, err := x.file.SigningKey()
	if err != nil {
		return Failures("signing key", err)
	}
	if key == nil {
		return nil
	}
	return []Result{outcome("signing key", nil, "it can sign; the agent's account needs its public half as a signing key")}
}

// rules reads the rules of each of a service's repositories. Whatever keeps the
// service from being built or reached is for its own checks to show.
func (x *exam) rules(ctx context.Context, s *config.Configured) []Result {
	if len(s.Repositories) == 0 || s.Unset(x.getenv) != "" {
		return nil
	}
	adapter, err := s.Section.Build(x.file.Env(s, x.options()))
	reader, ok := adapter.Forge.(pulls.RuleReader)
	if err != nil || !ok {
		return nil
	}
	var checks []check
	for _, name := range s.Repositories {
		checks = append(checks, func(ctx context.Context) []Result { return x.repositoryRules(ctx, adapter.Forge, reader, name) })
	}
	return x.all(ctx, checks...)
}

func (x *exam) repositoryRules(ctx context.Context, forge deliver.Forge, reader pulls.RuleReader, repository string) []Result {
	name := "rules of " + repository
	remote, err := forge.Remote(ctx, repository)
	if err != nil {
		return nil
	}
	base := remote.Default
	for _, r := range x.file.Repositories {
		if r.Name == repository {
			base = cmp.Or(r.Base, base)
		}
	}
	if base != remote.Default && lacksBranch(ctx, forge, repository, base) {
		return []Result{{name, Failed, "its base " + base + " does not exist", "Correct repositories[].base, or create the branch."}}
	}
	branch := x.file.PullRequests.BranchPrefix + sampleTicket
	onBase, baseErr := reader.Rules(ctx, repository, base)
	own, ownErr := reader.Rules(ctx, repository, branch)
	if err := cmp.Or(baseErr, ownErr); err != nil {
		return []Result{{name, Warning, "they couldn't be read: " + err.Error(), "Run doctor again later."}}
	}
	results := x.unmet(name, branch, own, onBase)
	if found := describeRules(base, own, onBase); len(results) == 0 && found != "" {
		return []Result{{name, OK, found, ""}}
	}
	return results
}

func lacksBranch(ctx context.Context, forge deliver.Forge, repository, branch string) bool {
	surveyor, ok := forge.(deliver.Surveyor)
	if !ok {
		return false
	}
	lines, err := surveyor.Lines(ctx, repository)
	return err == nil && !slices.ContainsFunc(lines, func(l deliver.Line) bool { return l.Branch == branch })
}

// unmet names the key that each rule calls for. own are those of the agent's branch.
func (x *exam) unmet(name, branch string, own, onBase pulls.Rules) (results []Result) {
	const signFix = "Set pull_requests.signing_key_file to a private SSH key, and add its public half to the agent's account as a signing key."
	switch {
	case x.file.PullRequests.SigningKeyFile != "":
	case own.Signed:
		results = append(results, Result{name, Failed, "only signed commits can be pushed", signFix})
	case onBase.Signed:
		results = append(results, Result{name, Failed, "only signed commits can be merged", signFix})
	}
	for _, form := range own.Names {
		if !form.Allows(branch) {
			results = append(results, Result{name, Failed, fmt.Sprintf("a branch's name %s, unlike %s", form, branch), "Set pull_requests.branch_prefix to fit."})
		}
	}
	if own.NoCreation || own.NoPush {
		results = append(results, Result{
			name, Warning, "a branch such as " + branch + " can't be pushed to, unless the agent may bypass the rules",
			"Set pull_requests.branch_prefix to one that the rules leave open.",
		})
	}
	return results
}

func describeRules(base string, own, onBase pulls.Rules) string {
	var found []string
	add := func(holds bool, text string) {
		if holds {
			found = append(found, text)
		}
	}
	add(own.Signed || onBase.Signed, "signed commits")
	add(own.NoForce, "no force pushes")
	add(len(own.Names) > 0, "a form of branch name")
	add(len(own.Messages) > 0, "a form of commit message")
	add(onBase.Queue, "a merge queue on "+base)
	add(len(onBase.Checks) > 0, base+" requires "+strings.Join(onBase.Checks, ", "))
	return strings.Join(found, "; ")
}
