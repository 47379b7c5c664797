package mirror

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
)

var (
	// passing matches a rejection that comes from the server's own trouble.
	passing = regexp.MustCompile(`(?i)due to timeout|timed out|internal server error|temporarily unavailable|try again later|(cannot|failed to|unable to) lock|fatal error in commit_refs`)
	// preamble matches the remote's lines that name no rule.
	preamble = regexp.MustCompile(`(?i)^(Resolving deltas|Checking connectivity|Processing|Review all repository rules|Found \d+ violation|[0-9a-f]{40}$|[\W_]*$)`)
)

// ruleFixes are the rules that a setting of the host's satisfies.
var ruleFixes = []struct {
	pattern *regexp.Regexp
	fix     string
}{
	{regexp.MustCompile(`(?i)verified signature|(un|be |not )signed|unverified commit`), "Set pull_requests.signing_key_file to a key that the agent's account has as a signing key, then retry the ticket."},
	{regexp.MustCompile(`(?i)branch name|creations? being restricted`), "Set pull_requests.branch_prefix to one that the rules allow, then retry the ticket."},
}

// rejection explains a push that the remote turned down, with the rule first.
// verdict is git's word on the ref, and complaint its error output.
func rejection(operation, verdict, complaint string) error {
	var rules, others []string
	for line := range strings.Lines(complaint) {
		said, remote := strings.CutPrefix(line, "remote:")
		said = strings.TrimPrefix(strings.TrimSpace(said), "error: ")
		rule, isRule := strings.CutPrefix(said, "- ")
		switch {
		case !remote, preamble.MatchString(said):
		case isRule:
			rules = append(rules, strings.TrimSuffix(rule, "."))
		default:
			others = append(others, strings.TrimSuffix(said, "."))
		}
	}
	reason := strings.Join(slices.Concat(rules, others, []string{verdict}), "; ")
	err := fmt.Errorf("%s (%s)", source.Clip(reason, 1000), operation)
	if len(rules) == 0 && passing.MatchString(reason) {
		return source.Temporary(err, 0)
	}
	for _, r := range ruleFixes {
		if r.pattern.MatchString(reason) {
			return source.Permanent(err, r.fix)
		}
	}
	return source.Permanent(err, "Change the work or the repository's rules, then retry the ticket.")
}

// rejected is the error of a push that reached the remote, and was turned down.
type rejected struct{ verdict, complaint string }

func (r rejected) Error() string { return r.verdict }
