package doctor

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/superagent/config"
)

// GitHub returns the file's GitHub Source, for look-ups. It needs no secret but
// the agent's own token or key, and makes no request.
func GitHub(ctx context.Context, file *config.File, cfg Config) (*github.Source, error) {
	f := bare(file)
	f.GitHub = file.GitHub
	f.GitHub.MergeTokenEnv, f.GitHub.Webhook = "", config.GitHubWebhook{}
	parts, err := f.Adapters(ctx, cfg.options())
	if err != nil {
		return nil, err
	}
	for _, s := range parts.Config.Sources {
		if hub, ok := s.(*github.Source); ok {
			return hub, parts.Close()
		}
	}
	return nil, errors.Join(errors.New("the configuration names no GitHub repository"), parts.Close())
}

func (x *exam) github(ctx context.Context) []Result {
	const name = "github"
	if len(x.file.GitHub.Repositories) == 0 {
		return nil
	}
	if unset := x.unset(x.file, "github.token_env") + x.unset(x.file, "github.app"); unset != "" {
		return []Result{skipped(name, unset)}
	}
	hub, self, err := x.signIn(ctx, x.file)
	if err != nil {
		return []Result{failure(name, err), skipped("repositories and logins", name)}
	}
	var checks []check
	for _, repo := range x.file.GitHub.Repositories {
		checks = append(checks, func(ctx context.Context) []Result { return repository(ctx, hub.Client(), repo) })
	}
	checks = append(checks, func(ctx context.Context) []Result { return x.logins(ctx, hub) }, func(ctx context.Context) []Result { return x.merger(ctx, self) })
	return append([]Result{outcome(name, nil, "the agent is %s", self)}, x.all(ctx, checks...)...)
}

func (x *exam) signIn(ctx context.Context, file *config.File) (hub *github.Source, self source.Actor, err error) {
	if hub, err = GitHub(ctx, file, x.Config); err == nil {
		self, err = hub.Client().Self(ctx)
	}
	if github.Status(err) == http.StatusNotFound {
		err = source.Permanent(err, "Check github.api_url. On Enterprise Server it is https://HOST/api/v3.")
	}
	return hub, self, err
}

func repository(ctx context.Context, client *github.Client, name string) (results []Result) {
	check := "repository " + name
	repo, err := github.ParseRepo(name)
	if err != nil {
		return Failures(check, err)
	}
	access, err := client.Access(ctx, repo)
	if err != nil {
		return Failures(check, err)
	}
	for _, err := range access.Missing {
		results = append(results, failure(check, err))
	}
	for _, err := range access.Limited {
		r := failure(check, err)
		results = append(results, Result{check, Warning, r.Detail, r.Fix})
	}
	if len(results) > 0 {
		return results
	}
	kind := "public"
	if access.Private {
		kind = "private"
	}
	return []Result{outcome(check, nil, "%s; the token can read and push", kind)}
}

func (x *exam) logins(ctx context.Context, hub *github.Source) []Result {
	const name = "github logins"
	lists := x.file.Policy.Sources[config.GitHubSource]
	logins := slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists.Allow, lists.Bots, lists.ReviewBots))))
	var checks []check
	for _, login := range logins {
		checks = append(checks, func(ctx context.Context) []Result {
			if _, err := hub.Resolve(ctx, login); err != nil {
				return Failures(name, err)
			}
			return nil
		})
	}
	if results := x.all(ctx, checks...); len(results) > 0 || len(logins) == 0 {
		return results
	}
	return []Result{outcome(name, nil, "found %s", source.Clip(strings.Join(logins, ", "), 200))}
}

func (x *exam) merger(ctx context.Context, agent source.Actor) []Result {
	const name = "merge account"
	variable := x.file.GitHub.MergeTokenEnv
	if variable == "" {
		return nil
	} else if x.getenv(variable) == "" {
		return []Result{skipped(name, variable)}
	}
	f := *x.file
	f.GitHub.TokenEnv, f.GitHub.App = variable, config.GitHubApp{}
	_, self, err := x.signIn(ctx, &f)
	if err == nil && self.ID == agent.ID {
		err = source.Permanent(errors.New(variable+" is a token of the agent's own account"), "Use a separate account's token, or remove github.merge_token_env.")
	}
	return []Result{outcome(name, err, "%s", self)}
}
