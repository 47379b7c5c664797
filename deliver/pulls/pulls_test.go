package pulls

import (
	"testing"

	"github.com/superagent/superagent/deliver"
)

func TestIsGate(t *testing.T) {
	for check, want := range map[[2]string]bool{
		{"tide", "Not mergeable. Needs approved, lgtm labels."}:          true,
		{"keeper", "Not mergeable. Needs approved label."}:               true,
		{"policy-bot: main", ""}:                                         true,
		{"WIP", ""}:                                                      true,
		{"code-review/reviewable", ""}:                                   true,
		{"Require label", ""}:                                            true,
		{"ci/circleci: deploy/hold", "Your job is on hold on CircleCI!"}: true,
		{"owners", "Waiting for 2 code owner reviews"}:                   true,
		{"test (approval-service)", ""}:                                  false,
		{"reviewdog", ""}:                                                false,
		{"tidewater build", ""}:                                          false,
		{"build", "Waiting for a runner"}:                                false,
		{"a11y", "Missing label for input"}:                              false,
		{"test", "3 failed\nTestOrder needs approval"}:                   false,
		{"DCO", "Commit sha: 1a2b3c, The sign-off is missing."}:          false,
	} {
		if got := IsGate(deliver.Check{Name: check[0], Summary: check[1]}); got != want {
			t.Errorf("%q: got %v", check, got)
		}
	}
}

func TestNamed(t *testing.T) {
	for c, want := range map[[2]string]bool{
		{"policy/*", "Policy/team/a"}: true, {"policy/*", "my policy/a"}: false, {"test (a[1])", "test (a[1])"}: true,
		{"test", "tests"}: false, {"*a*a", "a"}: false, {"*a*a", "banana"}: true, {"ab*ba", "aba"}: false,
	} {
		if got := Named(c[0], c[1]); got != want {
			t.Errorf("%q: got %v", c, got)
		}
	}
}

func TestPattern(t *testing.T) {
	for p, want := range map[Pattern]bool{
		{StartsWith, "bot/", false}: true, {StartsWith, "bot/", true}: false, {EndsWith, "x", false}: false,
		{Contains, "/t", false}: true, {Matches, `^(feat|fix)/`, false}: false, {Matches, `(?=x)`, true}: true,
	} {
		if got := p.Allows("bot/t1"); got != want {
			t.Errorf("%s: got %v", p, got)
		}
	}
}
