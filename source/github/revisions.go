package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
)

// revisionsPerQuery keeps an answer small even if every post has a long history.
const revisionsPerQuery = 16

const revisionsQuery = `query($ids: [ID!]!) {
  nodes(ids: $ids) {
    id
    ... on Comment {
      body createdAt includesCreatedEdit
      userContentEdits(first: 50) { pageInfo { hasNextPage } nodes { editedAt deletedAt diff editor { ...who } } }
    }
    ... on Issue {
      title
      timelineItems(last: 50, itemTypes: [RENAMED_TITLE_EVENT]) { pageInfo { hasPreviousPage } nodes { ...rename } }
    }
    ... on PullRequest {
      title
      timelineItems(last: 50, itemTypes: [RENAMED_TITLE_EVENT]) { pageInfo { hasPreviousPage } nodes { ...rename } }
    }
  }
}
fragment who on Actor { __typename login ... on User { databaseId } ... on Bot { databaseId } }
fragment rename on RenamedTitleEvent { createdAt previousTitle currentTitle actor { ...who } }`

type graphActor struct {
	Type       string `json:"__typename"`
	Login      string
	DatabaseID int64
}

// editLog is GraphQL's account of one post. REST never names an editor.
type editLog struct {
	ID, Title, Body     string
	CreatedAt           time.Time
	IncludesCreatedEdit bool
	UserContentEdits    struct {
		PageInfo struct{ HasNextPage bool }
		Nodes    []struct { // newest first
			EditedAt  time.Time
			DeletedAt *time.Time
			Diff      string // the whole body, despite its name
			Editor    graphActor
		}
	}
	TimelineItems struct {
		PageInfo struct{ HasPreviousPage bool }
		Nodes    []struct { // oldest first
			CreatedAt                   time.Time
			PreviousTitle, CurrentTitle string
			Actor                       graphActor
		}
	}
}

// loadRevisions fills in the posts' revisions. Those that GitHub says nothing
// about are left without, and only they are affected by an error.
func (c *Client) loadRevisions(ctx context.Context, posts []*post) error {
	for chunk := range slices.Chunk(posts, revisionsPerQuery) {
		var ids []string
		for _, p := range chunk {
			if p.node != "" {
				ids = append(ids, p.node)
			}
		}
		if ids == nil {
			return noHistory(errors.New("posts have no node_id"))
		}
		var data struct{ Nodes []editLog }
		err := Classify("read the edit history", c.GraphQL(ctx, revisionsQuery, Variables{"ids": ids}, &data))
		lagging := len(data.Nodes) > 0 && Gone(err)
		if slices.ContainsFunc(data.Nodes, func(log editLog) bool { return log.ID != "" }) {
			c.hasHistory.Store(true)
		} else if !c.hasHistory.Load() && !lagging && unsupported(err) {
			return noHistory(cmp.Or(err, errors.New("GraphQL answered with no nodes")))
		}
		if _, partial := errors.AsType[*GraphQLError](err); err != nil && (!partial || !Gone(err)) {
			return err
		}
		for _, log := range data.Nodes {
			for _, p := range chunk {
				if log.ID != "" && p.node == log.ID {
					p.revisions = c.revisions(p, log)
				}
			}
		}
	}
	return nil
}

// errNoHistory means that the server, or this token, has no edit histories.
var errNoHistory = errors.New("the server shows no edit history")

func noHistory(cause error) error {
	return source.Permanent(fmt.Errorf("%w: %w", errNoHistory, cause), "")
}

// unsupported reports whether a query that brought no data, with this error or
// none, would fare no better later. GitHub's own passing failures have no type
// either, so they are told by their words.
func unsupported(err error) bool {
	if e, ok := errors.AsType[*GraphQLError](err); ok && e.Type == "" {
		text := strings.ToLower(e.Message)
		return !strings.Contains(text, "went wrong") && !strings.Contains(text, "time")
	}
	return err == nil || errors.Is(err, errNoData) || source.IsPermanent(err) && Status(err) != http.StatusUnauthorized
}

// revisions merges the edits of a post's body and title.
func (c *Client) revisions(p *post, log editLog) []revision {
	editor := func(a graphActor) source.Actor {
		if actor := c.Actor(&gh.User{ID: &a.DatabaseID, Login: &a.Login, Type: &a.Type}, ""); actor.ID != p.author.ID {
			return actor
		}
		return p.author
	}
	var bodies []revision
	for _, e := range slices.Backward(log.UserContentEdits.Nodes) {
		bodies = append(bodies, revision{wording: wording{body: e.Diff}, editor: editor(e.Editor), at: e.EditedAt, lost: e.DeletedAt != nil})
	}
	slices.SortStableFunc(bodies, func(a, b revision) int { return a.at.Compare(b.at) })
	original := revision{editor: p.author, at: log.CreatedAt, lost: true}
	switch {
	case len(bodies) == 0:
		bodies = []revision{original}
	case log.UserContentEdits.PageInfo.HasNextPage: // anyone may have made the edits that aren't listed
		bodies = append([]revision{original, {at: log.CreatedAt, lost: true}}, bodies...)
	case !log.IncludesCreatedEdit && bodies[0].at.After(log.CreatedAt):
		bodies = append([]revision{original}, bodies...)
	}
	present := &bodies[len(bodies)-1]
	present.body, present.lost = log.Body, false

	renames, all := log.TimelineItems.Nodes, bodies[:1:1]
	if all[0].title = log.Title; len(renames) > 0 {
		all[0].title = renames[0].PreviousTitle
	}
	if log.TimelineItems.PageInfo.HasPreviousPage {
		all[0].title = ""
	}
	for bodies = bodies[1:]; len(bodies)+len(renames) > 0; {
		next := all[len(all)-1]
		if len(renames) == 0 || len(bodies) > 0 && !bodies[0].at.After(renames[0].CreatedAt) {
			bodies[0].title = next.title
			next, bodies = bodies[0], bodies[1:]
		} else {
			next.title, next.editor, next.at = renames[0].CurrentTitle, editor(renames[0].Actor), renames[0].CreatedAt
			renames = renames[1:]
		}
		all = append(all, next)
	}
	// Nobody else saw, or could edit, the drafts of a pending review.
	for len(all) > 1 && all[1].at.Before(p.published) {
		all = all[1:]
	}
	return all
}
