package life

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/memory"
	"github.com/superagent/superagent/ticket"
)

var (
	dawn       = time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	issue      = source.Thread{Source: "hub", ID: "acme/kiln#1", URL: "https://hub.example/1", Repository: "acme/kiln"}
	pullThread = source.Thread{Source: "hub", ID: "acme/kiln#2", URL: "https://hub.example/2", Repository: "acme/kiln", Pull: 2}
	elsewhere  = source.Thread{Source: "hub", ID: "acme/kiln#3", URL: "https://hub.example/3", Repository: "acme/kiln"}

	mira    = source.Actor{ID: "mira", Kind: source.Person, Email: "mira@example.com"}
	oskar   = source.Actor{ID: "oskar", Kind: source.Person, Email: "oskar@example.com", Member: true}
	drifter = source.Actor{ID: "drifter", Kind: source.Person}
	glaze   = source.Actor{ID: "glaze", Kind: source.Bot}

	team = policy.Policy{
		Mode: policy.Auto, Rules: []policy.Rule{{Name: "tidy", Instruction: "Tidy up."}},
		Sources: map[string]policy.Access{"hub": {Allow: []string{"mira"}}}, Schedules: []string{"deps"},
	}
)

func newEnv() Env {
	return Env{
		Now: dawn, Policy: team, Words: &English, Retention: 30 * 24 * time.Hour,
		Budgets: Budgets{TicketUSD: 10, DailyUSD: 50, TicketTokens: 1000, DailyTokens: 5000, TurnSteps: 4, ProactiveTickets: 1, ProactivePulls: 1},
		Timing:  Timing{RetryDelay: time.Second, ChecksAppear: time.Minute, PullPoll: 2 * time.Second, JobTime: 30 * time.Minute},
	}
}

// history is one ticket's random life. It plays the engine, the worker, the
// Forge and the people, and knows from outside what must hold.
type history struct {
	*rand.Rand
	env    Env
	state  *State
	events []Event
	fault  error
	// seen, if set, is told of each step.
	seen func(before, after *record, event Event)

	commits int
	// standsBy is the commit that the worker last asked to have pushed.
	standsBy string
	// tip is the branch on the remote.
	tip       string
	pull      deliver.PullState
	autoMerge bool
	// reported is set while the Executor goes on after a waiting report.
	reported bool
	// awaited has the Threads where an explicit request has had no result, and
	// invited those where a result would be no surprise.
	awaited, invited map[source.ThreadKey]bool
}

func newHistory(seed uint64) *history {
	return &history{
		Rand: rand.New(rand.NewPCG(seed, 0)), env: newEnv(), state: &State{},
		awaited: map[source.ThreadKey]bool{}, invited: map[source.ThreadKey]bool{},
	}
}

func (h *history) oneIn(n int) bool { return h.IntN(n) == 0 }

func pick[T any](h *history, options ...T) T { return options[h.IntN(len(options))] }

func (h *history) must(ok bool, invariant string) {
	if !ok && h.fault == nil {
		h.fault = fmt.Errorf("after event %d: %s", len(h.events), invariant)
	}
}

// step applies an Event, and reports whether it was taken.
func (h *history) step(event Event) bool {
	before := h.state.record
	h.events = append(h.events, event)
	effects, refusal := Step(h.state, h.env, event)
	if h.seen != nil {
		h.seen(&before, &h.state.record, event)
	}
	if err := Check(h.state); err != nil {
		h.must(false, err.Error())
	}
	for _, effect := range effects {
		switch effect := effect.(type) {
		case Say:
			if key := effect.Message.Thread.Key(); effect.Message.Kind == deliver.Result {
				h.must(h.invited[key], "a Thread gets one result for each time that it asks")
				delete(h.invited, key)
				delete(h.awaited, key)
			}
		case Finish:
			h.must(effect.How == ticket.Stopped || len(h.awaited) == 0, "an explicit request never meets silence")
			h.inviteUnread()
			h.step(HandedBack{Inputs: pick(h, nil, []int64{h.state.record.Inbox.Newest})})
		}
	}
	h.inviteUnread()
	return refusal == nil
}

// inviteUnread allows a further result where the last can't have been the answer.
func (h *history) inviteUnread() {
	for _, p := range h.state.record.Inbox.Unread {
		if p.Waker != nobody {
			h.invited[p.Thread] = true
		}
	}
}

