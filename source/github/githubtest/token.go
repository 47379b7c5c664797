package githubtest

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Grants are the repository permissions of a fine-grained token or an App, by
// their names in the API: actions, checks, contents, issues, pull_requests,
// statuses and workflows. Each is [Read] or [Write]. Metadata is always granted.
type Grants map[string]Permission

// credential is what a token stands for. It is a classic token unless it has grants.
type credential struct {
	user    *User
	expires time.Time // zero for never

	scopes     []string
	authorized []*User // the organizations whose single sign-on a classic token has passed

	grants  Grants
	app     *App     // set on installation tokens
	account *User    // whose repositories it reaches
	repos   []string // the names that it is narrowed to
}

// Token is a personal access token. Changes to it apply to its next request.
type Token struct {
	s     *Server
	value string
}

// String is the secret, for the API and as git's password.
func (t *Token) String() string { return t.value }

func randomText(n int) string { return (rand.Text() + rand.Text() + rand.Text())[:n] }

// ClassicToken makes a token with scopes. It needs "repo" to see a private
// repository, that or "public_repo" to write, and "workflow" to push a change
// to .github/workflows.
func (u *User) ClassicToken(scopes ...string) *Token {
	defer u.s.write()()
	t := &Token{s: u.s, value: "ghp_" + randomText(36)}
	u.s.tokens[t.value] = credential{user: u, scopes: slices.Clone(scopes)}
	return t
}

// FineGrainedToken makes a token for the repositories of one owner: those given,
// or else all. Elsewhere it can only read what is public. As on GitHub, the owner
// is the user or an organization that has them as a member, and Checks can't be
// granted.
func (u *User) FineGrainedToken(owner *User, grants Grants, repos ...*Repo) (*Token, error) {
	t := &Token{s: u.s, value: "github_pat_" + randomText(22) + "_" + randomText(59)}
	unlock := u.s.write()
	if owner != u && !slices.Contains(owner.members, u) {
		defer unlock()
		return nil, fmt.Errorf("githubtest: %s is no member of %s, so it can't own their token", u.login, owner.login)
	}
	names := each(repos, func(r *Repo) string { return r.name })
	u.s.tokens[t.value] = credential{user: u, grants: Grants{}, account: owner, repos: names}
	unlock()
	return t, t.Grant(grants)
}

// Grant changes some of a fine-grained token's permissions. [None] removes one.
func (t *Token) Grant(grants Grants) error {
	defer t.s.write()()
	c := t.s.tokens[t.value]
	if c.grants == nil {
		return fmt.Errorf("githubtest: only a fine-grained token has permissions")
	}
	if grants["checks"] != None {
		return fmt.Errorf("githubtest: a fine-grained token can't be given Checks")
	}
	c.grants = c.grants.with(grants)
	t.s.tokens[t.value] = c
	return nil
}

// Authorize lets a classic token through an organization's single sign-on.
func (t *Token) Authorize(organization *User) {
	defer t.s.write()()
	if c, ok := t.s.tokens[t.value]; ok {
		c.authorized = append(slices.Clip(c.authorized), organization)
		t.s.tokens[t.value] = c
	}
}

// AddMembers makes users members of an organization. That gives them no access
// to its repositories: see [Repo.Grant].
func (u *User) AddMembers(users ...*User) {
	defer u.s.write()()
	u.members = append(u.members, users...)
}

// RequireSSO makes an organization refuse its members' classic tokens, until
// [Token.Authorize].
func (u *User) RequireSSO() {
	defer u.s.write()()
	u.sso = true
}

// Owner is the account that the repository belongs to.
func (r *Repo) Owner() *User { return r.owner }

func (g Grants) with(changes Grants) Grants {
	merged := Grants{}
	maps.Copy(merged, g)
	maps.Copy(merged, changes)
	return merged
}

func (g Grants) json() object {
	o := object{"metadata": "read"}
	for name, level := range g {
		if level != None {
			o[name] = levelName(level)
		}
	}
	return o
}

func levelName(p Permission) string {
	if p >= Write {
		return "write"
	}
	return "read"
}

// reaches reports whether the token carries its account's access to r.
func (c credential) reaches(r *Repo) bool {
	if c.grants == nil {
		return slices.Contains(c.scopes, "repo") || !r.private && slices.Contains(c.scopes, "public_repo")
	}
	return c.account == r.owner && (len(c.repos) == 0 || slices.Contains(c.repos, r.name))
}

// allows reports whether the token itself may use a part of r, whatever its
// account may do there.
func (c credential) allows(r *Repo, part string, level Permission) bool {
	switch {
	case level == Read && !r.private:
		return true
	case !c.reaches(r):
		return false
	case c.grants == nil:
		return part != "workflows" || slices.Contains(c.scopes, "workflow")
	}
	return part == "metadata" || c.grants[part] >= level
}

func (c credential) notAccessible() string {
	if c.app != nil {
		return "Resource not accessible by integration"
	}
	return notAccessible
}

const ssoRequired = "Resource protected by organization SAML enforcement. You must grant your Personal Access token access to this organization."

// ssoLink returns where the token is to be authorized before it may use r, or "".
func (c credential) ssoLink(r *Repo) string {
	org := r.owner
	if !org.sso || c.grants != nil || !slices.Contains(org.members, c.user) || slices.Contains(c.authorized, org) {
		return ""
	}
	return fmt.Sprintf("%s/orgs/%s/sso?authorization_request=A%d", r.s.url, org.login, c.user.id)
}

// parts returns the permissions of which any one opens the call's endpoint.
func (c *call) parts(pattern string) []string {
	_, path, _ := strings.Cut(pattern, "{repo}/")
	section, _, _ := strings.Cut(path, "/")
	switch {
	case section == "branches", section == "contents", strings.HasSuffix(path, "/merge"):
		return []string{"contents"}
	case strings.Contains(path, "check-runs"):
		return []string{"checks"}
	case section == "commits":
		return []string{"statuses"}
	case section == "actions":
		return []string{"actions"}
	case section == "pulls", c.pull != nil:
		return []string{"pull_requests"}
	case strings.HasPrefix(path, "issues/comments"):
		return []string{"issues", "pull_requests"}
	case section == "issues":
		return []string{"issues"}
	}
	return []string{"metadata"}
}

// admit holds a call on a repository to its token. It returns the zero reply if
// the call may go on.
func (c *call) admit(pattern string) reply {
	if link := c.ssoLink(c.repo); link != "" {
		c.x.ResponseHeader.Set("X-GitHub-SSO", "required; url="+link)
		return failure(http.StatusForbidden, ssoRequired)
	}
	level := Write
	if c.x.Method == http.MethodGet {
		level = Read
	}
	parts := c.parts(pattern)
	if c.grants != nil {
		accepted := each(parts, func(part string) string { return part + "=" + levelName(level) })
		c.x.ResponseHeader.Set("X-Accepted-GitHub-Permissions", strings.Join(accepted, "; "))
	}
	switch {
	case slices.ContainsFunc(parts, func(part string) bool { return c.allows(c.repo, part, level) }):
		return reply{}
	case c.grants == nil:
		return notFound()
	}
	return failure(http.StatusForbidden, c.notAccessible())
}
