package github

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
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

// maxHeads bounds the commits whose pull request is remembered.
const maxHeads = 10_000

// head is a commit at the head of a pull request.
type head struct {
	repo   Repo
	commit string
}

// interpret makes no request. It asks for a poll where a payload falls short: it
// doesn't hold a review's comments, a post's edit history or the id of an assignment.
func (s *Source) interpret(d *delivery, repo Repo, start time.Time, self source.Actor) forge.Effect {
	var e forge.Effect
	switch d.event {
	case "issues", "issue_comment":
		e = s.interpretPost(d, repo, d.Issue, start, self)
	case "pull_request":
		p := d.Pull
		s.heads.Add(head{repo, p.GetHead().GetSHA()}, p.GetNumber())
		e = s.interpretPost(d, repo, &gh.Issue{
			Number: p.Number, NodeID: p.NodeID, Title: p.Title, Body: p.Body, User: p.User, AuthorAssociation: p.AuthorAssociation,
			HTMLURL: p.HTMLURL, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt, PullRequestLinks: &gh.PullRequestLinks{},
		}, start, self)
		e.Batch.Changed = []string{repo.ThreadID(p.GetNumber())}
	case "pull_request_review", "pull_request_review_comment", "pull_request_review_thread":
		e.Poll = slices.Contains([]string{"submitted", "created", "edited"}, d.Action)
		e.Batch.Changed = []string{repo.ThreadID(d.Pull.GetNumber())}
	default:
		e = s.interpretCheck(d, repo)
	}
	return e
}

func (s *Source) interpretPost(d *delivery, repo Repo, issue *gh.Issue, start time.Time, self source.Actor) forge.Effect {
	p, ear := s.client.issuePost(issue), s.earFor(self)
	if d.event == "issue_comment" {
		p = s.client.post(CommentRef, d.Comment)
	}
	switch d.Action {
	case "opened", "created":
		if p.touched || s.client.account(d.Sender).ID != p.author.ID {
			return forge.Effect{Poll: true} // the wording may be someone else's
		}
		triggers := converter{ear, start}.message(s.client.thread(repo, issue), p)
		return forge.Effect{Batch: source.Batch{Triggers: triggers}, Skipped: "it is from before the repository was watched"}
	case "edited":
		return forge.Effect{Poll: ear.Addressed(p.read(p.wording), source.Actor{Own: true}), Skipped: "the edited text doesn't address the agent"}
	case "assigned":
		return forge.Effect{Poll: s.isAssignee(d.Assignee), Skipped: "someone else was assigned"}
	case "labeled":
		return forge.Effect{Poll: s.isLabel(d.Label), Skipped: "it is not the agent's label"}
	}
	return forge.Effect{Skipped: "that action asks nothing of the agent"}
}

func (s *Source) interpretCheck(d *delivery, repo Repo) forge.Effect {
	result := cmp.Or(d.CheckRun, d.CheckSuite, d.WorkflowRun, &checkResult{Commit: d.SHA, Conclusion: d.State})
	if result.Conclusion == "" || result.Conclusion == "pending" {
		return forge.Effect{Skipped: "the check has not finished"}
	}
	// Neither a status nor a check on a fork's commit names its pull request.
	known, _ := s.heads.Get(head{repo, result.Commit})
	numbers := []int{known}
	for _, p := range result.Pulls {
		if p.Base.Repo.ID == d.Repository.ID {
			numbers = append(numbers, p.Number)
		}
	}
	e := forge.Effect{Skipped: "the check belongs to no known pull request"}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		if number > 0 {
			e.Batch.Changed = append(e.Batch.Changed, repo.ThreadID(number))
		}
	}
	failed := slices.Contains([]string{"failure", "timed_out", "error"}, result.Conclusion)
	e.Poll = failed && s.wantCI != nil && s.wantCI()
	return e
}
