package forgetest_test

import (
	"cmp"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver/forgetest"
	delivergitea "github.com/superagent/superagent/deliver/gitea"
	delivergithub "github.com/superagent/superagent/deliver/github"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge/timeline"
	"github.com/superagent/superagent/source/gitea"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
)

var live = flag.Bool("live", false, "run TestLive, against the server that the environment names")

const liveNeeds = `"make live" writes issues, branches and pull requests to a real server. It needs:

  LIVE_REPOSITORY   a scratch repository, as owner/name, that has a commit
  LIVE_TOKEN        a token with write access to it, as the agent would have

and it takes:

  LIVE_GITEA_URL    the front page of a Gitea or Forgejo; without it, github.com is used
  LIVE_ASKER_TOKEN  the token of a second account with write access, for the cases that need two`

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func gitHubHarness(t *testing.T, agent forgetest.Account, asker forgetest.Person, interval time.Duration) forgetest.Harness {
	client := must(github.NewClient(github.ClientConfig{APIURL: agent.API, Token: agent.Token, Unpaced: agent.API != github.DefaultAPIURL}))(t)
	return forgetest.Harness{
		Repository: agent.Repository, Agent: agent, Asker: asker,
		Channel: must(delivergithub.NewChannel(delivergithub.ChannelConfig{Client: client}))(t),
		Forge:   must(delivergithub.NewForge(delivergithub.ForgeConfig{Client: client}))(t),
		NewSource: func() source.Source {
			return must(github.NewSource(github.Config{Client: client, Repositories: []string{agent.Repository}, PollInterval: interval}))(t)
		},
	}
}

// backstage is a person on githubtest, which has no routes for what the agent never does.
type backstage struct {
	forgetest.Account
	hub  *githubtest.Server
	repo *githubtest.Repo
	user *githubtest.User
}

func (b backstage) Label(_ testing.TB, number int, name string) {
	b.repo.Issue(number).Label(b.user, name)
}

func (b backstage) Assign(_ testing.TB, number int, login string) {
	b.repo.Issue(number).Assign(b.user, b.hub.User(login))
}

func (b backstage) SetStatus(t testing.TB, commit, name, state string) {
	must(0, b.repo.SetStatus(commit, githubtest.Status{Context: name, State: state}))(t)
}

// submit submits the pull request's newest review.
func (b backstage) submit(pull int) {
	reviews := b.repo.Pull(pull).Reviews()
	reviews[len(reviews)-1].Submit(githubtest.Commented)
}

// The same suite runs against the real Gitea in deliver/gitea.
func TestGitHub(t *testing.T) {
	hub := must(githubtest.New(githubtest.Config{RateLimit: -1}))(t)
	t.Cleanup(func() { _ = hub.Close() })
	tern, mira := hub.User("tern"), hub.User("mira-k")
	repo := must(hub.CreateRepo(githubtest.RepoConfig{Name: "acme/kiln", Writers: []*githubtest.User{tern, mira}}))(t)
	agent := forgetest.Account{API: hub.URL(), Token: tern.Token(), Repository: repo.Name()}
	asker := backstage{forgetest.Account{API: hub.URL(), Token: mira.Token(), Repository: repo.Name()}, hub, repo, mira}
	h := gitHubHarness(t, agent, asker, 20*time.Millisecond)
	h.NextSecond = func() { hub.Advance(2 * time.Second) }
	forgetest.Run(t, h)
	t.Run("Facts", func(t *testing.T) { gitHubFacts(t, h, agent) })
}

func TestLive(t *testing.T) {
	if !*live {
		t.Skip(`"make live" runs this`)
	}
	agent := forgetest.Account{API: github.DefaultAPIURL, Token: os.Getenv("LIVE_TOKEN"), Repository: os.Getenv("LIVE_REPOSITORY")}
	if agent.Token == "" || agent.Repository == "" {
		t.Fatal(liveNeeds)
	}
	site := strings.TrimRight(os.Getenv("LIVE_GITEA_URL"), "/")
	if site != "" {
		agent.API, agent.Gitea = site+"/api/v1", true
	}
	asker := agent
	asker.Token = cmp.Or(os.Getenv("LIVE_ASKER_TOKEN"), agent.Token)
	if !agent.Gitea {
		h := gitHubHarness(t, agent, asker, 2*time.Second)
		h.NextSecond = func() { time.Sleep(2 * time.Second) }
		forgetest.Run(t, h)
		t.Run("Facts", func(t *testing.T) { gitHubFacts(t, h, agent) })
		return
	}
	client := must(gitea.NewClient(gitea.ClientConfig{URL: site, Token: agent.Token}))(t)
	// That Forgejo has Gitea's API is the one thing assumed of it, and all of the suite checks that.
	forgetest.Run(t, forgetest.Harness{
		Repository: agent.Repository, Agent: agent, Asker: asker, Channel: delivergitea.NewChannel(client), Forge: delivergitea.NewForge(client),
		NewSource: func() source.Source {
			return must(gitea.NewSource(client, timeline.Config{Repositories: []string{agent.Repository}, PollInterval: 500 * time.Millisecond}))(t)
		},
	})
}
