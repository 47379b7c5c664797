package githubtest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/source/github/githubtest"
)

type variables map[string]any

func (w *world) graphQL(document string, vars variables) string {
	var out json.RawMessage
	must(w.send(http.MethodPost, "api/graphql", variables{"query": document, "variables": vars}, &out))
	return string(out)
}

func (w *world) answers(document string, vars variables, want string) {
	w.t.Helper()
	var gotValue, wantValue any
	check(json.Unmarshal([]byte(w.graphQL(document, vars)), &gotValue))
	check(json.Unmarshal([]byte(want), &wantValue))
	equal(w.t, "response", gotValue, wantValue)
}

func (w *world) answerHas(document string, vars variables, want string) {
	w.t.Helper()
	if answer := w.graphQL(document, vars); !strings.Contains(answer, want) {
		w.t.Errorf("response = %s, want it to hold %s", answer, want)
	}
}

func TestEditHistory(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	issue := w.repo.OpenIssue(w.drifter, "Bug", "as filed")
	comment := issue.Comment(w.mira, "original")
	w.Advance(time.Minute)
	comment.Edit(w.User("tidy[bot]"), "tidied")
	const history = `query($ids: [ID!]!, $n: Int = 10) { nodes(ids: $ids) { kind: __typename ...history } }
		fragment history on Comment { editor { login } lastEditedAt userContentEdits(first: $n) { nodes { diff editor { __typename } } } }`
	w.answers(history, variables{"ids": []string{issue.NodeID(), comment.NodeID(), "gone"}}, `{"data": {"nodes": [
		{"kind": "Issue", "editor": null, "lastEditedAt": null, "userContentEdits": {"nodes": []}},
		{"kind": "IssueComment", "editor": {"login": "tidy"}, "lastEditedAt": "2027-01-04T09:01:00Z", "userContentEdits": {"nodes": [
			{"diff": "tidied", "editor": {"__typename": "Bot"}}, {"diff": "original", "editor": {"__typename": "User"}}]}},
		null]},
		"errors": [{"type": "NOT_FOUND", "path": ["nodes", 2], "message": "Could not resolve to a node with the global id of 'gone'."}]}`)
	comment.PurgeHistory()
	w.answerHas(history, variables{"ids": []string{comment.NodeID()}}, `{"diff":null,"editor":{"__typename":"User"}}`)

	issue.Label(w.mira, "bug")
	issue.Retitle(w.drifter, "Crash")
	w.answers(`{ repository(owner: "acme", name: "kiln") { issueOrPullRequest(number: 1) {
		... on PullRequest { isDraft }
		... on Issue { title number @skip(if: true) author { login } author { ... on User { url @include(if: false) } }
			timelineItems(last: 5, itemTypes: [RENAMED_TITLE_EVENT]) { nodes { ... on RenamedTitleEvent { previousTitle } } } } } } }`, nil,
		`{"data": {"repository": {"issueOrPullRequest": {"title": "Crash", "author": {"login": "drifter77"}, "timelineItems": {"nodes": [{"previousTitle": "Bug"}]}}}}}`)
}

func TestConnectionsPage(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	issue := w.repo.OpenIssue(w.mira, "Bug", "")
	for _, body := range []string{"a", "b", "c"} {
		issue.Comment(w.mira, body)
	}
	for args, want := range map[string]string{
		`first: 2`:             `[{"body":"a"},{"body":"b"}],"pageInfo":{"endCursor":"1","hasNextPage":true}`,
		`first: 2, after: "1"`: `[{"body":"c"}],"pageInfo":{"endCursor":"2","hasNextPage":false}`,
		`last: 1, before: "2"`: `[{"body":"b"}]`,
		`first: 101`:           "EXCESSIVE_PAGINATION",
		`after: "0"`:           "MISSING_PAGINATION_BOUNDARIES",
	} {
		w.answerHas(fmt.Sprintf(`{ node(id: %q) { ... on Issue { comments(%s) { nodes { body } pageInfo { endCursor hasNextPage } } } } }`, issue.NodeID(), args), nil, want)
	}
}

