package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/superagent/integration"
)

// Examine implements [integration.Examiner].
func (s *Section) Examine(ctx context.Context, env integration.Env) []integration.Finding {
	hub, self, err := s.signIn(ctx, env)
	if err != nil {
		return []integration.Finding{{Check: Name, Err: err}, {Check: "repositories and logins", Needs: Name}}
	}
	found := integration.Finding{Check: Name, Detail: "the agent is " + self.String()}
	for _, repo := range s.Repositories {
		if strings.HasSuffix(repo, "/*") {
			continue
		}
		found.Then = append(found.Then, func(ctx context.Context) []integration.Finding { return examineRepository(ctx, hub.Client(), repo) })
	}
	found.Then = append(found.Then,
		func(ctx context.Context) []integration.Finding { return s.examineOwners(ctx, hub) },
		func(ctx context.Context) []integration.Finding { return examineTeams(ctx, env, hub) },
		func(ctx context.Context) []integration.Finding { return integration.ExamineLogins(ctx, env, Name, hub) },
		func(ctx context.Context) []integration.Finding { return s.examineMerger(ctx, env, self) },
	)
	return []integration.Finding{found}
}

// signIn returns the Source, for look-ups, and the agent's account.
func (s *Section) signIn(ctx context.Context, env integration.Env) (*github.Source, source.Actor, error) {
	hub, err := s.source(env)
	if err != nil {
		return nil, source.Actor{}, err
	}
	self, err := hub.Client().Self(ctx)
	if github.Status(err) == http.StatusNotFound {
		err = source.Permanent(err, "Check github.api_url. On Enterprise Server it is https://HOST/api/v3.")
	}
	return hub, self, err
}

func examineRepository(ctx context.Context, client *github.Client, name string) (findings []integration.Finding) {
	check := "repository " + name
	repo, err := github.ParseRepo(name)
	if err != nil {
		return []integration.Finding{{Check: check, Err: err}}
	}
	access, err := client.Access(ctx, repo)
	if err != nil {
		return []integration.Finding{{Check: check, Err: err}}
	}
	for _, err := range access.Missing {
		findings = append(findings, integration.Finding{Check: check, Err: err})
	}
	for _, err := range access.Limited {
		findings = append(findings, integration.Finding{Check: check, Err: err, Warning: true})
	}
	if len(findings) > 0 {
		return findings
	}
	kind := "public"
	if access.Private {
		kind = "private"
	}
	return []integration.Finding{{Check: check, Detail: kind + "; the token can read and push, open pull requests and see CI"}}
}

// examineOwners lists each "owner/*", and examines one repository of those in full.
func (s *Section) examineOwners(ctx context.Context, hub *github.Source) (findings []integration.Finding) {
	if err := hub.List(ctx); err != nil {
		findings = append(findings, integration.Finding{Check: "repositories", Err: err})
	}
	for _, pattern := range s.Repositories {
		owner, all := strings.CutSuffix(pattern, "*")
		names := slices.DeleteFunc(hub.Repositories(), func(name string) bool { return !strings.HasPrefix(name, owner) })
		if all && len(names) > 0 {
			findings = append(findings, integration.Finding{Check: "repositories " + pattern, Detail: fmt.Sprint("found ", len(names))})
			findings = append(findings, examineRepository(ctx, hub.Client(), names[0])...)
		}
	}
	return findings
}

func examineTeams(ctx context.Context, env integration.Env, hub *github.Source) (findings []integration.Finding) {
	for _, team := range env.Policy().Sources[Name].AllowChats {
		members, err := hub.Members(ctx, team)
		findings = append(findings, integration.Finding{Check: "team " + team, Detail: fmt.Sprint("members: ", len(members)), Err: err})
	}
	return findings
}

func (s *Section) examineMerger(ctx context.Context, env integration.Env, agent source.Actor) []integration.Finding {
	const check = "merge account"
	if s.MergeTokenEnv == "" {
		return nil
	}
	if env.Getenv(s.MergeTokenEnv) == "" {
		return []integration.Finding{{Check: check, Needs: s.MergeTokenEnv}}
	}
	client, err := s.tokenClient(env, mergeToken)
	if err != nil {
		return []integration.Finding{{Check: check, Err: err}}
	}
	self, err := client.Self(ctx)
	if err == nil && self.ID == agent.ID {
		err = source.Permanent(errors.New(s.MergeTokenEnv+" is a token of the agent's own account"), "Use a separate account's token, or remove github.merge_token_env.")
	}
	return []integration.Finding{{Check: check, Detail: self.String(), Err: err}}
}
