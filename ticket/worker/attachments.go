package worker

import (
	"context"
	"slices"

	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/picture"
)

// showRequestImages shows the request's images as the ticket's conversation begins.
// A successor's begins in the transcript of the ticket before it.
func (s *session) showRequestImages(ctx context.Context) error {
	if s.task.Turn > 1 && len(s.items) > 0 {
		return nil
	}
	shown := func(e ticket.Entry) bool {
		return slices.ContainsFunc(s.items, func(it item) bool { return it.Content == e.Text })
	}
	return s.record(ctx, slices.DeleteFunc(s.imageEntries(attach.Of(s.task.Attachments, 0)), shown)...)
}

// imageEntries shows the model the images among files, or says why it can't.
func (s *session) imageEntries(files []attach.File) (entries []ticket.Entry) {
	for _, p := range picture.Among(s.ws, files, s.cfg.Model.TakesImages()) {
		entry := note(p.Caption)
		if p.Image != nil {
			name, err := s.album.save(*p.Image)
			if err != nil { // the model is then told to read the file
				s.log.Warn("an attached image was not kept", "error", err)
			}
			entry.State = state{Image: name}.encode()
		}
		entries = append(entries, entry)
	}
	return entries
}
