package gitea_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver/forgetest"
	"github.com/superagent/superagent/deliver/forgetest/giteatest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/gitea"
)

func mistakes(w *world) {
	serve := func(h http.HandlerFunc) string {
		s := httptest.NewServer(h)
		w.Cleanup(s.Close)
		return s.URL
	}
	page := serve(func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, "<html>Sign in</html>") })
	elsewhere := serve(func(http.ResponseWriter, *http.Request) { w.Error("a redirect was followed to another server") })
	moved := serve(http.RedirectHandler(elsewhere, http.StatusMovedPermanently).ServeHTTP)
	w.server.Do(w, http.MethodPut, "/repos/"+w.repo+"/collaborators/drifter77", forgetest.JSON{"permission": "read"}, nil)
	scoped := func(scopes ...string) string { return w.server.Token(w, "tern", scopes...).Token }
	for _, c := range []struct{ url, token, repo, want string }{
		{},
		{url: w.server.URL + "/api/v1"},
		{url: w.server.URL + "/explore", want: "there is no Gitea at"},
		{url: page, want: "there is no Gitea at"},
		{url: moved, want: "where the token is not taken"},
		{token: "0123456789abcdef", want: "Set a valid Gitea token"},
		{token: scoped("write:repository", "write:issue"), want: "required=[read:user]"},
		{token: scoped("write:repository", "read:issue", "read:user"), want: "required=[write:issue]"},
		{token: scoped("read:repository", "write:issue", "read:user"), want: "Make a token with the scopes " + gitea.Scopes},
		{token: w.drifter.Token, want: "can't push"},
		{repo: w.repo + "x", want: "Check the name"},
	} {
		client := must(gitea.NewClient(gitea.ClientConfig{URL: cmp.Or(c.url, w.server.URL), Token: cmp.Or(c.token, w.tern.Token)}))(w)
		_, err := client.Self(w.Context())
		if _, lookup := client.Resolve(w.Context(), "mira.k"); source.IsPermanent(lookup) {
			w.Errorf("%+v is blamed on a login: %v", c, lookup)
		}
		if err == nil {
			err = client.Try(w.Context(), must(forge.ParseRepo(cmp.Or(c.repo, w.repo)))(w))
		}
		if (err == nil) != (c.want == "") || err != nil && (!source.IsPermanent(err) || !strings.Contains(source.Explain(err), c.want)) {
			w.Errorf("%+v: %v", c, err)
		}
	}
	if _, err := w.client.Resolve(w.Context(), "nobody-here"); !source.IsPermanent(err) {
		w.Errorf("an unknown login gave %v", err)
	}
}

func webhook(w *world) {
	s := w.source(w.repo, time.Hour)
	receiver := httptest.NewServer(must(s.Webhook("the secret"))(w))
	w.Cleanup(receiver.Close)
	sink := w.watch(s)
	w.server.Do(w, http.MethodPost, "/repos/"+w.repo+"/hooks", forgetest.JSON{
		"type": "gitea", "active": true, "events": []string{"push", "issues", "issue_comment", "pull_request"},
		"config": forgetest.JSON{"url": receiver.URL, "content_type": "json", "secret": "the secret"},
	}, nil)
	number := w.mira.OpenIssue(w, "Cold", "@tern heat it")
	opened := w.saying(sink, "heat it")
	w.mira.Comment(w, number, "/superagent and shut the door")
	if comment := w.saying(sink, "shut the door"); !opened.Addressed || !comment.Addressed || len(sink.Triggers()) != 2 {
		w.Errorf("the deliveries brought %+v", sink.Triggers())
	}
	resp := must(http.Post(receiver.URL, "application/json", strings.NewReader("{}")))(w) //nolint:bodyclose // on the next line
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusUnauthorized {
		w.Errorf("an unsigned delivery got %d", resp.StatusCode)
	}
}

// backlog has more issues, and more comments on one, than a page holds.
func backlog(w *world) {
	const n = giteatest.PageSize + 2
	since := time.Now().Add(-time.Minute)
	for i := range n {
		w.mira.OpenIssue(w, fmt.Sprint("Issue ", i), "")
		w.mira.Comment(w, 1, fmt.Sprint("Comment ", i))
	}
	w.mira.Label(w, 2, "superagent")
	w.mira.Do(w, http.MethodDelete, "/issues/2/labels", nil, nil)
	if triggers := must(w.source(w.repo, time.Hour).Past(w.Context(), since))(w); len(triggers) != 2*n {
		w.Errorf("%d Triggers for %d issues, as many comments, and a label that was taken back", len(triggers), n)
	}
}

