package run

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

// The settings that a restore goes by.
const (
	// backupStamp is in a backup until the first start from it: see store.Backuper.
	backupStamp = "backup"
	restoreKey  = "restore"
	saltKey     = "salt"
)

// fateHeld is that of a request that may have been worked on after the backup was made.
const fateHeld store.Fate = "held"

// allHeld is the id by which a command names everything that is held.
const allHeld = "held"

// restoration is what the engine keeps of the last start from a backup. What
// happened between the backup and Began is known only from the Threads.
type restoration struct {
	Began time.Time `json:"began"`
	Holds []hold    `json:"holds,omitzero"`
}

// hold keeps a live ticket or a request from going on.
type hold struct {
	// ID is the ticket's or, for a request, one by which the operator names it.
	ID      string `json:"id"`
	Source  string `json:"source,omitzero"`
	Trigger string `json:"trigger,omitzero"`
	// Input is the newest that the ticket had in the backup.
	Input int64 `json:"input,omitzero"`
	// Doubt is why the operator has to decide. It is empty until the Threads have been read.
	Doubt string `json:"doubt,omitzero"`
}

func (h hold) isRequest() bool { return h.Trigger != "" }
func (h hold) unchecked() bool { return h.Doubt == "" }
func (h hold) subject() string { return "held " + h.ID }

func (r restoration) holds(id string) bool {
	return slices.ContainsFunc(r.Holds, func(h hold) bool { return h.ID == id })
}

// loadRestoration reads the stored restoration, and shows what it holds. mu is held.
func (e *Engine) loadRestoration() {
	_ = json.Unmarshal([]byte(e.agenda.settings[restoreKey]), &e.restored) // there is usually none
	e.showHolds(nil)
}

// restoration returns the tx's own copy, which is stored with it.
func (x *tx) restoration() *restoration {
	if x.restored == nil {
		x.restored = &restoration{x.e.restored.Began, slices.Clone(x.e.restored.Holds)}
		x.onCommit(func() {
			before := x.e.restored.Holds
			x.e.restored = *x.restored
			x.e.showHolds(before)
			Signal(x.e.newHolds)
			Signal(x.e.wake)
		})
	}
	return x.restored
}

// saveRestoration adds the tx's restoration to its Change, if it has touched that.
func (x *tx) saveRestoration() {
	if x.restored != nil {
		text, _ := json.Marshal(x.restored) // plain values always encode
		x.change.Settings = append(x.change.Settings, store.Setting{Key: restoreKey, Value: string(text)})
	}
}

// showHolds lists what the operator has to decide, in place of before.
func (e *Engine) showHolds(before []hold) {
	shown := map[string]bool{}
	for _, h := range e.restored.Holds {
		if !h.unchecked() {
			shown[h.ID] = true
			e.setProblem(h.subject(), source.Permanent(errors.New(h.Doubt),
				fmt.Sprintf(`Look at its thread. The command "retry %[1]s" lets it go on and "stop %[1]s" drops it; "retry %[2]s" and "stop %[2]s" take all that are held.`, h.ID, allHeld)))
		}
	}
	for _, h := range before {
		if !shown[h.ID] {
			e.setProblem(h.subject(), nil)
		}
	}
}

// beginRestore holds all that a backup has in hand, if the Store is one. Services
// stamp events with whole seconds, so it waits for the next one to begin: then no
// request that is made from now on counts as older.
func (e *Engine) beginRestore(ctx context.Context) error {
	var isBackup bool
	err := e.update(ctx, func(x *tx) error {
		isBackup = e.agenda.settings[backupStamp] != ""
		return nil
	})
	if err != nil || !isBackup {
		return err
	}
	began := time.Now().UTC().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(began))
	return e.update(ctx, func(x *tx) error {
		e.cfg.Logger.Info("starting from a backup", "made", e.agenda.settings[backupStamp])
		x.change.Settings = append(x.change.Settings, store.Setting{Key: backupStamp})
		x.holdAll(began)
		return nil
	})
}

func (x *tx) holdAll(began time.Time) {
	r := x.restoration()
	r.Began = began
	r.Holds = slices.DeleteFunc(r.Holds, func(h hold) bool { return !h.isRequest() })
	for i := range r.Holds {
		r.Holds[i].Doubt = ""
	}
	for _, t := range x.tickets(store.TicketQuery{Live: true}) {
		x.inform(t, life.Restored{})
		x.inform(t, life.Restarted{})
		r.Holds = append(r.Holds, hold{ID: t.ID(), Input: t.NewestInput()})
	}
	for _, t := range read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Waiting: true, Page: store.Page{Oldest: true}}) {
		if t.Fate != store.Delivered {
			t.Handling = x.holdRequest(t.Trigger, t.Strength, t.Strength == policy.Explicit || t.HandedBack)
			x.putTrigger(t)
		}
	}
	for _, state := range []deliver.State{deliver.Pending, deliver.Stuck} {
		for _, m := range read(x, x.e.cfg.Store.Messages, store.MessageQuery{State: state}) {
			m.Unclear = m.Kind.Notifies() // so it is looked for before it is sent
			x.change.Messages = append(x.change.Messages, m)
		}
	}
}

