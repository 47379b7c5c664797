package llm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/superagent/superagent/eval"
)

const maxAssessment = 1 << 20

// landmark matches where thinking starts or ends, or where an object starts.
var landmark = regexp.MustCompile(`(?i)</?think(?:ing)?>|\{\s*"`)

// ParseAssessment reads a model's reply. The answer is its last JSON object
// with a decision, fenced or not; drafts in <think> blocks don't count, and a
// block or an object that never closes is a failure. The decision may be in
// any case, any value may be null, and the ticket may be a number. Every error
// is a [*ReplyError].
func ParseAssessment(reply string) (eval.Assessment, error) {
	a, err := parse(reply)
	if err != nil {
		return eval.Assessment{}, &ReplyError{Reply: reply, Err: fmt.Errorf("read the model's assessment: %w", err)}
	}
	return a, nil
}

func parse(reply string) (eval.Assessment, error) {
	if len(reply) > maxAssessment {
		return eval.Assessment{}, errors.New("the reply is over 1 MiB")
	}
	object, err := finalObject(reply)
	if err != nil {
		return eval.Assessment{}, err
	}
	var loose struct {
		eval.Assessment
		Ticket json.RawMessage `json:"ticket"`
	}
	if err := json.Unmarshal(object, &loose); err != nil {
		return eval.Assessment{}, err
	}
	a := loose.Assessment
	if present(loose.Ticket) && json.Unmarshal(loose.Ticket, &a.Ticket) != nil {
		var number json.Number
		if json.Unmarshal(loose.Ticket, &number) != nil {
			return eval.Assessment{}, errors.New("the ticket is neither text nor a number")
		}
		a.Ticket = number.String()
	}
	a.Ticket = strings.TrimSpace(a.Ticket)
	a.Decision = eval.Outcome(strings.ToLower(strings.TrimSpace(string(a.Decision))))
	// Models copy the prompt's sample, with its one blank part.
	parts := a.Parts
	a.Parts = nil
	for _, p := range parts {
		if p != (eval.Part{}) {
			a.Parts = append(a.Parts, p)
		}
	}
	return a, a.Validate()
}

// finalObject scans the reply once. Tags inside an object's strings are text.
func finalObject(reply string) (json.RawMessage, error) {
	missing := errors.New("the reply holds no JSON object with a decision")
	var object json.RawMessage
	var broken error
	thinking := false
	for {
		at := landmark.FindStringIndex(reply)
		if at == nil {
			break
		}
		mark, skip := reply[at[0]:at[1]], at[1]
		switch {
		case mark[1] == '/': // some templates write the opening tag themselves
			object, broken, thinking = nil, nil, false
		case mark[0] == '<':
			thinking = true
		case !thinking:
			var raw json.RawMessage
			err := json.NewDecoder(strings.NewReader(reply[at[0]:])).Decode(&raw)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				skip, broken = max(skip, at[0]+int(syntax.Offset)-1), err
			} else if err != nil {
				return nil, errors.New("the JSON object never closes")
			} else if skip = at[0] + len(raw); bytes.Contains(bytes.ToLower(raw), []byte(`"decision"`)) {
				object, broken = raw, nil
			}
		}
		reply = reply[skip:]
	}
	switch {
	case thinking:
		return nil, errors.New("the <think> block never closes")
	case broken != nil:
		return nil, broken
	case object == nil:
		return nil, missing
	}
	return object, nil
}
