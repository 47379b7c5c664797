package github_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/github"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	client "github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/github/githubtest/contract"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ExampleChannel() {
	server := must(githubtest.New(githubtest.Config{}))
	defer server.Close()
	issue := must(server.CreateRepo(githubtest.RepoConfig{Name: "acme/kiln"})).OpenIssue(server.User("mira-k"), "Crash", "")

	c := must(client.NewClient(client.ClientConfig{APIURL: server.URL(), Token: server.User("tern").Token()}))
	channel := must(github.NewChannel(github.ChannelConfig{Client: c}))
	must(channel.Send(context.Background(), deliver.Message{
		Key: "k1", Kind: deliver.Result, Thread: source.Thread{ID: "acme/kiln#1"}, Text: "This fixes #7. <img src=x>", Link: "https://github.com/acme/kiln/pull/2",
	}))
	fmt.Println(issue.Comments()[0].Body())
	// Output:
	// An automated agent wrote this.
	//
	// This fixes issue #7. &lt;img src=x>
	//
	// https://github.com/acme/kiln/pull/2
	//
	// <!-- superagent:k1 -->
}

type world struct {
	*testing.T
	*githubtest.Server
	tern, mira *githubtest.User
	repo       *githubtest.Repo
	issue      *githubtest.Issue
	channel    *github.Channel
	forge      *github.MergingForge
}

