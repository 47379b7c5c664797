package deliver

import "github.com/superagent/superagent/ticket"

// KindOf returns the kind of Message that a Report with this status sends, or
// the empty Kind if people don't hear of it.
func KindOf(s ticket.Status) Kind {
	switch s {
	case ticket.Ready:
		return Result
	case ticket.Question:
		return Question
	case ticket.Blocked, ticket.Failed:
		return Failure
	default:
		return ""
	}
}
