package run

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// maxLookups bounds the questions about repositories that are put at once.
const maxLookups = 32

// repository returns the configured repository of that name, which may be one
// under "owner/*". It is zero if there is none.
func (e *Engine) repository(name string) Repository {
	r, ok := e.declared[name]
	if ok {
		return r
	}
	owner, _, _ := strings.Cut(name, "/")
	r, ok = e.declared[owner+"/*"]
	if ok {
		r.Name = name
	}
	return r
}

func (e *Engine) configured(name string) bool { return e.repository(name).Name != "" }

// repositoryLister is a Source that knows what stands behind "owner/*".
type repositoryLister interface{ Repositories() []string }

// allRepositories returns those that are configured now, with each pattern spelled out.
func (e *Engine) allRepositories() []Repository {
	all := slices.DeleteFunc(slices.Clone(e.cfg.Repositories), func(r Repository) bool { return strings.HasSuffix(r.Name, "/*") })
	for _, s := range e.cfg.Sources {
		lister, ok := s.(repositoryLister)
		if !ok {
			continue
		}
		for _, name := range lister.Repositories() {
			if _, named := e.declared[name]; !named && e.configured(name) {
				all = append(all, e.repository(name))
			}
		}
	}
	return all
}

// remotesOf looks up many repositories at once. One that can't be is left out, and
// the error is that of one which may be later.
func (e *Engine) remotesOf(ctx context.Context, all []Repository) (remotes []ticket.Remote, passing error) {
	found := make([]ticket.Remote, len(all))
	errs := make([]error, len(all))
	var group errgroup.Group
	group.SetLimit(maxLookups)
	for i, r := range all {
		group.Go(func() error {
			errs[i] = e.guard(func() (err error) {
				found[i], err = e.remoteOf(ctx, r)
				return err
			})
			return nil
		})
	}
	_ = group.Wait() // every error is in errs
	for i, err := range errs {
		if err == nil {
			remotes = append(remotes, found[i])
		} else if !source.IsPermanent(err) {
			passing = cmp.Or(passing, err)
		}
	}
	return remotes, passing
}

// privacyTeller is a Forge that says of many repositories at once whether each is
// private. It leaves out those that it can't answer for.
type privacyTeller interface {
	Private(ctx context.Context, repositories []string) map[string]bool
}

// privateRepositories returns the names of those that only the team can read.
func (e *Engine) privateRepositories(ctx context.Context) (names []string, _ error) {
	all := e.allRepositories()
	private := map[string]bool{}
	byForge := map[deliver.Forge][]string{}
	for _, r := range all {
		if _, tells := r.Forge.(privacyTeller); tells && len(all) > maxLookups {
			byForge[r.Forge] = append(byForge[r.Forge], r.Name)
		}
	}
	for forge, hosted := range byForge {
		maps.Copy(private, forge.(privacyTeller).Private(ctx, hosted))
	}
	unknown := slices.DeleteFunc(slices.Clone(all), func(r Repository) bool {
		_, told := private[r.Name]
		return told
	})
	remotes, err := e.remotesOf(ctx, unknown)
	for _, remote := range remotes {
		private[remote.Name] = !remote.Public
	}
	for _, r := range all {
		if private[r.Name] {
			names = append(names, r.Name)
		}
	}
	return names, err
}
