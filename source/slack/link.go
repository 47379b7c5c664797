package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/superagent/superagent/source"
)

var (
	messagePath = regexp.MustCompile(`^/archives/([A-Z0-9]+)/p(\d{1,11})(\d{6})/?$`)
	filePath    = regexp.MustCompile(`^/(?:files/[A-Z0-9]+/|files-pri/[A-Z0-9]+-|docs/[A-Z0-9]+/)(F[A-Z0-9]+)(?:/|$)`)
	textType    = regexp.MustCompile(`^text/|^application/(?:.*\+)?(?:json|xml|x-yaml|yaml|toml|x-sh|javascript|sql)(?:;|$)`)

	errElsewhere = errors.New("it is outside the asking chat")
)

// Open implements source.Linker, for a message's permalink and a text file's
// link, both within from's chat. The link itself is never requested: only its
// ids are given to the Web API.
func (s *Source) Open(ctx context.Context, from source.Thread, link string) (source.Linked, error) {
	u, err := url.Parse(strings.Trim(link, "<>"))
	if err != nil || !s.client.owns(u) {
		return source.Linked{}, source.ErrUnknownLink
	}
	if m := filePath.FindStringSubmatch(u.Path); m != nil {
		text, err := s.client.readFile(ctx, from.Chat, m[1])
		if err != nil {
			return source.Linked{}, fmt.Errorf("read the Slack file %s: %w", m[1], err)
		}
		return source.Linked{Text: text}, nil
	}
	m := messagePath.FindStringSubmatch(u.Path)
	switch {
	case m == nil:
		return source.Linked{}, errors.New("of Slack's links, only those to a message or a text file can be opened")
	case m[1] != from.Chat:
		return source.Linked{}, fmt.Errorf("read the Slack message: %w", errElsewhere)
	}
	self, err := s.client.Self(ctx)
	if err != nil {
		return source.Linked{}, err
	}
	found, err := s.client.messages(ctx, from.Chat, ts(m[2]+"."+m[3]), "")
	if err != nil || len(found) == 0 {
		return source.Linked{}, fmt.Errorf("read the Slack message: %w", cmp.Or(err, errors.New("it was deleted")))
	}
	text, _ := s.text(ctx, self, found[0])
	thread := s.thread(ctx, self, from.Chat, found[0], text)
	thread.Source = s.Name()
	return source.Linked{Thread: &thread}, nil
}

// owns reports whether u is on Slack, or on the server that stands in for it.
func (c *Client) owns(u *url.URL) bool {
	base, _ := url.Parse(c.cfg.BaseURL) // NewClient has parsed it
	host := "." + strings.ToLower(u.Host)
	return strings.HasSuffix(host, ".slack.com") || strings.HasSuffix(host, "."+strings.ToLower(base.Host))
}
