package github

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	gh "github.com/google/go-github/v66/github"
	"golang.org/x/net/html"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
)

var _ attach.Source = (*Source)(nil)

var (
	// uploadPath matches an upload on the site: today's form, the older one under a
	// repository, and Enterprise Server's with and without its media host.
	uploadPath  = regexp.MustCompile(`^/(?:(?:user-attachments|[\w.-]+/[\w.-]+)/(?:assets/(?:\d+/)?[0-9a-f-]{36}|files/\d+/[^/]+)|(?:storage/)?user/\d+/(?:repository/\d+/)?files/[\w-]+)$`)
	uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

	// imageHosts serve github.com's images, and storageHosts what its uploads redirect to.
	imageHosts   = []string{"user-images.githubusercontent.com", "private-user-images.githubusercontent.com"}
	storageHosts = []string{
		"objects.githubusercontent.com",
		"github-production-user-asset-6210df.s3.amazonaws.com", "github-production-repository-file-5c1aeb.s3.amazonaws.com",
	}
)

// onSite reports whether u is on GitHub's site, or one of its subdomains.
func (c *Client) onSite(u *url.URL) bool {
	return u.Scheme == c.web.Scheme && strings.HasSuffix("."+strings.ToLower(u.Host), "."+strings.ToLower(c.web.Host))
}

// onHosts reports whether the site is github.com, and u on one of hosts.
func (c *Client) onHosts(u *url.URL, hosts []string) bool {
	return c.web.Host == "github.com" && u.Scheme == "https" && slices.Contains(hosts, strings.ToLower(u.Host))
}

// owns reports whether an upload may be fetched from u.
func (c *Client) owns(u *url.URL) bool {
	return c.onSite(u) || c.onHosts(u, imageHosts) || c.onHosts(u, storageHosts)
}

// Attachments implements [attach.Source], for what people have uploaded to GitHub.
// An image on any other host is only a link.
func (s *Source) Attachments(_ source.Thread, text string) (files []attach.File) {
	for _, u := range attach.Links(text) {
		if s.client.onSite(u) && uploadPath.MatchString(u.Path) || s.client.onHosts(u, imageHosts) {
			files = append(files, attach.File{Name: path.Base(u.Path), Link: u.String()})
		}
	}
	return files
}

// Download implements [attach.Source]. It sends no token, so it gets what is public
// and, in a private repository, the images that GitHub shows in t's own posts.
func (s *Source) Download(ctx context.Context, t source.Thread, link string, w io.Writer) error {
	c := s.client
	refusal := attach.Get(ctx, c.transport.next, link, c.owns, w)
	if !errors.Is(refusal, attach.ErrRefused) {
		return refusal
	}
	signed, err := c.signedLink(inPassing(ctx), t, uuidPattern.FindString(link))
	switch {
	case err != nil:
		return err
	case signed == "":
		return refusal
	}
	return attach.Get(ctx, c.transport.next, signed, c.owns, w)
}

// rendered is a post as the site shows it.
type rendered struct {
	HTML string `json:"body_html"`
}

// signedLink returns the short-lived address of the image with this id in one of
// t's posts, or "". For a public repository there is none, since anyone could
// paste the id of a private one's image there.
func (c *Client) signedLink(ctx context.Context, t source.Thread, id string) (string, error) {
	if id == "" || t.Mute {
		return "", nil
	}
	repo, number, err := ParseThreadID(t.ID)
	if err != nil {
		return "", err
	}
	about, _, err := c.rest.Repositories.Get(ctx, repo.Owner, repo.Name)
	if err != nil || !about.GetPrivate() {
		return "", Classify("read "+repo.String(), err)
	}
	issue := fmt.Sprintf("repos/%s/issues/%d", repo, number)
	opening, _, err := getRendered[rendered](ctx, c, issue)
	if link := imageIn(opening.HTML, id); err != nil || link != "" {
		return link, Classify("read "+t.ID, err)
	}
	lists := []string{issue + "/comments"}
	if t.Pull > 0 {
		pull := fmt.Sprintf("repos/%s/pulls/%d", repo, number)
		lists = append(lists, pull+"/comments", pull+"/reviews")
	}
	for _, list := range lists {
		posts, err := All(func(page gh.ListOptions) ([]rendered, *gh.Response, error) {
			return getRendered[[]rendered](ctx, c, fmt.Sprintf("%s?per_page=%d&page=%d", list, page.PerPage, max(page.Page, 1)))
		})
		if err != nil {
			return "", Classify("read the posts of "+t.ID, err)
		}
		for _, p := range posts {
			if link := imageIn(p.HTML, id); link != "" {
				return link, nil
			}
		}
	}
	return "", nil
}

// getRendered reads posts with their HTML, and past the cache: its links expire.
func getRendered[T any](ctx context.Context, c *Client, address string) (posts T, _ *gh.Response, _ error) {
	req, err := c.rest.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return posts, nil, err
	}
	req.Header.Set("Accept", "application/vnd.github.full+json")
	req.Header.Set("Cache-Control", "no-cache")
	resp, err := c.rest.Do(ctx, req, &posts)
	return posts, resp, err
}

// imageIn returns the address of the image on a page whose path holds id, or "".
func imageIn(page, id string) string {
	tokens := html.NewTokenizer(strings.NewReader(page))
	for tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		for _, a := range token.Attr {
			address, _, _ := strings.Cut(a.Val, "?")
			if token.Data == "img" && a.Key == "src" && strings.Contains(address, id) {
				return a.Val
			}
		}
	}
	return ""
}
