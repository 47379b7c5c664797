package forgetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/superagent/superagent/source/forge"
)

// Person does in the repository what a person would, without the adapter. A
// method that can't fails the test.
type Person interface {
	Login(t testing.TB) string
	// OpenIssue returns the issue's number, and Comment the comment's id.
	OpenIssue(t testing.TB, title, body string) int
	Comment(t testing.TB, number int, body string) int64
	EditIssue(t testing.TB, number int, body string)
	EditComment(t testing.TB, id int64, body string)
	Label(t testing.TB, number int, name string)
	Assign(t testing.TB, number int, login string)
	// Review submits one that only comments, with a comment on one line.
	Review(t testing.TB, pull int, summary, path string, line int, text string)
	// SetStatus reports a check as "pending", "success" or "failure".
	SetStatus(t testing.TB, commit, name, state string)
	Merge(t testing.TB, pull int)
}

// Account is a [Person] on the REST API of GitHub or of Gitea, which hardly differ.
type Account struct {
	// API is the root, such as https://api.github.com or https://HOST/api/v1.
	API, Token string
	// Repository is "owner/name".
	Repository string
	Gitea      bool
}

// JSON is a request's body.
type JSON map[string]any

// Try makes a request to a path under the API's root, and decodes the answer into
// out unless that is nil. A refusal is a *forge.StatusError.
func (a Account) Try(ctx context.Context, method, path string, body JSON, out any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, a.API+path, &payload)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+a.Token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	switch {
	case resp.StatusCode >= http.StatusMultipleChoices:
		return &forge.StatusError{Service: "The forge", Status: resp.StatusCode, Message: string(answer)}
	case err != nil || out == nil:
		return err
	}
	return json.Unmarshal(answer, out)
}

// Do is Try for a path under the repository's, and fails the test with any error.
func (a Account) Do(t testing.TB, method, path string, body JSON, out any) {
	t.Helper()
	if err := a.Try(t.Context(), method, "/repos/"+a.Repository+path, body, out); err != nil {
		t.Fatalf("%s %s: %v", method, path, err)
	}
}

// Login implements [Person].
func (a Account) Login(t testing.TB) string {
	t.Helper()
	var user struct{ Login string }
	if err := a.Try(t.Context(), http.MethodGet, "/user", nil, &user); err != nil {
		t.Fatalf("identify the token's account: %v", err)
	}
	return user.Login
}

// OpenIssue implements [Person].
func (a Account) OpenIssue(t testing.TB, title, body string) int {
	t.Helper()
	var issue struct{ Number int }
	a.Do(t, http.MethodPost, "/issues", JSON{"title": title, "body": body}, &issue)
	return issue.Number
}

// Comment implements [Person].
func (a Account) Comment(t testing.TB, number int, body string) int64 {
	t.Helper()
	var comment struct{ ID int64 }
	a.Do(t, http.MethodPost, fmt.Sprintf("/issues/%d/comments", number), JSON{"body": body}, &comment)
	return comment.ID
}

// EditIssue implements [Person].
func (a Account) EditIssue(t testing.TB, number int, body string) {
	t.Helper()
	a.Do(t, http.MethodPatch, fmt.Sprint("/issues/", number), JSON{"body": body}, nil)
}

// EditComment implements [Person].
func (a Account) EditComment(t testing.TB, id int64, body string) {
	t.Helper()
	a.Do(t, http.MethodPatch, fmt.Sprint("/issues/comments/", id), JSON{"body": body}, nil)
}

// Label implements [Person]. It makes the label if the repository lacks it.
func (a Account) Label(t testing.TB, number int, name string) {
	t.Helper()
	path, body := fmt.Sprintf("/issues/%d/labels", number), JSON{"labels": []string{name}}
	var labels []struct{ Name string }
	a.Do(t, http.MethodPost, path, body, &labels)
	if len(labels) == 0 { // GitHub makes it by itself
		a.Do(t, http.MethodPost, "/labels", JSON{"name": name, "color": "ededed"}, nil)
		a.Do(t, http.MethodPost, path, body, nil)
	}
}

// Assign implements [Person].
func (a Account) Assign(t testing.TB, number int, login string) {
	t.Helper()
	a.Do(t, http.MethodPatch, fmt.Sprint("/issues/", number), JSON{"assignees": []string{login}}, nil)
}

// Review implements [Person].
func (a Account) Review(t testing.TB, pull int, summary, path string, line int, text string) {
	t.Helper()
	place := "line"
	if a.Gitea {
		place = "new_position"
	}
	comments := []JSON{{"path": path, place: line, "body": text}}
	a.Do(t, http.MethodPost, fmt.Sprintf("/pulls/%d/reviews", pull), JSON{"event": "COMMENT", "body": summary, "comments": comments}, nil)
}

// SetStatus implements [Person].
func (a Account) SetStatus(t testing.TB, commit, name, state string) {
	t.Helper()
	a.Do(t, http.MethodPost, "/statuses/"+commit, JSON{"context": name, "state": state, "description": name + " says " + state}, nil)
}

// Merge implements [Person]. It waits while the forge is finding out whether it can.
func (a Account) Merge(t testing.TB, pull int) {
	t.Helper()
	method, body := http.MethodPut, JSON{"merge_method": "merge"}
	if a.Gitea {
		method, body = http.MethodPost, JSON{"Do": "merge"}
	}
	await(t, "the merge", func() error {
		err := a.Try(t.Context(), method, fmt.Sprintf("/repos/%s/pulls/%d/merge", a.Repository, pull), body, nil)
		if err != nil && forge.Status(err) != http.StatusMethodNotAllowed {
			t.Fatal(err)
		}
		return err
	})
}

// In returns the same account for another repository.
func (a Account) In(repository string) Account {
	a.Repository = repository
	return a
}
