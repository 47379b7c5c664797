package github

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"net/http"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

const (
	// Every so many polls read inline comments, whose new ones the reviews have
	// brought already, and CI.
	inlineEvery, ciEvery = 3, 6
	// A failing step is tried again after at most so many polls.
	maxBackoff = 12
	// maxPulls is how many pull requests' reviews one poll reads, so that a backlog
	// of them keeps no request waiting.
	maxPulls = 20
	// settle is how long a pull request's reviews are read after it moved: a
	// second review in the same second, or a late one, moves nothing.
	settle = 20 * time.Second
	// lag is how long an issue may be missing after a post in it was listed.
	lag = 2 * time.Minute
)

// poller reads one repository. It is used by one goroutine.
type poller struct {
	*Source
	repo   Repo
	cursor forge.Cursor
	seed   maphash.Seed
	polls  int
	steps  map[string]*step
	// checksHidden is when the token last proved unable to read check runs.
	checksHidden time.Time

	issues, comments, inline, runs feed
}

// step is a request or group of them that succeeds or fails on its own.
type step struct {
	due, used, failures int // due and used count polls
	err                 error
}

// harvest is what one poll found. None of it counts as seen before it is stored.
type harvest struct {
	triggers []source.Trigger
	changed  []string
	cursor   forge.Cursor
	err      error // the first, unless a later one refuses the token
	more     bool

	onStored []func()
	threads  map[int]source.Thread
	drafts   []draft
}

func (h *harvest) fail(err error) {
	if h.err == nil || Status(err) == http.StatusUnauthorized {
		h.err = err
	}
}

// draft is an event that becomes Triggers once its posts' revisions are known.
type draft struct {
	posts   []*post
	convert func() []source.Trigger
	floor   time.Time
	// asOf, if not zero, is the time at which it needs its posts as they read.
	asOf time.Time
	// done notes it as seen, and hold keeps its feed's position from passing it.
	done, hold func()
}

func newPoller(s *Source, repo Repo, c forge.Cursor) *poller {
	p := &poller{Source: s, repo: repo, cursor: c, seed: maphash.MakeSeed(), steps: map[string]*step{}}
	for path, f := range map[string]*feed{"/issues": &p.issues, "/issues/comments": &p.comments, "/pulls/comments": &p.inline, "/actions/runs": &p.runs} {
		f.seen = map[sightingKey]sighting{}
		f.retire = func(began time.Time) { s.client.transport.caches[inAFeed].retire("/"+repo.String()+path+"?", began) }
	}
	return p
}

// try runs a step if it is due, and reports whether it ran and succeeded. While
// a failed step waits, its error stands.
func (p *poller) try(h *harvest, name string, every int, run func() error) bool {
	s := cmp.Or(p.steps[name], &step{})
	p.steps[name], s.used = s, p.polls
	due := p.polls >= s.due
	if due {
		if s.err = run(); s.err == nil {
			s.failures, s.due = 0, p.polls+every
		} else {
			s.due = p.polls + max(every, min(1<<min(s.failures, 6), maxBackoff))
			s.failures++
		}
	}
	if s.err != nil {
		h.fail(s.err)
	}
	return due && s.err == nil
}

// hurry makes every step due that isn't failing.
func (p *poller) hurry() {
	for _, s := range p.steps {
		if s.err == nil {
			s.due = 0
		}
	}
}

// news reports whether something differs from when it was last handed over, and
// returns the function that notes it as seen.
func (p *poller) news(f *feed, key sightingKey, updated time.Time, parts ...string) (bool, func()) {
	var hash maphash.Hash
	hash.SetSeed(p.seed)
	for _, part := range parts {
		hash.WriteString(part + "\x00")
	}
	note := func() { f.seen[key] = sighting{hash.Sum64(), updated} }
	if old, ok := f.seen[key]; ok && old.fingerprint == hash.Sum64() {
		note()
		return false, note
	}
	return true, note
}

// commit takes note that a harvest was stored.
func (p *poller) commit(h *harvest) {
	p.cursor = h.cursor
	for _, note := range h.onStored {
		note()
	}
	if len(h.triggers) > 0 {
		p.log.Debug("GitHub events stored", "repository", p.repo.String(), "count", len(h.triggers))
	}
}

// poll reads what is new. What fails is left for a later poll, with its feed's
// position held, and keeps nothing else back.
func (p *poller) poll(ctx context.Context) *harvest {
	p.polls++
	defer maps.DeleteFunc(p.steps, func(_ string, s *step) bool { return s.used != p.polls })
	h := &harvest{cursor: p.cursor, threads: map[int]source.Thread{}}
	self, err := p.client.Self(ctx)
	if err != nil {
		h.fail(err)
		return h
	}
	r := &round{poller: p, harvest: h, ear: p.earFor(self), pulls: map[int]*pullWork{}}
	if r.readIssues(ctx); Gone(h.err) || Status(h.err) == http.StatusUnauthorized {
		return h
	}
	r.readComments(ctx)
	r.readInline(ctx)
	r.readPulls(ctx)
	r.finishDrafts(ctx)
	p.readCI(asFeed(ctx), h)
	forge.Restamp(h.triggers, p.client.Now())
	forge.SortByTime(h.triggers)
	return h
}

func (s *Source) earFor(self source.Actor) forge.Ear {
	return forge.NewEar(self.Login, s.mention, s.isShared(self))
}

func (s *Source) isShared(self source.Actor) bool {
	return self.Kind == source.Person && s.shared != nil && s.shared(self)
}