// TestEveryField leaves the types of the values to the contract.
func TestEveryField(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	pull := w.pull("fix")
	pull.Comment(nil, "hello").Edit(w.mira, "hi")
	pull.Assign(w.mira, w.tern)
	pull.Label(w.mira, "bug")
	finding := pull.Review(w.mira, githubtest.ChangesRequested, "no", githubtest.Inline{Path: "kiln.txt", Line: 2, Body: "why?"}).Comments()[0]
	finding.Reply(w.tern, "because").Thread().Resolve(w.mira)
	w.commit(w.tern, "fix", "one\nbetter\n")
	check(pull.Merge(w.mira))
	w.answerHas(`{ viewer { login } rateLimit { cost limit used remaining resetAt }
		repository(owner: "acme", name: "kiln") { id databaseId name nameWithOwner owner { login } url isPrivate isFork
			autoMergeAllowed mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
			pullRequest(number: 1) { ...text fullDatabaseId number title state closed closedAt locked url isDraft merged mergedAt mergedBy { login }
				headRefName headRefOid headRepository { name } isCrossRepository baseRefName baseRefOid maintainerCanModify
				additions deletions changedFiles mergeable mergeStateStatus reviewDecision autoMergeRequest { enabledAt }
				labels(first: 9) { nodes { name } } assignees(first: 9) { edges { cursor node { __typename databaseId } } }
				timelineItems(first: 9) { __typename totalCount nodes { __typename } }
				comments(first: 9) { nodes { ...text databaseId isMinimized issue { number } pullRequest { number } } }
				latestOpinionatedReviews(first: 9, writersOnly: true) { totalCount }
				reviews(first: 9, states: CHANGES_REQUESTED) { nodes { ...text state submittedAt commit { oid } authorCanPushToRepository comments { totalCount } } }
				reviewThreads(first: 9) { nodes { id path line originalLine isResolved isOutdated resolvedBy { login } comments(first: 9) { nodes {
					...text path line diffHunk state outdated commit { oid } originalCommit { oid } replyTo { id } pullRequestReview { id } } } } } } } }
		fragment text on Comment { id body author { __typename login url } authorAssociation createdAt publishedAt updatedAt includesCreatedEdit
			userContentEdits(first: 9) { nodes { id editedAt createdAt updatedAt deletedAt } } }`, nil, `"isOutdated":true,"isResolved":true`)
}

func TestMutations(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	w.commit(w.tern, "fix", "new\n")
	pull := must(w.repo.OpenPull(w.tern, githubtest.PullConfig{Title: "Fix", Head: "fix", Draft: true}))
	id := variables{"id": pull.NodeID()}
	w.answerHas(`mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } } }`, id, `"isDraft":false`)

	finding := pull.Review(w.mira, githubtest.Approved, "", githubtest.Inline{Path: "kiln.txt", Body: "nit"}).Comments()[0]
	const resolve = `mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }`
	w.answerHas(resolve, variables{"id": finding.NodeID()}, "NOT_FOUND")
	w.answerHas(resolve, variables{"id": finding.Thread().NodeID()}, `"isResolved":true`)

	enable := func(head, want string) {
		t.Helper()
		w.answerHas(`mutation($in: EnablePullRequestAutoMergeInput!) { enablePullRequestAutoMerge(input: $in) { pullRequest { reviewDecision autoMergeRequest { mergeMethod } } } }`,
			variables{"in": variables{"pullRequestId": pull.NodeID(), "expectedHeadOid": head, "mergeMethod": "SQUASH"}}, want)
	}
	enable(pull.HeadSHA(), "clean status")
	w.repo.Protect("main", githubtest.Protection{RequiredApprovals: 1, RequiredChecks: []string{"test"}})
	enable(w.repo.Head("main"), "Head branch was modified")
	enable(pull.HeadSHA(), `{"mergeMethod":"SQUASH"},"reviewDecision":"APPROVED"`)
	equal(t, "in REST", got(w.gh.PullRequests.Get(w.ctx, owner, name, 1)).AutoMerge.GetMergeMethod(), "squash")
	w.answerHas(`mutation($id: ID!) { disablePullRequestAutoMerge(input: {pullRequestId: $id}) { pullRequest { autoMergeRequest { enabledAt } } } }`, id, `"autoMergeRequest":null`)
	enable(pull.HeadSHA(), "SQUASH")
	equal(t, "waits for the check", pull.Merged(), false)
	check(w.repo.SetCheck("fix", githubtest.Check{Conclusion: "success"}))
	equal(t, "merged", pull.Merged(), true)

	w.gh = w.client(w.drifter.Token())
	w.answerHas(resolve, variables{"id": finding.Thread().NodeID()}, "FORBIDDEN")
}

func TestBadDocuments(t *testing.T) {
	w := newUncheckedWorld(t, githubtest.Config{})
	for document, want := range map[string]string{
		`{ viewer {`:                               "Expected Name",
		`{ viewer { shoeSize } }`:                  "doesn't exist on type 'User'",
		`{ viewer }`:                               "has no selections",
		`{ ...lost }`:                              "not defined",
		`{ ...a } fragment a on Query { ...a }`:    "nests deeper",
		`query($id: ID!) { node(id: $id) { id } }`: "Variable $id",
	} {
		w.answerHas(document, nil, want)
	}
}
