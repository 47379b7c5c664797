package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
)

// list returns the names of an owner's repositories that the account has been given
// access to, without the archived ones.
func (s *Source) list(ctx context.Context, owner string) (names []string, _ error) {
	ctx = asFeed(WithRepo(ctx, Repo{Owner: owner, Name: "*"}))
	rest := s.client.rest
	repos, err := All(func(page gh.ListOptions) ([]*gh.Repository, *gh.Response, error) {
		if !s.client.IsApp() && s.client.login == "" {
			return rest.Repositories.ListByAuthenticatedUser(ctx, &gh.RepositoryListByAuthenticatedUserOptions{ListOptions: page})
		}
		list, resp, err := rest.Apps.ListRepos(ctx, &page)
		if err != nil {
			return nil, resp, err
		}
		return list.Repositories, resp, nil
	})
	if err != nil {
		return nil, Classify("list the repositories of "+owner, err)
	}
	for _, repo := range repos {
		if strings.EqualFold(repo.GetOwner().GetLogin(), owner) && !repo.GetArchived() {
			names = append(names, repo.GetName())
		}
	}
	if len(names) == 0 {
		return nil, source.Permanent(fmt.Errorf("the token has access to no repository of %s", owner), "Check the owner's name, and give the agent's account access.")
	}
	return names, nil
}

// Repositories returns the names of those that are watched now.
func (s *Source) Repositories() (names []string) {
	for _, repo := range s.watcher.Repositories() {
		names = append(names, repo.Repository())
	}
	return names
}

// List finds the repositories under each "owner/*", as Run does.
func (s *Source) List(ctx context.Context) (err error) {
	s.watcher.List(ctx, func(_ string, failure error) { err = errors.Join(err, failure) })
	return err
}

// Members lists the people in the team "organization/slug", and in its child teams.
// A policy names it in AllowChats.
func (s *Source) Members(ctx context.Context, team string) (members []source.Actor, _ error) {
	const fix = "Write organization/team, and let the token read the organization's members: the scope read:org, or the permission Members."
	name, err := ParseRepo(team)
	if err != nil {
		return nil, source.Permanent(fmt.Errorf("%q is not a team", team), fix)
	}
	ctx = WithRepo(ctx, Repo{Owner: name.Owner, Name: "*"})
	users, err := All(func(page gh.ListOptions) ([]*gh.User, *gh.Response, error) {
		return s.client.rest.Teams.ListTeamMembersBySlug(ctx, name.Owner, url.PathEscape(name.Name), &gh.TeamListTeamMembersOptions{ListOptions: page})
	})
	err = Classify("list the team "+team, err)
	if source.IsPermanent(err) {
		return nil, source.Permanent(err, fix)
	}
	for _, user := range users {
		members = append(members, s.client.account(user))
	}
	return members, err
}
