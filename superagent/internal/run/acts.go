package run

import (
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/ticket"
)

// checkActs refuses a commit message that would act on anything but the Thread that asked.
func checkActs(words dialect.Dialect, message string, origin source.Thread) error {
	for _, act := range words.Acts(message) {
		switch {
		case act.Issue == "":
			return ticket.Refuse("A line of a commit message starts with %s, which a forge would take for a command. Reword it.", act.Word)
		case !isOrigin(origin, act.Issue):
			return ticket.Refuse("A commit message would close %s or act on it, and that is not the issue that asked. Reword it without %q.", act.Issue, act.Word)
		}
	}
	return nil
}

// isOrigin reports whether a reference such as "#12" names the Thread that asked.
func isOrigin(origin source.Thread, issue string) bool {
	if strings.HasPrefix(issue, "#") {
		return origin.Repository != "" && origin.Chat == "" && strings.HasSuffix(origin.ID, issue)
	}
	return strings.EqualFold(issue, origin.ID)
}
