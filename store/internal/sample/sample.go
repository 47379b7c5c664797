// Package sample makes records for testing a Store, and reads them all back.
package sample

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// Epoch is a time with nanoseconds, near which all samples lie.
var Epoch = time.Date(2026, 3, 14, 9, 26, 53, 589793238, time.UTC)

// Full returns a Change with two records of every kind. Every field that a Store
// keeps is set, each to its own value, so a field that a type gains later is
// covered too.
func Full() store.Change { return With("", time.Time{}) }

// With is Full with a suffix on each text and, unless it is zero, one instant in
// place of each time. The Triggers are not pruned, each Mark is a real one, and
// each Hour is a whole one.
func With(suffix string, instant time.Time) store.Change {
	var c store.Change
	f := filler{suffix: suffix, instant: instant}
	f.fill(reflect.ValueOf(&c).Elem(), "")
	c.Generation = 0
	for i, mark := range []store.Mark{store.Right, store.Wrong} {
		c.Triggers[i].Pruned = false
		c.Decisions[i].Mark = mark
		c.Tallies[i].Hour = Epoch.Truncate(time.Hour).Add(time.Duration(i) * time.Hour)
	}
	return c
}

type filler struct {
	suffix  string
	instant time.Time
	n       int
}

func (f *filler) fill(v reflect.Value, name string) {
	f.n++
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = cmp.Or(f.instant, Epoch.Add(time.Duration(f.n)*(time.Second+1)))
		return
	case *json.RawMessage:
		*p = fmt.Appendf(nil, `{"n":%d}`, f.n)
		return
	case *[]byte:
		*p = fmt.Appendf(nil, "\x00\xff%d", f.n)
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(fmt.Sprintf("%04d %s '\"é中%s", f.n, name, f.suffix))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(f.n))
	case reflect.Float64:
		v.SetFloat(float64(f.n) + 0.5)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem(), name)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		f.fill(v.Index(0), name)
		f.fill(v.Index(1), name)
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		f.fill(key, name)
		f.fill(value, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && (field.Tag.Get("json") != "-" || v.Type() == reflect.TypeFor[store.Ticket]()) {
				f.fill(value, field.Name)
			}
		}
	default:
		panic("sample: no value for the field " + name + " of type " + v.Type().String())
	}
}

// Dump is all that a Store holds, oldest first.
type Dump struct {
	State     store.State
	Triggers  []store.Trigger
	Threads   []store.Thread
	Decisions []store.Decision
	Marks     []store.MarkCount
	Tickets   []store.Ticket
	Inputs    []ticket.Input
	Entries   []ticket.Entry
	Messages  []deliver.Message
	Versions  []store.Version
	Rounds    []store.Round
	Tallies   []store.Tally
}

// Read returns all that r holds.
func Read(ctx context.Context, r store.Reader) (Dump, error) {
	var d Dump
	var errs [12]error
	all := store.Page{Oldest: true}
	d.State, errs[0] = r.State(ctx)
	d.State.Settings = slices.DeleteFunc(d.State.Settings, func(s store.Setting) bool { return s.Key == "backup" }) // a copy's stamp
	d.Triggers, errs[1] = r.Triggers(ctx, store.TriggerQuery{Page: all})
	d.Threads, errs[2] = r.Threads(ctx, store.ThreadQuery{Page: all})
	d.Decisions, errs[3] = r.Decisions(ctx, store.DecisionQuery{Page: all})
	d.Tickets, errs[4] = r.Tickets(ctx, store.TicketQuery{Page: all})
	d.Inputs, errs[5] = r.Inputs(ctx, store.InputQuery{Page: all})
	d.Entries, errs[6] = r.Entries(ctx, store.EntryQuery{Page: all})
	d.Messages, errs[7] = r.Messages(ctx, store.MessageQuery{Page: all})
	d.Versions, errs[8] = r.Versions(ctx, all)
	d.Rounds, errs[9] = r.Rounds(ctx, "")
	d.Tallies, errs[10] = r.Tallies(ctx, time.Time{})
	d.Marks, errs[11] = r.Marks(ctx)
	return d, errors.Join(errs[:]...)
}
