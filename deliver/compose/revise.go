package compose

import (
	"cmp"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source/dialect"
)

// Revision is the change that a pulls.Editor has to make.
type Revision struct {
	// Title and Body are nil where nothing is to be written.
	Title, Body *string
	Edited      pulls.Edited
}

// Revise compares the title and body that a pull request has with those that the
// agent gave it, and those that it is to have. Where the body has only been added
// to, byBots is asked whether bots alone did that. Their part is then kept, and
// the agent's is replaced. A nil byBots means that the forge can't tell.
func Revise(title, body string, was, now deliver.Proposal, d dialect.Dialect, byBots func() (bool, error)) (Revision, error) {
	oldTitle, oldBody, oldErr := Proposal(was, d)
	newTitle, newBody, newErr := Proposal(now, d)
	if err := cmp.Or(oldErr, newErr); err != nil {
		return Revision{}, err
	}
	var r Revision
	switch strings.TrimSpace(title) {
	case newTitle:
	case oldTitle:
		r.Title = &newTitle
	default:
		r.Edited.Title = true
	}
	body = strings.TrimSpace(withLF(body))
	oldBody = withLF(oldBody)
	newBody = withLF(newBody)
	ours := body == oldBody || body == newBody
	if !ours && byBots != nil && (strings.Contains(body, oldBody) || strings.Contains(body, newBody)) {
		var err error
		if ours, err = byBots(); err != nil {
			return Revision{}, err
		}
	}
	r.Edited.Body = !ours
	if revised := strings.Replace(body, oldBody, newBody, 1); ours && revised != body {
		r.Body = &revised
	}
	return r, nil
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
