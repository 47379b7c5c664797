package superagent

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/superagent/superagent/store"
)

// lastCommit names the Setting that holds the id of the engine's newest Change.
const lastCommit = "commit"

// commit stores what x did. A Commit that fails may still have taken effect,
// as when a connection drops, so the Store is asked which it was. mu is held.
func (e *Engine) commit(x *tx) error {
	c := &x.change
	if !schedules(*c) && len(c.Decisions)+len(c.Inputs)+len(c.Entries)+len(c.Versions)+len(c.Rounds)+len(c.Positions)+len(c.Pins)+len(c.Rosters)+len(c.Settings) == 0 {
		e.adopt(x)
		return nil
	}
	positions := c.Positions // opaque, so they stay as they are
	c.Positions = nil
	mend(reflect.ValueOf(c).Elem())
	x.mark = store.Setting{Key: lastCommit, Value: newID(12)}
	c.Positions = positions
	c.Settings = append(c.Settings, x.mark)

	err := e.guard(func() error { return e.cfg.Store.Commit(x.ctx, *c) })
	if err == nil {
		e.adopt(x)
		return nil
	}
	e.SetProblem("store", err)
	e.doubt = x
	if took, unknown := e.settleDoubt(x.ctx); unknown != nil {
		signal(e.wake) // the scheduler keeps asking
	} else if took {
		return nil
	}
	return err
}

// settleDoubt finds out whether a Commit that failed took effect, and if so
// adopts it. Until it succeeds nothing else may happen. mu is held.
func (e *Engine) settleDoubt(ctx context.Context) (took bool, err error) {
	if e.doubt == nil {
		return false, nil
	}
	var state store.State
	if err := e.guard(func() (err error) { state, err = e.cfg.Store.State(ctx); return err }); err != nil {
		return false, fmt.Errorf("read the store: %w", err)
	}
	x := e.doubt
	e.doubt = nil
	if took = slices.Contains(state.Settings, x.mark); took {
		e.adopt(x)
	}
	return took, nil
}

// adopt brings the engine's memory into line with a tx that is durable.
func (e *Engine) adopt(x *tx) {
	if x.mark.Value != "" {
		e.setbacks = 0
		e.SetProblem("store", nil)
		e.agenda.follow(x.change, x.now)
	}
	e.rules.Store(x.rules)
	for _, f := range x.after {
		f()
	}
	e.feed.announce(x.change, x.now)
	if schedules(x.change) {
		signal(e.wake)
	}
}

// schedules reports whether c may have made something due.
func schedules(c store.Change) bool {
	return len(c.Triggers)+len(c.Tickets)+len(c.Messages)+len(c.Tallies) > 0 || c.Paused != nil
}

// mend replaces what a Store may refuse: bytes that aren't UTF-8, and times that
// JSON can't hold. Any adapter can bring those in, and a Change that is refused
// for them would be tried for ever. What v shares with others is copied first.
func mend(v reflect.Value) {
	if storable(v) {
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(strings.ToValidUTF8(v.String(), "\uFFFD"))
	case kind == reflect.Pointer:
		own := reflect.New(v.Type().Elem())
		own.Elem().Set(v.Elem())
		v.Set(own)
		mend(own.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			mend(v.Index(i))
		}
	case v.Type() == timeType:
		v.SetZero()
	default:
		for i := range v.NumField() {
			mend(v.Field(i))
		}
	}
}

var timeType = reflect.TypeFor[time.Time]()

func storable(v reflect.Value) bool {
	switch kind := v.Kind(); {
	case !v.CanSet():
	case kind == reflect.String:
		return utf8.ValidString(v.String())
	case kind == reflect.Pointer:
		return v.IsNil() || storable(v.Elem())
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			if !storable(v.Index(i)) {
				return false
			}
		}
	case v.Type() == timeType:
		t, _ := reflect.TypeAssert[*time.Time](v.Addr())
		return t.Year() >= 0 && t.Year() <= 9999
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if !storable(v.Field(i)) {
				return false
			}
		}
	}
	return true
}
