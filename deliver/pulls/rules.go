package pulls

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// RuleReader is a Forge that can tell what a branch's rules are.
type RuleReader interface {
	// Rules returns those that hold for a branch, which needn't exist yet. What the
	// account may not read is left out.
	Rules(ctx context.Context, repository, branch string) (Rules, error)
}

// Rules are what a repository asks of one branch. The zero value asks nothing.
type Rules struct {
	// Checks names those that must pass before a merge into it.
	Checks []string
	// NoCreation reports that the branch can't be made, NoPush that commits can't
	// be pushed straight to it, and NoForce that its history can't be rewritten.
	NoCreation, NoPush, NoForce bool
	// Signed reports that its commits need a verified signature.
	Signed bool
	// Queue reports that merges into it go through a merge queue.
	Queue bool
	// Names are what its name must fit, and Messages each commit's message.
	Names, Messages []Pattern
}

// Operator says how a [Pattern]'s Text is compared.
type Operator string

// The operators.
const (
	StartsWith Operator = "start with"
	EndsWith   Operator = "end with"
	Contains   Operator = "contain"
	Matches    Operator = "match" // a regular expression
)

// Pattern is a form that a text must have or, with Negate, must not.
type Pattern struct {
	Operator Operator
	Text     string
	Negate   bool
}

// Allows reports whether text fits. A Pattern that can't be understood allows
// everything, and is left to the Forge to enforce.
func (p Pattern) Allows(text string) bool {
	switch p.Operator {
	case StartsWith:
		return strings.HasPrefix(text, p.Text) != p.Negate
	case EndsWith:
		return strings.HasSuffix(text, p.Text) != p.Negate
	case Contains:
		return strings.Contains(text, p.Text) != p.Negate
	case Matches:
		expression, err := regexp.Compile(p.Text)
		return err != nil || expression.MatchString(text) != p.Negate
	}
	return true
}

// String returns the rule's predicate, such as `must start with "bot/"`.
func (p Pattern) String() string {
	must := "must"
	if p.Negate {
		must = "must not"
	}
	return fmt.Sprintf(`%s %s "%s"`, must, p.Operator, p.Text)
}
