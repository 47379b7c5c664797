package forge

import (
	"regexp"
	"strings"

	"github.com/superagent/superagent/source"
)

var (
	commandPattern = regexp.MustCompile(`(?im)^[ \t]*/superagent(?:$|[^\w/.-])`)
	bareURLPattern = regexp.MustCompile(`https?://[!-~]+`)
)

// Ear tells whether prose addresses the agent.
type Ear struct {
	// own hears the token's account, and others hears everybody else. Others is
	// nil when they have no name to use.
	own, others *regexp.Regexp
}

// NewEar listens for login and alias, which may be empty. When the account is
// shared with a person, others who mention its login mean that person.
func NewEar(login, alias string, shared bool) Ear {
	e := Ear{own: mentionPattern(login, alias)}
	if e.others = e.own; shared {
		e.others = mentionPattern(alias)
	}
	return e
}

// mentionPattern matches a name that is no part of a longer one, a team, a mail
// address or a path. Underscores around it are emphasis.
func mentionPattern(names ...string) *regexp.Regexp {
	var quoted []string
	for _, name := range names {
		if name != "" {
			quoted = append(quoted, regexp.QuoteMeta(strings.TrimSuffix(name, "[bot]")))
		}
	}
	if quoted == nil {
		return nil
	}
	return regexp.MustCompile(`(?i)(?:^|[^\w/@])_*@(?:` + strings.Join(quoted, "|") + `)_*(?:$|[^\w/.-]|[./-]+(?:$|\W))`)
}

// Addressed reports whether r, written by speaker, speaks to the agent.
func (e Ear) Addressed(r Reading, speaker source.Actor) bool {
	names := e.others
	if speaker.Own {
		names = e.own
	}
	return commandPattern.MatchString(r.Prose) || names != nil && names.MatchString(bareURLPattern.ReplaceAllString(r.Prose, "·"))
}
