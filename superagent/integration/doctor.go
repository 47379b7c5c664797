package integration

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/source"
)

// Examiner is a Section that the doctor command can try. Any other is only built.
type Examiner interface {
	// Examine tries the service, and posts nothing. It is skipped while a secret
	// that isn't Secondary is unset.
	Examine(ctx context.Context, env Env) []Finding
}

// Finding is one line of doctor's report.
type Finding struct {
	// Check is what was looked at, such as "repository acme/kiln".
	Check string
	// Detail is shown if the check passed.
	Detail string
	// Err fails the check, with a line for each error that it joins.
	// source.Permanent adds the fix. With Warning, the daemon works all the same.
	Err     error
	Warning bool
	// Needs names what must work before the check can be made.
	Needs string
	// Then are further checks. They run concurrently, each with the whole timeout.
	Then []func(context.Context) []Finding
}

// ExamineChats checks that the agent's app is in each of the chats with these
// ids. read, if set, tries one of them further.
func ExamineChats(ctx context.Context, service string, d Directory, ids []string, read func(ctx context.Context, id string) error) []Finding {
	if len(ids) == 0 {
		return nil
	}
	joined, err := d.Chats(ctx)
	if err != nil {
		return []Finding{{Check: service + " chats", Err: err}}
	}
	var findings []Finding
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		found := Finding{Check: service + " chat"}
		i := slices.IndexFunc(joined, func(g Group) bool { return g.ID == id })
		if i < 0 {
			found.Err = source.Permanent(errors.New("the app is not in "+id), "Add the app to that chat, or correct the id.")
		} else {
			found.Detail = joined[i].Name + " (" + id + ")"
		}
		if i >= 0 && read != nil {
			found.Err = read(ctx, id)
		}
		findings = append(findings, found)
	}
	return findings
}

// ExamineLogins looks up each login in the named service's lists.
func ExamineLogins(ctx context.Context, env Env, service string, d source.Directory) []Finding {
	const parallel = 10
	lists := env.Policy().Sources[service]
	logins := slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists.Allow, lists.Bots, lists.ReviewBots))))
	if len(logins) == 0 {
		return nil
	}
	errs := make([]error, len(logins))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, login := range logins {
		group.Go(func() error {
			_, errs[i] = d.Resolve(ctx, login)
			return nil
		})
	}
	_ = group.Wait() // every error is in errs
	return []Finding{{Check: service + " logins", Detail: "found " + source.Clip(strings.Join(logins, ", "), 200), Err: errors.Join(errs...)}}
}
