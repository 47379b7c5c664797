package config

import (
	"context"
	"path/filepath"

	deliverinbox "github.com/superagent/superagent/deliver/inbox"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/inbox"
)

// Inbox is the inbox section. It is in use when it names a folder.
type Inbox struct {
	Dir string `yaml:"dir"`
	// Repository is where the requests' work goes.
	Repository string `yaml:"repository"`
}

func (s *Inbox) check(c *checker) {
	c.declare(inbox.Name, sourceKind{on: s.Dir != "", rows: []string{source.ScopeDefault}})
	c.path("inbox.dir", &s.Dir, "")
	c.pairing("inbox.repository", &s.Repository)
	if s.Dir == "" {
		if c.has("inbox") {
			c.fail("inbox.dir", "no folder is named", "Add dir: ./inbox, or remove the inbox section.")
		}
		return
	}
	for _, taken := range []string{c.file.StateDir, c.file.PromptsDir, c.file.origin.dir} {
		if abs, err := filepath.Abs(taken); err == nil && taken != "" && abs == s.Dir {
			c.fail("inbox.dir", "the folder holds the configuration, the state or the prompts, and every file in it would be a request", "Give the inbox a folder of its own, such as ./inbox.")
			return
		}
	}
}

func (s *Inbox) build(_ context.Context, b *builder) error {
	if s.Dir == "" {
		return nil
	}
	channel, err := deliverinbox.New(deliverinbox.Config{Dir: s.Dir})
	if err != nil {
		return err
	}
	src, err := inbox.New(inbox.Config{
		Dir: s.Dir, Repository: s.Repository, Notify: channel.Notify, Logger: b.Logger,
		Admits: func(t source.Trigger) bool { return b.policy().Gate(t).Admitted() },
	})
	if err != nil {
		return err
	}
	b.addSource(src, channel)
	return nil
}
