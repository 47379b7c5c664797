package gitea

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/forge/timeline"
)

// Name is the name of the [Source].
const Name = "gitea"

// Source polls repositories for issues, pull requests, comments and reviews. Its
// methods are safe for concurrent use.
type Source struct {
	*timeline.Source
	client *Client
	log    *slog.Logger
}

// NewSource returns a Source that reads through client. Of cfg, it sets Name,
// Reader and Clock itself. It makes no request.
func NewSource(client *Client, cfg timeline.Config) (*Source, error) {
	cfg.Name, cfg.Reader, cfg.Clock = Name, client, &client.transport.Clock
	s, err := timeline.New(cfg)
	if err != nil {
		return nil, err
	}
	return &Source{Source: s, client: client, log: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))}, nil
}

// Resolve implements [source.Directory].
func (s *Source) Resolve(ctx context.Context, login string) (string, error) {
	return s.client.Resolve(ctx, login)
}

// MayWrite reports whether someone can push to a repository. Gitea tells only its
// administrators. Any other account goes by who can be assigned, which includes
// the teams that can only read.
func (s *Source) MayWrite(ctx context.Context, repository string, who source.Actor) (bool, error) {
	repo, err := forge.ParseRepo(repository)
	if err != nil {
		return false, err
	}
	api, operation := s.client.API(ctx), "read who may write to "+repository
	assignees, _, err := api.GetAssignees(repo.Owner, repo.Name)
	if !slices.ContainsFunc(assignees, func(u *sdk.User) bool { return s.client.Actor(u).ID == who.ID }) {
		return false, Wrap(operation, err)
	}
	access, _, err := api.CollaboratorPermission(repo.Owner, repo.Name, who.Login)
	if forge.Status(err) == http.StatusForbidden {
		return true, nil
	}
	return err == nil && access.Permission != sdk.AccessModeNone && access.Permission != sdk.AccessModeRead, Wrap(operation, err)
}

// Webhook returns the handler of the deliveries that are signed with secret. Each
// has its repository polled at once.
func (s *Source) Webhook(secret string) (*forge.Webhook, error) {
	return forge.NewWebhook(forge.WebhookConfig{
		Watcher: s.Watcher(), Service: service, EventHeader: "X-Gitea-Event", Secret: secret, Parse: s.readDelivery, Logger: s.log,
	})
}

func (s *Source) readDelivery(_ string, payload []byte) (forge.Delivery, error) {
	var d struct {
		Action     string
		Repository *sdk.Repository
		Issue      *issue
		Pull       *issue `json:"pull_request"`
	}
	if err := json.Unmarshal(payload, &d); err != nil {
		return forge.Delivery{}, fmt.Errorf("the payload is not the JSON of a Gitea event: %w", err)
	}
	subject := cmp.Or(d.Issue, d.Pull)
	switch {
	case subject == nil:
		return forge.Delivery{}, nil
	case d.Repository == nil:
		return forge.Delivery{}, errors.New("the payload lacks its repository")
	}
	return forge.Delivery{Repository: d.Repository.FullName, Interpret: func(repo forge.Repo, _ time.Time) forge.Effect {
		if d.Action == "opened" {
			s.Opened(repo, s.client.issue(*subject))
		}
		return forge.Effect{Poll: true}
	}}, nil
}
