package superagent_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// life is an engine in virtual time whose router and workers the test plays.
// Each of its methods returns once the engine has come to rest.
type life struct {
	*superagenttest.Agent
	t  *testing.T
	db *lifeStore

	mu       sync.Mutex
	router   eval.EvaluatorFunc
	assessed []eval.Candidate
	turns    []*lifeTurn
}

// lifeTest runs a test on a new engine. The Executor, Evaluator and Store that
// cfg leaves out are the life's.
func lifeTest(t *testing.T, cfg superagent.Config, test func(*testing.T, *life)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		l := &life{t: t, db: newLifeStore(t), router: superagenttest.AcceptAll.Assess}
		cfg.Store, cfg.Evaluator = l.db, l
		if cfg.Executor == nil {
			cfg.Executor = l
		}
		l.Agent = superagenttest.Start(t, cfg)
		synctest.Wait()
		test(t, l)
	})
}

func (l *life) Assess(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
	l.mu.Lock()
	l.assessed = append(l.assessed, c)
	router := l.router
	l.mu.Unlock()
	return router(ctx, c)
}

func (l *life) route(f eval.EvaluatorFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.router = f
}

// assess has the router give one answer from now on.
func (l *life) assess(a eval.Assessment) {
	l.route(func(context.Context, eval.Candidate) (eval.Assessment, error) { return a, nil })
}

// slow has the router take a while to accept.
func (l *life) slow(d time.Duration) {
	l.route(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
		select {
		case <-ctx.Done():
			return eval.Assessment{}, ctx.Err()
		case <-time.After(d):
			return superagenttest.AcceptAll.Assess(ctx, c)
		}
	})
}

func (l *life) candidates() []eval.Candidate {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.assessed)
}

// texts returns the text of each Candidate that was assessed as a request.
func (l *life) texts() (list []string) {
	for _, c := range l.candidates() {
		var parts []string
		for _, t := range c.Triggers {
			parts = append(parts, t.Text)
		}
		if !c.StopOnly {
			list = append(list, strings.Join(parts, "+"))
		}
	}
	return list
}

// lifeTurn is one call of the Executor, which lasts until the test ends it.
type lifeTurn struct {
	ticket.Assignment
	ticket.Host
	l    *life
	ctx  context.Context
	exit chan error
	over bool // guarded by life.mu
}

func (l *life) Run(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	r := &lifeTurn{Assignment: a, Host: h, l: l, ctx: ctx, exit: make(chan error, 1)}
	l.mu.Lock()
	l.turns = append(l.turns, r)
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		r.over = true
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-r.exit:
		return err
	}
}

// running returns the Executor's calls that have not returned.
func (l *life) running() []*lifeTurn {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.turns), func(r *lifeTurn) bool { return r.over })
}

func (l *life) works(id string) bool {
	return slices.ContainsFunc(l.running(), func(r *lifeTurn) bool { return r.Ticket == id })
}

// turn returns a ticket's running turn.
func (l *life) turn(id string) *lifeTurn {
	l.t.Helper()
	for _, r := range l.running() {
		if r.Ticket == id {
			return r
		}
	}
	l.t.Fatalf("ticket %q has no worker; it is %+v", id, l.ticket(id))
	return nil
}

func (r *lifeTurn) end(err error) {
	r.exit <- err
	synctest.Wait()
}

// report ends the turn with a Report.
func (r *lifeTurn) report(status ticket.Status, message string) {
	r.l.t.Helper()
	r.l.must(r.Report(r.ctx, ticket.Report{Status: status, Message: message}))
	r.end(nil)
}

// park ends the turn with jobs running. The channel gets the next turn.
func (r *lifeTurn) park() <-chan ticket.Assignment {
	next := make(chan ticket.Assignment, 1)
	go func() {
		if a, err := r.Wait(r.ctx); err != nil {
			r.exit <- err
		} else {
			next <- a
		}
	}()
	synctest.Wait()
	return next
}

// read returns the Inputs that came during the turn.
func (r *lifeTurn) read() []ticket.Input {
	r.l.t.Helper()
	inputs, err := r.Host.Inputs(r.ctx)
	r.l.must(err)
	return inputs
}

// told reports whether the turn began with an Input that holds text.
func (r *lifeTurn) told(text string) bool { return lifeHas(r.Assignment.Inputs, text) }

func (r *lifeTurn) handBack() error {
	_, err := r.Do(r.ctx, ticket.Action{HandBack: &ticket.HandBack{}})
	synctest.Wait()
	return err
}

func lifeHas(inputs []ticket.Input, text string) bool {
	return slices.ContainsFunc(inputs, func(in ticket.Input) bool { return strings.Contains(in.String(), text) })
}

// post posts one Batch, and returns its last Trigger as it then stands.
func (l *life) post(triggers ...source.Trigger) store.Trigger {
	l.t.Helper()
	posted := l.Chat.Post(triggers...)
	return l.trigger(posted[len(posted)-1].ID)
}

