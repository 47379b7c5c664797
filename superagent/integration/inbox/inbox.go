// Package inbox is the integration of a folder whose files are requests.
package inbox

import (
	"context"

	deliverinbox "github.com/superagent/superagent/deliver/inbox"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/inbox"
	"github.com/superagent/superagent/superagent/integration"
	"github.com/superagent/superagent/superagent/internal/folder"
)

// Integration returns the inbox's.
func Integration() integration.Integration {
	return integration.Integration{Name: inbox.Name, New: func() integration.Section { return &section{} }}
}

type section struct {
	Dir string `yaml:"dir"`
	// Repository is where the requests' work goes.
	Repository string `yaml:"repository"`
}

func (s *section) Check(c integration.Checker) integration.Description {
	c.Path("dir", &s.Dir)
	c.Repository("repository", &s.Repository)
	switch {
	case s.Dir == "":
		c.Fail("dir", "no folder is named", "Add dir: ./inbox, or remove the inbox section.")
	case c.Reserved(s.Dir):
		c.Fail("dir", "the folder holds the configuration, the state or the prompts, and every file in it would be a request", "Give the inbox a folder of its own, such as ./inbox.")
	}
	return integration.Description{Private: []string{s.Dir}, HowToAsk: "put a file in " + s.Dir}
}

func (s *section) Build(env integration.Env) (integration.Adapter, error) {
	channel, err := deliverinbox.New(deliverinbox.Config{Dir: s.Dir})
	if err != nil {
		return integration.Adapter{}, err
	}
	src, err := inbox.New(inbox.Config{
		Dir: s.Dir, Repository: s.Repository, Notify: channel.Notify, Logger: env.Logger,
		Admits: func(t source.Trigger) bool { return env.Policy().Gate(t).Admitted() },
	})
	return integration.Adapter{Source: src, Channel: channel}, err
}

func (s *section) Examine(context.Context, integration.Env) []integration.Finding {
	return []integration.Finding{{Check: inbox.Name, Detail: s.Dir, Err: folder.Check(s.Dir, "inbox.dir")}}
}
