package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
)

// reviewEvents are the states in which each event leaves a new review.
var reviewEvents = map[string]ReviewState{"": Pending, "COMMENT": Commented, "APPROVE": Approved, "REQUEST_CHANGES": ChangesRequested}

// createReview takes a review whole or not at all.
func createReview(c *call, in struct {
	CommitID    string `json:"commit_id"`
	Body, Event string
	Comments    []Inline
},
) reply {
	p := c.pull
	commit := cmp.Or(in.CommitID, p.headSHA)
	state, known := reviewEvents[in.Event]
	switch {
	case p.locked:
		return locked()
	case !known:
		return refuseReview(fmt.Sprintf("%q is not a review's event", in.Event))
	case slices.ContainsFunc(c.reviews(p), func(v *Review) bool { return v.state == Pending }):
		return refuseReview("User can only have one pending review per pull request")
	case c.user == p.author && (state == Approved || state == ChangesRequested):
		return refuseReview("Can not approve or request changes on your own pull request")
	case in.Body == "" && len(in.Comments) == 0 && (state == Commented || state == ChangesRequested):
		return refuseReview("Body is required")
	}
	if err := checkLength("PullRequestReview", in.Body); err != nil {
		return refuse(err)
	}
	if _, err := c.repo.resolve(commit); err != nil {
		return refuseReview("The commitOID is not part of the pull request")
	}
	for _, comment := range in.Comments {
		if !p.inOneHunk(commit, comment) {
			return refuseReview("Line could not be resolved")
		}
	}
	v := p.draftReview(c.user, in.Body, in.Comments)
	v.commit = commit
	v.submit(state)
	return ok(v.json())
}

// refuseReview is the refusal of a review, whose errors are strings, not objects.
func refuseReview(reason string) reply {
	const status = http.StatusUnprocessableEntity
	return reply{status, with(errorJSON(status, "Unprocessable Entity"), object{"errors": []string{reason}})}
}

var hunkSides = map[string]*regexp.Regexp{
	"LEFT":  regexp.MustCompile(`(?m)^@@ -(\d+)(?:,(\d+))? `),
	"RIGHT": regexp.MustCompile(`(?m)^@@ \S+ \+(\d+)(?:,(\d+))? `),
}

// inOneHunk reports whether the pull request's diff at a commit shows a comment's lines.
func (p *Pull) inOneHunk(commit string, c Inline) bool {
	diff, err := p.repo.git("diff", "--end-of-options", p.baseSHA+"..."+commit, "--", ":(literal)"+c.Path)
	header := hunkSides[cmp.Or(c.Side, "RIGHT")]
	if err != nil || header == nil || c.Path == "" || c.StartLine >= c.Line {
		return false
	}
	return slices.ContainsFunc(header.FindAllStringSubmatch(diff, -1), func(hunk []string) bool {
		start, _ := strconv.Atoi(hunk[1])
		count, _ := strconv.Atoi(cmp.Or(hunk[2], "1"))
		return cmp.Or(c.StartLine, c.Line) >= start && c.Line < start+count
	})
}

// Commit is the commit that was reviewed.
func (v *Review) Commit() string {
	defer v.repo.s.read()()
	return v.commit
}

// Place is where the thread is, as an Inline without a Body.
func (t *ReviewThread) Place() Inline {
	return Inline{Path: t.path, Line: t.line, StartLine: t.startLine, Side: t.side}
}
