package ticket

import (
	"context"

	"github.com/google/jsonschema-go/jsonschema"
)

// Finding is a fault that a worker found in a pull request. The host finds its line.
type Finding struct {
	Path       string `json:"path,omitempty"`
	Quote      string `json:"quote,omitempty" jsonschema:"the lines at fault, copied from the diff; enough to be unique"`
	Problem    string `json:"problem" jsonschema:"the input or state with which the code fails, and how"`
	Suggestion string `json:"suggestion,omitempty" jsonschema:"code to replace the quote, if a small fix is certain"`
}

type reviewArguments struct {
	Summary  string    `json:"summary,omitempty" jsonschema:"your conclusion, and what you did not check"`
	Findings []Finding `json:"findings,omitempty" jsonschema:"the worst first"`
}

const reviewDescription = "When asked to review this pull request, post the review and end your turn, in place of report. " +
	"It only comments, and delivers no commits. A finding needs a way in which the code fails; style is none, and no findings is a fine result. " +
	"Five go on their lines and the rest in the body. What an earlier review of yours said is left out."

// Tools returns the host's tools for this Assignment: those of [Tools] and, if
// the request was made on a pull request, review.
func (a Assignment) Tools(h Host, ended func(Report)) []Tool {
	tools := Tools(h, ended)
	if a.Mandate.Thread.Pull == 0 {
		return tools
	}
	// Models add verdicts and severities of their own. Those have no effect, and
	// are no reason to have a whole review written again.
	schema := schemaFor[reviewArguments]("review")
	for _, object := range []*jsonschema.Schema{schema, schema.Properties["findings"].Items} {
		object.AdditionalProperties = nil
	}
	return append(tools, newTool("review", reviewDescription, schema, func(ctx context.Context, args reviewArguments) (string, error) {
		return endTurn(ctx, h, Report{Status: Reviewed, Message: args.Summary, Findings: args.Findings}, ended)
	}))
}
