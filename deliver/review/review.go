// Package review turns a worker's findings into a code review. It finds each
// one's quote in a diff, chooses those that go inline, and leaves out what was
// said before. It is pure, and knows no forge.
package review

// Review is the part of a code review that is not its body. It only ever
// comments: there is no way to approve or to ask for changes.
type Review struct {
	// Commit is the head that was reviewed, to which the review is pinned.
	Commit string `json:"commit"`
	// Inline are the findings that go on lines of the diff, [MaxInline] at most.
	Inline []Comment `json:"inline,omitempty"`
	// Others are the findings that the body already holds. A Forge ignores them.
	Others []Comment `json:"others,omitempty"`
}

// MaxInline is how many findings a review puts on lines.
const MaxInline = 5

// Comment is one finding, and its place.
type Comment struct {
	Path string `json:"path,omitempty"`
	// Line is the line in the new file, or the last of a range that begins at
	// StartLine. Both are in one hunk. Line is 0 if the diff has no such place,
	// and StartLine is 0 for a single line.
	Line      int `json:"line,omitempty"`
	StartLine int `json:"start_line,omitempty"`
	// Removed reports that the lines were deleted, and so count in the old file.
	Removed bool `json:"removed,omitempty"`
	// Code is what the finding is about.
	Code string `json:"code,omitempty"`
	// Text is a model's Markdown, which the Forge makes inert.
	Text string `json:"text"`
	// Suggestion, if there is one, replaces the lines whole. It is code, and has
	// no final line break.
	Suggestion string `json:"suggestion,omitempty"`
}
