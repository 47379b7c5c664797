package panel

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/superagent/superagent/superagent/memory"
)

// Memory returns the lessons of a repository or, if that is empty, of all.
func (r *Reader) Memory(ctx context.Context, repository string) ([]memory.Lesson, error) {
	return memory.Read(ctx, r.store, repository)
}

// Memory is [Reader.Memory].
func (c *Client) Memory(ctx context.Context, repository string) ([]memory.Lesson, error) {
	return get[[]memory.Lesson](ctx, c, "memory", url.Values{"repository": {repository}}, Cursor{})
}

// Forget removes a lesson.
func (c *Client) Forget(ctx context.Context, id string) error {
	return c.do(ctx, "forget", command{ID: id})
}

func (p *Panel) routeMemory() {
	p.handle("GET", "/api/memory", api(p, func(r *http.Request, _ Cursor) ([]memory.Lesson, error) {
		return p.read.Memory(r.Context(), r.FormValue("repository"))
	}))
	p.handle("GET", "/memory", page(p, "memory", p.memory))
}

// memory returns a page of lessons, newest first.
func (p *Panel) memory(r *http.Request, _ view, c Cursor) (List[memory.Lesson], error) {
	lessons, err := p.read.Memory(r.Context(), r.FormValue("repository"))
	slices.SortStableFunc(lessons, func(a, b memory.Lesson) int { return b.Since.Compare(a.Since) })
	lessons = slices.DeleteFunc(lessons, func(l memory.Lesson) bool { return c.Before > 0 && l.Since.UnixNano() >= c.Before })
	for i := DefaultLimit; i < len(lessons); i++ {
		if last := lessons[i-1].Since; !last.Equal(lessons[i].Since) { // one merge's facts share their time, and so a page
			return List[memory.Lesson]{Items: lessons[:i], Next: last.UnixNano()}, err
		}
	}
	return List[memory.Lesson]{Items: lessons}, err
}
