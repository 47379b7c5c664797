package githubtest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
)

type autoMerge struct {
	by     *User
	method string // "merge", "squash" or "rebase"
	at     time.Time
}

var (
	errNotMergeable = errors.New("the pull request is closed, a draft or in conflict")
	closingKeyword  = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)\b`)
)

// Merge merges with a merge commit, whatever the branch's protection requires,
// and closes the issues that the body says it fixes. It fails if the pull
// request is closed, a draft or in conflict.
func (p *Pull) Merge(by *User) error {
	defer p.repo.s.write()()
	return p.merge(by, "merge")
}

// Squash is Merge with one new commit in place of the pull request's.
func (p *Pull) Squash(by *User) error {
	defer p.repo.s.write()()
	return p.merge(by, "squash")
}

// Merged reports whether the pull request was merged.
func (p *Pull) Merged() bool {
	defer p.repo.s.read()()
	return p.mergeSHA != ""
}

// AutoMergeBy is who enabled auto-merge, or nil while it is off. The server
// merges when a review or check satisfies the base branch's [Protection].
func (p *Pull) AutoMergeBy() *User {
	defer p.repo.s.read()()
	if p.autoMerge == nil {
		return nil
	}
	return p.autoMerge.by
}

// merge treats "rebase" as "squash": both leave new commits on the base.
func (p *Pull) merge(by *User, method string) error {
	r := p.repo
	if !p.open() || p.draft || p.comparison.mergedTree == "" {
		return fmt.Errorf("githubtest: merge #%d: %w", p.number, errNotMergeable)
	}
	parents, message := []string{p.baseSHA}, fmt.Sprintf("%s (#%d)", p.title, p.number)
	if method == "merge" {
		parents = append(parents, p.headSHA)
		message = fmt.Sprintf("Merge pull request #%d from %s/%s\n\n%s", p.number, p.headRepo.owner.login, p.head, p.title)
	}
	p.closed = r.s.now() // first, so that it doesn't follow its own merge
	sha, err := r.importCommit(by, p.base, parents, p.comparison.mergedTree, Change{Message: message})
	if err != nil {
		p.closed = time.Time{}
		return err
	}
	p.mergeSHA, p.mergedBy = sha, by
	p.record(event{kind: "merged", actor: by, commit: sha})
	p.record(event{kind: "closed", actor: by})
	p.announce("closed", by, nil)
	for _, match := range closingKeyword.FindAllStringSubmatch(p.body, -1) {
		number, _ := strconv.Atoi(match[1]) // an overlong number names no issue
		if i := r.issue(number); i != nil && p.base == r.defaultBranch {
			i.close(by)
		}
	}
	return nil
}

// settleAutoMerges merges what auto-merge was waiting for.
func (r *Repo) settleAutoMerges() {
	for _, p := range r.pulls() {
		if p.autoMerge != nil && p.unblocked() && r.demands(p.base).MergeQueue {
			p.enqueue(p.autoMerge.by)
		}
		if p.autoMerge != nil && p.unblocked() && p.merge(p.autoMerge.by, p.autoMerge.method) != nil {
			p.autoMerge = nil // GitHub too withdraws an auto-merge that failed
		}
	}
}

func (p *Pull) unblocked() bool {
	return slices.Contains([]string{"clean", "unstable"}, p.mergeableState())
}

func (p *Pull) mergeableState() string {
	passed, decision := p.repo.outcomes(p.headSHA), p.reviewDecision()
	switch {
	case !p.open():
		return "unknown"
	case p.comparison.mergedTree == "":
		return "dirty"
	case p.draft:
		return "draft"
	case decision != "" && decision != "APPROVED",
		slices.ContainsFunc(p.repo.demands(p.base).RequiredChecks, func(name string) bool { return !passed[name] }):
		return "blocked"
	}
	for _, good := range passed {
		if !good {
			return "unstable"
		}
	}
	return "clean"
}

// reviewDecision is "" unless the base branch requires approvals.
func (p *Pull) reviewDecision() string {
	required := p.repo.demands(p.base).RequiredApprovals
	if required == 0 {
		return ""
	}
	for _, v := range p.verdicts(true) {
		switch v.state {
		case ChangesRequested:
			return string(ChangesRequested)
		case Approved:
			required--
		}
	}
	if required > 0 {
		return "REVIEW_REQUIRED"
	}
	return string(Approved)
}

// verdicts returns each reviewer's last approval or request for changes, unless it was dismissed.
func (p *Pull) verdicts(writersOnly bool) []*Review {
	latest := map[*User]*Review{}
	for _, v := range p.reviews {
		if v.visible() && v.state != Commented && (!writersOnly || p.repo.access[v.author] >= Write) {
			latest[v.author] = v
		}
	}
	return filter(p.reviews, func(v *Review) bool { return latest[v.author] == v && v.state != Dismissed })
}

func (p *Pull) setAutoMerge(by *User, a *autoMerge) {
	if p.autoMerge == a {
		return
	}
	p.autoMerge = a
	p.touch()
	action := "auto_merge_enabled"
	if a == nil {
		action = "auto_merge_disabled"
	}
	p.announce(action, by, nil)
}
