package superagent_test

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/superagent/superagent/eval"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// directory is a worker's clone: the commits that it has been at, oldest first.
type directory []localCommit

type localCommit struct {
	hash   string
	change st.Files // nil for one that it was given
}

func (d *directory) head() string { return (*d)[len(*d)-1].hash }

func (d *directory) index(hash string) int {
	return slices.IndexFunc(*d, func(c localCommit) bool { return c.hash == hash })
}

func (d *directory) commit(f *st.Forge, change st.Files) {
	*d = append(*d, localCommit{f.Commit(d.head(), change), change})
}

// follow moves the worker's commits onto the branch, as ticket.Checkout asks.
func (d *directory) follow(f *st.Forge, c *ticket.Checkout) {
	if d.index(c.Head) >= 0 {
		return
	}
	own := (*d)[d.index(c.From)+1:]
	*d = directory{{hash: c.Head}}
	for _, old := range own {
		if old.change != nil {
			d.commit(f, old.change)
		}
	}
}

// worldTurn is one call of a world's Executor.
type worldTurn struct {
	ticket.Assignment
	ticket.Host
	w    *world
	dir  *directory
	over bool
}

// step is one thing that a worker does. A Refusal lets the turn go on.
type step func(context.Context, *worldTurn) error

func (w *world) work(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	w.mu.Lock()
	if w.directories[a.Ticket] == nil {
		w.directories[a.Ticket] = &directory{}
	}
	r := &worldTurn{Assignment: a, Host: h, w: w, dir: w.directories[a.Ticket]}
	w.mu.Unlock()
	r.dir.follow(w.forge, a.Checkout)
	err := r.read(ctx, a.Inputs)
	for err == nil && !r.over {
		err = r.next(ctx)
	}
	return err
}

func (r *worldTurn) next(ctx context.Context) error {
	inputs, err := r.Host.Inputs(ctx)
	if err != nil {
		return err
	}
	if err := r.read(ctx, inputs); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case do := <-r.w.steps:
		if err := r.Spend(ctx, eval.Usage{Input: 100}); err != nil {
			return err
		}
		err = do(ctx, r)
	}
	if refusal, ok := errors.AsType[ticket.Refusal](err); ok {
		r.w.hear(refusal.Error())
		return nil
	}
	return err
}

func (r *worldTurn) read(ctx context.Context, inputs []ticket.Input) error {
	for _, in := range inputs {
		r.w.hear(in.String())
		if err := r.Record(ctx, ticket.Entry{Role: ticket.RoleInput, Text: in.String(), Input: in.Seq}); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) hear(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard.WriteString(text + "\n")
}

// saw reports whether a worker was told text.
func (w *world) saw(text string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Contains(w.heard.String(), text)
}

func commit(file, content string) step {
	return func(_ context.Context, r *worldTurn) error {
		r.dir.commit(r.w.forge, st.Files{file: content})
		return nil
	}
}

func report(status ticket.Status, message string) step {
	return func(ctx context.Context, r *worldTurn) error {
		rep := ticket.Report{Status: status, Message: message, Title: "Warm the kiln", Body: "It was cold."}
		if status == ticket.Ready && r.dir.head() != r.Checkout.Head {
			rep.Bundle = r.dir.head()
		}
		err := r.Report(ctx, rep)
		r.over = err == nil && status != ticket.Progress
		return err
	}
}

func ready(message string) step { return report(ticket.Ready, message) }

// leave ends the turn with no Report.
func leave(_ context.Context, r *worldTurn) error {
	r.over = true
	return nil
}
