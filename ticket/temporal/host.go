package temporal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/transfer"
	"github.com/superagent/superagent/ticket/workspace"
)

var (
	_ ticket.Host        = (*attempt)(nil)
	_ workspace.Observer = (*attempt)(nil)
)

// call makes a call of the daemon's Host exactly once.
func (a *attempt) call(ctx context.Context, c call) (answer, error) {
	a.mu.Lock()
	a.seq++
	a.open = append(a.open, a.seq)
	c.Seq, c.Floor = a.seq, a.open[0]
	a.mu.Unlock()
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.open = slices.DeleteFunc(a.open, func(seq int64) bool { return seq == c.Seq })
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.leased, cancel)()
	var ans answer
	if err := a.link.exchange(ctx, pathCall, c, &ans); err != nil {
		return ans, a.halted(err)
	}
	return ans, ans.Failure.err()
}

// halted returns ticket.ErrHalted for a failure that means the lease is over.
func (a *attempt) halted(err error) error {
	if errors.Is(err, errReplaced) || errors.Is(err, errSilent) || errors.Is(err, errSecret) {
		a.lose(err)
	}
	if err != nil && a.leased.Err() != nil {
		return ticket.ErrHalted
	}
	return err
}

// upload sends head and then all of f.
func (a *attempt) upload(ctx context.Context, path string, head []byte, f *os.File, out any) error {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	return a.halted(a.link.persist(ctx, func() error {
		return a.link.once(ctx, path, io.MultiReader(bytes.NewReader(head), io.NewSectionReader(f, 0, size)), out)
	}))
}

// Report implements [ticket.Host].
func (a *attempt) Report(ctx context.Context, r ticket.Report) error {
	if err := a.save(); err != nil {
		return err
	}
	c := call{Method: methodReport, Report: r}
	if r.Bundle != "" {
		a.mu.Lock()
		mirror := a.mirror
		a.mu.Unlock()
		err := a.spool(func(f *os.File) error {
			if err := transfer.SendWork(f, r.Bundle, mirror); err != nil {
				return err
			}
			return a.upload(ctx, pathWork, nil, f, &c.Work)
		})
		if err != nil {
			return err
		}
	}
	_, err := a.call(ctx, c)
	if err == nil && r.Status != ticket.Progress {
		a.setOver(true)
	}
	return err
}

func (a *attempt) setOver(over bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.over = over
}

// Do implements [ticket.Host].
func (a *attempt) Do(ctx context.Context, action ticket.Action) (string, error) {
	ans, err := a.call(ctx, call{Method: methodDo, Action: action})
	if err == nil && action.Update != nil {
		_, err = a.fetch(ctx, strings.TrimSpace(ans.Text))
	}
	return ans.Text, a.halted(err)
}

// Inputs implements [ticket.Host].
func (a *attempt) Inputs(ctx context.Context) ([]ticket.Input, error) {
	ans, err := a.call(ctx, call{Method: methodInputs})
	return a.fresh(ans.Inputs), err
}

// fresh returns those of the Inputs that the worker was not given before. A new
// daemon offers again all that are not recorded yet.
func (a *attempt) fresh(inputs []ticket.Input) []ticket.Input {
	a.mu.Lock()
	defer a.mu.Unlock()
	inputs = slices.DeleteFunc(inputs, func(in ticket.Input) bool { return slices.Contains(a.given, in.Seq) })
	for _, in := range inputs {
		a.given = append(a.given, in.Seq)
	}
	return inputs
}

// Spend implements [ticket.Host]. A call that a stop cut short is counted too.
func (a *attempt) Spend(_ context.Context, u eval.Usage) error {
	_, err := a.call(a.leased, call{Method: methodSpend, Usage: u})
	return err
}

// Record implements [ticket.Host]. A tool's result is recorded only once what the
// tool did is saved, so the transcript never runs ahead of the checkpoint. That
// may take longer than a worker allows for a Record, so only the lease bounds it.
func (a *attempt) Record(_ context.Context, entries ...ticket.Entry) error {
	if slices.ContainsFunc(entries, func(e ticket.Entry) bool { return e.Role == ticket.RoleTool }) {
		if err := a.save(); err != nil {
			return err
		}
	}
	_, err := a.call(a.leased, call{Method: methodRecord, Entries: entries})
	return err
}

// Transcript implements [ticket.Host].
func (a *attempt) Transcript(ctx context.Context) ([]ticket.Entry, error) {
	ans, err := a.call(ctx, call{Method: methodTranscript})
	return ans.Entries, err
}

// Notify implements [ticket.Host]. A job that ends may have changed files, which
// are saved with the next step.
func (a *attempt) Notify(ctx context.Context, text string) error {
	_, err := a.call(ctx, call{Method: methodNotify, Text: text})
	return err
}

// Wait implements [ticket.Host].
func (a *attempt) Wait(ctx context.Context) (ticket.Assignment, error) {
	if err := a.save(); err != nil {
		return ticket.Assignment{}, err
	}
	ans, err := a.call(ctx, call{Method: methodWait})
	if err != nil {
		return ticket.Assignment{}, err
	}
	a.setOver(false)
	next, err := a.localize(ctx, ans.Assignment)
	return next, a.halted(err)
}

// saver is the state of an attempt's checkpoints.
type saver struct {
	sync.Mutex
	directory *workspace.Workspace
	last      checkpoint
	// behind reports that the worker was told that its directory can't be saved.
	behind bool
}

// Opened implements [workspace.Observer]. Opening may have moved the worker's
// commits, which the host takes as done when the turn ends.
func (a *attempt) Opened(w *workspace.Workspace) error {
	a.saver.Lock()
	a.saver.directory = w
	a.saver.Unlock()
	return a.save()
}

// save sends the daemon a checkpoint, if the directory has changed. One that
// can't be saved doesn't stop the work: the worker and the operator are told.
func (a *attempt) save() error {
	s := &a.saver
	s.Lock()
	defer s.Unlock()
	if s.directory == nil {
		return nil
	}
	a.mu.Lock()
	next, over := checkpoint{Seq: s.last.Seq + 1, Needs: a.needs}, a.over
	a.mu.Unlock()
	err := a.spool(func(f *os.File) (err error) {
		next.Contents, err = s.directory.Checkpoint(a.leased, f, s.last.Fingerprint, next.Needs)
		if err != nil || next.Fingerprint == s.last.Fingerprint {
			return err
		}
		head, err := json.Marshal(next)
		if err != nil {
			return err
		}
		if err := a.upload(a.leased, pathSave, append(head, '\n'), f, nil); err != nil {
			return err
		}
		s.last, s.behind = next, false
		return nil
	})
	refusal, refused := errors.AsType[ticket.Refusal](err)
	if !refused {
		return a.halted(err)
	}
	s.last.Fingerprint = next.Fingerprint // not tried again until something changes
	if s.behind {
		return nil
	}
	s.behind, s.last.Seq = true, next.Seq
	if err := a.link.exchange(a.leased, pathSave, checkpoint{Seq: next.Seq, Behind: true}, nil); err != nil {
		return a.halted(err)
	}
	text := fmt.Sprintf("Your directory can't be saved, so your latest changes would be lost in a move to another machine. %s", source.Clip(string(refusal), 1000))
	if _, err = a.call(a.leased, call{Method: methodRecord, Entries: []ticket.Entry{{Role: ticket.RoleNote, Text: text}}}); err != nil || over {
		return err
	}
	return a.Notify(a.leased, text)
}