// admit is route for a new Trigger, which is held if a daemon that the backup knows
// nothing of may have acted on it. A stop is obeyed all the same.
func (x *tx) admit(t source.Trigger, tickets []*life.State) store.Handling {
	if !t.Time.Before(x.e.restored.Began) || t.IsStop() {
		return x.route(t, tickets)
	}
	p := x.rules.policy
	v := p.Gate(t)
	wakes := slices.ContainsFunc(tickets, func(target *life.State) bool {
		as := target.Hear(p, t)
		return as == life.Wakes || as == life.BotRound
	})
	if wakes || v.Strength == policy.Explicit {
		return x.holdRequest(t, v.Strength, true)
	}
	h := x.route(t, tickets)
	if h.Fate == store.Queued {
		return x.holdRequest(t, h.Strength, h.Strength == policy.Explicit)
	}
	return h
}

// holdRequest returns the Handling of a Trigger from before the restore. One that
// asks nothing of the agent is not worth the operator's time.
func (x *tx) holdRequest(t source.Trigger, strength policy.Strength, asks bool) store.Handling {
	if !asks {
		return store.Handling{Fate: store.Ignored, Strength: strength, Reason: "it asks for nothing, and is older than the restore from a backup"}
	}
	r := x.restoration()
	r.Holds = append(r.Holds, hold{ID: "r" + newID(7), Source: t.Thread.Source, Trigger: t.ID})
	return store.Handling{Fate: fateHeld, Strength: strength, Reason: "it may have been worked on after the restored backup was made"}
}

// lift ends the holds that match, and returns them.
func (x *tx) lift(match func(hold) bool) (lifted []hold) {
	if !slices.ContainsFunc(x.e.restored.Holds, match) {
		return nil
	}
	r := x.restoration()
	for _, h := range r.Holds {
		if match(h) {
			lifted = append(lifted, h)
		}
	}
	r.Holds = slices.DeleteFunc(r.Holds, match)
	return lifted
}

// Release lets what is held under id go on, and reports whether id is a hold's.
func (e *Engine) Release(ctx context.Context, id string) (bool, error) {
	return e.decideHold(ctx, id, (*tx).release)
}

// Drop gives up what is held under id, and reports whether id is a hold's.
func (e *Engine) Drop(ctx context.Context, id string) (bool, error) {
	return e.decideHold(ctx, id, func(x *tx, h hold) {
		if h.isRequest() {
			x.settleHeld(h, store.Withdrawn, "dropped by the operator after a restore")
		} else {
			x.inform(x.ticket(h.ID), life.Stopped{By: life.Operator.Name})
		}
	})
}

func (e *Engine) decideHold(ctx context.Context, id string, decide func(*tx, hold)) (found bool, _ error) {
	err := e.update(ctx, func(x *tx) error {
		lifted := x.lift(func(h hold) bool { return h.ID == id || id == allHeld && !h.unchecked() })
		found = len(lifted) > 0 || id == allHeld
		for _, h := range lifted {
			decide(x, h)
		}
		return nil
	})
	return found, err
}

func (x *tx) release(h hold) {
	if !h.isRequest() {
		x.inform(x.ticket(h.ID), life.Remarked{Text: "Released by the operator."})
		return
	}
	t, _ := x.trigger(h.Source, h.Trigger)
	if t.Pruned {
		x.settleHeld(h, store.Ignored, "its text was pruned while it was held")
		return
	}
	t.Handling = x.route(t.Trigger, x.tickets(store.TicketQuery{Threads: t.Threads()}))
	x.putTrigger(t)
}

func (x *tx) settleHeld(h hold, fate store.Fate, reason string) {
	if t, ok := x.trigger(h.Source, h.Trigger); ok {
		settle(&t, fate, reason)
		x.putTrigger(t)
	}
}

// keepSalt gives the Store its salt for ticketID, if it has none.
func (x *tx) keepSalt() {
	if x.e.agenda.settings[saltKey] == "" {
		x.change.Settings = append(x.change.Settings, store.Setting{Key: saltKey, Value: newID(16)})
	}
}

// ticketID returns an unused id that follows from the request. So one that is released
// after a restore finds the directory, branch and pull request that it had.
func (x *tx) ticketID(asked source.Trigger) string {
	for n := 0; ; n++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %d", x.e.agenda.settings[saltKey], asked.Thread.Source, asked.ID, n))
		id := "t" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:7])
		if x.ticket(id) == nil {
			return id
		}
	}
}
