package github

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/superagent/integration"
)

// ask puts init's questions: which repository, and who may ask there.
func ask(ctx context.Context, in integration.Interview) error {
	if err := checkAPIFlag(in); err != nil {
		return fmt.Errorf("check the flags: %w", err)
	}
	wanted := true
	apiURL := cmp.Or(in.Flag("api-url"), defaultAPI)
	q := integration.Question{Text: "Which GitHub repository, as OWNER/NAME?", Flag: "repo", Suggestion: localRepository(ctx, apiURL)}
	q.Take = func(answer string) error {
		if strings.EqualFold(answer, "none") {
			wanted = false
			return nil
		}
		var names []string
		for _, text := range items(answer) {
			name, err := parseRepository(text, apiURL)
			if err != nil {
				return source.Permanent(err, "For Enterprise Server, pass --api-url https://HOST/api/v3.")
			}
			names = append(names, name)
		}
		in.Set("api_url", in.Flag("api-url"))
		in.Set(agentToken.Key, agentToken.Variable)
		in.SetList("repositories", names)
		return nil
	}
	if err := in.Ask(ctx, q); err != nil || !wanted {
		return err
	}
	return askLogin(ctx, in)
}

// checkAPIFlag tries the flag in a section of its own, so that a mistake in it
// is not blamed on an answer.
func checkAPIFlag(in integration.Interview) error {
	in.Set("api_url", in.Flag("api-url"))
	in.Set("repositories", "owner/name")
	_, _, err := in.Load()
	in.Set("api_url", "")
	in.Set("repositories", "")
	return err
}

func items(answer string) []string { return strings.Fields(strings.ReplaceAll(answer, ",", " ")) }

// localRepository returns the one that the working directory is a clone of, if
// it is on the API's server.
func localRepository(ctx context.Context, apiURL string) string {
	out, err := exec.CommandContext(ctx, "git", "ls-remote", "--get-url").Output()
	remote := strings.TrimSpace(string(out))
	if err != nil || !strings.Contains(remote, ":") { // a path
		return ""
	}
	if u, err := url.Parse(remote); err == nil && u.Host != "" {
		remote = u.Hostname() + u.Path // without any password
	}
	name, err := parseRepository(remote, apiURL)
	if err != nil || !repositoryName.MatchString(name) {
		return ""
	}
	return name
}

func askLogin(ctx context.Context, in integration.Interview) error {
	q := integration.Question{Text: "Who may ask for work? Give your own GitHub login.", Flag: "allow"}
	hub, self, err := tryToken(ctx, in)
	if err != nil {
		in.Note("Logins can't be looked up: %s", source.Explain(err))
		hub = nil
	} else if self.Kind == source.Person && in.Flag(q.Flag) == "" {
		q.Suggestion = self.Login
		in.Note("%s is a token of %s, so the agent will write as %[2]s.", agentToken.Variable, self.Login)
	}
	q.Take = func(answer string) error {
		logins := items(strings.ReplaceAll(answer, "@", ""))
		if len(logins) == 0 {
			return fmt.Errorf("%q is not a login", answer)
		}
		in.Allow(logins)
		if _, _, err := in.Load(); err != nil || hub == nil { // before anything odd is sent to GitHub
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, integration.LookupTime)
		defer cancel()
		for _, login := range logins {
			if _, err := hub.Resolve(ctx, login); github.Gone(err) {
				return fmt.Errorf("GitHub has no account %s", login)
			}
		}
		return nil
	}
	return in.Ask(ctx, q)
}

// tryToken signs in. It returns nothing at all if the environment has no token.
func tryToken(ctx context.Context, in integration.Interview) (*github.Source, source.Actor, error) {
	section, env, err := in.Load()
	if err != nil || env.Getenv(agentToken.Variable) == "" {
		return nil, source.Actor{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, integration.LookupTime)
	defer cancel()
	return section.(*Section).signIn(ctx, env)
}
