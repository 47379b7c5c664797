package mirror

import (
	"context"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
)

// checkOrigin refuses commits that the worker found in the mirror and may not
// hand back: those that a person took off the branch, and a fork's.
func (in inspection) checkOrigin(ctx context.Context, former []string) error {
	if err := git.CheckHashes(former...); err != nil {
		return err
	}
	if len(former) > 0 {
		if hash, err := in.reachedBy(ctx, nil, former...); err != nil {
			return err
		} else if hash != "" {
			return ticket.Refuse("Someone took commit %.12s off your branch, and it may not come back. Put only your new commits on top of the branch as it is now.", hash)
		}
	}
	var pulls []string
	for _, prefix := range in.dialect.PullRefs {
		pulls = append(pulls, "--glob="+prefix)
	}
	hash, err := in.reachedBy(ctx, []string{"--branches"}, pulls...)
	if err == nil && hash != "" {
		return ticket.Refuse("Commit %.12s comes from a fork's pull request, and is never pushed to another branch. %s", hash, rewriteAdvice)
	}
	return err
}

// reachedBy returns a new commit that barred reaches and allowed doesn't, if
// there is one. Both are arguments of rev-list.
func (in inspection) reachedBy(ctx context.Context, allowed []string, barred ...string) (string, error) {
	list := func(not []string) (string, error) {
		return in.git.Run(ctx, slices.Concat([]string{"rev-list", in.head, "--not"}, in.known, not, []string{"--"})...)
	}
	all, err := list(allowed)
	if err != nil {
		return "", err
	}
	free, err := list(slices.Concat(allowed, barred))
	if err != nil || free == all {
		return "", err
	}
	for hash := range strings.FieldsSeq(all) {
		if !strings.Contains(free, hash) {
			return hash, nil
		}
	}
	return "", nil
}
