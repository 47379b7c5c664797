package feishu

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"regexp"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
)

const referenceForm = attachmentScheme + `om_[\w-]+(?:/img_[\w-]+)?`

// describedPattern matches how a message's text shows an attachment: its kind,
// its name if it has one, and its reference.
var describedPattern = regexp.MustCompile(`\[(image|file|folder|video|audio|forwarded messages): ([^\n]{0,300}?) ?(` + referenceForm + `)\]`)

// Attachments implements [attach.Source].
func (*Source) Attachments(_ source.Thread, text string) (files []attach.File) {
	for _, match := range describedPattern.FindAllStringSubmatch(text, -1) {
		files = append(files, attach.File{Name: cmp.Or(match[2], match[1]), Link: match[3]})
	}
	return files
}

// Download implements [attach.Source], for the files, images and forwarded
// messages in t's chat.
func (s *Source) Download(ctx context.Context, t source.Thread, link string, w io.Writer) error {
	data, err := s.download(ctx, t, link, attach.MaxBytes+1)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

// download returns the first limit bytes of what a reference names.
func (s *Source) download(ctx context.Context, from source.Thread, link string, limit int64) ([]byte, error) {
	refuse := func(why string) ([]byte, error) { return nil, source.Permanent(errors.New(why), "") }
	id, key, isImage := strings.Cut(strings.TrimPrefix(link, attachmentScheme), "/")
	m, forwarded, err := s.client.message(ctx, id)
	kind := "image"
	switch {
	case err != nil:
		return nil, err
	case m.Deleted:
		return refuse("it was recalled")
	case m.Chat != from.Chat:
		return refuse("it was not posted in this chat")
	case m.Type == "merge_forward":
		return s.transcript(ctx, forwarded)
	case m.Type == "interactive":
		return refuse("Feishu gives no app the images in a card")
	case m.Type == "file":
		kind, key = "file", decodeContent(m.Body.Content).FileKey
	case !isImage:
		return refuse("it is no text file, document or image")
	}
	r := get("download the "+kind+" in "+id, messagePath(id)+"/resources/"+url.PathEscape(key), url.Values{"type": {kind}})
	r.download = limit
	return s.client.do(ctx, r)
}

func (s *Source) transcript(ctx context.Context, forwarded []message) ([]byte, error) {
	self, err := s.client.Bot(ctx)
	if err != nil {
		return nil, err
	}
	posts := make([]source.Post, len(forwarded))
	for i, f := range forwarded {
		posts[i].Actor = sender(self, f)
		posts[i].Text, _ = read(f, self)
	}
	return []byte(source.Render(posts, source.MaxText)), nil
}
