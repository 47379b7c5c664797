package githubtest_test

import (
	"net/http"
	"testing"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/github/githubtest"
)

func TestAnOrganizationsRepositoriesAndTeams(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	must(w.CreateRepo(githubtest.RepoConfig{Name: "acme/vault", Empty: true, Private: true}))
	w.repo.Owner().SetTeam("platform", w.tern)
	reader := w.client(w.tern.ClassicToken("repo", "read:org").String())
	equal(t, "repositories", pluck(got(reader.Repositories.ListByAuthenticatedUser(w.ctx, nil)), (*github.Repository).GetName), []string{"kiln"})
	equal(t, "members", pluck(got(reader.Teams.ListTeamMembersBySlug(w.ctx, "acme", "platform", nil)), (*github.User).GetLogin), []string{"tern"})
	equal(t, "without the scope", status(w.client(w.tern.ClassicToken("repo").String()).Teams.ListTeamMembersBySlug(w.ctx, "acme", "platform", nil)), http.StatusNotFound)

	app := must(w.AddApp(githubtest.AppConfig{Slug: "kiln-agent"}))
	app.Install(w.repo)
	signed := github.NewClient(&http.Client{Transport: must(ghinstallation.NewAppsTransport(http.DefaultTransport, app.ID(), app.PrivateKey()))})
	signed.BaseURL = reader.BaseURL
	equal(t, "as a user", status(signed.Apps.FindUserInstallation(w.ctx, "acme")), http.StatusNotFound)
	diary := must(w.CreateRepo(githubtest.RepoConfig{Name: "mira-k/diary", Empty: true}))
	app.Install(diary)
	equal(t, "a user's", got(signed.Apps.FindUserInstallation(w.ctx, "mira-k")).GetID(), app.InstallationID(diary))
	id := got(signed.Apps.FindOrganizationInstallation(w.ctx, "acme")).GetID()
	installed := w.client(got(signed.Apps.CreateInstallationToken(w.ctx, id, nil)).GetToken())
	equal(t, "installed", got(installed.Apps.ListRepos(w.ctx, nil)).GetTotalCount(), 1)
}
