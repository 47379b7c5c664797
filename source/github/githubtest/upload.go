package githubtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

const (
	uploadPrefix = "/user-attachments/"
	// signedPrefix stands for the hosts that serve uploads by signed links.
	signedPrefix = "/_uploads/"
	signedLife   = 5 * time.Minute
)

// upload is an image or a file that was dropped into a post.
type upload struct {
	repo     *Repo
	path, id string
	data     string
	image    bool
}

// Upload stores what a person drops into one of the repository's posts, and returns
// its address. A private repository's is served only by the signed link that
// body_html has for an image.
func (r *Repo) Upload(name, data string) string {
	s := r.s
	defer s.write()()
	u := &upload{repo: r, data: data, image: strings.HasPrefix(http.DetectContentType([]byte(data)), "image/")}
	u.id = fmt.Sprintf("5f0c1a2e-7b3d-4c8e-9a10-%012x", len(s.uploads)+1)
	u.path = uploadPrefix + "assets/" + u.id
	if !u.image {
		u.path = fmt.Sprintf("%sfiles/%d/%s", uploadPrefix, len(s.uploads)+1, name)
	}
	s.uploads = append(s.uploads, u)
	return s.url + u.path
}

func (s *Server) signed(u *upload) string {
	return fmt.Sprintf("%s%s%s?signed=1&expires=%d", s.url, signedPrefix, u.id, s.now().Add(signedLife).Unix())
}

func (s *Server) serveUpload(x *Exchange) {
	defer s.read()()
	u := find(s.uploads, func(u *upload) bool { return u.path == x.Path || u.id == path.Base(x.Path) })
	expires, _ := strconv.ParseInt(x.URL.Query().Get("expires"), 10, 64)
	switch {
	case x.RequestHeader.Get("Authorization") != "":
		x.text(http.StatusBadRequest, "An upload takes no Authorization header.")
	case u == nil, u.path == x.Path && u.repo.private:
		x.text(http.StatusNotFound, "Not Found")
	case u.path == x.Path:
		x.text(http.StatusFound, "")
		x.ResponseHeader.Set("Location", s.signed(u))
	case s.now().Unix() > expires:
		x.text(http.StatusForbidden, "The link has expired.")
	default:
		x.text(http.StatusOK, u.data)
		x.ResponseHeader.Set("Content-Type", http.DetectContentType(x.ResponseBody))
	}
}

// addHTML gives each post in an answer a body_html, if that was asked for. It holds
// only the images, of whichever repository: GitHub doesn't say that it checks.
func (s *Server) addHTML(x *Exchange) {
	if x.Status != http.StatusOK || !strings.Contains(x.RequestHeader.Get("Accept"), ".full+json") {
		return
	}
	add := func(post map[string]json.RawMessage) {
		var page string
		for _, u := range s.uploads {
			if u.image && strings.Contains(string(post["body"]), u.path) {
				page += `<img src="` + strings.ReplaceAll(s.signed(u), "&", "&amp;") + `" alt="Image">`
			}
		}
		post["body_html"] = encode(page)
	}
	var one map[string]json.RawMessage
	var several []map[string]json.RawMessage
	switch {
	case json.Unmarshal(x.ResponseBody, &one) == nil:
		add(one)
		x.ResponseBody = encode(one)
	case json.Unmarshal(x.ResponseBody, &several) == nil:
		for _, post := range several {
			add(post)
		}
		x.ResponseBody = encode(several)
	}
}
