package superagent_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/superagent/superagent/source/github/githubtest"
)

func TestPullIsAnnouncedAsADraftWithoutGraphQL(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.hub.Inject(githubtest.Fault{Path: "/graphql", Status: http.StatusNotImplemented})
	if _, pull := w.announced(); !pull.Draft() || !strings.Contains(w.timeline(), "stays a draft") {
		t.Errorf("draft %v after:\n%s", pull.Draft(), w.timeline())
	}
}