func (h *history) play(length int) {
	m := policy.Mandate{Strength: policy.Explicit, Addressed: true, Sender: mira, Thread: pick(h, issue, issue, issue, pullThread), Time: dawn}
	if m.Thread == pullThread {
		h.pull = deliver.PullOpen
		h.tip = "theirs"
	} else if h.oneIn(4) {
		m = policy.Mandate{Strength: policy.Inferred, Rules: team.Rules, Sender: mira, Thread: issue, Time: dawn}
	} else if h.oneIn(8) {
		m = policy.Mandate{Strength: policy.Inferred, Schedule: "deps", Thread: slot, Time: dawn}
	}
	h.invited[m.Thread.Key()] = true
	if m.Strength == policy.Explicit {
		h.awaited[m.Thread.Key()] = true
	}
	h.step(Opened{Request: Request{ID: "t1", Title: "Warm it", Repository: "acme/kiln", Mandate: m, Created: dawn}})
	if m.Schedule != "" && !h.oneIn(4) {
		h.invited[issue.Key()] = true
		h.step(Directed{issue})
	}
	for h.fault == nil && len(h.events) < length && (h.state.Live() || h.state.Resumable() || h.due().Any()) {
		h.env.Now = h.env.Now.Add(time.Second)
		if h.oneIn(4) || !h.work() {
			h.meddle()
		}
	}
	h.must(h.state.Live() || h.due().Any() || !h.autoMerge || h.pull != deliver.PullOpen, "an ended ticket's auto-merge is withdrawn")
}

func (h *history) due() Due { return Next(h.state, h.env.Timing) }

// work does one of the jobs that are due, if there is any.
func (h *history) work() bool {
	if h.state.Running() {
		h.act()
		return true
	}
	due := h.due()
	first := Earliest(Earliest(due.Turn, due.Delivery), due.Alarm)
	if first.IsZero() {
		return false
	}
	if first.After(h.env.Now) {
		h.env.Now = first
	}
	switch {
	case first.Equal(due.Alarm):
		h.step(Alarmed{})
	case first.Equal(due.Turn), !due.Turn.IsZero() && !due.Turn.After(h.env.Now) && h.oneIn(2):
		h.begin()
	case h.oneIn(10):
		h.step(DeliveryFailed{Task: due.Task, Failure: Failure{Error: "no", Permanent: due.Task != WithdrawMerge && h.oneIn(2)}})
	case due.Task == WithdrawMerge:
		h.autoMerge = false
		h.step(MergeChanged{To: MergeOff})
	case h.state.Branch().Open() && h.pull != deliver.PullOpen:
		h.step(PullEnded{Pull: deliver.Pull{State: h.pull, Head: h.tip}})
	case due.Task == Push:
		h.push()
	default:
		h.look()
	}
	return true
}

func (h *history) begin() {
	if h.oneIn(12) {
		h.step(FetchFailed{Failure{Permanent: h.oneIn(3)}})
		return
	}
	b := h.state.Branch()
	found := &Survey{Base: ticket.Snapshot{Branch: "main", Commit: "base"}, Rewritten: b.Name != "" && !b.Pushed && b.Attempt.Commit == "" && h.oneIn(20)}
	if b.Pull.Thread.ID != "" || b.Name == "" && h.state.Request().Origin().Pull > 0 {
		found.Pull = &deliver.Pull{Thread: pullThread, State: h.pull, Branch: "theirs", Head: h.tip, Draft: !b.Pull.Readied}
	}
	if found.Pull != nil && h.pull == deliver.PullOpen || found.Pull == nil && (b.Pushed || b.Attempt.Commit != "") {
		found.Tip = h.tip
	}
	h.step(Begun{found})
	if !h.state.Running() {
		return
	}
	if h.state.Branch().Name != b.Name && found.Tip == "" {
		h.tip = ""
	}
	h.must(!h.autoMerge || h.pull != deliver.PullOpen, "auto-merge is never on during a turn")
	h.standsBy = ""
	h.reported = false
}

// act is one step of a running worker.
func (h *history) act() {
	unheeded := pick(h, nil, Unheeded{issue.Key(), pullThread.Key()})
	switch n := h.IntN(20); {
	case h.reported && n < 10, n == 0:
		h.step(Parked{Reported: h.reported, Unheeded: unheeded})
	case h.reported, n == 1:
		h.step(Returned{Reported: h.reported, Unheeded: unheeded})
	case n == 2 && h.oneIn(4):
		h.step(Unable{Failure{Error: "full"}})
	case n == 2:
		h.step(Returned{Failure: &Failure{Error: "down", Permanent: h.oneIn(4), Outage: h.oneIn(2)}})
	case n < 5:
		h.step(Spent{Usage: eval.Usage{Input: pick[int64](h, 10, 10, 600)}})
	case n == 5:
		h.step(Handed{})
		h.step(Recorded{Inputs: []int64{h.state.Handed()}})
	case n == 6 && h.oneIn(2):
		h.step(pick[Event](h, learns(memory.Rule, "m1"), learns(memory.Fact, "m2"), FactsChecked{}, Forgotten{Lesson: memory.Lesson{ID: "m2"}}))
	case n == 6:
		h.step(pick[Event](h, Looped{Calls: []string{"make"}, Again: h.oneIn(2)}, Judged{Answer: ticket.Answer{Finding: "f", Verdict: ticket.Fixed}}))
	case n == 7 && h.oneIn(2):
		h.step(pick[Event](h, Followed{elsewhere}, Followed{room}, BaseChanged{Branch: "main", Commit: "newer"}))
	case n == 7:
		h.step(GaveBack{ticket.Input{Seq: h.state.Handed(), Thread: h.state.record.Asker}})
	default:
		h.report(unheeded)
	}
}

