package pulls

import (
	"regexp"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
)

// gateName matches the whole names of well-known gates, and of the jobs that
// teams commonly write to ask for a label or an approval.
var gateName = regexp.MustCompile(`(?i)^(?:` + strings.Join([]string{
	`tide`, `wip`, `mergeable`, `task-list-completed`, `ui review`, `approvals/lgtm`, `code-review/reviewable`,
	`(?:policy-bot|pullapprove\d*|kodiakhq|mergify merge protections|graphite / mergeability_check)(?:[:/ ].*)?`,
	`license/cla`, `cla/\w+`, `easycla`, `verification/cla-signed`, `do[-_ ]not[-_ ]merge`,
	`(?:code[-_ ]?owners?|reviews?|approvals?)[-_ /](?:gate|policy|required|approvals?)`,
	`(?:check|enforce|required?)[-_ ](?:pr[-_ ])?(?:labels?|approvals?|reviews?|reviewers)`,
	`labels?[-_ ](?:check|required)`,
}, "|") + `)$`)

// gateSummary matches how other gates begin to say what they wait for.
var gateSummary = regexp.MustCompile(`(?i)^[^\n]{0,40}?\b(?:` + strings.Join([]string{
	`(?:awaiting|waiting (?:for|on)|needs?|requires?) (?:at least )?(?:an? |one |two |\d+ )?(?:more )?(?:[\w-]+ ){0,2}(?:reviews?|reviewers?|approvals?)`,
	`needs? [\w, /-]+ labels?`, `(?:review|approval) (?:is )?(?:required|needed|pending)`, `\d+/\d+ rules approved`, `job is on hold`,
}, "|") + `)\b`)

// IsGate reports whether a check waits for a person's review, approval or label
// rather than for a build. No commit can make it pass.
func IsGate(c deliver.Check) bool {
	return gateName.MatchString(c.Name) || gateSummary.MatchString(source.Clip(c.Summary, 300))
}

// Named reports whether name fits a pattern in which "*" stands for any text.
// Letter case doesn't count.
func Named(pattern, name string) bool {
	parts := strings.Split(strings.ToLower(pattern), "*")
	rest, fits := strings.CutPrefix(strings.ToLower(name), parts[0])
	if len(parts) == 1 {
		return fits && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		fits = fits && found
	}
	return fits && strings.HasSuffix(rest, parts[len(parts)-1])
}
