package demo

import (
	"context"
	"errors"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
)

// lesson is the rule that the reviewer teaches.
const lesson = "We always add a line to CHANGELOG.md"

// learning is what the opening's worker does about the review.
func learning() []llmtest.Reply {
	return []llmtest.Reply{
		llmtest.Call("remember", llmtest.Args{"quote": lesson}),
		commit("echo '- 212 F is now 100 C.' >> CHANGELOG.md", "Note the fix in the changelog"),
		llmtest.Report("ready", "The changelog has its line."),
	}
}

// secondRequest is the next request, whose worker keeps the changelog only if its prompt says to.
func secondRequest(r llmtest.Request) scene {
	change := `printf '\nResults are rounded towards zero.\n' >> README.md`
	if r.Contains(lesson) {
		change += " && echo '- The README explains rounding.' >> CHANGELOG.md"
	}
	return scene{issue: "100 °F gives 37, not 38", ask: "document the rounding", title: "Document the rounding", steps: []llmtest.Reply{
		commit(change, "Say how results are rounded"),
		llmtest.Ready("The README now says how results are rounded.", "Say how results are rounded", "Shell arithmetic drops the fraction."),
	}}
}

// teach has a review teach a rule, which the next ticket follows unasked.
func (s *Stage) teach(ctx context.Context, pull *githubtest.Pull) error {
	answered := func(e superagent.Event) bool {
		return e.Message != nil && e.Message.State == deliver.Sent && e.Message.Kind.Notifies()
	}
	s.say("\n5. %s says something once, on the pull request:", listed)
	s.comment(s.repo.Issue(pull.Number()), listed, lesson+".")
	if err := s.await(ctx, answered); err != nil {
		return err
	}

	next := secondRequest(llmtest.Request{})
	s.say("\n6. %s asks for something else, on the issue %q:", listed, next.issue)
	s.comment(s.repo.OpenIssue(s.github.User(stranger), next.issue, ""), listed, "@"+agent+" "+next.ask)
	if err := s.await(ctx, answered); err != nil {
		return err
	}
	for _, second := range s.repo.Pulls() {
		diff, err := second.Diff()
		if err != nil {
			return err
		}
		if second.Number() != pull.Number() && strings.Contains(diff, "CHANGELOG.md") {
			s.say("\n%s\n\nNobody repeated the rule, and pull request #%d follows it.", indent(diff), second.Number())
			return nil
		}
	}
	return errors.New("the next ticket was not told the rule")
}
