package run

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// readableAge is how stale the checkout of a repository under Read may be.
const readableAge = time.Minute

// isLocal reports whether git takes an address for a path on this machine.
func isLocal(url string) bool {
	before, _, hasColon := strings.Cut(url, ":")
	return !hasColon || strings.Contains(before, "/") || before == "file"
}

// reachable returns the repositories that a request may send work to. A Thread
// that has a repository keeps to it, and a chat that isn't configured has none.
// Any other may use the private ones.
func (e *Engine) reachable(ctx context.Context, asked source.Trigger) (names []string, err error) {
	home := asked.Thread.Repository
	if home != "" {
		if e.configured(home) {
			names = []string{home}
		}
		if asked.Thread.Chat != "" && len(e.cfg.Repositories) > 1 {
			e.cfg.Logger.InfoContext(ctx, "a paired chat reaches only its repository", "chat", asked.Thread.Chat, "repository", home,
				"fix", "for more, set repositories[].read, or remove "+asked.Thread.Source+".chats[].repository")
		}
		return names, nil
	}
	if asked.Scope == source.ScopeOtherChats {
		if len(e.cfg.Repositories) > 0 {
			e.cfg.Logger.WarnContext(ctx, "a chat that isn't configured reaches no repository",
				"chat", asked.Thread.Chat, "fix", "add it to "+asked.Thread.Source+".chats")
		}
		return nil, nil
	}
	return e.privateRepositories(ctx)
}

// reach is what a ticket may have of other repositories.
type reach struct {
	own Repository
	// fork reports that the ticket has run a fork's code, which is anyone's.
	fork bool
}

func (e *Engine) reachOf(t *life.State) reach {
	return reach{own: e.repository(t.Request().Repository), fork: t.Forked()}
}

// readable says how to reach a repository that is under Read, if the ticket may.
// One that isn't configured itself is on the reader's Forge.
func (e *Engine) readable(ctx context.Context, r reach, name string) (ticket.Remote, error) {
	other := e.repository(name)
	if other.Name == "" {
		other = Repository{Name: name, Forge: r.own.Forge}
	}
	remote, err := e.remoteOf(ctx, other)
	if err == nil && r.fork && !remote.Public {
		return ticket.Remote{}, ticket.Refuse("it is private, and work on a fork's pull request gets nothing private")
	}
	return remote, err
}

// leadsInto reports whether a URL or a reference such as "acme/kiln#12" names a repository.
func leadsInto(link, repository string) bool {
	segments := "/" + strings.ReplaceAll(link, "#", "/") + "/"
	return strings.Contains(strings.ToLower(segments), "/"+strings.ToLower(life.HostedName(repository))+"/")
}

// namedIn returns the repository under Read that a link leads into, if any.
func (r reach) namedIn(link string) string {
	i := slices.IndexFunc(r.own.Read, func(name string) bool { return leadsInto(link, name) })
	if i < 0 || leadsInto(link, r.own.Name) {
		return ""
	}
	return r.own.Read[i]
}

// holds reports whether a link leads into a repository whose files the ticket has.
func (r reach) holds(link string) bool {
	return r.own.Forge != nil && leadsInto(link, r.own.Name) || r.namedIn(link) != ""
}

// supply fetches the submodules and Git LFS objects of a base and, if there is
// one, a head.
func (e *Engine) supply(ctx context.Context, r reach, remote ticket.Remote, base, head string) (ticket.Supplies, error) {
	supplier, ok := e.cfg.Mirror.(ticket.Supplier)
	if !ok {
		return ticket.Supplies{}, nil
	}
	remote.Public = remote.Public || r.fork // so its token opens no other repository
	supplies, err := supplier.Supply(ctx, ticket.Supply{
		Remote: remote, Base: base, Head: head,
		Configured: func() []ticket.Remote { return e.submoduleSources(ctx, r, remote.Public) },
	})
	lacksSubmodule := slices.ContainsFunc(supplies.Missing, func(s string) bool { return strings.HasPrefix(s, "The submodule ") })
	switch {
	case lacksSubmodule && r.fork:
		supplies.Missing = append(supplies.Missing, "Work on a fork's pull request gets no private submodule.")
	case lacksSubmodule && remote.Public:
		supplies.Missing = append(supplies.Missing, "A public repository gets a private submodule only if the operator names that in repositories[].read.")
		e.cfg.Logger.WarnContext(ctx, "a submodule of a public repository could not be fetched",
			"repository", remote.Name, "fix", "if it is private, name it in repositories[].read")
	}
	return supplies, err
}

// submoduleSources returns the repositories that the host may fetch a submodule
// from with its own credentials. One that can't be looked up is left out.
func (e *Engine) submoduleSources(ctx context.Context, r reach, public bool) (sources []ticket.Remote) {
	for _, name := range r.own.Read {
		remote, err := e.readable(ctx, r, name)
		if err == nil {
			sources = append(sources, remote)
		}
	}
	others, _ := e.remotesOf(ctx, e.allRepositories())
	return append(sources, slices.DeleteFunc(others, func(other ticket.Remote) bool { return public && !other.Public })...)
}

// supplyReadable adds the repositories under Read, and a sentence for each that
// the worker must do without.
func (e *Engine) supplyReadable(ctx context.Context, r reach, supplies *ticket.Supplies) {
	for _, name := range r.own.Read {
		snapshot, err := e.fetchReadable(ctx, r, name)
		if err != nil {
			supplies.Missing = append(supplies.Missing, fmt.Sprintf("The repository %s can't be read: %s", name, e.Describe(err)))
			continue
		}
		supplies.Readable = append(supplies.Readable, ticket.Readable{Repository: name, Mirror: snapshot.Path, Commit: snapshot.Commit})
	}
}

func (e *Engine) fetchReadable(ctx context.Context, r reach, name string) (ticket.Snapshot, error) {
	remote, err := e.readable(ctx, r, name)
	if err != nil {
		return ticket.Snapshot{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	if err := e.cfg.Mirror.Fetch(ctx, remote, time.Now().Add(-readableAge)); err != nil {
		return ticket.Snapshot{}, err
	}
	return e.cfg.Mirror.Snapshot(ctx, name, "HEAD")
}

// neighbourLinker is a forge's Linker that also opens links into repositories
// that it doesn't watch, for work in one that it does.
type neighbourLinker interface {
	OpenBeside(ctx context.Context, home, other, link string) (source.Linked, error)
}

// openFrom opens a link as seen from a Thread, whose repository may be one that
// only Read names.
func (e *Engine) openFrom(ctx context.Context, linker source.Linker, r reach, from source.Thread, link string) (source.Linked, error) {
	configured := e.configured(from.Repository)
	neighbour, ok := linker.(neighbourLinker)
	if ok && !configured && slices.Contains(r.own.Read, from.Repository) {
		return neighbour.OpenBeside(ctx, r.own.Name, from.Repository, link)
	}
	return linker.Open(ctx, from, link)
}
