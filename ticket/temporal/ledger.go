package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/notice"
	"github.com/superagent/superagent/ticket/workspace"
)

// ledger is what the next daemon must know to let a lease go on.
type ledger struct {
	Job   job    `json:"job"`
	Lease string `json:"lease"`
	Node  string `json:"node"`
	Basis basis  `json:"basis"`
	// Begun is the newest call that may have taken effect.
	Begun int64 `json:"begun,omitempty"`
	// Over reports that a Report has ended the turn, and no Wait has followed.
	Over bool `json:"over,omitempty"`
}

// basis is the part of an Assignment that a running worker can't be told anew.
type basis struct {
	Ticket string `json:"ticket"`
	Turn   int    `json:"turn"`
	Branch string `json:"branch,omitempty"`
	Base   string `json:"base,omitempty"`
	Head   string `json:"head,omitempty"`
}

func basisOf(a ticket.Assignment) basis {
	b := basis{Ticket: a.Ticket, Turn: a.Turn}
	if c := a.Checkout; c != nil {
		b.Branch = c.Branch
		b.Base = c.Base
		b.Head = c.Head
	}
	return b
}

// leadsTo reports whether the lease's worker can take a as the rest of its turn.
func (g ledger) leadsTo(a ticket.Assignment) bool {
	next := g.Basis
	next.Turn++
	return g.Lease != "" && !g.Over && next == basisOf(a)
}

func (s *shelf) ledgerFile(id string) string { return filepath.Join(s.dir, "ledgers", id) }

// ledger returns the ticket's, or the zero one. To lose it costs only an interruption.
func (s *shelf) ledger(id string) ledger {
	var g ledger
	data, err := os.ReadFile(s.ledgerFile(id))
	if err != nil || json.Unmarshal(data, &g) != nil {
		return ledger{}
	}
	return g
}

// store writes the lease's ledger. mu is held.
func (l *lease) store() error {
	data, err := json.Marshal(l.ledger)
	if err != nil {
		return err
	}
	return writeMark(l.e.shelf.ledgerFile(l.Ticket), string(data))
}

// inherit takes over the lease that an earlier daemon granted.
func (r *run) inherit(g ledger) error {
	r.Run = g.Job.Run
	g.Basis = basisOf(r.assignment)
	l := r.newLease(g)
	l.doubtful = g.Begun
	l.unsent = slices.DeleteFunc(slices.Clone(r.assignment.Inputs), func(in ticket.Input) bool {
		return in.Kind == ticket.Notice && in.Text == notice.Interrupted
	})
	r.lease = l
	return l.store()
}

// disown drops the ticket's ledger, and reports that no Run has taken it over.
func (e *Executor) disown(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.runs[id] != nil || workspace.CheckID(id) != nil {
		return false
	}
	os.Remove(e.shelf.ledgerFile(id))
	return true
}

// leaving reports whether the daemon is shutting down, so that the turn is left
// running for the next.
func (r *run) leaving() bool {
	return r.ctx.Err() != nil && !errors.Is(context.Cause(r.ctx), ticket.ErrHalted)
}

// open enters a call in the ledger before it is made. It ends the lease if an
// earlier daemon may have made the call, or had the Report's bundle. mu is held.
func (l *lease) open(c call) error {
	switch c.Method {
	case methodInputs, methodTranscript: // safe to repeat
		return nil
	}
	_, uploaded := l.bundles[c.Work]
	if c.Seq <= l.doubtful || c.Work != "" && !uploaded {
		l.end()
		return errReplaced
	}
	if c.Method == methodWait { // safe to repeat until it has brought a turn
		l.ledger.Over = false
	} else {
		l.ledger.Begun = max(l.ledger.Begun, c.Seq)
	}
	return l.store()
}

// behind reports whether the engine takes Inputs as handed over that the worker
// has yet to get. Its turn can't end before it has them.
func (l *lease) behind() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.unsent) > 0
}
