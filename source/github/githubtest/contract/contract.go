// Package contract checks what a client and githubtest said to each other
// against GitHub's published OpenAPI description and GraphQL schema, so that
// the two can't agree on a mistake.
//
// The descriptions are not bundled. The script .ci/github-specs fetches them
// into a folder, which the environment variable SUPERAGENT_GITHUB_SPECS names
// by its absolute path.
package contract

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/superagent/superagent/source/github/githubtest"
)

// EnvVar names the folder that holds api.github.com.json and schema.graphql.
const EnvVar = "SUPERAGENT_GITHUB_SPECS"

// Specs are GitHub's API descriptions. They are safe for concurrent use.
type Specs struct {
	rest    func() (*description, error)
	graphQL func() (*ast.Schema, error)
}

// Open returns the descriptions in dir. Each is parsed when it is first needed.
func Open(dir string) (*Specs, error) {
	rest, restErr := os.ReadFile(filepath.Join(dir, "api.github.com.json"))
	graphQL, graphQLErr := os.ReadFile(filepath.Join(dir, "schema.graphql"))
	if err := errors.Join(restErr, graphQLErr); err != nil {
		return nil, fmt.Errorf("contract: %w (run .ci/github-specs %s)", err, dir)
	}
	return &Specs{
		rest:    sync.OnceValues(func() (*description, error) { return parseDescription(rest) }),
		graphQL: sync.OnceValues(func() (*ast.Schema, error) { return parseSchema(graphQL) }),
	}, nil
}

var fromEnv = sync.OnceValues(func() (*Specs, error) { return Open(os.Getenv(EnvVar)) })

// Require returns the descriptions that EnvVar names, and skips the test if it is unset.
func Require(t testing.TB) *Specs {
	t.Helper()
	if os.Getenv(EnvVar) == "" {
		t.Skipf("%s is not set; see .ci/github-specs", EnvVar)
	}
	specs, err := fromEnv()
	if err != nil {
		t.Fatal(err)
	}
	return specs
}

// Watch checks all of the server's exchanges when the test ends. If EnvVar is
// unset it does nothing and the test runs on, so it suits a shared fixture.
func Watch(t testing.TB, server *githubtest.Server) {
	t.Helper()
	if os.Getenv(EnvVar) == "" {
		return
	}
	specs := Require(t)
	t.Cleanup(func() {
		if err := specs.Check(server.Requests()...); err != nil {
			t.Error(err)
		}
	})
}

// Check returns every way in which the exchanges depart from the descriptions.
// It is stricter than GitHub: it also refuses an undocumented query parameter,
// request field or success status. It passes over git, log downloads, the
// redirects of a renamed repository and the responses of injected faults.
func (s *Specs) Check(exchanges ...githubtest.Exchange) error {
	var problems []error
	for _, x := range exchanges {
		var err error
		switch x.Protocol {
		case githubtest.REST:
			if x.Status != http.StatusMovedPermanently && x.Status != http.StatusTemporaryRedirect {
				err = s.checkREST(x)
			}
		case githubtest.GraphQL:
			err = s.checkGraphQL(x)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("contract: %s %s (%d): %w", x.Method, x.URL, x.Status, err))
		}
	}
	return errors.Join(problems...)
}
