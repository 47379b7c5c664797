package gitea_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/forgetest"
	"github.com/superagent/superagent/deliver/forgetest/giteatest"
	delivergitea "github.com/superagent/superagent/deliver/gitea"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge/timeline"
	"github.com/superagent/superagent/source/gitea"
	"github.com/superagent/superagent/source/sourcetest"
)

const patience = 3 * time.Minute

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// world is a private repository on the one Gitea, in which tern and mira.k may write.
type world struct {
	*testing.T
	server              *giteatest.Server
	repo                string
	tern, mira, drifter forgetest.Account
	client              *gitea.Client
	forge               *delivergitea.Forge
	channel             *delivergitea.Channel
}

// All of source/gitea and deliver/gitea is tested here, so that Gitea starts once.
func TestGitea(t *testing.T) {
	server := giteatest.Start(t)
	tern, mira, drifter := server.User(t, "tern"), server.User(t, "mira.k"), server.User(t, "drifter77")
	for name, run := range map[string]func(*world){
		"Conformance": conformance, "Mistakes": mistakes, "Webhook": webhook, "Backlog": backlog, "Access": access, "Uploads": uploads,
		"Replies": replies, "Conflicts": conflicts, "Actions": actions, "Fork": fork, "Rules": rules,
	} {
		repo := "acme.org/" + strings.ToLower(name)
		server.Repo(t, repo, true, "tern", "mira.k")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := must(gitea.NewClient(gitea.ClientConfig{URL: server.URL + "/", Token: tern.Token}))(t)
			run(&world{
				T: t, server: server, repo: repo, tern: tern.In(repo), mira: mira.In(repo), drifter: drifter.In(repo),
				client: client, forge: delivergitea.NewForge(client), channel: delivergitea.NewChannel(client),
			})
		})
	}
}

// conformance goes by the name that a repository has when GitHub has its namesake.
func conformance(w *world) {
	name := "gitea:" + w.repo
	forgetest.Run(w.T, forgetest.Harness{
		Repository: name, Agent: w.tern, Asker: w.mira, Channel: w.channel, Forge: w.forge,
		NewSource: func() source.Source { return w.source(name, 200*time.Millisecond) },
	})
}

func (w *world) source(name string, interval time.Duration) *gitea.Source {
	return must(gitea.NewSource(w.client, timeline.Config{Repositories: []string{name}, PollInterval: interval}))(w)
}

// watch runs a Source until the test ends, and waits for its first poll.
func (w *world) watch(s *gitea.Source) *sourcetest.Sink {
	sink, ended := &sourcetest.Sink{}, make(chan error)
	go func() { ended <- s.Run(w.Context(), "", sink) }()
	w.Cleanup(func() { must(0, <-ended)(w) })
	w.wait(sink, func() bool { return len(sink.Parts()) > 0 })
	return sink
}

func (w *world) wait(sink *sourcetest.Sink, done func() bool) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	must(0, sink.Wait(ctx, done))(w)
}

// saying waits for the Trigger whose body holds text.
func (w *world) saying(sink *sourcetest.Sink, text string) source.Trigger {
	w.Helper()
	says := func(t source.Trigger) bool { return strings.Contains(t.Body(), text) }
	w.wait(sink, func() bool { return slices.ContainsFunc(sink.Triggers(), says) })
	all := sink.Triggers()
	return all[slices.IndexFunc(all, says)]
}

func (w *world) await(what string, ok func() bool) {
	w.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (w *world) clone() *forgetest.Clone {
	return forgetest.NewClone(w, must(w.forge.Remote(w.Context(), w.repo))(w))
}

// open opens a pull request that adds heat.txt.
func (w *world) open(clone *forgetest.Clone) (deliver.Proposal, deliver.Pull) {
	base, branch, _ := clone.Propose("heat.txt")
	p := deliver.Proposal{Repository: w.repo, Branch: branch, Base: base, Title: "Heat it", Body: "It was cold.", Key: "k"}
	return p, must(w.forge.Open(w.Context(), p))(w)
}

func (w *world) thread(number int) source.Thread {
	return source.Thread{Source: gitea.Name, ID: fmt.Sprint(w.repo, "#", number), Repository: w.repo}
}
