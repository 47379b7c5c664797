package run

import (
	"cmp"
	"context"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/superagent/internal/life"
)

// proposal returns the ticket's pull request as it would be with a Description.
func (e *Engine) proposal(t *life.State, text life.Description) deliver.Proposal {
	b := t.Branch()
	return deliver.Proposal{
		Repository: t.Request().Repository, Branch: b.Name, Base: b.Base, Title: text.Title, Body: text.Body,
		Key: b.Pull.Key, Disclosure: e.words.Disclosure, Origin: cmp.Or(b.Pull.Origin, t.Request().Origin()),
	}
}

// describe gives the pull request the worker's new title and body, if any wait.
func (d *delivery) describe(ctx context.Context, pull deliver.Pull) error {
	known := d.t.Branch().Pull
	if known.Next == (life.Description{}) {
		return nil
	}
	editor, ok := d.Forge.(pulls.Editor)
	if !ok {
		return d.step(ctx, life.Described{Refusal: "this forge has no way to change them."})
	}
	edited, err := editor.Edit(ctx, pull, d.proposal(d.t, known.Written()), d.proposal(d.t, known.Next))
	if final(err) {
		return d.step(ctx, life.Described{Refusal: d.Describe(err)})
	}
	if err != nil {
		return err
	}
	return d.step(ctx, life.Described{Edited: edited})
}

// edited finds out what people have made their own of the description, so that
// the worker knows before it promises a change. That is no reason to hold up a turn.
func (e *Engine) edited(ctx context.Context, t *life.State, pull *deliver.Pull) pulls.Edited {
	b := t.Branch()
	editor, ok := e.repository(t.Request().Repository).Forge.(pulls.Editor)
	if !ok || pull == nil || !b.Open() || b.Foreign {
		return pulls.Edited{}
	}
	written := e.proposal(t, b.Pull.Written())
	edited, err := editor.Edit(ctx, *pull, written, written)
	if err != nil {
		return b.Pull.Edited
	}
	return edited
}
