package life

import (
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// finding is the state of one inline review thread on the ticket's pull request.
type finding struct {
	ID      string         `json:"id"`
	Bot     bool           `json:"bot,omitzero"`
	Verdict ticket.Verdict `json:"verdict,omitzero"`
	// Pushes is Branch.Pushes when the finding was raised. A fix counts once the
	// worker has pushed again.
	Pushes int `json:"pushes,omitzero"`
	// Replied and Resolved record what the host has done in its thread.
	Replied  bool `json:"replied,omitzero"`
	Resolved bool `json:"resolved,omitzero"`
	// Covered reports that the worker has reported since it read the finding.
	Covered bool `json:"covered,omitzero"`
}

func (b *Branch) finding(id string) *finding {
	i := slices.IndexFunc(b.Pull.Findings, func(f finding) bool { return f.ID == id })
	if i < 0 {
		return nil
	}
	return &b.Pull.Findings[i]
}

// raise records a review's findings as open. A reply reopens its thread.
func (b *Branch) raise(findings []source.Finding, bot bool) {
	for _, raised := range findings {
		f := finding{ID: raised.ID, Bot: bot, Pushes: b.Pushes}
		old := b.finding(f.ID)
		if old == nil {
			b.Pull.Findings = append(b.Pull.Findings, f)
			continue
		}
		f.Bot = bot && old.Bot
		f.Replied = bot && old.Replied
		*old = f
	}
}

// Resolvable returns the ids of the findings whose threads should now be
// resolved: those fixed and pushed, and a bot's that were declined or answered.
func (b Branch) Resolvable() []string {
	var ids []string
	for _, f := range b.Pull.Findings {
		if !f.Resolved && (f.Verdict == ticket.Fixed && b.Pushes > f.Pushes || f.Bot && (f.Verdict == ticket.Declined || f.Verdict == ticket.Explained)) {
			ids = append(ids, f.ID)
		}
	}
	return ids
}

// coverFindings notes that the worker has reported on the findings that it has
// read, and reports whether it left one of a person's without a verdict.
func (s *step) coverFindings() bool {
	if s.Inbox.has(isReview) {
		return false
	}
	unanswered := false
	for i := range s.Branch.Pull.Findings {
		f := &s.Branch.Pull.Findings[i]
		unanswered = unanswered || !f.Bot && !f.Covered && f.Verdict == ""
		f.Covered = true
	}
	return unanswered
}

// Judged is the worker's verdict on a finding.
type Judged struct {
	ticket.Answer
	Private Private
}

func (e Judged) apply(s *step) error {
	f := s.Branch.finding(strings.TrimSpace(e.Finding))
	if f == nil || !s.Branch.Open() {
		return ticket.Refuse("No review that woke you has a finding %q.", e.Finding)
	}
	verdict := ticket.Verdict(strings.ToLower(string(e.Verdict)))
	switch verdict {
	case ticket.Fixed:
	case ticket.Declined, ticket.Explained:
		m := deliver.Message{Ticket: s.ID, Kind: deliver.Finding, Thread: s.Branch.Pull.Thread, ReplyTo: f.ID, Text: e.Reason}
		draft := deliver.Draft{Kind: m.Kind, Text: m.Text}
		if objection := e.Private.Object(draft); objection != nil {
			return ticket.Refuse("Not sent: %s", objection.Reason)
		}
		if f.Replied {
			s.emit(Withhold{m, deliver.Objection{Rule: deliver.RuleRepeat, Reason: "This finding already has its reason."}})
		} else {
			s.emit(Say{Message: m, Draft: draft})
		}
		f.Replied = true
	default:
		return ticket.Refuse("The verdict is fixed, declined or answered.")
	}
	f.Verdict = verdict
	s.note("Finding %s: %s.", f.ID, f.Verdict)
	return nil
}

// Resolved says that the host has done what it can to resolve these findings' threads.
type Resolved struct {
	Findings []string
	// Refusal is the Forge's, if it would not.
	Refusal string
}

func (e Resolved) apply(s *step) error {
	if e.Refusal != "" {
		s.note("Review threads could not be resolved: %s", e.Refusal)
	}
	for _, id := range s.Branch.Resolvable() { // a reply may have reopened one meanwhile
		s.Branch.finding(id).Resolved = slices.Contains(e.Findings, id)
	}
	return nil
}

// addReviewer records that the worker has read someone's review, if that earns credit.
func (b *Branch) addReviewer(who source.Actor) {
	pull := &b.Pull
	known := slices.ContainsFunc(pull.Reviewers, func(p source.Actor) bool { return p.ID == who.ID })
	if !known && !b.Foreign && pull.Thread.ID != "" && deliver.Creditable(who, pull.Thread) {
		pull.Reviewers = append(pull.Reviewers, who)
	}
}

// credited records that the branch was pushed with trailers for the first n
// reviewers. If that left it unchanged, none could be written.
func (s *step) credited(n int, unchanged bool) {
	pull := &s.Branch.Pull
	n = min(n, len(pull.Reviewers))
	if unchanged {
		s.noteUncredited(pull.Reviewers[min(pull.Credited, n):n])
	}
	pull.Credited = n
}

// giveUpCredit lets go of those who await credit, so that no push is tried for them.
func (s *step) giveUpCredit() {
	pull := &s.Branch.Pull
	s.noteUncredited(pull.Reviewers[pull.Credited:])
	pull.Reviewers = pull.Reviewers[:pull.Credited]
}

func (s *step) noteUncredited(people []source.Actor) {
	for _, who := range people {
		s.note("%s reviewed, and went uncredited.", who)
	}
}
