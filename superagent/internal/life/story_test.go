package life

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/source"
)

// A story is one rule of the state machine. Its scene is played in silence, and
// all that its events then cause is compared with a transcript in testdata.
type story struct {
	rule   string
	scene  scene
	events scene
}

type scene []Event

func (s scene) then(events ...Event) scene { return slices.Concat(s, events) }

// shows returns the story of what follows a scene.
func (s scene) shows(rule string, events ...Event) story { return story{rule, s, events} }

// cue is an Event that depends on the moment. It may change the world, and
// returns what then happens, if anything.
type cue func(*State, *Env) Event

func (cue) apply(*step) error { return nil }

// player plays scenes, a second apart.
type player struct {
	state State
	env   Env
	out   strings.Builder
}

// play applies the events, and returns the first fault. Aloud, it writes down
// what each one does, and a refusal is no fault.
func (p *player) play(events scene, aloud bool) error {
	for _, event := range events {
		if c, ok := event.(cue); ok {
			event = c(&p.state, &p.env)
		}
		if event == nil {
			continue
		}
		var before map[string]string
		if aloud {
			before = p.facts()
		}
		effects, refusal := Step(&p.state, p.env, event)
		if aloud {
			p.write(event, effects, refusal, before)
			refusal = nil
		}
		if err := errors.Join(refusal, Check(&p.state)); err != nil {
			return fmt.Errorf("after %s: %w", show(event), err)
		}
		p.env.Now = p.env.Now.Add(time.Second)
	}
	return nil
}

// state returns the State at the end of a scene.
func (s scene) state() *State {
	p := &player{env: newEnv()}
	if err := p.play(s, false); err != nil {
		panic(err)
	}
	return &p.state
}

func (p *player) write(event Event, effects []Effect, refusal error, before map[string]string) {
	fmt.Fprintf(&p.out, "%s %.200s\n", text(reflect.ValueOf(p.env.Now)), show(event))
	if refusal != nil {
		fmt.Fprintf(&p.out, "    refused: %v\n", refusal)
	}
	for _, effect := range effects {
		if say, ok := effect.(Say); ok {
			say.Draft.Kind, say.Draft.Text = "", "" // they repeat the Message
			effect = say
		}
		fmt.Fprintf(&p.out, "    %s\n", show(effect))
	}
	after := p.facts()
	var changes []string
	for name := range before {
		if after[name] == "" {
			changes = append(changes, "-"+name)
		}
	}
	for name, value := range after {
		if before[name] != value {
			changes = append(changes, name+"="+value)
		}
	}
	slices.Sort(changes)
	if len(changes) > 0 {
		fmt.Fprintf(&p.out, "    → %s\n", strings.Join(changes, " "))
	}
}

// facts returns the state, and all that the engine derives from it, by name.
func (p *player) facts() map[string]string {
	s := &p.state
	view := s.Ticket()
	_, outage := s.Outage()
	facts := map[string]string{}
	if s.ID() == "" {
		return facts
	}
	flatten(facts, "", reflect.ValueOf(s.record))
	flatten(facts, "", reflect.ValueOf(struct {
		Due                                               Due
		Stage, Status, Shown, Held, Awaits, Waits         string
		Unhanded                                          []int64
		PersonWaits, AwaitsWord, CantFix, Troubled        bool
		ReviewWaits, Working, InLine, MayMerge, Resumable bool
		Resolvable                                        []string
	}{
		Next(s, p.env.Timing), string(view.Stage()), string(view.Status), view.Message, string(view.Hold), view.Turn.Outage, outage.Fix, s.Unhanded(),
		s.PersonWaits(), s.AwaitsWord(), !s.MayFix(), s.Troubled(),
		s.ReviewWaits(oskar.ID), view.Turn.Running, s.Queued(), s.MayMerge(p.env.Policy), s.Resumable(), s.Branch().Resolvable(),
	}))
	maps.DeleteFunc(facts, func(name, _ string) bool { return strings.HasPrefix(name, "Request.") || name == "Inbox.Newest" })
	return facts
}

func flatten(into map[string]string, name string, v reflect.Value) {
	switch {
	case v.IsZero(), v.Kind() == reflect.Slice && v.Len() == 0:
	case v.Type() == reflect.TypeFor[[]thread]():
		for _, t := range v.Interface().([]thread) {
			flatten(into, text(reflect.ValueOf(t.Thread)), reflect.ValueOf(t))
		}
	case v.Kind() == reflect.Struct && short(v) == "":
		for field, value := range v.Fields() {
			flatten(into, strings.TrimPrefix(name+"."+field.Name, "."), value)
		}
	default:
		into[name] = text(v)
	}
}

// short returns the usual name of a value that has one.
func short(v reflect.Value) string {
	switch v := v.Interface().(type) {
	case time.Time:
		return "+" + v.Sub(dawn).String()
	case source.Thread:
		return strings.TrimPrefix(strings.TrimPrefix(string(v.Key()), "hub:"), "acme/kiln")
	case source.Actor:
		return strings.TrimSuffix(v.ID+"/"+string(v.Kind), "/person")
	}
	return ""
}

// show prints an Event or an Effect.
func show[T any](v T) string {
	value := reflect.ValueOf(v)
	return value.Type().Name() + text(value)
}

// text prints a value without its zero fields.
func text(v reflect.Value) string {
	var parts []string
	switch {
	case short(v) != "":
		return short(v)
	case v.Kind() == reflect.Pointer:
		return text(v.Elem())
	case v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, text(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			empty := value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
			if field.IsExported() && !empty {
				parts = append(parts, field.Name+":"+text(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case v.Kind() == reflect.String && v.Len() > 160:
		return fmt.Sprintf("%.140q(%d bytes)", v, v.Len())
	case v.Kind() == reflect.String && strings.ContainsAny(v.String(), " \n"):
		return fmt.Sprintf("%q", v)
	}
	return fmt.Sprint(v)
}

// tellStories compares the stories with the transcript that is named for the test.
func tellStories(t *testing.T, stories ...story) {
	var all strings.Builder
	for _, s := range stories {
		p := &player{env: newEnv()}
		if err := errors.Join(p.play(s.scene, false), p.play(s.events, true)); err != nil {
			t.Errorf("%s: %v", s.rule, err)
		}
		fmt.Fprintf(&all, "# %s\n%s\n", s.rule, &p.out)
	}
	compareTranscript(t, all.String())
}

func compareTranscript(t *testing.T, got string) {
	t.Helper()
	path := filepath.Join("testdata", strings.ToLower(strings.TrimPrefix(t.Name(), "Test"))+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if string(want) != got {
		t.Errorf("if this change is meant, run the test with -update:\n%s", cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")))
	}
}
