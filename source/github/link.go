package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

const (
	maxRefDepth = 5        // slashes in the branch of a link to a file
	maxLinkJobs = 3        // failed jobs whose logs a link to a run yields
	linkLogSize = 20 << 10 // bytes from the end of each
)

var shortLinkPattern = regexp.MustCompile(`(?i)^(?:([\w.-]+/[\w.-]+)?#|GH-)(\d{1,9})$`)

// Open resolves "#12", "owner/name#12" and the URLs of issues, pull requests,
// files, Actions runs and attached text files, all only within from.Repository.
// An upload whose URL names no repository can't be placed, and is refused.
func (s *Source) Open(ctx context.Context, from source.Thread, link string) (source.Linked, error) {
	return s.openWithin(ctx, from.Repository, from.Repository, link)
}

// OpenBeside is Open for a link into the repository other, which needn't be
// watched, on behalf of work in the watched repository home.
func (s *Source) OpenBeside(ctx context.Context, home, other, link string) (source.Linked, error) {
	if !s.watcher.Watches(home) {
		return source.Linked{}, source.ErrUnknownLink
	}
	return s.openWithin(ctx, home, other, link)
}

func (s *Source) openWithin(ctx context.Context, home, within, link string) (source.Linked, error) {
	link = strings.TrimSpace(link)
	var parts []string // the path on GitHub's site
	if m := shortLinkPattern.FindStringSubmatch(link); m != nil {
		parts = strings.Split(cmp.Or(m[1], within, "/")+"/issues/"+m[2], "/")
	} else if u, err := url.Parse(link); err == nil && (u.Scheme == "https" || u.Scheme == "http") &&
		strings.EqualFold(strings.TrimPrefix(u.Host, "www."), s.client.web.Host) {
		parts = strings.Split(strings.Trim(u.Path, "/"), "/")
	} else {
		return source.Linked{}, source.ErrUnknownLink
	}
	linked, err := s.open(inPassing(ctx), home, within, parts)
	if err != nil {
		return source.Linked{}, fmt.Errorf("open %s: %w", source.Clip(link, 200), err)
	}
	return linked, nil
}

func unreadable(reason string) error { return source.Permanent(errors.New(reason), "") }

func (s *Source) open(ctx context.Context, home, within string, parts []string) (source.Linked, error) {
	if parts[0] == "user-attachments" {
		return source.Linked{}, unreadable("an upload is fetched only with the request or follow-up that holds it, and then is among your attachments")
	}
	repo, err := ParseRepo(within)
	repo, _ = s.watcher.Configured(repo)
	if err != nil || !s.watcher.Watches(home) || len(parts) < 2 || !strings.EqualFold(parts[0]+"/"+parts[1], within) {
		return source.Linked{}, unreadable("it is outside the repository of this work, and those that the operator names in repositories[].read")
	}
	if len(parts) < 4 || slices.ContainsFunc(parts, func(p string) bool { return p == "" || p == "." || p == ".." }) {
		return source.Linked{}, unreadable("it names no issue, pull request, file or Actions run")
	}
	var text string
	switch kind, rest := parts[2], parts[3:]; {
	case kind == "issues" || kind == "pull":
		return s.openThread(ctx, repo, rest[0])
	case kind == "blob" || kind == "raw":
		text, err = s.client.file(ctx, repo, rest)
	case kind == "actions" && rest[0] == "runs" && len(rest) > 1:
		text, err = s.client.runLogs(ctx, repo, rest[1:])
	case kind == "files":
		text, err = s.client.attachment(ctx, parts)
	default:
		err = unreadable("only issues, pull requests, text files and Actions runs can be read")
	}
	return source.Linked{Text: text}, err
}