func (h *history) report(unheeded Unheeded) {
	e := Reported{Unheeded: unheeded}
	e.Message = fmt.Sprint("Message ", len(h.events), ".")
	e.Status = pick(h, ticket.Progress, ticket.Waiting, ticket.Question, ticket.Blocked, ticket.Dropped, ticket.Ready, ticket.Reviewed)
	if h.oneIn(2) {
		h.commits++
		e.Status = ticket.Ready
		e.Commit = fmt.Sprint("c", h.commits)
	}
	if e.Status == ticket.Waiting && h.state.record.Tries.Timers < maxTimers {
		e.After = pick(h, "", "5m")
	}
	e.Title = pick(h, "", "", e.Message)
	if e.Commit != "" && !h.state.Branch().Pushed && h.state.Branch().Attempt.Commit == "" && h.oneIn(8) {
		e.Onto = ticket.Snapshot{Branch: "stable", Commit: "old"}
	}
	waits := h.state.Branch().Proposed()
	h.invited[pullThread.Key()] = h.invited[pullThread.Key()] || len(h.state.Branch().Pull.Findings) > 0
	if !h.step(e) && e.Status == ticket.Reviewed {
		return
	}
	h.standsBy = e.Commit
	if e.Status == ticket.Waiting {
		h.standsBy = waits
	}
	h.reported = e.Status != ticket.Progress
	if h.reported && h.oneIn(20) {
		h.step(Overspoke{"And another thing."})
	}
}

func (h *history) push() {
	h.step(PushBegun{Key: "key", OpenProactive: h.IntN(2)})
	b := h.state.Branch()
	switch {
	case b.Phase.Proposal.Hold != "":
		return
	case !b.Pushed && b.Attempt.Commit == "" && b.Proposed() != "" && h.oneIn(15):
		h.step(BaseChanged{Branch: "main", Commit: "rewritten", Rewritten: true})
		return
	case b.Foreign && h.oneIn(3):
		h.step(Unpushable{Patch: pick(h, "", "patch", "patch")})
		return
	}
	commit := cmp.Or(b.Proposed(), b.Head)
	h.must(b.Proposed() == "" || b.Proposed() == h.standsBy, "only the worker's latest proposal is pushed")
	if !h.step(Attempted{Attempt{Commit: commit, Proposed: b.Proposed(), Credited: len(b.Pull.Reviewers)}}) {
		return
	}
	if b.Pushed && h.tip != b.Head {
		h.step(Moved{Tip: h.tip})
		return
	}
	if commit != h.tip {
		h.autoMerge = false
	}
	h.tip = commit
	if h.oneIn(8) { // the answer is lost
		h.step(DeliveryFailed{Task: Push})
		return
	}
	if h.step(Pushed{}) && !b.Open() && !b.Foreign && !h.oneIn(8) {
		h.pull = deliver.PullOpen
		h.step(PullOpened{pullThread})
	}
}

func (h *history) look() {
	b := h.state.Branch()
	seen := Looked{Hints: b.Poll.Hints, Conflicts: h.oneIn(10), Habit: pick(h, deliver.Untried, deliver.WaitsForReady)}
	seen.Outlook = pick(h, deliver.Green, deliver.Green, deliver.Green, deliver.Red, deliver.Red, deliver.Wait, deliver.NeedsApproval, deliver.Hung)
	if seen.Outlook == deliver.Red {
		seen.CI.Checks = []deliver.Check{{Name: "links", State: deliver.CheckFailed}}
		seen.OnBase = pick(h, nil, nil, []string{"links"})
	}
	if b.Pull.Next != (Description{}) && b.Phase.Name != ticket.Pushing {
		h.step(Described{Edited: pulls.Edited{Title: h.oneIn(3)}, Refusal: pick(h, "", "", "no")})
	}
	if ids := b.Resolvable(); len(ids) > 0 {
		h.step(pick(h, Resolved{Findings: ids}, Resolved{Refusal: "no"}))
	}
	switch {
	case b.Phase.Name == ticket.Closing:
		h.pull = deliver.PullClosed
		return
	case b.Phase.Name == ticket.Pushing:
	case h.tip != b.Head:
		h.step(Moved{Tip: h.tip})
	case !b.Foreign && !h.state.Queued() && h.oneIn(25):
		h.invited[pullThread.Key()] = true
		h.step(Superseded{By: "theirs"})
		return
	case b.Phase.Name == ticket.InReview && seen.Green() && b.Pull.Merge == MergeOff:
		if h.oneIn(4) {
			h.speak()
		}
		h.autoMerge = h.step(MergeChanged{To: MergeOn})
	}
	h.step(seen)
}

