package panel

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// livePause is the least time between two notices to one page.
const livePause = 400 * time.Millisecond

// events tells a page, as server-sent events, when to read itself again. The
// notices carry no records. Only the named ticket's transcript causes one.
func (p *Panel) events(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	events, watched, changed := p.engine.Events(ctx), r.FormValue("ticket"), make(chan struct{}, 1)
	changed <- struct{}{} // for whatever happened since the page was made
	watcher.Go(func() {
		defer cancel()
		for e := range events {
			if e.Entry == nil || e.Entry.Ticket == watched {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
		}
	})
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	for control := http.NewResponseController(w); ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		_ = control.SetWriteDeadline(time.Time{}) // an embedding server's timeout is not meant for a stream
		if _, err := io.WriteString(w, "data: changed\n\n"); err != nil || control.Flush() != nil {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(livePause):
		}
	}
}