// newWorld has every exchange checked against GitHub's published descriptions.
func newWorld(t *testing.T, cfg githubtest.RepoConfig) *world {
	t.Parallel()
	s := must(githubtest.New(githubtest.Config{Dir: t.TempDir()}))
	t.Cleanup(func() { s.Close() })
	contract.Watch(t, s)
	w := &world{T: t, Server: s, tern: s.User("tern"), mira: s.User("mira-k")}
	cfg.Name, cfg.Writers = "acme/kiln", []*githubtest.User{w.tern, w.mira, s.User("merger")}
	w.repo = must(s.CreateRepo(cfg))
	w.issue = w.repo.OpenIssue(w.mira, "Crash", "")
	connect := func(login string) *client.Client {
		return must(client.NewClient(client.ClientConfig{APIURL: s.URL(), Token: s.User(login).Token(), LimitWait: time.Millisecond}))
	}
	c := connect("tern")
	w.channel = must(github.NewChannel(github.ChannelConfig{Client: c}))
	w.forge = must(github.NewMergingForge(github.ForgeConfig{Client: c}, connect("merger")))
	return w
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func message() deliver.Message {
	return deliver.Message{Key: "k1", Kind: deliver.Result, Thread: source.Thread{ID: "acme/kiln#1"}, Text: "Done.", Disclosure: "A bot.", Created: time.Now()}
}

func TestCase15_StoredThenFailed(t *testing.T) {
	for name, fault := range map[string]githubtest.Fault{"500": {After: true}, "dropped": {After: true, Drop: true}} {
		t.Run(name, func(t *testing.T) {
			w, m := newWorld(t, githubtest.RepoConfig{}), message()
			for range 99 {
				w.issue.Comment(w.mira, "Done.\n\n"+forge.Marker(m.Key))
			}
			w.issue.Comment(w.tern, "`"+forge.Marker(m.Key)+"`\n\n"+forge.Marker("k2"))
			if _, found, err := w.channel.Find(t.Context(), m); found || err != nil {
				t.Fatalf("Find before sending = %v, %v", found, err)
			}
			w.Inject(fault.On(http.MethodPost, "/repos/*/*/issues/*/comments", 1))
			_, err := w.channel.Send(t.Context(), m)
			if _, known := source.FaultOf(err); err == nil || known {
				t.Fatalf("Send = %v, want an unclear error", err)
			}
			receipt, found, err := w.channel.Find(t.Context(), m)
			own := w.issue.CommentsBy(w.tern)
			if err != nil || !found || len(own) != 2 || receipt != (deliver.Receipt{Ref: fmt.Sprint("comment:", own[1].ID()), URL: own[1].URL()}) {
				t.Errorf("Find = %+v, %v, %v with %d comments", receipt, found, err, len(own))
			}
		})
	}
}

func TestCase17_LimitsAndRefusals(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	for i, fault := range []githubtest.Fault{githubtest.SecondaryLimit(403, 0), githubtest.SecondaryLimit(429, 0), githubtest.SecondaryLimit(403, time.Second)} {
		injected := w.Inject(fault.On(http.MethodPost, "", 1))
		if _, err := w.channel.Send(t.Context(), message()); err != nil || injected.Hits() != 1 || len(w.issue.Comments()) != i+1 {
			t.Fatalf("limit %d: %v, %d comments", i, err, len(w.issue.Comments()))
		}
	}
	refused := func(fix string) {
		t.Helper()
		before := len(w.Requests())
		if _, err := w.channel.Send(t.Context(), message()); !source.IsPermanent(err) || !strings.Contains(source.Explain(err), fix) || len(w.Requests()) != before+1 {
			t.Errorf("Send = %v after %d requests, want %q", err, len(w.Requests())-before, fix)
		}
	}
	w.Inject(githubtest.Forbidden().On("", "", 1))
	refused("permissions")
	w.issue.Lock(w.mira)
	refused("Unlock")
	w.issue.Delete(w.mira)
	refused("deleted")
}

func TestLongTextAndAttachmentFit(t *testing.T) {
	w, m := newWorld(t, githubtest.RepoConfig{}), message()
	m.Text, m.Link = strings.Repeat("<", 40_000), "https://x.example/pull/2"
	m.Attachment = &deliver.Attachment{Name: "<b>@all.patch", Text: "````\n@all\n" + strings.Repeat("+界\n", 40_000)}
	must(w.channel.Send(t.Context(), m))
	body := w.issue.Comments()[0].Body()
	for _, want := range []string{"A bot.\n\n&lt;", m.Link + "\n\n<details><summary>_b__all.patch</summary>\n\n`````diff\n````\n@all\n+界", "\n`````\n\n</details>\n\n_Cut here"} {
		if !strings.Contains(body, want) {
			t.Errorf("the body lacks %q", want)
		}
	}
	if forge.MarkedKey(body) != m.Key || utf8.RuneCountInString(body) < 60_000 {
		t.Errorf("marker %q in %d characters", forge.MarkedKey(body), utf8.RuneCountInString(body))
	}
}

func TestFindingsAndReactions(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	p := w.open()
	pull := w.repo.Pull(p.Thread.Pull)
	review := pull.Review(w.mira, githubtest.Commented, "Hm", githubtest.Inline{Path: "a.go", Body: "one"}, githubtest.Inline{Path: "a.go", Body: "two"})
	one, comment := review.Comments()[0], pull.Comment(w.mira, "go")
	m := message()
	m.Kind, m.Thread, m.ReplyTo = deliver.Finding, p.Thread, fmt.Sprint("inline:", one.ID())
	sent := must(w.channel.Send(t.Context(), m))
	if got, found, err := w.channel.Find(t.Context(), m); err != nil || !found || got != sent || !strings.HasPrefix(one.Thread().Comments()[1].Body(), "A bot.\n\nDone.") {
		t.Errorf("Find = %+v, %v, %v; sent %+v", got, found, err, sent)
	}
	for range 2 {
		w.ok(w.forge.Resolve(t.Context(), p, []string{m.ReplyTo, "inline:999999", "nonsense"}))
	}
	if threads := pull.Threads(); !threads[0].Resolved() || threads[1].Resolved() {
		t.Error("the wrong threads are resolved")
	}
	for ref, post := range map[string]*githubtest.Post{
		"issue:2": &pull.Post, m.ReplyTo: &one.Post, fmt.Sprint("comment:", comment.ID()): &comment.Post, fmt.Sprint("review:", review.ID()): &review.Post,
	} {
		for _, kind := range []deliver.Kind{deliver.Seen, deliver.Seen, deliver.Done} {
			w.ok(w.channel.React(t.Context(), deliver.Message{Kind: kind, Thread: p.Thread, ReplyTo: ref}))
		}
		if r := post.Reactions(); len(r) != 2 || r[0].Content != "eyes" || r[1].Content != "rocket" {
			t.Errorf("%s has %+v", ref, r)
		}
	}
}