// meddle is what people and the world do meanwhile.
func (h *history) meddle() {
	switch n := h.IntN(40); {
	case n < 20:
		h.speak()
	case n < 22 && h.state.Live():
		h.awaited[elsewhere.Key()] = true
		h.invited[elsewhere.Key()] = true
		h.step(Attached{Triggers: []source.Trigger{{Actor: pick(h, mira, drifter), Thread: elsewhere, Text: "Me too.", Time: h.env.Now}}, Explicit: true})
	case n < 27:
		h.invited[h.state.record.asker().key()] = h.invited[h.state.record.asker().key()] || !h.state.Live()
		h.step(pick[Event](h, Retried{}, Retried{}, Answered{Text: "Go on."}, Read{Posts: []source.Post{{Text: "one two three four five six seven eight"}}}))
	case n < 30:
		h.restart()
	case n < 32 && h.pull == deliver.PullOpen:
		h.pull = pick(h, deliver.PullMerged, deliver.PullClosed)
	case n < 34 && h.tip != "":
		h.tip = fmt.Sprint("theirs", len(h.events))
	case n == 34:
		h.env.Policy = pick(h, team, team, policy.Policy{})
		h.step(RulesChanged{Revoked: h.env.Policy.Sources == nil})
	case n == 35:
		h.env.Today = eval.Usage{Input: pick[int64](h, 0, 0, 9000)}
		h.env.ProactiveToday = h.IntN(2)
	case n == 37:
		h.step(IssueClosed{pulls.Closure{Time: h.env.Now, By: pick(h, mira, drifter), NotPlanned: h.oneIn(4)}})
	case n == 38 && h.state.Live():
		h.restore()
	case n == 38 && h.state.Request().Mandate.Schedule != "":
		h.step(Outdated{})
	case n == 36 && h.oneIn(2):
		h.step(pick[Event](h, Stopped{By: "mira"}, Succeeded{By: "t2"}))
	default:
		h.step(pick[Event](h, Notified{Text: "A job ended."}, ModelBack{}, Hinted{Source: "hub"}, DirectoryOpened{Fresh: h.oneIn(2)}, CommitsLost{}, Remarked{"Hm."}))
	}
}

func (h *history) speak() {
	t := source.Trigger{ID: "m", Actor: pick(h, mira, mira, oskar, drifter, glaze), Thread: pick(h, issue, pullThread), Text: "Hotter.", Time: h.env.Now}
	if t.Thread == pullThread && h.oneIn(2) {
		t.Kind = source.Reviewed
		t.Findings = []source.Finding{{ID: "f"}}
	}
	old := t.Thread == h.state.Request().Mandate.Thread && h.oneIn(8)
	if old {
		t.Time = dawn.Add(-time.Second)
	}
	as := h.state.Hear(h.env.Policy, t)
	h.must(!old || as == Unheard || as == Informs, "no event older than a request wakes its ticket")
	if as != Unheard {
		h.step(Heard{t, as})
	}
}

// restart reads the State back as a new engine would.
func (h *history) restart() {
	document, err := h.state.Encode()
	h.must(err == nil, "a State can be stored")
	before := h.due()
	h.state, err = Decode(h.state.Ticket(), Version, document, nil)
	h.must(err == nil && h.due() == before, "a restart loses no job")
	h.step(Restarted{})
}

// restore starts from a backup, after which the agent may have answered.
func (h *history) restore() {
	h.step(Restored{})
	h.restart()
	covered := h.state.NewestInput()
	if h.oneIn(2) {
		return
	}
	if h.oneIn(3) {
		h.speak()
	}
	clear(h.awaited)
	h.step(AlreadyAnswered{Input: covered})
	h.must(h.due().Alarm.IsZero(), "a ticket that has answered has no alarm left")
}

const (
	histories     = 10_000
	historyLength = 60
)

func TestRandomHistoriesKeepTheInvariants(t *testing.T) {
	for seed := range uint64(histories) {
		h := newHistory(seed)
		h.play(historyLength)
		if h.fault == nil {
			continue
		}
		again := newHistory(seed)
		again.seen = func(_, after *record, event Event) {
			t.Logf("%2d %.110s → %s %s", len(again.events), fmt.Sprintf("%T%v", event, event), workerState(after), pullState(after))
		}
		again.play(historyLength)
		document, _ := h.state.Encode()
		t.Fatalf("seed %d, %v\n%s", seed, h.fault, document)
	}
}
