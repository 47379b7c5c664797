package feishu

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
)

var (
	// A page of a tenant's own site, with its kind and its token.
	pagePattern       = regexp.MustCompile(`(?i)https?://(?:[a-z0-9-]+\.)*(?:feishu\.cn|larksuite\.com|larkoffice\.com)/([\w-]*)/?(\w*)`)
	attachmentPattern = regexp.MustCompile(`^(` + referenceForm + `)\]?$`)
)

// Open reads a document or wiki page that somebody linked in from's chat, or a
// text file or forwarded messages posted there. Those appear in a message's
// text with a reference such as "feishu:om_123". Text is cut at source.MaxText.
func (s *Source) Open(ctx context.Context, from source.Thread, link string) (source.Linked, error) {
	link = strings.TrimSpace(link)
	page, attachment := pagePattern.FindStringSubmatch(link), attachmentPattern.FindStringSubmatch(link)
	if attachment == nil && (page == nil || !strings.HasPrefix(link, page[0])) {
		return source.Linked{}, source.ErrUnknownLink
	}
	if from.Chat == "" || from.Source != "" && from.Source != Name {
		return source.Linked{}, unreadable(link, "the request didn't come from a Feishu chat")
	}
	self, err := s.client.Bot(ctx)
	if err != nil {
		return source.Linked{}, err
	}
	var text string
	if attachment != nil {
		text, err = s.openAttachment(ctx, from, attachment[1])
	} else {
		text, err = s.openPage(ctx, self, from, link, page[1], page[2])
	}
	return source.Linked{Text: source.Clip(source.Visible(text), source.MaxText)}, err
}

func unreadable(link, why string) error {
	return source.Permanent(errors.New("feishu: "+source.Clip(link, 200)+" can't be read: "+why), "Ask for the text to be pasted into the thread.")
}

func (s *Source) openPage(ctx context.Context, self Bot, from source.Thread, link, kind, token string) (string, error) {
	const onlyDocuments = "only documents and wiki pages that are documents can"
	if kind != "docx" && kind != "wiki" || token == "" {
		return "", unreadable(link, onlyDocuments)
	}
	switch linked, err := s.linked(ctx, self, from, token); {
	case err != nil:
		return "", err
	case !linked:
		return "", unreadable(link, "nobody linked it in this thread, or lately in this chat")
	}
	if kind == "wiki" {
		answer, err := fetch[struct {
			Node struct {
				Type  string `json:"obj_type"`
				Token string `json:"obj_token"`
			}
		}](ctx, s.client, get("read wiki page "+token, "wiki/v2/spaces/get_node", url.Values{"token": {token}}))
		if err != nil {
			return "", err
		}
		if token = answer.Node.Token; answer.Node.Type != "docx" {
			return "", unreadable(link, onlyDocuments)
		}
	}
	doc, err := fetch[struct{ Content string }](ctx, s.client, get("read document "+token, "docx/v1/documents/"+url.PathEscape(token)+"/raw_content", nil))
	return doc.Content, err
}

// linked reports whether somebody linked a page in a Thread, or lately in its
// chat. The agent's own links don't count, or a model could grant itself any.
func (s *Source) linked(ctx context.Context, self Bot, from source.Thread, token string) (bool, error) {
	links := func(m message) bool {
		text, _ := read(m, self)
		return m.said() && m.Chat == from.Chat && !self.is(m.Sender.ID) &&
			slices.ContainsFunc(pagePattern.FindAllStringSubmatch(text, -1), func(page []string) bool { return page[2] == token })
	}
	messages, err := s.client.conversation(ctx, from, 0)
	if err != nil || slices.ContainsFunc(messages, links) {
		return err == nil, err
	}
	messages, err = s.client.latest(ctx, inChat, from.Chat, 0, maxChatRead)
	return slices.ContainsFunc(messages, links), err
}

func (s *Source) openAttachment(ctx context.Context, from source.Thread, link string) (string, error) {
	data, err := s.download(ctx, from, link, 2*source.MaxText) // enough for the cut to show
	if err != nil {
		return "", fmt.Errorf("%s can't be read: %w", link, err)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", unreadable(link, "it is no text file")
	}
	return string(data), nil
}
