package githubtest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// PullConfig describes a pull request. Title and Head are required.
type PullConfig struct {
	Title, Body string
	Head        string // the branch with the changes
	Fork        *Repo  // the repository that has Head, if it is not the base
	Base        string // default: the default branch
	Draft       bool
	// MaintainerCanModify lets the base's writers push to Head in the Fork.
	MaintainerCanModify bool
}

// Pull is a pull request.
type Pull struct {
	*Issue
	pullID              int64
	headRepo            *Repo
	head, base          string
	headSHA, baseSHA    string
	draft               bool
	maintainerCanModify bool
	comparison          comparison
	computing           bool // mergeability is not known yet
	reviewers           []*User
	reviews             []*Review
	threads             []*ReviewThread
	autoMerge           *autoMerge
	queuedBy            *User
	mergeSHA            string
	mergedBy            *User
}

// comparison is what git says about a head and a base.
type comparison struct {
	commits, files, additions, deletions int
	mergedTree                           string // "" on a conflict
}

// invalid is a refusal that REST reports as 422 "Validation Failed".
type invalid struct{ resource, field, code, message string }

func (e invalid) Error() string { return cmp.Or(e.message, e.field+" is "+e.code) }

func invalidPull(format string, args ...any) invalid {
	return invalid{resource: "PullRequest", code: "custom", message: fmt.Sprintf(format, args...)}
}

// OpenPull opens a pull request. As on GitHub, it fails if a branch is missing,
// the head has no new commits, or the same one is open already.
func (r *Repo) OpenPull(author *User, cfg PullConfig) (*Pull, error) {
	defer r.s.write()()
	p, err := r.createPull(author, cfg)
	if err != nil {
		return nil, fmt.Errorf("githubtest: open a pull request from %s: %w", cfg.Head, err)
	}
	return p, nil
}

func (r *Repo) createPull(author *User, cfg PullConfig) (*Pull, error) {
	p := &Pull{
		headRepo: cmp.Or(cfg.Fork, r), head: cfg.Head, base: cmp.Or(cfg.Base, r.defaultBranch),
		draft: cfg.Draft,
	}
	p.maintainerCanModify = cfg.MaintainerCanModify && p.headRepo != r
	p.headSHA, p.baseSHA = p.headRepo.branches[p.head], r.branches[p.base]
	switch twin := r.openPull(p.headRepo, p.head); {
	case cfg.Title == "":
		return nil, invalid{resource: "PullRequest", field: "title", code: "missing_field"}
	case p.headSHA == "":
		return nil, invalid{resource: "PullRequest", field: "head", code: "invalid"}
	case p.baseSHA == "":
		return nil, invalid{resource: "PullRequest", field: "base", code: "invalid"}
	case twin != nil && twin.base == p.base:
		return nil, invalidPull("A pull request already exists for %s:%s.", p.headRepo.owner.login, p.head)
	case p.draft && r.noDrafts:
		return nil, invalidPull("Draft pull requests are not supported in this repository.")
	}
	var err error
	if p.comparison, err = r.compare(p); err != nil {
		return nil, err
	}
	if p.comparison.commits == 0 {
		return nil, invalidPull("No commits between %s and %s", p.base, p.head)
	}
	if err := r.publishHead(len(r.issues)+1, p.headSHA); err != nil {
		return nil, err
	}
	p.Issue, p.pullID = r.newIssue("PR", "pull", author, cfg.Title, cfg.Body), r.s.nextID()
	p.pull = p
	p.announce("opened", author, nil)
	p.runCI(Opened)
	return p, nil
}

// Pulls lists the pull requests, open and closed, oldest first.
func (r *Repo) Pulls() []*Pull {
	defer r.s.read()()
	return r.pulls()
}

// Pull returns the pull request with this number, or nil.
func (r *Repo) Pull(number int) *Pull {
	return find(r.Pulls(), func(p *Pull) bool { return p.number == number })
}

func (r *Repo) pulls() []*Pull {
	return each(filter(r.issues, func(i *Issue) bool { return i.pull != nil && i.visible() }), func(i *Issue) *Pull { return i.pull })
}