func access(w *world) {
	var team struct{ ID int64 }
	w.server.User(w, "reader")
	w.server.Do(w, http.MethodPost, "/orgs/acme.org/teams", forgetest.JSON{"name": "readers", "permission": "read", "units": []string{"repo.code", "repo.pulls"}}, &team)
	w.server.Do(w, http.MethodPut, fmt.Sprintf("/teams/%d/members/reader", team.ID), nil, nil)
	w.server.Do(w, http.MethodPut, fmt.Sprintf("/teams/%d/repos/%s", team.ID, w.repo), nil, nil)
	w.server.Do(w, http.MethodPut, "/repos/"+w.repo+"/collaborators/drifter77", forgetest.JSON{"permission": "read"}, nil)
	s := w.source(w.repo, time.Hour)
	check := func(want map[string]bool) {
		for login, may := range want {
			who := source.Actor{ID: must(s.Resolve(w.Context(), login))(w), Login: login}
			if got := must(s.MayWrite(w.Context(), w.repo, who))(w); got != may {
				w.Errorf("MayWrite(%s) = %v", login, got)
			}
		}
	}
	check(map[string]bool{"mira.k": true, "drifter77": false, "reader": true}) // the limit that the docs state
	w.server.Do(w, http.MethodPut, "/repos/"+w.repo+"/collaborators/tern", forgetest.JSON{"permission": "admin"}, nil)
	check(map[string]bool{"mira.k": true, "drifter77": false, "reader": false})
}

// upload attaches a file to an issue or a comment, and returns its UUID.
func (w *world) upload(post, content string) string {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(io.WriteString(must(form.CreateFormFile("attachment", "shot.png"))(w), content))(w)
	must(0, form.Close())(w)
	req := must(http.NewRequestWithContext(w.Context(), http.MethodPost, w.mira.API+"/repos/"+w.repo+"/issues/"+post+"/assets", &body))(w)
	req.Header.Set("Authorization", "Bearer "+w.mira.Token)
	req.Header.Set("Content-Type", form.FormDataContentType())
	resp := must(http.DefaultClient.Do(req))(w) //nolint:bodyclose // on the next line
	defer resp.Body.Close()
	var file struct{ UUID string }
	must(0, json.NewDecoder(resp.Body).Decode(&file))(w)
	return file.UUID
}

func uploads(w *world) {
	here, other := w.mira.OpenIssue(w, "Here", ""), w.mira.OpenIssue(w, "Other", "")
	comment := w.mira.Comment(w, here, "Wait.")
	w.upload(fmt.Sprint(here), "first")
	second := w.upload(fmt.Sprint("comments/", comment), "second")
	foreign := w.upload(fmt.Sprint(other), "foreign")
	w.upload(fmt.Sprint("comments/", comment), "not referred to")
	w.mira.EditComment(w, comment, fmt.Sprintf(`<img width="9" alt="b" src="attachments/%s"> ![c](/attachments/%s)`, second, foreign))

	s, thread := w.source(w.repo, time.Hour), w.thread(here)
	var got []string
	for _, file := range s.Attachments(thread, source.Render(must(s.History(w.Context(), thread, source.Window{}))(w), 10_000)) {
		var content strings.Builder
		if err := s.Download(w.Context(), thread, file.Link, &content); source.IsPermanent(err) {
			content.WriteString("refused")
		}
		got = append(got, content.String())
	}
	if !slices.Equal(got, []string{"first", "second", "refused", "not referred to"}) {
		w.Errorf("the attachments read %q", got)
	}

	base, branch, _ := w.clone().Propose("notes/heat.txt")
	site := w.server.URL + "/" + w.repo
	if linked := must(s.Open(w.Context(), thread, site+"/src/branch/"+branch+"/notes/heat.txt#L2"))(w); linked.Text != "one\ntwo\nthree\n" {
		w.Errorf("the file reads %q", linked.Text)
	}
	for _, link := range []string{site + "/src/branch/" + base + "/notes/heat.txt", site + "/settings", site + "/../backlog/issues/1", "acme.org/backlog#1"} {
		if _, err := s.Open(w.Context(), thread, link); !source.IsPermanent(err) {
			w.Errorf("%s gave %v", link, err)
		}
	}
	if _, err := s.Open(w.Context(), source.Thread{Repository: "acme/on-github"}, "#1"); !errors.Is(err, source.ErrUnknownLink) {
		w.Errorf("another forge's number gave %v", err)
	}
}
