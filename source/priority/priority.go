// Package priority tells a service's client how much a call matters, so that the
// last of a quota goes to the work that people wait for.
package priority

import "context"

// Level is how much a call matters.
type Level int

// The levels, most important first. A call with none is Finishing.
const (
	// Finishing is watching for requests, and work that has begun.
	Finishing Level = iota
	// Starting is taking up an explicit request.
	Starting
	// Unasked is all that nobody has asked for.
	Unasked
)

type key struct{}

// With returns a context whose calls have that Level.
func With(ctx context.Context, level Level) context.Context {
	return context.WithValue(ctx, key{}, level)
}

// Of returns the Level of a context's calls.
func Of(ctx context.Context) Level {
	level, _ := ctx.Value(key{}).(Level)
	return level
}
