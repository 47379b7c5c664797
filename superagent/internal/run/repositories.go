package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// gitTimeout bounds one round of fetching and pushing, a first clone included.
const gitTimeout = time.Hour

// Repository is one that tickets may work in. It has a URL or a Forge.
type Repository struct {
	Name    string
	URL     string
	Forge   deliver.Forge
	Base    string
	Prompts func() prompts.Set
	Private bool
	Read    []string
}

func branchRef(name string) string { return "refs/heads/" + name }

// headRef returns the ref that holds a branch's head.
func headRef(branch string, pull deliver.Pull) string {
	if pull.Fork {
		return pull.Ref
	}
	return branchRef(branch)
}

// remote says how to reach a configured repository.
func (e *Engine) remote(ctx context.Context, name string) (ticket.Remote, error) {
	r := e.repository(name)
	r.Name = name
	return e.remoteOf(ctx, r)
}

func (e *Engine) remoteOf(ctx context.Context, r Repository) (ticket.Remote, error) {
	if r.Forge == nil {
		agent := ticket.Identity{Name: "Superagent", Email: "superagent@localhost"}
		return ticket.Remote{Name: r.Name, URL: r.URL, Public: !r.Private && !isLocal(r.URL), Agent: agent}, nil
	}
	remote, err := r.Forge.Remote(ctx, r.Name)
	remote.Name = r.Name
	e.cfg.Secrets.Add(remote.Token)
	return remote, err
}

// fetch brings a repository's mirror up to date, as of since at least: every
// branch, and any other of the refs.
func (e *Engine) fetch(ctx context.Context, name string, since time.Time, refs ...string) (ticket.Remote, error) {
	remote, err := e.remote(ctx, name)
	if err != nil {
		return remote, err
	}
	var others []string
	for _, ref := range refs {
		if ref != "" && !strings.HasPrefix(ref, branchRef("")) {
			others = append(others, ref)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	err = e.withRemote(ctx, remote, func(now ticket.Remote) error {
		remote = now
		return e.cfg.Mirror.Fetch(ctx, remote, since, others...)
	})
	return remote, err
}

// prefetch warms a mirror while the request that may need it is assessed. mu
// is held.
func (e *Engine) prefetch(name string) {
	if !e.configured(name) {
		return
	}
	e.start(job{fetching, name}, func(ctx context.Context) error {
		_ = e.guard(func() error { // the ticket's own fetch reports any failure
			_, err := e.fetch(ctx, name, time.Now())
			return err
		})
		return nil
	})
}

// tip returns the commit that a revision has in the mirror, or nothing if it is gone.
func (e *Engine) tip(ctx context.Context, repository, revision string) (string, error) {
	s, err := e.cfg.Mirror.Snapshot(ctx, repository, revision)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return s.Commit, err
}

// base reads the ref that a ticket's work merges into. The repository's usual
// base stands in for one that is gone, as after a rename.
func (e *Engine) base(ctx context.Context, repository, ref string) (ticket.Snapshot, error) {
	r := e.repository(repository)
	s, err := e.cfg.Mirror.Snapshot(ctx, repository, ref)
	if errors.Is(err, fs.ErrNotExist) {
		s, err = e.cfg.Mirror.Snapshot(ctx, repository, r.baseRef())
	}
	if errors.Is(err, fs.ErrNotExist) && r.Base != "" {
		err = source.Permanent(fmt.Errorf("%s has no branch %s, which is set as its base", repository, r.Base), "Create the branch, or correct the repository's base.")
	}
	return s, err
}

// baseRewritten reports that the ticket's branch was never pushed, and starts at
// a commit that base no longer has. A push would bring that commit back.
func (e *Engine) baseRewritten(ctx context.Context, t *life.State, base string) (bool, error) {
	b := t.Branch()
	if b.Name == "" || b.Pushed || b.Attempt.Commit != "" {
		return false, nil
	}
	repository := t.Request().Repository
	kept, err := e.cfg.Mirror.Ancestor(ctx, repository, b.BaseCommit, base)
	if kept && b.Head != b.BaseCommit {
		kept, err = e.cfg.Mirror.Ancestor(ctx, repository, b.Head, base)
	}
	return !kept, err
}

// lags reports whether a fork's tip may only be behind the host's own push: the
// Forge copies it a while later. If it was in fact rewound, the lease shows that.
func (e *Engine) lags(ctx context.Context, t *life.State, pull deliver.Pull, tip string) (bool, error) {
	b := t.Branch()
	if !pull.Fork || tip == "" || tip == b.Head || b.Name == "" || b.Pushes == 0 {
		return false, nil
	}
	return e.cfg.Mirror.Ancestor(ctx, t.Request().Repository, tip, b.Head)
}

// pullThread makes a Forge's Thread fit to be stored for a ticket. The Forge
// needn't name the Source, which is the asking Thread's if that is the repository's.
func (e *Engine) pullThread(t *life.State, thread source.Thread) source.Thread {
	thread.Source = cmp.Or(thread.Source, t.Request().Origin().Source)
	thread.Title = e.clean(thread.Title)
	return thread
}
