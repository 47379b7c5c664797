package main

import (
	"context"
	"fmt"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/compose"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/forge/timeline"
)

const agent = "tern"

// adapter is the Board's timeline.Reader and its deliver.Channel.
type adapter struct{ board *Board }

func newSource(board *Board, interval time.Duration) (*timeline.Source, error) {
	return timeline.New(timeline.Config{Name: "board", Reader: adapter{board}, Repositories: []string{"acme/kiln"}, PollInterval: interval})
}

func actor(login string) source.Actor {
	return source.Actor{ID: login, Login: login, Kind: source.Person, Own: login == agent}
}

func (adapter) Self(context.Context) (source.Actor, error) { return actor(agent), nil }

func issue(c Card) timeline.Issue {
	return timeline.Issue{Number: c.Number, Title: c.Title, Post: timeline.Post{Actor: actor(c.Author), Time: c.Created, Updated: c.Updated}}
}

func (a adapter) Issues(_ context.Context, _ forge.Repo, since time.Time) (issues []timeline.Issue, _ error) {
	for _, c := range a.board.Cards() {
		if !c.Updated.Before(since) {
			issues = append(issues, issue(c))
		}
	}
	return issues, nil
}

func (a adapter) Issue(_ context.Context, _ forge.Repo, number int) (timeline.Issue, error) {
	cards := a.board.Cards()
	if number > len(cards) {
		return timeline.Issue{}, source.Permanent(fmt.Errorf("there is no card %d", number), "")
	}
	return issue(cards[number-1]), nil
}

func (a adapter) Events(_ context.Context, _ forge.Repo, i timeline.Issue, _ time.Time) (events []timeline.Event, _ error) {
	for _, n := range a.board.Cards()[i.Number-1].Notes {
		post := timeline.Post{Ref: forge.Ref{Kind: forge.CommentRef, ID: n.ID}, Actor: actor(n.Author), Body: n.Text, Time: n.Created}
		events = append(events, timeline.Event{Kind: timeline.Comment, Post: post})
	}
	return events, nil
}

// Dialect is what the Board acts on. The host reads it from the deliver.Forge.
func (adapter) Dialect() dialect.Dialect {
	return dialect.Join(dialect.Known(), dialect.Dialect{
		CI:       []string{".board/jobs/"},
		PullRefs: []string{"refs/changes"},
		Keywords: []string{"ships"},
		Commands: []string{"deploy"},
	})
}

func (a adapter) Send(ctx context.Context, m deliver.Message) (deliver.Receipt, error) {
	repo, number, err := forge.ParseThreadID(m.Thread.ID)
	if err != nil {
		return deliver.Receipt{}, err
	}
	if _, err := a.Issue(ctx, repo, number); err != nil {
		return deliver.Receipt{}, err
	}
	body, err := compose.Comment(m, a.Dialect())
	if err != nil {
		return deliver.Receipt{}, err
	}
	ref := forge.Ref{Kind: forge.CommentRef, ID: a.board.Write(number, agent, body)}
	return deliver.Receipt{Ref: ref.String()}, nil
}
