package githubtest

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

var (
	pathByID   = regexp.MustCompile(`^/repositories/(\d+)(/.*)?$`)
	pathByName = regexp.MustCompile(`^/repos/([^/]+/[^/]+)(/.*)?$`)
)

// Rename gives the repository another name under the same owner. REST and git
// then redirect from the old one, and GraphQL knows both.
func (r *Repo) Rename(name string) {
	defer r.s.write()()
	r.s.renamed[strings.ToLower(r.fullName())] = r
	r.name = name
}

// formerly returns the repository that had a name which none has now, or nil.
func (s *Server) formerly(name string) *Repo {
	if s.repoNamed(name) != nil {
		return nil
	}
	return s.renamed[strings.ToLower(name)]
}

// redirect answers a request for a renamed repository, or returns the zero reply.
// It gives a request by id the Path that names the repository.
func (c *call) redirect() reply {
	if match := pathByID.FindStringSubmatch(c.x.Path); match != nil {
		if r := find(c.s.repos, func(r *Repo) bool { return strconv.FormatInt(r.id, 10) == match[1] }); r != nil {
			c.x.Path = "/repos/" + r.fullName() + match[2]
		}
	}
	match := pathByName.FindStringSubmatch(c.x.Path)
	if match == nil || c.s.formerly(match[1]) == nil {
		return reply{}
	}
	location := c.s.url + strings.Replace(c.x.URL.RequestURI(), "/repos/"+match[1], fmt.Sprint("/repositories/", c.s.formerly(match[1]).id), 1)
	c.x.ResponseHeader.Set("Location", location)
	status := http.StatusTemporaryRedirect
	if c.x.Method == http.MethodGet {
		status = http.StatusMovedPermanently
	}
	return reply{status, object{"message": "Moved Permanently", "url": location, "documentation_url": docsURL}}
}
