package timeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

const defaultHistory = 50

// History implements [source.Historian], reviews included. A post that may have
// been edited in or after the second of w.AsOf is Withheld. So is an opening post
// whose issue has moved since, unless its wording was seen before.
func (s *Source) History(ctx context.Context, t source.Thread, w source.Window) ([]source.Post, error) {
	repo, number, err := forge.ParseThreadID(t.ID)
	if err != nil {
		return nil, err
	}
	if _, err := s.cfg.Reader.Self(ctx); err != nil {
		return nil, err
	}
	issue, err := s.cfg.Reader.Issue(ctx, repo, number)
	if err != nil {
		return nil, err
	}
	events, err := s.cfg.Reader.Events(ctx, repo, issue, time.Time{})
	if err != nil {
		return nil, err
	}
	asOf := w.AsOf.Truncate(time.Second)
	entry := func(p Post, title string, stood bool) source.Post {
		post := source.Post{Ref: p.Ref.String(), Actor: p.Actor, Time: p.Time}
		post.Withheld = !asOf.IsZero() && !p.Time.After(asOf) && !stood
		if !post.Withheld {
			post.Text = forge.ReadPost(p.Ref.Kind, title, p.Body).Text
		}
		if p.echo() != "" {
			post.Actor.Kind = source.Agent
		}
		return post
	}
	unchanged := func(p Post) bool { return !p.edited() || p.Updated.Before(asOf) }
	var posts []source.Post
	for _, e := range events {
		if e.Kind == Comment || e.Kind == Review && e.Body != "" {
			posts = append(posts, entry(e.Post, "", unchanged(e.Post)))
		}
		for _, inline := range e.Inline {
			post := entry(inline.Post, "", unchanged(inline.Post))
			inline.Finding.Text = post.Text
			post.Text = inline.Finding.String()
			posts = append(posts, post)
		}
	}
	slices.SortStableFunc(posts, func(a, b source.Post) int { return a.Time.Compare(b.Time) })
	limit := cmp.Or(max(w.Limit, 0), defaultHistory)
	issue.Ref = issue.ref()
	opening := entry(issue.Post, issue.Title, stood(s.witness.See(t.ID, issue.Title, issue.Body, issue.Updated), asOf))
	return append([]source.Post{opening}, posts[max(len(posts)-limit+1, 0):]...), nil
}
