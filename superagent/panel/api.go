package panel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/schedule"
	"github.com/superagent/superagent/ticket"
)

func (p *Panel) routeAPI() {
	p.handle("GET", "/api/status", api(p, func(r *http.Request, _ Cursor) (superagent.Status, error) {
		return p.engine.Status(r.Context())
	}))
	p.handle("GET", "/api/tickets", api(p, func(r *http.Request, c Cursor) (List[Ticket], error) {
		return p.read.Tickets(r.Context(), ticketFilter(r, c))
	}))
	p.handle("GET", "/api/tickets/{id}", api(p, func(r *http.Request, _ Cursor) (TicketDetail, error) {
		return p.read.Ticket(r.Context(), r.PathValue("id"))
	}))
	p.handle("GET", "/api/decisions", api(p, func(r *http.Request, c Cursor) (List[store.Decision], error) {
		return p.read.Decisions(r.Context(), decisionFilter(r, c))
	}))
	p.handle("GET", "/api/messages", api(p, func(r *http.Request, c Cursor) (List[deliver.Message], error) {
		return p.read.Messages(r.Context(), messageFilter(r, c))
	}))
	p.handle("GET", "/api/explain", api(p, func(r *http.Request, c Cursor) (Explanation, error) {
		return p.read.Explain(r.Context(), r.FormValue("url"), c)
	}))
	p.handle("GET", "/api/schedules", api(p, func(r *http.Request, _ Cursor) ([]schedule.Status, error) {
		return p.read.Schedules(r.Context())
	}))
	p.handle("POST", "/api/commands/{name}", api(p, func(r *http.Request, _ Cursor) (done struct{}, _ error) {
		var c command
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&c); err != nil {
			return done, fmt.Errorf("%w: read the command as JSON: %w", ErrInvalid, err)
		}
		return done, p.perform(r.Context(), r.PathValue("name"), c)
	}))
	p.handle("GET", "/metrics", p.metrics)
}

// command is the arguments of any command.
type command struct {
	// ID is that of a ticket, a Decision or a Trigger, or a Message's key.
	ID     string     `json:"id,omitempty"`
	Source string     `json:"source,omitempty"`
	Text   string     `json:"text,omitempty"`
	Mark   store.Mark `json:"mark,omitempty"`
}

// perform runs a command, for the API and for the pages' forms.
func (p *Panel) perform(ctx context.Context, name string, c command) error {
	switch e := p.engine; name {
	case "stop":
		return e.Stop(ctx, c.ID)
	case "retry":
		return e.Retry(ctx, c.ID)
	case "answer":
		return e.Answer(ctx, c.ID, c.Text)
	case "forget":
		return e.Forget(ctx, c.ID)
	case "pause":
		return e.Pause(ctx)
	case "resume":
		return e.Resume(ctx)
	case "sync-members":
		if err := e.SyncMembers(ctx); err != nil { // its text is a Source's, and only as a Problem is it free of secrets
			return fmt.Errorf("%w: some lists could not be read; see the problems", superagent.ErrNotAllowed)
		}
		return nil
	case "mark":
		return e.Mark(ctx, c.ID, c.Mark)
	case "reevaluate":
		if c.Source == "" {
			return fmt.Errorf("%w: name the Trigger's source", ErrInvalid)
		}
		return e.Reevaluate(ctx, c.Source, c.ID)
	case "resend":
		return e.Resend(ctx, c.ID)
	case "dismiss":
		return e.Dismiss(ctx, c.ID)
	}
	return fmt.Errorf("command %q: %w", name, superagent.ErrNotFound)
}

// failure is the body of an API error.
type failure struct {
	Error string `json:"error"`
}

func api[T any](p *Panel, answer func(*http.Request, Cursor) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result T
		c, err := cursorOf(r.URL.Query())
		if err == nil {
			result, err = answer(r, c)
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			w.WriteHeader(p.statusOf(r, err))
			err = json.NewEncoder(w).Encode(failure{err.Error()})
		} else {
			err = json.NewEncoder(w).Encode(result)
		}
		if err != nil {
			p.cfg.Logger.Debug("panel: write an answer", "error", err)
		}
	}
}

// statuses are the errors that survive the way from a Panel to a Client.
var statuses = map[int]error{
	http.StatusBadRequest: ErrInvalid,
	http.StatusNotFound:   superagent.ErrNotFound,
	http.StatusConflict:   superagent.ErrNotAllowed,
}

// statusOf returns an error's HTTP status, and logs one that is not the caller's.
func (p *Panel) statusOf(r *http.Request, err error) int {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge
	}
	for status, known := range statuses {
		if errors.Is(err, known) {
			return status
		}
	}
	if r.Context().Err() == nil {
		p.cfg.Logger.Error("panel: a request failed", "route", r.Pattern, "error", err)
	}
	return http.StatusInternalServerError
}

func cursorOf(query url.Values) (c Cursor, err error) {
	if text := query.Get("before"); text != "" {
		c.Before, err = strconv.ParseInt(text, 10, 64)
	}
	if text := query.Get("limit"); text != "" && err == nil {
		c.Limit, err = strconv.Atoi(text)
	}
	if err != nil {
		return c, fmt.Errorf("%w: before and limit are whole numbers", ErrInvalid)
	}
	return c, nil
}

func ticketFilter(r *http.Request, c Cursor) TicketFilter {
	return TicketFilter{Stage: ticket.Stage(r.FormValue("stage")), Search: r.FormValue("q"), Cursor: c}
}

func decisionFilter(r *http.Request, c Cursor) DecisionFilter {
	return DecisionFilter{
		Outcome: eval.Outcome(r.FormValue("outcome")), Cursor: c,
		WouldAccept: r.FormValue("would_accept") == "true", Marked: r.FormValue("marked") == "true",
	}
}

func messageFilter(r *http.Request, c Cursor) MessageFilter {
	return MessageFilter{State: deliver.State(r.FormValue("state")), Ticket: r.FormValue("ticket"), Cursor: c}
}
