package github

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// repoPath splits a path under the API's root into its repository and the rest.
var repoPath = regexp.MustCompile(`^(repos/[^/]+/[^/]+|repositories/\d+)(/.*)?$`)

// moves remembers where renamed and transferred repositories went. A redirect,
// unlike a 304, uses quota, and every poll would meet one.
type moves struct{ to sync.Map } // path in lower case → path

// learn notes a redirect of a whole repository. That of a single issue says
// nothing about the others.
func (m *moves) learn(api, from *url.URL, resp *http.Response) {
	to, err := from.Parse(resp.Header.Get("Location"))
	if resp.StatusCode != http.StatusMovedPermanently || err != nil || !strings.EqualFold(to.Host, api.Host) {
		return
	}
	old, now := repoPath.FindStringSubmatch(strings.TrimPrefix(from.Path, api.Path)), repoPath.FindStringSubmatch(strings.TrimPrefix(to.Path, api.Path))
	if old != nil && now != nil && old[2] == now[2] && (old[2] == "" || old[2] == "/issues") {
		m.to.Store(strings.ToLower(old[1]), now[1])
	}
}

// follow points u at its repository's present place.
func (m *moves) follow(api, u *url.URL) {
	old := repoPath.FindStringSubmatch(strings.TrimPrefix(u.Path, api.Path))
	if old == nil {
		return
	}
	if now, moved := m.to.Load(strings.ToLower(old[1])); moved {
		from, to := api.Path+old[1], api.Path+now.(string)
		u.Path, u.RawPath = strings.Replace(u.Path, from, to, 1), strings.Replace(u.RawPath, from, to, 1)
	}
}