func (s *Source) openThread(ctx context.Context, repo Repo, digits string) (source.Linked, error) {
	number, err := strconv.Atoi(digits)
	if err != nil || number <= 0 {
		return source.Linked{}, unreadable("it names no issue or pull request")
	}
	issue, err := s.client.issue(ctx, repo, number)
	if err != nil {
		return source.Linked{}, err
	}
	// GitHub redirects to an issue that was transferred, as to a renamed repository.
	if !strings.HasSuffix(strings.ToLower(issue.GetRepositoryURL()), "/repos/"+repo.Key()) {
		about, _, err := s.client.rest.Repositories.Get(ctx, repo.Owner, repo.Name)
		if err != nil {
			return source.Linked{}, Classify("read "+repo.String(), err)
		}
		if about.GetURL() != issue.GetRepositoryURL() {
			return source.Linked{}, unreadable("it was moved to another repository")
		}
	}
	t := s.client.thread(repo, issue)
	return source.Linked{Thread: &t}, nil
}

// file reads "REF/PATH". A URL doesn't say where a branch's name ends, so each
// place is tried.
func (c *Client) file(ctx context.Context, repo Repo, parts []string) (string, error) {
	err := unreadable("it names no file")
	for i := 1; i < len(parts) && i <= maxRefDepth; i++ {
		name := strings.Join(parts[i:], "/")
		var file *gh.RepositoryContent
		file, _, _, err = c.rest.Repositories.GetContents(ctx, repo.Owner, repo.Name, name, &gh.RepositoryContentGetOptions{Ref: strings.Join(parts[:i], "/")})
		if err = Classify("read the file", err); Gone(err) {
			continue
		} else if err != nil {
			return "", err
		}
		if file.GetType() != "file" || file.GetEncoding() == "none" {
			return "", unreadable("it is not a file of at most 1 MB")
		}
		content, err := file.GetContent()
		if err != nil {
			return "", err
		}
		return forge.Document(name, content)
	}
	return "", err
}

// attachment fetches a file attached to a post. The site takes no token, so
// this works in public repositories only.
func (c *Client) attachment(ctx context.Context, parts []string) (string, error) {
	link := *c.web
	link.Path = "/" + strings.Join(parts, "/")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link.String(), nil)
	if err != nil {
		return "", err
	}
	resp, err := (&http.Client{Transport: c.transport.next, Timeout: c.transport.timeout}).Do(req)
	if err != nil {
		return "", forge.WithoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		return "", unreadable("GitHub serves this attachment only to a browser that is signed in; ask for the text to be pasted")
	}
	content, err := io.ReadAll(io.LimitReader(resp.Body, source.MaxText+1))
	if err != nil {
		return "", err
	}
	return forge.Document(link.Path, string(content))
}

// RunLog returns the ends of the logs of an Actions run's failed jobs.
func (c *Client) RunLog(ctx context.Context, repo Repo, run int64) (string, error) {
	return c.runLogs(ctx, repo, []string{strconv.FormatInt(run, 10)})
}

// runLogs reads "RUN/job/JOB", or the failed jobs of "RUN".
func (c *Client) runLogs(ctx context.Context, repo Repo, parts []string) (string, error) {
	run, err := strconv.ParseInt(parts[0], 10, 64)
	if err != nil {
		return "", unreadable("it names no Actions run")
	}
	jobs, _, err := c.rest.Actions.ListWorkflowJobs(ctx, repo.Owner, repo.Name, run, &gh.ListWorkflowJobsOptions{ListOptions: gh.ListOptions{PerPage: pageSize}})
	if err != nil {
		return "", Classify("list the run's jobs", err)
	}
	var logs []string
	for _, job := range jobs.Jobs {
		wanted := job.GetConclusion() == "failure" || job.GetConclusion() == "timed_out"
		if len(parts) > 2 && parts[1] == "job" {
			wanted = parts[2] == fmt.Sprint(job.GetID())
		}
		if !wanted || len(logs) == maxLinkJobs {
			continue
		}
		log, err := c.JobLog(ctx, repo, job.GetID(), linkLogSize)
		if err != nil {
			return "", err
		}
		logs = append(logs, fmt.Sprintf("End of the log of %q:\n%s", job.GetName(), log))
	}
	if logs == nil {
		return "", unreadable("the run has no failed job, or not this one")
	}
	return strings.Join(logs, "\n\n"), nil
}
