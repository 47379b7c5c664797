package config

import (
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
)

// Chat is one group or channel that the agent listens to.
type Chat struct {
	ID string `yaml:"id"`
	// Repository is where the chat's requests go. A public repository takes a
	// chat's requests only when it is named here.
	Repository string `yaml:"repository"`
}

// chats checks a chat service's list, spells each repository as its own section
// does, and returns the rows of the service's admission table.
func (c *checker) chats(key string, chats []Chat) (rows []string) {
	for i := range chats {
		chat, at := &chats[i], index(key, i)
		switch {
		case chat.ID == "":
			c.fail(at, "the chat has no id", `Add id: with the chat's id, which "superagent init" can look up.`)
		case slices.Contains(rows, chat.ID):
			c.fail(at+".id", "the chat is listed twice", "Remove one.")
		}
		rows = append(rows, chat.ID)
		c.pairing(at+".repository", &chat.Repository)
	}
	return append(rows, source.ScopeOtherChats, source.ScopeDirect)
}

// pairing checks that a name, if there is one, is a configured repository's.
func (c *checker) pairing(key string, name *string) {
	names := slices.Clone(c.file.GitHub.Repositories)
	for _, r := range c.file.Repositories {
		names = append(names, r.Name)
	}
	switch i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, *name) }); {
	case i >= 0:
		*name = names[i]
	case *name != "":
		c.fail(key, shown(*name)+" is not a configured repository", "Add it to github.repositories or to repositories.")
	}
}
