package run

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/superagent/schedule"
)

// withSchedules returns p with the configured Schedules as an authority.
func (e *Engine) withSchedules(p policy.Policy) policy.Policy {
	p.Schedules = slices.Clone(p.Schedules)
	for _, s := range e.cfg.Schedules {
		p.Schedules = append(p.Schedules, s.Name)
	}
	slices.Sort(p.Schedules)
	p.Schedules = slices.Compact(p.Schedules)
	return p
}

// resumeSchedules brings the stored Records into line with the configuration.
// A Schedule that is new, or has new times, has missed no slot.
func (x *tx) resumeSchedules() error {
	gone := maps.Clone(x.e.agenda.settings)
	for _, s := range x.e.cfg.Schedules {
		key := schedule.SettingPrefix + s.Name
		delete(gone, key)
		var r schedule.Record
		if stored := x.setting(key); stored != "" {
			if err := json.Unmarshal([]byte(stored), &r); err != nil {
				return fmt.Errorf("read the %s: %w", key, err)
			}
		}
		if r.Cron != s.Cron || r.Zone != s.Zone {
			r.Due = s.Next(x.now)
		}
		if r.Schedule != s {
			r.Failures = 0
		}
		r.Schedule = s
		x.putSchedule(r)
	}
	for key := range gone {
		if strings.HasPrefix(key, schedule.SettingPrefix) {
			x.change.Settings = append(x.change.Settings, store.Setting{Key: key})
		}
	}
	return nil
}

func (x *tx) putSchedule(r schedule.Record) {
	value, _ := json.Marshal(r) // plain values always encode
	if key := schedule.SettingPrefix + r.Name; x.setting(key) != string(value) {
		x.change.Settings = append(x.change.Settings, store.Setting{Key: key, Value: string(value)})
	}
	x.onCommit(func() {
		x.e.agenda.schedules[r.Name] = r
		x.e.setProblem(schedule.SettingPrefix+r.Name, x.e.pauseOf(r))
	})
}

// keepSchedules starts the runs that are due, and shows which Schedules are paused.
func (p *pass) keepSchedules() {
	for name, r := range p.agenda.schedules {
		if r.Failures > 0 {
			p.setProblem(schedule.SettingPrefix+name, p.pauseOf(r))
		}
		if !p.agenda.state.Paused && p.reached(r.Due) {
			p.start(job{recurring, name}, func(ctx context.Context) error {
				return p.update(ctx, func(x *tx) error {
					x.takeSlot(name)
					return nil
				})
			})
		}
	}
}

// pauseOf returns why a Schedule is paused, if it is. mu is held.
func (e *Engine) pauseOf(r schedule.Record) error {
	last := e.agenda.tickets[r.Ticket]
	if last == nil || !r.PausedBy(last.Ticket()) {
		return nil
	}
	return source.Permanent(fmt.Errorf("it is paused, since %d runs in a row failed: %s", schedule.MaxFailures, last.Ticket().Message),
		fmt.Sprintf("Remove the cause, then retry or stop ticket %s.", r.Ticket))
}

// takeSlot advances a Schedule past all the slots that have come, and starts
// one run for them unless the last is still live.
func (x *tx) takeSlot(name string) {
	r := x.e.agenda.schedules[name]
	if x.now.Before(r.Due) || x.e.agenda.state.Paused {
		return
	}
	slot := r.Due
	r.Due = r.Next(x.now)
	last := x.ticket(r.Ticket)
	switch {
	case slot.Before(x.e.restored.Began): // it may have run since the backup was made
		x.putSchedule(r)
		return
	case last == nil || !last.Live():
		r.Failures = 0
	case schedule.Failed(last.Ticket()) && !r.PausedBy(last.Ticket()):
		r.Failures++
		x.inform(last, life.Stopped{By: "the next run of its schedule"})
	default:
		x.putSchedule(r)
		return
	}
	x.inform(last, life.Outdated{})
	r.Last = x.now
	r.Ticket = x.openRun(r.Schedule, slot)
	x.putSchedule(r)
}

// openRun stores a slot as a Trigger that is accepted, and returns its ticket's id.
func (x *tx) openRun(s schedule.Schedule, slot time.Time) string {
	t := source.Trigger{
		ID: s.Name + " " + slot.Format(time.RFC3339), Text: s.Request, Time: x.now,
		Actor:  source.Actor{ID: s.Name, Kind: source.Bot, Name: schedule.SettingPrefix + s.Name},
		Thread: source.Thread{Source: schedule.Source, ID: path.Join(s.Repository, s.Name), Title: s.Name, Repository: s.Repository, Mute: true},
	}.Normalized(x.e.cfg.Secrets.Redact)
	m := policy.Mandate{
		Request: t.Text, Strength: policy.Inferred, Schedule: s.Name, Sender: t.Actor, Thread: t.Thread,
		Scope: t.Scope, Trigger: t.ID, Time: t.Time, Version: x.rules.version,
	}
	title := source.Clip(strings.Join(strings.Fields(s.Name+": "+t.Text), " "), 120)
	request := life.Request{ID: "t" + newID(7), Title: title, Repository: s.Repository, Mandate: m, Decision: newID(12), Created: x.now}
	const reason = "its schedule's time came"

	run := &life.State{}
	x.inform(run, life.Opened{Request: request, Reason: reason})
	if s.ReportTo != "" {
		x.inform(run, life.Directed{To: x.threadAt(s.ReportTo)})
	}
	x.tally(store.Opened, 1)
	x.putTrigger(store.Trigger{Trigger: t, Received: x.now, Handling: store.Handling{
		Fate: store.Accepted, Reason: reason, Strength: m.Strength, Decision: request.Decision, Ticket: request.ID,
	}})
	x.change.Decisions = append(x.change.Decisions, store.Decision{
		ID: request.Decision, Time: x.now, Candidate: eval.Candidate{Triggers: []source.Trigger{t}, Strength: m.Strength},
		Decision: eval.Decision{
			Outcome: eval.Accept, Strength: m.Strength, Mandate: &m, Reason: reason, Version: m.Version,
			Parts: []eval.Part{{Title: title, Repository: s.Repository}}, Tickets: []string{request.ID},
		},
	})
	return request.ID
}

// threadAt returns the Thread with a key. One that was never heard from, and is
// in no configured repository, gets the stricter rules of a chat.
func (x *tx) threadAt(key source.ThreadKey) source.Thread {
	if known, ok := only(read(x, x.e.cfg.Store.Threads, store.ThreadQuery{Name: string(key)})); ok {
		return known.Thread
	}
	var thread source.Thread
	thread.Source, thread.ID = key.Split()
	home, _, _ := strings.Cut(thread.ID, "#")
	for _, name := range []string{thread.Source + ":" + home, home} {
		if x.e.configured(name) {
			thread.Repository = name
			return thread
		}
	}
	thread.Chat = thread.ID
	return thread
}
