package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"

	"github.com/slack-go/slack"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
)

// file is one that a message holds.
type file struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Permalink string `json:"permalink"`
}

// describedPattern matches how a message's text shows a file: its name and its link.
var describedPattern = regexp.MustCompile(`\[file: ([^\n]{0,300}?) ?(https?://[^\s\]]+)\]`)

// nameFiles completes the files of which a message has only the id, as in Slack
// Connect. One that can't be looked up in time still gets a link.
func (s *Source) nameFiles(ctx context.Context, self Identity, m *message) {
	for i, f := range m.Files[:min(len(m.Files), maxLookups)] {
		if f.Permalink != "" || !idPattern.MatchString(f.ID) {
			continue
		}
		m.Files[i].Permalink = self.URL + "/files/" + self.UserID + "/" + f.ID
		info, err := s.client.fileInfo(ctx, f.ID)
		if err != nil {
			s.log.Debug("a Slack file couldn't be looked up", "file", f.ID, "error", err)
			continue
		}
		m.Files[i].Name = info.Name
	}
}

// fileID returns the id in a link to one of Slack's files, or "".
func (c *Client) fileID(link string) string {
	u, err := url.Parse(link)
	if err != nil || !c.owns(u) {
		return ""
	}
	match := filePath.FindStringSubmatch(u.Path)
	if match == nil {
		return ""
	}
	return match[1]
}

// Attachments implements [attach.Source].
func (s *Source) Attachments(_ source.Thread, text string) (files []attach.File) {
	for _, match := range describedPattern.FindAllStringSubmatch(text, -1) {
		if id := s.client.fileID(match[2]); id != "" {
			files = append(files, attach.File{Name: cmp.Or(match[1], id), Link: match[2]})
		}
	}
	return files
}

// Download implements [attach.Source], for the files that were shared in t's chat.
// The link itself is never requested.
func (s *Source) Download(ctx context.Context, t source.Thread, link string, w io.Writer) error {
	info, err := s.client.sharedFile(ctx, t.Chat, s.client.fileID(link))
	if err != nil {
		return err
	}
	return s.client.download(ctx, info, w)
}

func (c *Client) fileInfo(ctx context.Context, id string) (info *slack.File, err error) {
	err = c.Call(ctx, "files.info", func(api *slack.Client) (err error) {
		info, _, _, err = api.GetFileInfoContext(ctx, id, 1, 1)
		return err
	})
	return info, err
}

// sharedFile describes a file that may be downloaded for chat.
func (c *Client) sharedFile(ctx context.Context, chat, id string) (*slack.File, error) {
	if chat == "" {
		return nil, errElsewhere
	}
	info, err := c.fileInfo(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(slices.Concat(info.Channels, info.Groups, info.IMs), chat) && len(info.Shares.Public[chat])+len(info.Shares.Private[chat]) == 0:
		return nil, errElsewhere
	case info.IsExternal:
		return nil, errors.New("it is kept outside Slack")
	case info.Size > attach.MaxBytes:
		return nil, attach.ErrTooLarge
	}
	return info, nil
}

// download sends the token only to Slack: slack-go refuses an address that is neither
// Slack's nor the API's, and the Client follows no redirect.
func (c *Client) download(ctx context.Context, info *slack.File, w io.Writer) error {
	return c.Call(ctx, "files.info", func(api *slack.Client) error { return api.GetFileContext(ctx, info.URLPrivate, w) })
}

// readFile returns the start of a text file.
func (c *Client) readFile(ctx context.Context, chat, id string) (string, error) {
	info, err := c.sharedFile(ctx, chat, id)
	if err != nil {
		return "", err
	}
	if !textType.MatchString(info.Mimetype) {
		return "", fmt.Errorf("it is %q, and only text files can be read", info.Mimetype)
	}
	var content attach.Buffer
	if err := c.download(ctx, info, &content); err != nil {
		return "", err
	}
	return source.Clip(source.Visible(string(content)), source.MaxText), nil
}
