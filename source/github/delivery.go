package github

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
)

// delivery is what is read of a webhook's payload, whatever its event.
type delivery struct {
	event string

	Action     string
	Repository struct {
		ID       int64
		FullName string `json:"full_name"`
	}
	Sender, Assignee *gh.User
	Label            *gh.Label
	Issue            *gh.Issue
	Comment          *gh.IssueComment
	Pull             *gh.PullRequest `json:"pull_request"`

	CheckRun    *checkResult `json:"check_run"`
	CheckSuite  *checkResult `json:"check_suite"`
	WorkflowRun *checkResult `json:"workflow_run"`
	// SHA and State are a status's.
	SHA, State string
}

// checkResult is what check runs, check suites and workflow runs have in common.
type checkResult struct {
	Commit     string `json:"head_sha"`
	Conclusion string
	Pulls      []struct {
		Number int
		Base   struct{ Repo struct{ ID int64 } }
	} `json:"pull_requests"`
}

// complete has the events that are read, and whether a payload has what each needs.
var complete = map[string]func(*delivery) bool{
	"issues":                      func(d *delivery) bool { return d.Issue.GetNumber() > 0 },
	"issue_comment":               func(d *delivery) bool { return d.Issue.GetNumber() > 0 && d.Comment.GetID() > 0 },
	"pull_request":                (*delivery).hasPull,
	"pull_request_review":         (*delivery).hasPull,
	"pull_request_review_comment": (*delivery).hasPull,
	"pull_request_review_thread":  (*delivery).hasPull,
	"check_run":                   func(d *delivery) bool { return d.CheckRun != nil },
	"check_suite":                 func(d *delivery) bool { return d.CheckSuite != nil },
	"workflow_run":                func(d *delivery) bool { return d.WorkflowRun != nil },
	"status":                      func(d *delivery) bool { return d.SHA != "" },
}

func (d *delivery) hasPull() bool { return d.Pull.GetNumber() > 0 }

// parseDelivery reads the payload of one of the events in complete.
func parseDelivery(event string, payload []byte) (*delivery, error) {
	d := &delivery{event: event}
	if err := json.Unmarshal(payload, d); err != nil {
		return nil, fmt.Errorf("the payload is not the JSON of a GitHub event: %w", err)
	}
	if d.Repository.FullName == "" || d.Action == "" && event != "status" || !complete[event](d) {
		return nil, errors.New("the payload lacks its action, its repository or its subject")
	}
	return d, nil
}

// effect is what a delivery comes to. With none, it says why.
type effect struct {
	batch source.Batch
	// poll asks for a poll now: a payload doesn't hold a review's comments, a
	// post's edit history or the id of an assignment.
	poll    bool
	skipped string
}

// interpret makes no request.
func (s *Source) interpret(d *delivery, repo Repo, w *watch, self source.Actor) effect {
	var e effect
	switch d.event {
	case "issues", "issue_comment":
		e = s.interpretPost(d, repo, d.Issue, w, self)
	case "pull_request":
		p := d.Pull
		w.noteHead(p.GetHead().GetSHA(), p.GetNumber())
		e = s.interpretPost(d, repo, &gh.Issue{
			Number: p.Number, NodeID: p.NodeID, Title: p.Title, Body: p.Body, User: p.User, AuthorAssociation: p.AuthorAssociation,
			HTMLURL: p.HTMLURL, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt, PullRequestLinks: &gh.PullRequestLinks{},
		}, w, self)
		e.batch.Changed = []string{repo.ThreadID(p.GetNumber())}
	case "pull_request_review", "pull_request_review_comment", "pull_request_review_thread":
		e.poll = slices.Contains([]string{"submitted", "created", "edited"}, d.Action)
		e.batch.Changed = []string{repo.ThreadID(d.Pull.GetNumber())}
	default:
		e = s.interpretCheck(d, repo, w)
	}
	if e.poll || len(e.batch.Triggers)+len(e.batch.Changed) > 0 {
		e.skipped = ""
	}
	return e
}

func (s *Source) interpretPost(d *delivery, repo Repo, issue *gh.Issue, w *watch, self source.Actor) effect {
	p, ear := s.client.issuePost(issue), s.earFor(self)
	if d.event == "issue_comment" {
		p = s.client.post(CommentRef, d.Comment)
	}
	switch d.Action {
	case "opened", "created":
		if p.touched || s.client.account(d.Sender).ID != p.author.ID {
			return effect{poll: true} // the wording may be someone else's
		}
		triggers := converter{ear, w.start}.message(s.client.thread(repo, issue), p)
		return effect{batch: source.Batch{Triggers: triggers}, skipped: "it is from before the repository was watched"}
	case "edited":
		return effect{poll: ear.addressed(p.read(p.wording), source.Actor{Own: true}), skipped: "the edited text doesn't address the agent"}
	case "assigned":
		return effect{poll: s.isAssignee(d.Assignee), skipped: "someone else was assigned"}
	case "labeled":
		return effect{poll: s.isLabel(d.Label), skipped: "it is not the agent's label"}
	}
	return effect{skipped: "that action asks nothing of the agent"}
}

func (s *Source) interpretCheck(d *delivery, repo Repo, w *watch) effect {
	result := cmp.Or(d.CheckRun, d.CheckSuite, d.WorkflowRun, &checkResult{Commit: d.SHA, Conclusion: d.State})
	if result.Conclusion == "" || result.Conclusion == "pending" {
		return effect{skipped: "the check has not finished"}
	}
	// Neither a status nor a check on a fork's commit names its pull request.
	numbers := []int{w.pullAt(result.Commit)}
	for _, p := range result.Pulls {
		if p.Base.Repo.ID == d.Repository.ID {
			numbers = append(numbers, p.Number)
		}
	}
	e := effect{skipped: "the check belongs to no known pull request"}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		if number > 0 {
			e.batch.Changed = append(e.batch.Changed, repo.ThreadID(number))
		}
	}
	failed := slices.Contains([]string{"failure", "timed_out", "error"}, result.Conclusion)
	e.poll = failed && s.wantCI != nil && s.wantCI()
	return e
}
