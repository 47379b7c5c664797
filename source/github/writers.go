package github

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

const (
	// writeAccessAge is how long a change of someone's access may go unnoticed.
	writeAccessAge = time.Minute
	maxWriteAccess = 1024
)

// collaborator is an account in one repository.
type collaborator struct{ repository, id string }

// writeAccess is what GitHub last said of a collaborator.
type writeAccess struct {
	granted bool
	read    time.Time
}

// MayWrite reports whether someone can push to a repository. Actor.Member only
// hints at that: author_association includes those who can only read, and leaves
// out members whom the token can't see. The engine asks here before it lets an
// unlisted person steer a ticket. An answer is kept for a minute.
func (s *Source) MayWrite(ctx context.Context, repository string, who source.Actor) (bool, error) {
	repo, err := forge.ParseRepo(repository)
	if err != nil {
		return false, err
	}
	key := collaborator{strings.ToLower(repository), who.ID}
	known, ok := s.writers.Get(key)
	if ok && time.Since(known.read) < writeAccessAge {
		return known.granted, nil
	}
	level, _, err := s.client.rest.Repositories.GetPermissionLevel(inPassing(ctx), repo.Owner, repo.Name, url.PathEscape(who.Login))
	err = Classify("read the access of "+who.Login+" to "+repository, err)
	if err != nil && !Gone(err) {
		return false, err
	}
	holder := level.GetUser().GetID()
	sameAccount := holder == 0 || strconv.FormatInt(holder, 10) == who.ID // the login may have changed hands
	granted := sameAccount && (level.GetPermission() == "write" || level.GetPermission() == "admin")
	s.writers.Add(key, writeAccess{granted, time.Now()})
	return granted, nil
}
