package run

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

const (
	// Of the attachments of a request or of one follow-up, maxFetched are fetched and
	// maxNamed are named.
	maxFetched, maxNamed = 10, 30
	downloadTimeout      = time.Minute
)

// attachments are those that a ticket's worker may have, each once.
type attachments struct {
	files []attach.File
	// threads holds where each was posted, by its Link.
	threads map[string]source.Thread
}

// attachmentsOf finds the attachments in the text that was authorised: the request,
// its Thread as that read then, and the words of those who may steer the ticket.
func (e *Engine) attachmentsOf(ctx context.Context, t *life.State) attachments {
	found := attachments{threads: map[string]source.Thread{}}
	threads := map[source.ThreadKey]source.Thread{}
	for _, s := range t.Ticket().Subscriptions {
		if _, ok := e.sources[s.Thread.Source].(attach.Source); ok {
			threads[s.Thread.Key()] = s.Thread
		}
	}
	if len(threads) == 0 {
		return found
	}
	err := e.guard(func() error {
		m := t.Request().Mandate
		found.add(e, m.Thread, m.Request, 0)
		inputs, err := e.cfg.Store.Inputs(ctx, store.InputQuery{Ticket: t.ID(), Page: store.Page{Oldest: true}})
		for _, in := range inputs {
			switch {
			case in.Kind == ticket.History:
				found.add(e, threads[in.Thread], in.Text, 0)
			case in.Wakes && in.Actor.Kind != source.Bot:
				found.add(e, threads[in.Thread], in.Text, in.Seq)
			}
		}
		return err
	})
	if err != nil {
		e.cfg.Logger.Warn("not all of a ticket's attachments were found", "ticket", t.ID(), "error", e.Describe(err))
	}
	return found
}

func (a *attachments) add(e *Engine, thread source.Thread, text string, input int64) {
	finder, ok := e.sources[thread.Source].(attach.Source)
	if !ok {
		return
	}
	count := len(attach.Of(a.files, input))
	for _, f := range finder.Attachments(thread, text) {
		if _, known := a.threads[f.Link]; known || f.Link == "" || count == maxNamed {
			continue
		}
		f = attach.File{Name: f.Name, Link: f.Link, Input: input}
		if count >= maxFetched {
			f.Unread = fmt.Sprintf("only the first %d are fetched", maxFetched)
		}
		a.files = append(a.files, f)
		a.threads[f.Link] = thread
		count++
	}
}

// addAttachments gives each of inputs its attachments, and returns all of the ticket's.
func (r *turn) addAttachments(ctx context.Context, inputs []ticket.Input) []attach.File {
	t, err := r.ticket()
	if err != nil {
		return nil
	}
	files := r.e.attachmentsOf(ctx, t).files
	for i, in := range inputs {
		if own := attach.Of(files, in.Seq); len(own) > 0 {
			inputs[i].Attachments = own
		}
	}
	return files
}

// download returns one of the ticket's attachments in base64. Any failure is a
// Refusal, since the work goes on without it.
func (e *Engine) download(ctx context.Context, t *life.State, link string) (string, error) {
	found := e.attachmentsOf(ctx, t)
	if !slices.ContainsFunc(found.files, func(f attach.File) bool { return f.Link == link && f.Unread == "" }) {
		return "", ticket.Refuse("it is not among the ticket's attachments")
	}
	thread := found.threads[link]
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	var data attach.Buffer
	err := e.guard(func() error { return e.sources[thread.Source].(attach.Source).Download(ctx, thread, link, &data) })
	switch {
	case errors.Is(err, attach.ErrTooLarge):
		return "", ticket.Refusal(attach.ErrTooLarge.Error())
	case err != nil:
		return "", ticket.Refusal(e.Describe(err))
	case !usable(data):
		return "", ticket.Refuse("it is of a kind that isn't read (%s); text, images, PDF, zip and gzip are", http.DetectContentType(data))
	}
	content := e.cfg.Secrets.Redact(string(data))
	if strings.HasPrefix(http.DetectContentType(data), "text/") || utf8.Valid(data) {
		if err := e.willRead(ctx, t, thread, source.Post{Text: bothEnds(content, life.MaxHistory)}); err != nil {
			return "", ticket.Refusal(e.Describe(err))
		}
	}
	return base64.StdEncoding.EncodeToString([]byte(content)), nil
}

// bothEnds returns at most limit bytes of text, from its start and its end.
func bothEnds(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+"\n"+text[len(text)-limit/2+1:], "")
}

// usable reports whether a file's content is of a kind that a worker can open.
func usable(data []byte) bool {
	kind := http.DetectContentType(data)
	switch {
	case strings.HasPrefix(kind, "text/"), strings.HasPrefix(kind, "image/"):
		return true
	case kind == "application/pdf", kind == "application/zip", kind == "application/x-gzip":
		return true
	}
	return utf8.Valid(data) && !bytes.ContainsRune(data, 0) // a terminal's log has control characters
}