func (l *life) ask(thread, text string) store.Trigger {
	l.t.Helper()
	return l.post(superagenttest.Mention(thread, superagenttest.Asker, text))
}

func (l *life) remark(thread, text string) store.Trigger {
	l.t.Helper()
	return l.post(superagenttest.Remark(thread, superagenttest.Asker, text))
}

// open asks for work, and returns its first turn.
func (l *life) open(thread string) *lifeTurn {
	l.t.Helper()
	return l.turn(l.ask(thread, "fix "+thread).Ticket)
}

func (l *life) trigger(id string) store.Trigger {
	l.t.Helper()
	synctest.Wait()
	list, err := l.db.Store.Triggers(l.t.Context(), store.TriggerQuery{Source: superagenttest.ChatName, IDs: []string{id}})
	if err != nil || len(list) != 1 {
		l.t.Fatalf("trigger %q: %v, %v", id, list, err)
	}
	return list[0]
}

func (l *life) ticket(id string) *ticket.Ticket {
	l.t.Helper()
	synctest.Wait()
	t, err := l.Ticket(l.t.Context(), id)
	l.must(err)
	return &t
}

func (l *life) status() superagent.Status {
	l.t.Helper()
	synctest.Wait()
	s, err := l.Status(l.t.Context())
	l.must(err)
	return s
}

// problems returns the subjects of what is failing.
func (l *life) problems() (subjects []string) {
	for _, p := range l.status().Problems {
		subjects = append(subjects, p.Subject)
	}
	return subjects
}

// said returns the kinds of the messages on a Thread.
func (l *life) said(thread string) (kinds []deliver.Kind) {
	synctest.Wait()
	for _, m := range l.Chat.Messages(thread) {
		kinds = append(kinds, m.Kind)
	}
	return kinds
}

// amend changes the policy in force, and that of the next restart.
func (l *life) amend(change func(*policy.Policy)) {
	l.t.Helper()
	change(&l.Config.Policy)
	l.must(l.Apply(l.t.Context(), l.Config.Policy, l.Config.Prompts))
	synctest.Wait()
}

func (l *life) allow(ids ...string) {
	l.amend(func(p *policy.Policy) { p.Sources = map[string]policy.Access{superagenttest.ChatName: {Allow: ids}} })
}

func (l *life) restart() {
	l.Restart()
	synctest.Wait()
}

func (l *life) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (l *life) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func lifeWant[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// lifeMode is a configuration with one rule, in the given mode.
func lifeMode(mode policy.Mode) superagent.Config {
	return superagent.Config{Policy: policy.Policy{Mode: mode, Rules: []policy.Rule{{Name: "flaky", Instruction: "Fix flaky tests."}}}}
}

var errLifeFault = errors.New("injected fault")

// lifeStore is SQLite in memory, with faults.
type lifeStore struct {
	store.Store

	mu sync.Mutex
	// fault says whether a Commit takes effect, and what it returns.
	fault      func(store.Change) (applies bool, err error)
	unreadable bool
	rows       int // Triggers that were read
}

func newLifeStore(t testing.TB) *lifeStore {
	t.Helper()
	db, err := sqlite.Open(t.Context(), sqlite.Memory)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return &lifeStore{Store: db}
}

func (s *lifeStore) fail(fault func(store.Change) (applies bool, err error), unreadable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault, s.unreadable = fault, unreadable
}

func (s *lifeStore) Commit(ctx context.Context, c store.Change) (failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	applies := true
	if s.fault != nil {
		applies, failure = s.fault(c)
	}
	if applies {
		return errors.Join(s.Store.Commit(ctx, c), failure)
	}
	return failure
}

func (s *lifeStore) State(ctx context.Context) (store.State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unreadable {
		return store.State{}, errLifeFault
	}
	return s.Store.State(ctx)
}

func (s *lifeStore) Triggers(ctx context.Context, q store.TriggerQuery) ([]store.Trigger, error) {
	list, err := s.Store.Triggers(ctx, q)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows += len(list)
	return list, err
}

// lifeSource is a Chat that can also resolve logins, list members, open links
// and read history, each as the test says.
type lifeSource struct {
	*superagenttest.Chat

	mu      sync.Mutex
	ids     map[string]string
	members []source.Actor
	err     error
}

func (s *lifeSource) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *lifeSource) Resolve(_ context.Context, login string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id := s.ids[login]; id != "" {
		return id, nil
	}
	return "", errLifeFault
}

func (s *lifeSource) Members(context.Context, string) ([]source.Actor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.members, s.err
}

// Open takes a link to be "chat/thread".
func (s *lifeSource) Open(_ context.Context, _ source.Thread, link string) (source.Linked, error) {
	chat, id, _ := strings.Cut(link, "/")
	return source.Linked{Thread: &source.Thread{ID: id, Chat: chat}}, nil
}

// attend restarts the engine with its Chat in another guise.
func (l *life) attend(s source.Source) {
	l.Config.Sources = []source.Source{s}
	l.restart()
}
