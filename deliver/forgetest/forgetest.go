// Package forgetest is the conformance suite for a forge's Source, Channel and
// Forge together. It drives a real server or a test one, in one repository.
//
// It leaves issues, pull requests and branches named "forgetest/…" behind, and
// never changes the default branch. It needs git.
package forgetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/sourcetest"
)

const (
	patience = 3 * time.Minute
	pause    = 200 * time.Millisecond
)

// Harness is one forge's adapter, and people on that forge.
type Harness struct {
	// Repository is how the adapter's Threads name the one that it watches. Its
	// default branch must have a commit.
	Repository string
	// NewSource returns a Source that remembers nothing, as after a restart. Give
	// it a short interval, and the label "superagent".
	NewSource func() source.Source
	Channel   deliver.Channel
	Forge     deliver.Forge
	// Agent is the adapter's own account, and Asker another with write access. If
	// they are the same, the cases that need two people are skipped.
	Agent, Asker Person
	// NextSecond returns once the forge's clock is in a later second. The default sleeps.
	NextSecond func()
}

// Run runs each case as a subtest, one after another. What an adapter does only
// through an optional interface is checked where it has that.
func Run(t *testing.T, h Harness) {
	t.Helper()
	if h.NextSecond == nil {
		h.NextSecond = func() { time.Sleep(1100 * time.Millisecond) }
	}
	for _, c := range []struct {
		name string
		run  func(*trial)
	}{
		{"Mentions", checkMentions},
		{"Messages", checkMessages},
		{"LabelAndAssignment", checkAssignment},
		{"Restart", checkRestart},
		{"EditBySomeoneElse", checkEdit},
		{"PullRequest", checkPull},
		{"ClosedPullRequest", checkClose},
		{"Faults", checkFaults},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := &trial{T: t, Harness: h, ctx: t.Context(), sink: &sourcetest.Sink{}, agent: h.Agent.Login(t), asker: h.Asker.Login(t)}
			r.start()
			defer func() { r.stop() }()
			c.run(r)
		})
	}
}

// trial is one case under way.
type trial struct {
	*testing.T
	Harness
	ctx          context.Context
	agent, asker string
	sink         *sourcetest.Sink
	source       source.Source
	stop         func()
}

// start runs a new Source from the stored position, until stop is called.
func (r *trial) start() {
	r.Helper()
	ctx, cancel := context.WithCancel(r.ctx)
	running, position, ended := r.NewSource(), r.sink.Position(), make(chan struct{})
	go func() {
		defer close(ended)
		if err := running.Run(ctx, position, r.sink); err != nil {
			r.sink.Health("Run", err)
		}
	}()
	r.source = running
	r.stop = func() {
		cancel()
		<-ended
	}
	r.wait("the Source to store its position", func() bool { return r.sink.Position() != "" })
}

// wait waits for what the Source hands over.
func (r *trial) wait(what string, done func() bool) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	err := r.sink.Wait(ctx, func() bool { return done() || r.sink.Parts()["Run"] != nil })
	if err = errors.Join(err, r.sink.Parts()["Run"]); err != nil {
		r.Fatalf("waiting for %s: %v", what, err)
	}
}

// await repeats a check until it passes, since a forge may show a change late.
func await(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// expect returns the first Trigger that fits.
func (r *trial) expect(what string, fits func(source.Trigger) bool) source.Trigger {
	r.Helper()
	r.wait(what, func() bool { return slices.ContainsFunc(r.sink.Triggers(), fits) })
	all := r.sink.Triggers()
	return all[slices.IndexFunc(all, fits)]
}

// saying returns the Trigger whose body holds a word.
func (r *trial) saying(word string) source.Trigger {
	r.Helper()
	return r.expect("the Trigger that says "+word, func(t source.Trigger) bool { return strings.Contains(t.Body(), word) })
}

// issue has the asker open one, and returns its number and its Trigger.
func (r *trial) issue(body string) (int, source.Trigger) {
	r.Helper()
	title := word()
	number := r.Asker.OpenIssue(r, title, body)
	return number, r.saying(title)
}

func (r *trial) needTwoPeople() {
	r.Helper()
	if strings.EqualFold(r.agent, r.asker) {
		r.Skip("this needs a second account")
	}
}

func (r *trial) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(source.Explain(err))
	}
}

// want fails the case unless ok, and shows what was got.
func (r *trial) want(ok bool, rule string, got any) {
	r.Helper()
	if !ok {
		r.Errorf("%s; got %s", rule, strings.TrimSpace(fmt.Sprintf("%+v", got)))
	}
}

// word returns one that no earlier run has used. It also serves as a delivery key.
func word() string { return "w" + strings.ToLower(rand.Text()[:15]) }
