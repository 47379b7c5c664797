package github

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	gh "github.com/google/go-github/v66/github"
	lru "github.com/hashicorp/golang-lru/v2"
)

// maxWitnessed bounds the Threads whose opening post is remembered.
const maxWitnessed = 10_000

// witness remembers since when opening posts have read as they do. Any comment
// moves an issue's time of update, so where the server has no edit history,
// REST alone would never show that its text is still what the asker saw.
type witness struct {
	seed maphash.Seed

	mu   sync.Mutex
	seen *lru.Cache[string, testimony] // by Thread
}

func newWitness() *witness {
	seen, _ := lru.New[string, testimony](maxWitnessed) // the size is positive
	return &witness{seed: maphash.MakeSeed(), seen: seen}
}

type testimony struct {
	fingerprint uint64
	since       time.Time
	// changed reports that another wording was seen before.
	changed bool
}

// see takes note of an opening post, and sets its stood.
func (w *witness) see(thread string, p *post) testimony {
	now := testimony{fingerprint: maphash.Comparable(w.seed, p.wording), since: p.updated}
	w.mu.Lock()
	defer w.mu.Unlock()
	old, known := w.seen.Get(thread)
	now.changed = known
	if known && old.fingerprint == now.fingerprint {
		now = old
	}
	w.seen.Add(thread, now)
	p.stood = now.since
	return now
}

// survey shows the witness a repository's most recently active issues, which
// polling would first see when a request has already moved them.
func (s *Source) survey(ctx context.Context, repo Repo) {
	// Polling reports any failure.
	issues, _, _ := s.client.rest.Issues.ListByRepo(ctx, repo.Owner, repo.Name,
		&gh.IssueListByRepoOptions{Sort: "updated", ListOptions: gh.ListOptions{PerPage: pageSize}})
	for _, issue := range issues {
		s.witness.see(repo.ThreadID(issue.GetNumber()), s.client.issuePost(issue))
	}
}

// ownRequest reports whether the opening post, posts[0], last moved in the second
// asOf, and only its own author posted in that second: their request moved it.
func ownRequest(posts []*post, asOf time.Time) bool {
	opening := posts[0]
	then := slices.DeleteFunc(slices.Clone(posts[1:]), func(p *post) bool { return !p.published.Equal(asOf) })
	return opening.updated.Equal(asOf) && opening.author.ID != "" && len(then) > 0 &&
		!slices.ContainsFunc(then, func(p *post) bool { return p.author.ID != opening.author.ID })
}
