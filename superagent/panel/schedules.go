package panel

import (
	"context"
	"net/url"

	"github.com/superagent/superagent/superagent/schedule"
)

// Schedules returns each schedule with its last and next run.
func (r *Reader) Schedules(ctx context.Context) ([]schedule.Status, error) {
	return schedule.Read(ctx, r.store)
}

// Schedules is [Reader.Schedules].
func (c *Client) Schedules(ctx context.Context) ([]schedule.Status, error) {
	return get[[]schedule.Status](ctx, c, "schedules", url.Values{}, Cursor{})
}
