package forge

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Clock tells the time by a forge's clock, from the Date of its responses. The
// zero value is ready, and it is safe for concurrent use.
type Clock struct{ last atomic.Pointer[dated] }

// dated is the Date of a response, and the local times between which that
// response was made.
type dated struct{ date, sent, received time.Time }

// Observe takes note of a response that has just come, to a request that left at sent.
func (c *Clock) Observe(sent time.Time, header http.Header) {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		c.last.Store(&dated{date, sent, time.Now()})
	}
}

// Now returns the time as of the latest response. It runs up to a second
// behind, and is the local time before any response.
func (c *Clock) Now() time.Time {
	if d := c.last.Load(); d != nil {
		return d.date
	}
	return time.Now().UTC().Truncate(time.Second)
}

// At returns the second in which a local moment fell. Unless the two clocks
// agree, it errs on the early side.
func (c *Clock) At(local time.Time) time.Time {
	if d := c.last.Load(); d != nil && (d.date.After(d.received) || d.date.Before(d.sent.Truncate(time.Second))) {
		local = d.date.Add(local.Sub(d.received))
	}
	return local.UTC().Truncate(time.Second)
}
