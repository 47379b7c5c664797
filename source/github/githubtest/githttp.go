package githubtest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// Push is a push over HTTP that the server is about to receive.
type Push struct {
	User    *User
	Updates []RefUpdate
}

// RefUpdate is one ref of a Push. Old or New is all zeros when the ref is created or deleted.
type RefUpdate struct{ Ref, Old, New string }

// BeforePush sets a function that runs after a client has seen the refs and
// before its push is received: the moment for a racing [Repo.Commit]. An error
// refuses the push, and git shows its text. Nil removes the function.
func (r *Repo) BeforePush(f func(Push) error) {
	defer r.s.write()()
	r.beforePush = f
}

var gitPath = regexp.MustCompile(`^/([^/]+/[^/]+?)(?:\.git)?(/info/refs|/git-upload-pack|/git-receive-pack)$`)

// serveGit answers git's smart HTTP. It takes the lock itself.
func (s *Server) serveGit(req *http.Request, x *Exchange) {
	match := gitPath.FindStringSubmatch(x.Path)
	pushing := match[2] == "/git-receive-pack" || req.URL.Query().Get("service") == "git-receive-pack"
	r, cred := s.admitGit(req, x, match[1], pushing)
	if r == nil {
		return
	}
	git, err := exec.LookPath("git")
	if err != nil {
		x.text(http.StatusInternalServerError, err.Error())
		return
	}
	env := append(s.gitEnv(), "GIT_PROJECT_ROOT="+s.dir, "GIT_HTTP_EXPORT_ALL=1")
	var updates []RefUpdate
	if pushing {
		updates = parseUpdates(x.RequestBody)
	}
	if len(updates) > 0 {
		if err := r.vet(cred, updates); err != nil {
			env = append(env, "GITHUBTEST_REFUSAL=error: "+err.Error())
		}
		env = append(env, r.rulesEnv(updates[0])...)
		if !r.mayChangeWorkflows(cred) {
			env = append(env, "GITHUBTEST_NO_WORKFLOWS=1")
		}
	}
	// CGI can't take a chunked body, which is how git sends a large push.
	req = req.Clone(req.Context())
	req.URL.Path = "/" + filepath.Base(r.dir) + match[2]
	req.Body, req.ContentLength, req.TransferEncoding = io.NopCloser(bytes.NewReader(x.RequestBody)), int64(len(x.RequestBody)), nil
	out := httptest.NewRecorder()
	(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Dir: s.dir, Env: env, Stderr: io.Discard}).ServeHTTP(out, req)
	x.Status, x.ResponseHeader, x.ResponseBody = out.Code, out.Header(), out.Body.Bytes()
	if len(updates) > 0 {
		defer s.write()()
		if err := r.sync(cred.user); err != nil {
			x.text(http.StatusInternalServerError, err.Error())
		}
	}
}

// admitGit returns the repository, or nil after answering. It takes the lock.
func (s *Server) admitGit(req *http.Request, x *Exchange, name string, pushing bool) (*Repo, credential) {
	defer s.read()()
	token := tokenOf(req)
	cred, valid := s.credential(token)
	x.User = cred.user
	r := s.repoNamed(name)
	switch {
	case s.formerly(name) != nil:
		x.ResponseHeader.Set("Location", s.url+strings.Replace(x.URL.RequestURI(), name, s.formerly(name).fullName(), 1))
		x.text(http.StatusMovedPermanently, "Moved Permanently")
	case !valid && (token != "" || pushing || r == nil || r.private):
		x.ResponseHeader.Set("WWW-Authenticate", `Basic realm="GitHub"`)
		x.text(http.StatusUnauthorized, "Invalid username or token.")
	case r == nil || r.permission(cred) == None:
		x.text(http.StatusNotFound, "Repository not found.")
	case cred.ssoLink(r) != "":
		x.text(http.StatusForbidden, fmt.Sprintf("The '%s' organization has enabled or enforced SAML SSO.\nTo access this repository, visit %s and try your request again.", r.owner.login, cred.ssoLink(r)))
	case !cred.allows(r, "contents", Read):
		x.text(http.StatusForbidden, "Write access to repository not granted.")
	case pushing && !r.mayPush(cred, ""):
		x.text(http.StatusForbidden, fmt.Sprintf("Permission to %s.git denied to %s.", r.fullName(), cred.user.login))
	default:
		return r, cred
	}
	return nil, cred
}

// mayPush reports whether cred may push to branch, or to any if branch is "".
// A pull request from a fork may open its branch to the base's writers.
func (r *Repo) mayPush(cred credential, branch string) bool {
	writes := func(r *Repo) bool { return r.permission(cred) >= Write && cred.allows(r, "contents", Write) }
	if writes(r) {
		return true
	}
	return r.parent != nil && writes(r.parent) && nil != find(r.parent.pulls(), func(p *Pull) bool {
		return p.open() && p.maintainerCanModify && p.headRepo == r && (branch == "" || p.head == branch)
	})
}

// mayChangeWorkflows takes the lock.
func (r *Repo) mayChangeWorkflows(cred credential) bool {
	defer r.s.read()()
	return cred.allows(r, "workflows", Write)
}

// vet returns the reason to refuse a push. It takes the lock.
func (r *Repo) vet(cred credential, updates []RefUpdate) error {
	r.s.mu.Lock()
	hook := r.beforePush
	r.s.mu.Unlock()
	if hook != nil {
		if err := hook(Push{User: cred.user, Updates: updates}); err != nil {
			return err
		}
	}
	defer r.s.read()()
	for _, u := range updates {
		branch := strings.TrimPrefix(u.Ref, "refs/heads/")
		if r.protected(branch) {
			return fmt.Errorf("GH006: Protected branch update failed for %s", u.Ref)
		}
		if p := r.openPull(r, branch); p != nil && p.queued() {
			return fmt.Errorf("GH006: Protected branch update failed for %s.\n- A pull request for this branch has been added to a merge queue", u.Ref)
		}
		if !r.mayPush(cred, branch) {
			return fmt.Errorf("permission denied for %s", u.Ref)
		}
	}
	return nil
}

// parseUpdates reads the commands that open a receive-pack request.
func parseUpdates(body []byte) (updates []RefUpdate) {
	for len(body) >= 4 {
		size, err := strconv.ParseUint(string(body[:4]), 16, 16)
		if err != nil || size < 4 || int(size) > len(body) {
			break
		}
		command, _, _ := bytes.Cut(body[4:size], []byte{0})
		if f := strings.Split(strings.TrimSuffix(string(command), "\n"), " "); len(f) == 3 {
			updates = append(updates, RefUpdate{Old: f[0], New: f[1], Ref: f[2]})
		}
		body = body[size:]
	}
	return updates
}
