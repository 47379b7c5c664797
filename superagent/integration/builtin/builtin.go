// Package builtin lists the Integrations that every daemon has.
package builtin

import (
	"github.com/superagent/superagent/superagent/integration"
	"github.com/superagent/superagent/superagent/integration/feishu"
	"github.com/superagent/superagent/superagent/integration/gitea"
	"github.com/superagent/superagent/superagent/integration/github"
	"github.com/superagent/superagent/superagent/integration/inbox"
	"github.com/superagent/superagent/superagent/integration/slack"
)

// All returns them in the order in which they are checked, built and asked about.
func All() []integration.Integration {
	return []integration.Integration{
		github.Integration(),
		gitea.Integration(),
		feishu.Integration(),
		slack.Integration(),
		inbox.Integration(),
	}
}
