package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
)

// reloadInterval is the pause between two readings of the files. They are read
// by name rather than watched, which also sees a rename over them, a swapped
// symlink and a network disk.
const reloadInterval = 500 * time.Millisecond

// The subjects of the Problems that a reload shows.
const (
	subjectFile    = "configuration"
	subjectPrompts = "prompts"
	subjectRestart = "restart needed"
)

// target is the part of the engine that a reloader drives.
type target interface {
	Apply(ctx context.Context, p policy.Policy, s prompts.Set) error
	SetProblem(subject string, err error)
}

// reloader applies edits to the policy and the prompts. Each of the two keeps
// its last good version, whatever is wrong with the other.
type reloader struct {
	parts   *Parts
	started *File // as it was read at start
	good    *File
	policy  policy.Policy
	prompts prompts.Set
	// unapplied reports that the engine has yet to take policy and prompts.
	unapplied bool

	text     settled[string]
	sections settled[prompts.Set]
}

// reading is a value read from disk, or the error that came instead.
type reading[T comparable] struct {
	value T
	err   string
}

// settled holds back a change until two readings in a row agree, so that a
// file isn't taken while an editor is writing or replacing it.
type settled[T comparable] struct{ taken, last reading[T] }

func settledAt[T comparable](value T) settled[T] {
	return settled[T]{reading[T]{value: value}, reading[T]{value: value}}
}

// changed reports, once, that a new reading has settled.
func (s *settled[T]) changed(value T, err error) bool {
	r := reading[T]{value: value}
	if err != nil {
		r.err = err.Error()
	}
	stable := r == s.last
	if s.last = r; !stable || r == s.taken {
		return false
	}
	s.taken = r
	return true
}

// reloadService returns the Service that follows the files behind p.
func (p *Parts) reloadService() superagent.Service {
	return superagent.Service{Name: "reload", Run: func(ctx context.Context, e *superagent.Engine) error {
		p.engine.Store(e)
		return p.follow(ctx, e)
	}}
}

func (p *Parts) follow(ctx context.Context, e target) error {
	started, err := p.file.origin.parse()
	if err != nil {
		return err
	}
	r := &reloader{
		parts: p, started: started, good: p.file, policy: p.Config.Policy, prompts: p.Config.Prompts,
		text: settledAt(string(p.file.origin.text)), sections: settledAt(p.builtPrompts),
	}
	e.SetProblem(subjectFile, p.file.checkSources(p.Config.Sources)) // for callers of superagent.New
	tick := time.NewTicker(reloadInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
			r.step(ctx, e)
		}
	}
}

func (r *reloader) step(ctx context.Context, e target) {
	if o := r.started.origin; o.path != "" {
		if text, err := o.read(); r.text.changed(string(text), err) {
			if err == nil {
				err = r.take(text)
			}
			e.SetProblem(subjectFile, kept(err))
			e.SetProblem(subjectRestart, r.needsRestart())
		}
	}
	if set, err := r.good.Prompts(); r.sections.changed(set, err) {
		if err == nil {
			r.prompts, r.unapplied = set, true
		}
		e.SetProblem(subjectPrompts, kept(err))
	}
	for _, own := range r.parts.ownPrompts {
		own.reload(e)
	}
	if r.unapplied {
		err := e.Apply(ctx, r.policy, r.prompts)
		r.unapplied = err != nil
		e.SetProblem("policy", err)
	}
}

// take makes text the last good file, unless it has a mistake.
func (r *reloader) take(text []byte) error {
	o := r.started.origin
	if o.text = text; len(bytes.TrimSpace(text)) == 0 {
		return errors.New(o.name + " is empty")
	}
	f, err := o.parse()
	if err != nil {
		return err
	}
	if err := f.checkSources(r.parts.Config.Sources); err != nil {
		return err
	}
	if p := f.EffectivePolicy(); p.Version() != r.good.EffectivePolicy().Version() {
		r.policy, r.unapplied = p, true
	}
	r.good = f
	return nil
}

func kept(err error) error {
	if err == nil {
		return nil
	}
	return source.Permanent(err, "The last good version stays in force until this is corrected.")
}

// needsRestart names the keys whose new values are not in force.
func (r *reloader) needsRestart() error {
	var keys []string
	now := fieldsOf(reflect.ValueOf(r.good).Elem())
	for key, was := range fieldsOf(reflect.ValueOf(r.started).Elem()) {
		if key != "policy" && key != "prompts_dir" && !reflect.DeepEqual(was.Interface(), now[key].Interface()) {
			keys = append(keys, key)
		}
	}
	for _, s := range r.started.integrations {
		if s.Off != r.good.Integration(s.Name).Off {
			keys = append(keys, s.Name)
		}
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	if len(keys) == 0 {
		return nil
	}
	return source.Permanent(fmt.Errorf("%s: %s changed", r.started.origin.name, strings.Join(keys, ", ")),
		"Restart to apply that: only the policy and the prompts reload while running.")
}
