package githubtest

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

func getViewer(c *call) reply {
	switch {
	case c.user == nil:
		return unauthenticated()
	case c.app != nil:
		return failure(http.StatusForbidden, c.notAccessible())
	}
	return ok(c.user.profileJSON())
}

func getUser(c *call) reply {
	if u := cmp.Or(c.s.userNamed(c.name), c.s.userWithID(c.id)); !u.gone() {
		return ok(u.profileJSON())
	}
	return notFound()
}

func getRepo(c *call) reply {
	body := with(c.repo.json(), object{"network_count": 0, "subscribers_count": 0})
	if c.user != nil {
		role := c.repo.permission(c.user.fullAccess()) // the account's, whatever the token may do
		body["permissions"] = object{
			"pull": role >= Read, "triage": role >= Triage, "push": role >= Write, "maintain": role >= Maintain, "admin": role >= Admin,
		}
	}
	if parent := c.repo.parent; parent != nil {
		body["parent"], body["source"] = parent.json(), parent.json()
	}
	return ok(body)
}

func getPermission(c *call) reply {
	if !c.may(Write) {
		return failure(http.StatusForbidden, "Must have push access to view collaborator permission.")
	}
	u := c.s.userNamed(c.name)
	if u == nil {
		return notFound()
	}
	p := c.repo.permission(u.fullAccess())
	role := [...]string{"none", "read", "triage", "write", "maintain", "admin"}[p]
	base := [...]string{"none", "read", "read", "write", "write", "admin"}[p]
	return ok(object{"permission": base, "role_name": role, "user": with(u.json(), object{"role_name": role})})
}

func listBranches(c *call) reply {
	r := c.repo
	names := filter(slices.Sorted(maps.Keys(r.branches)), func(name string) bool {
		return c.matches("protected", strconv.FormatBool(r.ruled(name)))
	})
	return ok(page(c, names, func(name string) object {
		return object{"name": name, "protected": r.ruled(name), "commit": r.commitRef(r.branches[name])}
	}))
}

func getBranch(c *call) reply {
	r := c.repo
	if r.branches[c.name] == "" {
		return failure(http.StatusNotFound, "Branch not found")
	}
	commit, err := r.resolve(r.branches[c.name])
	if err != nil {
		return refuse(err)
	}
	self, required := r.apiURL("/branches/%s", c.name), r.protections[c.name].RequiredChecks
	return ok(object{
		"name": c.name, "commit": r.commitJSON(commit), "protected": r.ruled(c.name), "protection_url": self + "/protection",
		"_links": object{"self": self, "html": r.htmlURL() + "/tree/" + c.name},
		"protection": object{"enabled": r.protected(c.name), "required_status_checks": object{
			"contexts": append([]string{}, required...),
			"checks":   each(required, func(name string) object { return object{"context": name, "app_id": nil} }),
		}},
	})
}

func getContents(c *call) reply {
	r, name, ref := c.repo, strings.Trim(c.name, "/"), cmp.Or(c.query.Get("ref"), c.repo.defaultBranch)
	commit, err := r.resolve(ref)
	if err != nil {
		return failure(http.StatusNotFound, "No commit found for the ref "+ref)
	}
	entry := func(kind, name, sha string, size int) object {
		self := r.apiURL("/contents/%s", name)
		return object{
			"type": kind, "name": path.Base(name), "path": name, "sha": sha, "size": size, "url": self,
			"git_url": nil, "html_url": nil, "download_url": nil, "_links": object{"self": self, "git": nil, "html": nil},
		}
	}
	spec := commit.SHA + ":" + name
	if listing, err := r.git("ls-tree", "-z", "--long", spec); err == nil {
		return ok(each(records(listing), func(record string) object {
			about, base, _ := strings.Cut(record, "\t")
			f := strings.Fields(about)
			size, _ := strconv.Atoi(f[3]) // a folder shows "-"
			kind := map[string]string{"blob": "file", "tree": "dir", "commit": "submodule"}[f[1]]
			return entry(kind, path.Join(name, base), f[2], size)
		}))
	}
	content, contentErr := r.File(commit.SHA, name)
	sha, shaErr := r.git("rev-parse", spec)
	if contentErr != nil || shaErr != nil {
		return notFound()
	}
	return ok(with(entry("file", name, strings.TrimSpace(sha), len(content)), object{
		"encoding": "base64", "content": base64.StdEncoding.EncodeToString([]byte(content)),
	}))
}
