package githubtest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// SetTeam replaces the members of one of an organization's teams.
func (u *User) SetTeam(slug string, members ...*User) {
	defer u.s.write()()
	if u.teams == nil {
		u.teams = map[string][]*User{}
	}
	u.teams[slug] = members
}

// Archive makes the repository an archived one in lists.
func (r *Repo) Archive() {
	defer r.s.write()()
	r.archived = true
}

func listTeamMembers(c *call) reply {
	login, slug, _ := strings.Cut(c.name, "/teams/")
	org := c.s.userNamed(login)
	mayRead := slices.Contains(c.scopes, "read:org") || c.grants["members"] >= Read
	if org == nil || org.teams[slug] == nil || !mayRead {
		return notFound()
	}
	return ok(page(c, org.teams[slug], (*User).json))
}

// given returns the repositories that the caller has been given access to, by name.
func (c *call) given() []*Repo {
	repos := filter(c.s.repos, func(r *Repo) bool { return r.access[c.user] > None && c.reaches(r) })
	slices.SortFunc(repos, func(a, b *Repo) int { return cmp.Compare(a.fullName(), b.fullName()) })
	return repos
}

func listOwnRepos(c *call) reply {
	switch {
	case c.user == nil:
		return unauthenticated()
	case c.app != nil:
		return failure(http.StatusForbidden, c.notAccessible())
	}
	return ok(page(c, c.given(), (*Repo).json))
}

func listInstallationRepos(c *call) reply {
	if c.app == nil {
		return failure(http.StatusForbidden, "You must authenticate with an installation access token.")
	}
	repos := c.given()
	return ok(object{"total_count": len(repos), "repository_selection": "selected", "repositories": page(c, repos, (*Repo).json)})
}

// getAccountInstallation answers for accounts of one Kind.
func getAccountInstallation(kind Kind) handler {
	return func(c *call) reply {
		c.repo = find(c.signer.repos, func(r *Repo) bool { return r.owner.kind == kind && strings.EqualFold(r.owner.login, c.name) })
		if c.repo == nil {
			return notFound()
		}
		return getInstallation(c)
	}
}

// listed returns a repository's issues or pull requests, the last updated first if
// the connection asks for an order.
func (r *Repo) listed(pulls bool) func(arguments) []*Issue {
	return func(a arguments) []*Issue {
		issues := filter(r.issues, func(i *Issue) bool { return i.visible() && (i.pull != nil) == pulls })
		if a["orderBy"] != nil {
			slices.SortStableFunc(issues, func(x, y *Issue) int { return y.updated.Compare(x.updated) })
		}
		return issues
	}
}
