package cli_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/cli"
	"github.com/superagent/superagent/superagent/integration"
)

var desk = integration.Integration{
	Name: "desk",
	New:  func() integration.Section { return &deskSection{} },
	Flags: []integration.Flag{{
		Name: "desk-url", Usage: "use the help desk at `URL`",
		Set: func(s integration.Section, values []string) { s.(*deskSection).URL = values[0] },
	}},
	Init: askAboutDesk,
}

type deskSection struct {
	URL      string `yaml:"url"`
	TokenEnv string `yaml:"token_env"`
}

func (s *deskSection) Check(c integration.Checker) integration.Description {
	c.URL("url", &s.URL, "https://desk.example.com")
	c.Secret(&s.TokenEnv, integration.Secret{Key: "token_env", Variable: "DESK_TOKEN", Holds: "the desk's API token"})
	return integration.Description{HowToAsk: "write a note"}
}

func (s *deskSection) Build(env integration.Env) (integration.Adapter, error) {
	token, err := env.Secret("token_env")
	return integration.Adapter{Source: deskSource{url: s.URL, token: token}}, err
}

func (s *deskSection) Examine(ctx context.Context, env integration.Env) []integration.Finding {
	token, err := env.Secret("token_env")
	if err == nil {
		_, err = deskSource{url: s.URL, token: token}.Past(ctx, time.Now())
	}
	return []integration.Finding{{Check: "desk", Detail: "the token works", Err: err}}
}

func askAboutDesk(ctx context.Context, in integration.Interview) error {
	err := in.Ask(ctx, integration.Question{Text: "Where is the desk?", Flag: "desk-url", Take: func(answer string) error {
		in.Set("url", answer)
		return nil
	}})
	if err != nil {
		return err
	}
	return in.Ask(ctx, integration.Question{Text: "Who may ask there?", Take: func(answer string) error {
		in.Allow([]string{answer})
		return nil
	}})
}

// deskSource is cut short: it has a past, for replay, and hears of nothing new.
type deskSource struct{ url, token string }

func (deskSource) Name() string { return "desk" }

func (deskSource) Run(ctx context.Context, _ string, _ source.Sink) error {
	<-ctx.Done()
	return nil
}

func (s deskSource) Past(ctx context.Context, _ time.Time) (notes []source.Trigger, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", s.token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, source.Permanent(errors.New("the desk refused "+s.token), "Make a new token.")
	}
	err = json.NewDecoder(resp.Body).Decode(&notes)
	return notes, err
}

// A program's own service has a section of the file, as strict as the others.
func ExampleMain_integration() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "superagent.yaml")
	if err := os.WriteFile(path, []byte("desk:\n  tokn_env: DESK_TOKEN\n"), 0o600); err != nil {
		panic(err)
	}

	var complaint strings.Builder
	cli.Main(context.Background(), cli.Options{
		Integrations: []integration.Integration{desk},
		Args:         []string{"run", "--config", path},
		Stderr:       &complaint,
	})
	fmt.Print(strings.ReplaceAll(complaint.String(), dir+"/", ""))
	// Output: superagent: superagent.yaml:2: desk: "tokn_env" is an unknown key. Did you mean "token_env"?
}
