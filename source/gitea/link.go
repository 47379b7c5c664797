package gitea

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/source/forge"
)

const uuid = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

var (
	shortLink = regexp.MustCompile(`^([\w.-]+/[\w.-]+)?[#!](\d{1,9})$`)
	// pagePath matches an issue or pull request, by its number, or a file, by its ref and path.
	pagePath   = regexp.MustCompile(`^/([^/]+/[^/]+)/(?:(?:issues|pulls)/(\d{1,9})(?:/.*)?|(?:src|raw|media)/(?:branch|tag|commit)/(.+))$`)
	uploadPath = regexp.MustCompile(`/attachments/` + uuid + `$`)
	// relativeUpload matches how Gitea's editor refers to an upload.
	relativeUpload = regexp.MustCompile(`(\]\(|src=")/?(attachments/` + uuid + `)`)
)

// withUploads returns a body that links to each of its post's uploads, by the full
// address. Gitea shows them below the text even if that doesn't refer to them.
func (c *Client) withUploads(body string, uploads []*sdk.Attachment) string {
	for _, u := range uploads {
		if !strings.Contains(body, u.UUID) {
			body += fmt.Sprintf("\n\n[%s](/attachments/%s)", url.PathEscape(u.Name), u.UUID)
		}
	}
	return relativeUpload.ReplaceAllString(body, "${1}"+c.cfg.URL+"/${2}")
}

func unreadable(reason string) error { return source.Permanent(errors.New(reason), "") }

// Open implements [source.Linker], for "#12", "owner/name#12" and the URLs of
// issues, pull requests and text files, all only within from.Repository.
func (s *Source) Open(ctx context.Context, from source.Thread, link string) (source.Linked, error) {
	return s.OpenBeside(ctx, from.Repository, from.Repository, link)
}

// OpenBeside is Open for a link into the repository other, which needn't be
// watched, on behalf of work in the watched repository home.
func (s *Source) OpenBeside(ctx context.Context, home, other, link string) (source.Linked, error) {
	repo, _ := forge.ParseRepo(other) // a bad name matches no link
	repo, _ = s.Watcher().Configured(repo)
	watched := s.Watcher().Watches(home)
	u, err := url.Parse(link)
	m := shortLink.FindStringSubmatch(link)
	switch {
	case m != nil && watched:
	case err == nil && s.client.transport.Owns(u):
		m = pagePath.FindStringSubmatch(path.Clean(strings.TrimPrefix(u.Path, s.client.transport.Site().Path)))
	default:
		return source.Linked{}, source.ErrUnknownLink
	}
	switch {
	case m == nil:
		return source.Linked{}, unreadable("only issues, pull requests and text files can be read")
	case !watched || m[1] != "" && !strings.EqualFold(m[1], repo.String()):
		return source.Linked{}, unreadable("it is outside the repository of this work")
	case m[2] == "": // Gitea finds where the ref's name ends
		content, _, err := s.client.API(ctx).GetFile(repo.Owner, repo.Name, "", m[3])
		if err != nil {
			return source.Linked{}, Wrap("read the file", err)
		}
		text, err := forge.Document(m[3], string(content))
		return source.Linked{Text: text}, err
	}
	number, _ := strconv.Atoi(m[2]) // it is digits
	issue, err := s.client.Issue(ctx, repo, number)
	if err != nil {
		return source.Linked{}, err
	}
	return source.Linked{Thread: new(s.Thread(repo, issue))}, nil
}

// Attachments implements [attach.Source], for what people have uploaded to Gitea.
func (s *Source) Attachments(_ source.Thread, text string) (files []attach.File) {
	for _, u := range attach.Links(text) {
		if s.client.transport.Owns(u) && uploadPath.MatchString(u.Path) {
			files = append(files, attach.File{Name: path.Base(u.Path), Link: u.String()})
		}
	}
	return files
}

// Download implements [attach.Source]. An upload's address names no repository, so
// it must be attached to one of t's own posts.
func (s *Source) Download(ctx context.Context, t source.Thread, link string, w io.Writer) error {
	repo, number, err := forge.ParseThreadID(t.ID)
	if err != nil {
		return err
	}
	c, id := s.client, path.Base(link)
	entries, err := c.Timeline(ctx, repo, number, time.Time{})
	if err != nil {
		return err
	}
	posts := []string{fmt.Sprint(number)}
	for _, e := range entries {
		if strings.Contains(e.Body, id) {
			posts = append(posts, fmt.Sprint("comments/", e.ID))
		}
	}
	for _, post := range posts {
		var files []sdk.Attachment
		if _, err := c.get(ctx, fmt.Sprintf("repos/%s/issues/%s/assets", repo, post), &files); err != nil {
			return Wrap("list the attachments of "+t.ID, err)
		}
		if slices.ContainsFunc(files, func(f sdk.Attachment) bool { return f.UUID == id }) {
			return attach.Get(ctx, c.transport, c.cfg.URL+"/attachments/"+id, c.transport.Owns, w)
		}
	}
	return unreadable("it was not uploaded to this issue or to a comment on it")
}
