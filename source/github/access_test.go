package github_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
)

// enough is what the documentation asks of a fine-grained token.
var enough = githubtest.Grants{
	"contents": githubtest.Write, "issues": githubtest.Write, "pull_requests": githubtest.Write,
	"actions": githubtest.Read, "statuses": githubtest.Read,
}

func (w *world) privateRepo(name string) *githubtest.Repo {
	w.repo.Owner().AddMembers(w.tern)
	return must(w.CreateRepo(githubtest.RepoConfig{Name: name, Private: true, Writers: []*githubtest.User{w.tern, w.mira}}))
}

// fixes returns the fix of everything that keeps c from delivering in repo.
func (w *world) fixes(c *github.Client, repo *githubtest.Repo) (fixes []string) {
	access, err := c.Access(w.Context(), must(github.ParseRepo(repo.Name())))
	if err != nil {
		access.Missing = []error{err}
	}
	for _, err := range access.Missing {
		fault, _ := source.FaultOf(err)
		fixes = append(fixes, fault.Fix)
	}
	if len(repo.Pulls()) > 0 || repo.Issue(1) != nil {
		w.Error("trying the token changed the repository")
	}
	return fixes
}

func (w *world) wantFix(c *github.Client, repo *githubtest.Repo, parts ...string) {
	w.Helper()
	fixes := w.fixes(c, repo)
	for _, part := range parts {
		if len(fixes) != 1 || !strings.Contains(fixes[0], part) {
			w.Errorf("the fixes are %q, want one with %q", fixes, part)
		}
	}
}

func (w *world) wantNoFix(c *github.Client, repo *githubtest.Repo) {
	w.Helper()
	if diff := cmp.Diff([]string(nil), w.fixes(c, repo)); diff != "" {
		w.Error(diff)
	}
}

func TestCase35_EachMissingPermissionIsNamed(t *testing.T) {
	w := newWorld(t)
	vault := w.privateRepo("acme/vault")
	token := must(w.tern.FineGrainedToken(vault.Owner(), enough))
	c := w.client(github.ClientConfig{Token: token.String()})
	for permission, name := range map[string]string{
		"contents": "Contents: read and write", "issues": "Issues: read and write", "pull_requests": "Pull requests: read and write",
		"actions": "Actions: read", "statuses": "Commit statuses: read",
	} {
		for _, level := range []githubtest.Permission{githubtest.None, githubtest.Read} {
			if level < enough[permission] {
				must(0, token.Grant(githubtest.Grants{permission: level}))
				w.wantFix(c, vault, name)
			}
		}
		must(0, token.Grant(enough))
	}
	w.wantNoFix(c, vault)
	if limited := must(c.Access(t.Context(), github.Repo{Owner: "acme", Name: "vault"})).Limited; len(limited) != 1 || !github.ChecksHidden(limited[0]) {
		t.Errorf("the limits are %v, want that of check runs", limited)
	}

	// Anyone may read a public repository's CI.
	must(0, token.Grant(githubtest.Grants{"actions": githubtest.None, "statuses": githubtest.None}))
	w.wantNoFix(c, w.repo)
}

func TestAccessOfClassicTokens(t *testing.T) {
	w := newWorld(t)
	vault := w.privateRepo("acme/vault")
	with := func(scopes ...string) *github.Client {
		return w.client(github.ClientConfig{Token: w.tern.ClassicToken(scopes...).String()})
	}
	w.wantNoFix(with("repo"), vault)
	w.wantNoFix(with("public_repo"), w.repo)
	w.wantFix(with("public_repo"), vault, "scope repo")
	w.wantFix(with(), w.repo, "scope repo")
	vault.Grant(githubtest.Read, w.tern)
	w.wantFix(with("repo"), vault, "account write access")
	w.Inject(githubtest.Fault{Status: 409, Message: "Git Repository is empty.", Path: "/repos/acme/kiln/commits/main/*"})
	w.wantFix(with("repo"), w.repo, "first commit")
}

// A token that was issued before a permission was granted doesn't have it.
func TestAppsNewPermissionWorksAtOnce(t *testing.T) {
	w := newWorld(t)
	vault := w.privateRepo("acme/vault")
	all := maps.Clone(enough)
	all["checks"] = githubtest.Read
	app := must(w.AddApp(githubtest.AppConfig{Slug: "kiln-agent", Grants: all, TokenTTL: 1 << 62}))
	app.Install(vault)
	for permission, name := range map[string]string{"contents": "Contents: read and write", "pull_requests": "Pull requests: read and write", "checks": "Checks: read"} {
		c := w.client(github.ClientConfig{App: &github.AppConfig{ID: app.ID(), PrivateKey: app.PrivateKey(), Repositories: []string{"acme/vault"}}})
		app.Grant(githubtest.Grants{permission: githubtest.None})
		w.wantFix(c, vault, "App's settings", name)
		app.Grant(all)
		w.wantNoFix(c, vault)
	}
}

func TestCase37_TokenThatCannotReachTheRepository(t *testing.T) {
	w := newWorld(t)
	vault, diary := w.privateRepo("acme/vault"), w.privateRepo("mira-k/diary")
	blog := must(w.CreateRepo(githubtest.RepoConfig{Name: "mira-k/blog", Writers: []*githubtest.User{w.tern}}))
	own := w.client(github.ClientConfig{Token: must(w.tern.FineGrainedToken(w.tern, enough)).String()})
	w.wantFix(own, diary, "A fine-grained token can't reach", "classic token")
	w.wantFix(own, vault, "A fine-grained token can't reach", "resource owner")
	w.wantFix(own, blog, "classic token")
	if fixes := w.fixes(own, w.repo); len(fixes) == 0 || !strings.Contains(fixes[0], "resource owner") {
		t.Errorf("on an organization's public repository, the fixes are %q", fixes)
	}

	vault.Owner().RequireSSO()
	token := w.tern.ClassicToken("repo")
	w.config.Client = w.client(github.ClientConfig{Token: token.String()})
	link := w.URL() + "/orgs/acme/sso?authorization_request="
	w.wantFix(w.config.Client, vault, link)
	w.run()
	w.until("polling to give the link", func() bool {
		return w.health["Acme/Kiln"] != nil && strings.Contains(source.Explain(w.health["Acme/Kiln"]), link)
	})
	token.Authorize(vault.Owner())
	w.wantNoFix(w.config.Client, vault)
	w.until("polling to recover", func() bool { return w.health["Acme/Kiln"] == nil })
}

func TestCase36_FailedRunsAreSeenWithoutCheckRuns(t *testing.T) {
	for name, statuses := range map[string]githubtest.Permission{"with statuses": githubtest.Read, "without": githubtest.None} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			vault := w.privateRepo("other/kiln")
			vault.Owner().AddMembers(w.tern)
			token := must(w.tern.FineGrainedToken(vault.Owner(), enough))
			must(0, token.Grant(githubtest.Grants{"statuses": statuses}))
			w.config.Client = w.client(github.ClientConfig{Token: token.String()})
			w.config.Repositories = []string{"other/kiln"}
			w.config.WantCI = func() bool { return true }
			w.run()
			must(0, vault.SetCheck("main", githubtest.Check{Conclusion: "failure"}))
			w.until("the failure", func() bool { return len(w.triggers) == 1 && w.triggers[0].Kind == source.Failure })
			w.locked(func() {
				if err := w.health["other/kiln"]; (err != nil) != (statuses == githubtest.None) {
					t.Errorf("the repository's health is %v", err)
				}
			})
			if n := w.count("/check-runs"); n != 1 {
				t.Errorf("check runs were asked for %d times", n)
			}
		})
	}
}
