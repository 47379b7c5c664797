package run

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// branchRules returns a branch's rules, as far as they can ever be read.
func (r Repository) branchRules(ctx context.Context, branch string) (pulls.Rules, error) {
	reader, ok := r.Forge.(pulls.RuleReader)
	if !ok {
		return pulls.Rules{}, nil
	}
	rules, err := reader.Rules(ctx, r.Name, branch)
	if final(err) {
		return pulls.Rules{}, nil
	}
	return rules, err
}

// withRemote has git talk to a repository. If git is refused because the
// repository has moved, it tries once more at the new place.
func (e *Engine) withRemote(ctx context.Context, remote ticket.Remote, call func(ticket.Remote) error) error {
	failure := call(remote)
	refresher, ok := e.repository(remote.Name).Forge.(pulls.Refresher)
	if !ok || !source.IsPermanent(failure) {
		return failure
	}
	refresher.Refresh(remote.Name)
	now, err := e.remote(ctx, remote.Name)
	switch {
	case err != nil:
		return err
	case now.URL == remote.URL:
		return failure
	}
	return call(now)
}

// otherBase reads the base that a Report names. It is zero if that is the branch's own.
func (e *Engine) otherBase(ctx context.Context, t *life.State, name string) (ticket.Snapshot, error) {
	b := t.Branch()
	if name == "" || name == b.Base {
		return ticket.Snapshot{}, nil
	}
	if b.Pushed {
		return ticket.Snapshot{}, ticket.Refuse("Your branch is already pushed, for %s, so its base can't change. A pull request for %q needs a ticket of its own: "+
			"hand the follow-up back, or say that it has to be asked for on an issue.", b.Base, source.Clip(name, 200))
	}
	base, err := e.cfg.Mirror.Snapshot(ctx, t.Request().Repository, branchRef(name))
	if errors.Is(err, fs.ErrNotExist) || source.IsPermanent(err) {
		return ticket.Snapshot{}, ticket.Refuse("The repository has no branch %q.", source.Clip(name, 200))
	}
	return base, err
}

// workerRules returns the rules of the ticket's branch that the worker can keep.
// If they can't be read now, the remote still enforces them.
func (e *Engine) workerRules(ctx context.Context, t *life.State) pulls.Rules {
	rules, _ := e.repository(t.Request().Repository).branchRules(ctx, t.Branch().Name)
	return rules
}

// checkMessageForm refuses a commit message that the remote would.
func checkMessageForm(rules pulls.Rules, message string) error {
	for _, form := range rules.Messages {
		if !form.Allows(strings.TrimRight(message, "\n")) {
			return ticket.Refuse("By the repository's rules, a commit message %s.", form)
		}
	}
	return nil
}

// checkForward refuses a history that only a force push could deliver, where the rules allow none.
func (e *Engine) checkForward(ctx context.Context, t *life.State, rules pulls.Rules, head string) error {
	b := t.Branch()
	if !rules.NoForce || !b.Pushed {
		return nil
	}
	forward, err := e.cfg.Mirror.Ancestor(ctx, t.Request().Repository, b.Head, head)
	if err == nil && !forward {
		return ticket.Refuse("The repository's rules block force pushes, so what is pushed can't be rewritten. Keep your files with `git reset --soft %s`, and add a commit.", b.Head)
	}
	return err
}
