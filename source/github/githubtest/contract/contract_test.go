package contract_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/github/githubtest/contract"
)

func exchange(protocol githubtest.Protocol, line, request string, status int, response string) githubtest.Exchange {
	method, target, _ := strings.Cut(line, " ")
	path, query, _ := strings.Cut(target, "?")
	header := http.Header{"Content-Type": {"application/json"}}
	return githubtest.Exchange{
		Protocol: protocol, Method: method, Path: path, URL: &url.URL{Path: path, RawQuery: query},
		RequestHeader: header, RequestBody: []byte(request), Status: status, ResponseHeader: header, ResponseBody: []byte(response),
	}
}

func rest(line, request string, status int, response string) githubtest.Exchange {
	return exchange(githubtest.REST, line, request, status, response)
}

func graphQL(document, variables, response string) githubtest.Exchange {
	request, _ := json.Marshal(map[string]any{"query": document, "variables": json.RawMessage(variables)})
	return exchange(githubtest.GraphQL, "POST /graphql", string(request), http.StatusOK, response)
}

func TestCheck(t *testing.T) {
	specs := contract.Require(t)
	const (
		reactions = "POST /repos/a/b/issues/1/reactions"
		reaction  = `{"id": 1, "node_id": "x", "user": null, "content": "eyes", "created_at": "2027-01-04T09:00:00Z"}`
		state     = `query($id: ID!) { node(id: $id) { __typename ... on Issue { state number } } }`
	)
	for name, tc := range map[string]struct {
		exchange githubtest.Exchange
		want     string
	}{
		"valid":              {rest(reactions, `{"content": "eyes"}`, 201, reaction), ""},
		"slash in a ref":     {rest("GET /repos/a/b/commits/x/y/check-runs", "", 200, `{"total_count": 0, "check_runs": []}`), ""},
		"unknown route":      {rest("GET /repos/a/b/kilns", "", 200, `[]`), "no such operation"},
		"bad enum":           {rest("GET /repos/a/b/issues?state=any", "", 200, `[]`), `"state"`},
		"unknown parameter":  {rest("GET /repos/a/b/pulls?since=2027", "", 200, `[]`), `"since" is not documented`},
		"bad request":        {rest(reactions, `{"content": "wave"}`, 201, reaction), "/content"},
		"unknown field":      {rest(reactions, `{"content": "eyes", "size": 1}`, 201, reaction), `"size" is not documented`},
		"missing field":      {rest(reactions, `{"content": "eyes"}`, 201, `{"id": 1}`), "is missing"},
		"wrong status":       {rest(reactions, `{"content": "eyes"}`, 202, reaction), "status is not supported"},
		"valid query":        {graphQL(state, `{"id": "x"}`, `{"data": {"node": {"__typename": "Issue", "state": "OPEN", "number": 1}}}`), ""},
		"unknown query name": {graphQL(`{ viewer { shoeSize } }`, `{}`, `{}`), "shoeSize"},
		"missing variable":   {graphQL(state, `{}`, `{}`), "must be defined"},
		"wrong enum":         {graphQL(state, `{"id": "x"}`, `{"data": {"node": {"state": "open"}}}`), "not a IssueState!"},
		"wrong null":         {graphQL(state, `{"id": "x"}`, `{"data": {"node": {"number": null}}}`), "not a Int!"},
		"wrong type":         {graphQL(state, `{"id": "x"}`, `{"data": {"node": {"__typename": "PageInfo"}}}`), "not a Node"},
		"refused":            {graphQL(state, `{"id": "x"}`, `{"errors": [{"message": "no"}]}`), "was refused"},
	} {
		if err := specs.Check(tc.exchange); (err == nil) != (tc.want == "") || !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: error = %v, want %q", name, err, tc.want)
		}
	}
	if err := specs.CheckDocument(`mutation { resolveReviewThread(input: {commentId: "x"}) { clientMutationId } }`); err == nil {
		t.Error("a mutation with the wrong input passed")
	}
}

func ExampleOpen() {
	_, err := contract.Open("missing")
	fmt.Println(strings.HasSuffix(err.Error(), "(run .ci/github-specs missing)"))
	// Output: true
}