func (r *Repo) openPull(headRepo *Repo, branch string) *Pull {
	return find(r.pulls(), func(p *Pull) bool { return p.open() && p.headRepo == headRepo && p.head == branch })
}

// HeadBranch is the name of the branch with the changes.
func (p *Pull) HeadBranch() string { return p.head }

// BaseBranch is the name of the branch to merge into.
func (p *Pull) BaseBranch() string { return p.base }

// HeadSHA is the commit at refs/pull/N/head in the base repository.
func (p *Pull) HeadSHA() string {
	defer p.repo.s.read()()
	return p.headSHA
}

// Draft reports whether the pull request is a draft.
func (p *Pull) Draft() bool {
	defer p.repo.s.read()()
	return p.draft
}

// RequestedReviewers lists who was asked to review and has not done so.
func (p *Pull) RequestedReviewers() []*User {
	defer p.repo.s.read()()
	return slices.Clone(p.reviewers)
}

// Diff returns the pull request's changes, also after it was merged.
func (p *Pull) Diff() (string, error) {
	defer p.repo.s.read()()
	return p.repo.Diff(p.baseSHA, p.headSHA)
}

// Commits lists the pull request's commits, newest first.
func (p *Pull) Commits() ([]Commit, error) {
	defer p.repo.s.read()()
	return p.repo.Log(p.baseSHA + ".." + p.headSHA)
}

// SetComputing makes REST show mergeable as null and mergeable_state as
// "unknown", as GitHub does for a while after either branch has moved.
func (p *Pull) SetComputing(computing bool) {
	defer p.repo.s.write()()
	p.computing = computing
}

// MarkReady turns a draft into a pull request that is ready for review.
func (p *Pull) MarkReady(by *User) {
	defer p.repo.s.write()()
	p.markReady(by)
}

func (p *Pull) markReady(by *User) {
	if p.draft {
		p.draft = false
		p.record(event{kind: "ready_for_review", actor: by})
		p.announce("ready_for_review", by, nil)
		p.runCI(MarkedReady)
	}
}

// follow brings an open pull request up to date with its two branches.
func (p *Pull) follow(pusher *User) (err error) {
	head, base, before := p.headRepo.branches[p.head], p.repo.branches[p.base], p.headSHA
	if head == "" || base == "" {
		p.close(pusher)
		return nil
	}
	if head == p.headSHA && base == p.baseSHA {
		return nil
	}
	p.headSHA, p.baseSHA = head, base
	if p.comparison, err = p.repo.compare(p); err != nil || head == before {
		return err
	}
	if err := p.repo.publishHead(p.number, head); err != nil {
		return err
	}
	p.touch()
	p.announce("synchronize", pusher, object{"before": before, "after": head})
	p.runCI(Pushed)
	return nil
}

func (r *Repo) publishHead(number int, sha string) error {
	_, err := r.git("update-ref", fmt.Sprintf("refs/pull/%d/head", number), sha)
	return err
}

// compare fetches p's head if it is in a fork, and compares it with the base.
func (r *Repo) compare(p *Pull) (c comparison, err error) {
	if p.headRepo != r {
		if _, err := r.git("fetch", "--quiet", "--no-tags", p.headRepo.dir, p.headSHA); err != nil {
			return c, err
		}
	}
	commits, err := r.git("rev-list", p.baseSHA+".."+p.headSHA)
	if err != nil {
		return c, err
	}
	c.commits = strings.Count(commits, "\n")
	stats, err := r.git("diff", "--numstat", p.baseSHA+"..."+p.headSHA)
	if err != nil {
		return c, invalidPull("The %s branch has no history in common with %s", p.head, p.base)
	}
	for line := range strings.Lines(stats) {
		f := strings.Fields(line)
		added, _ := strconv.Atoi(f[0]) // a binary file shows "-", and counts as 0
		deleted, _ := strconv.Atoi(f[1])
		c.files, c.additions, c.deletions = c.files+1, c.additions+added, c.deletions+deleted
	}
	// On a conflict git fails too, but still prints a tree.
	tree, err := r.git("merge-tree", "--write-tree", p.baseSHA, p.headSHA)
	if tree == "" {
		return c, err
	}
	if err == nil {
		c.mergedTree = strings.TrimSpace(tree)
	}
	return c, nil
}
