package life

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/ticket"
)

// directory says whether the worker's directory may hold work that the host lacks.
type directory string

const (
	handedIn directory = ""
	inUse    directory = "in use"
	// lost lasts until the worker hands in commits, or its asker has been told.
	lost directory = "lost"
)

// DirectoryOpened says that the worker has its directory, which is Fresh if it
// had to be made anew.
type DirectoryOpened struct{ Fresh bool }

func (e DirectoryOpened) apply(s *step) error {
	proposed := s.Branch.Proposed()
	switch {
	case e.Fresh && proposed != "":
		s.loseDirectory(fmt.Sprintf("The commits of your last ready report were kept: `git reset --hard %s` brings them back.", proposed))
	case e.Fresh && s.Directory == inUse:
		s.loseDirectory("Commits that were not pushed are gone: check `git log`, and make them again.")
	case s.Directory == handedIn:
		s.Directory = inUse
	}
	return nil
}

func (s *step) loseDirectory(advice string) {
	s.Directory = lost
	s.note("The worker's directory was lost, and has been made anew.")
	s.prompt(theHost, "Your directory was lost, and has been made anew from your branch as it was last pushed. "+advice)
}

// CommitsLost says that the host no longer has the commit that waits to be pushed.
type CommitsLost struct{}

func (CommitsLost) apply(s *step) error {
	if s.Branch.Proposed() == "" {
		return nil
	}
	s.note("The host has lost %.12s.", s.Branch.Proposed())
	s.dropProposal()
	s.Branch.Attempt = Attempt{}
	s.pollAfresh()
	s.Directory = lost
	s.Reported = ""
	s.prompt(theHost, "The host has lost the commits of your last ready report, and they were not pushed. Check `git log`, make them again if they are gone, and report ready.")
	return nil
}

// guardLoss keeps a worker that has lost its commits from saying that the work is
// done. It reports whether it has dealt with the Report.
func (s *step) guardLoss(e Reported) (bool, error) {
	switch {
	case e.Status != ticket.Ready:
		return false, nil
	case s.Directory != lost, e.Commit != "":
		return false, nil
	case s.Worker.Turn.Refusals+1 < deliver.MaxTries:
		s.Worker.Turn.Refusals++
		return true, ticket.Refuse("Not sent: your earlier work was lost, and your branch has no new commit. Do the work again and commit it, or report blocked.")
	}
	s.Directory = inUse
	s.cutShort(s.Words.WorkLost)
	return true, nil
}

// Restored says that the ticket comes from a backup.
type Restored struct{}

func (Restored) apply(s *step) error {
	s.note("Restored from a backup.")
	// A document of version 1 doesn't say, and a turn may have begun since.
	if s.Directory == handedIn && s.Turns > 0 && s.Reported != ticket.Ready {
		s.Directory = inUse
	}
	return nil
}

// AlreadyAnswered says that those whom a restored ticket owes a result got it after
// the backup was made. All that is left is to follow its pull request.
type AlreadyAnswered struct {
	// Input is the newest that the answer can have covered.
	Input int64
}

// NewestInput returns the Seq of the ticket's last Input.
func (s *State) NewestInput() int64 { return s.record.Inbox.Newest }

func (e AlreadyAnswered) apply(s *step) error {
	s.note("The agent has answered since the backup was made.")
	s.markRead(func(p pending) bool { return p.Seq <= e.Input })
	b := &s.Branch
	if !b.Open() {
		s.end(ticket.Answered)
		return nil
	}
	for _, t := range s.owed() {
		t.Owed = nothing
	}
	s.oweUnread(fromPerson)
	s.freshStart()
	s.Worker = worker{}
	s.Timer = time.Time{}
	s.Outage = outage{}
	s.Directory = handedIn
	b.Result = result{}
	b.Pull.Announced = true
	s.awaitChecks()
	return nil
}

// LeavesOpen reports whether text is one of the host's own sentences after which
// a request still waits for its result.
func (w *Sentences) LeavesOpen(text string) bool {
	open := []string{w.Ack, w.Unavailable, w.Outage, w.Flooded, w.Failed, w.Hanging, w.Steps, w.Tokens, w.Dollars, w.Loop, w.Rejected, w.WorkLost}
	return slices.ContainsFunc(open, func(sentence string) bool {
		start, _, _ := strings.Cut(sentence, "%")
		return start != "" && strings.Contains(text, strings.TrimSpace(start))
	})
}
