package schedule

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// MaxFailures is how many failed runs in a row pause a Schedule.
const MaxFailures = 3

// SettingPrefix and a Schedule's name make the key of the store.Setting
// that holds its [Record] as JSON.
const SettingPrefix = "schedule "

// Record is what the engine keeps of a Schedule.
type Record struct {
	Schedule
	// Due is its next slot.
	Due time.Time `json:"next"`
	// Last is when its last run began, and Ticket is that run.
	Last   time.Time `json:"last,omitzero"`
	Ticket string    `json:"ticket,omitempty"`
	// Failures counts the runs in a row that failed before that one.
	Failures int `json:"failures,omitempty"`
}

// Failed reports whether a run's ticket has failed, and left people nothing to review.
func Failed(t ticket.Ticket) bool {
	return t.Live() && t.Status == ticket.Failed && t.Work.Link() == ""
}

// PausedBy reports whether the last run's ticket is one failure too many. The
// Schedule goes on once that ticket does, or is stopped.
func (r Record) PausedBy(last ticket.Ticket) bool { return r.Failures+1 >= MaxFailures && Failed(last) }

// Status is a Schedule as the operator sees it.
type Status struct {
	Record
	// Stage and End are those of the last run's ticket.
	Stage  ticket.Stage `json:"stage,omitempty"`
	End    ticket.End   `json:"end,omitempty"`
	Paused bool         `json:"paused,omitempty"`
}

// Read returns the Schedules of the engine that last ran on a Store, by name.
func Read(ctx context.Context, records store.Reader) ([]Status, error) {
	state, err := records.State(ctx)
	if err != nil {
		return nil, err
	}
	all := []Status{}
	for _, setting := range state.Settings {
		if !strings.HasPrefix(setting.Key, SettingPrefix) {
			continue
		}
		var s Status
		if err := json.Unmarshal([]byte(setting.Value), &s.Record); err != nil {
			return nil, fmt.Errorf("read the %s: %w", setting.Key, err)
		}
		if err := s.readTicket(ctx, records); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b Status) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

func (s *Status) readTicket(ctx context.Context, records store.Reader) error {
	if s.Ticket == "" {
		return nil
	}
	found, err := records.Tickets(ctx, store.TicketQuery{ID: s.Ticket})
	for _, t := range found {
		s.Stage = t.Stage()
		s.End = t.End
		s.Paused = s.PausedBy(t.Ticket)
	}
	return err
}
