package mirror

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/auth"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
	"github.com/superagent/superagent/ticket/internal/process"
)

const (
	allBranches = "+refs/heads/*:refs/heads/*"
	allTags     = "+refs/tags/*:refs/tags/*"
	// headAge is how long the remote's word on its default branch is believed.
	headAge = 10 * time.Minute
	// maxPacks is how many packs may gather before they are rolled up.
	maxPacks = 50
	// maxFetched bounds the number of refs whose last fetch is remembered.
	maxFetched = 4096
)

// sshVariables are passed only for a remote that is not reached over HTTP.
var sshVariables = strings.Fields(`HOME USER LOGNAME SSH_AUTH_SOCK GIT_SSH GIT_SSH_COMMAND GIT_SSH_VARIANT`)

// gitFor returns a git for talking to target: the Remote's URL, or a fork's.
func (m *Mirror) gitFor(r *Repo, remote ticket.Remote, target string) (git.Client, error) {
	m.config.Secrets.Add(remote.Token)
	g := r.Git.WithEnv("GIT_ALLOW_PROTOCOL=https:http:ssh:git:file")
	if target == "" || target[0] == '-' {
		return g, source.Permanent(errors.New("the repository has no usable URL"), "Set its clone URL.")
	}
	if !strings.HasPrefix(strings.ToLower(target), "http:") && !strings.HasPrefix(strings.ToLower(target), "https:") {
		return g.WithEnv(process.Inherit(sshVariables)...), nil
	}
	u, err := url.Parse(target)
	if err != nil || u.User != nil { // either way, it mustn't be shown
		return g, source.Permanent(errors.New("the repository's URL is malformed or holds a login"), "Give a plain URL, and the token apart from it.")
	}
	g = g.With("http.lowSpeedLimit", "1").With("http.lowSpeedTime", "300")
	if own, err := url.Parse(remote.URL); err == nil && remote.Token != "" && own.Scheme == u.Scheme && strings.EqualFold(own.Host, u.Host) {
		basic := base64.StdEncoding.EncodeToString([]byte(cmp.Or(remote.User, "x-access-token") + ":" + remote.Token))
		hide := strings.NewReplacer(basic, policy.Redacted, remote.Token, policy.Redacted)
		g.Redact = func(s string) string { return m.config.Secrets.Redact(hide.Replace(s)) }
		// Git would send the header on to wherever a redirect leads.
		g = g.With("http."+target+".extraHeader", "Authorization: Basic "+basic).With("http.followRedirects", "false")
	}
	return g, nil
}

// permanentFailures are git's complaints that a retry won't cure, with their fixes.
var permanentFailures = []struct {
	pattern *regexp.Regexp
	fix     string
}{
	{regexp.MustCompile(`Authentication failed|could not read (Username|Password)|Git credentials for .* not found|Authorization error|returned error: 40[13]|Permission denied \(|Permission to .* denied`),
		"Check that the token or ssh key is valid, and may read and write the repository's contents."},
	{regexp.MustCompile(`(?i)repository .*not found|does not appear to be a git repository|returned error: 404`),
		"Check the repository's name, and that the agent's account can see it."},
	{regexp.MustCompile(`(?i)batch response: .*(not found|disabled|data quota|LFS budget)`), "Check that the repository has Git LFS turned on, and room left."},
	{regexp.MustCompile(`returned error: 30[1278]`), "The repository has moved: configure its new name or URL."},
	{regexp.MustCompile(`Host key verification failed`), "Add the server's key to known_hosts."},
	{regexp.MustCompile(`certificate verification failed|SSL certificate problem`), "Point SSL_CERT_FILE at a bundle that holds the server's authority."},
}

// classify marks a failure to reach a remote as permanent where it is.
func classify(err error) error {
	if e, ok := errors.AsType[*git.Error](err); ok {
		if strings.Contains(e.Text, "couldn't find remote ref") {
			return source.Permanent(fmt.Errorf("%w: %w", err, fs.ErrNotExist), "")
		}
		for _, l := range permanentFailures {
			if l.pattern.MatchString(e.Text) {
				return source.Permanent(err, l.fix)
			}
		}
	}
	return err
}

// unknownToken matches git's complaints about a token that has expired or been revoked.
var unknownToken = regexp.MustCompile(`Authentication failed|could not read (Username|Password)|returned error: 401`)

func markRefusedToken(err *error, remote ticket.Remote) {
	fault, _ := source.FaultOf(*err)
	if remote.Token != "" && fault.Permanent && unknownToken.MatchString(fault.Error()) {
		*err = auth.Refused(fault.Err, fault.Fix)
	}
}

// Fetch implements [ticket.Mirror]. Calls for one repository take turns, and
// those that waited share the next fetch. A zero since always fetches. A named
// ref that the remote lacks gives fs.ErrNotExist.
func (m *Mirror) Fetch(ctx context.Context, remote ticket.Remote, since time.Time, refs ...string) (err error) {
	defer git.Annotate(&err, "fetch", remote.Name)
	defer markRefusedToken(&err, remote)
	specs := []string{allBranches, allTags}
	for _, ref := range refs {
		if git.CheckRefs(ref) != nil || !strings.HasPrefix(ref, "refs/") || strings.HasPrefix(ref, OwnRefs) {
			return source.Permanent(fmt.Errorf("%q is not a full ref that can be fetched", ref), "")
		}
		if !strings.HasPrefix(ref, git.Heads) && !strings.HasPrefix(ref, git.Tags) {
			specs = append(specs, "+"+ref+":"+ref)
		}
	}
	r := RepoOf(m, remote.Name)
	g, err := m.gitFor(r, remote, remote.URL)
	if err != nil {
		return err
	}
	return m.mending(ctx, r, func() error {
		stale := func(spec string) bool {
			last, _ := r.fetched.Get(spec)
			return since.IsZero() || !last.After(since)
		}
		if !slices.ContainsFunc(specs, stale) {
			return nil
		}
		began := time.Now()
		if err := g.Do(ctx, fetchArgs(remote.URL, specs, "--prune")...); err != nil {
			return classify(err)
		}
		if err := r.findDefault(ctx, g, remote); err != nil {
			return err
		}
		if err := r.packRefs(ctx); err != nil {
			return err
		}
		for _, spec := range specs {
			r.fetched.Add(spec, began)
		}
		return r.Compact(ctx)
	})
}

// packRefs puts all refs in the one file from which workers are shown them.
func (r *Repo) packRefs(ctx context.Context) error { return r.Git.Do(ctx, "pack-refs", "--all") }

func fetchArgs(url string, specs []string, options ...string) []string {
	quiet := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"}
	return slices.Concat(quiet, options, []string{"--", url}, specs)
}

// findDefault points HEAD at the default branch, and notes its commit.
func (r *Repo) findDefault(ctx context.Context, g git.Client, remote ticket.Remote) error {
	current, err := r.headBranch()
	if err != nil {
		return err
	}
	branch := cmp.Or(remote.Default, current)
	ask := remote.Default == "" && time.Since(r.askedHead) > headAge
	if ask {
		out, err := g.Run(ctx, "ls-remote", "--symref", "--", remote.URL, "HEAD")
		if err != nil {
			return classify(err)
		}
		if rest, ok := strings.CutPrefix(out, "ref: "+git.Heads); ok {
			branch, _, _ = strings.Cut(rest, "\t")
		}
		r.askedHead = time.Now()
	}
	if err := git.CheckRefs(branch); err != nil {
		return err
	}
	tip, err := r.resolve(ctx, git.Heads+branch)
	if errors.Is(err, fs.ErrNotExist) {
		r.askedHead = time.Time{}
		if remote.Default == "" && !ask {
			return r.findDefault(ctx, g, remote) // it was renamed
		}
		if some, err := r.Git.Run(ctx, "for-each-ref", "--count=1", git.Heads); err == nil && some == "" {
			return source.Permanent(errors.New("the repository is empty"), "Push a first commit to it.")
		}
		return source.Permanent(fmt.Errorf("the default branch %q does not exist", branch), "Set the repository's default branch.")
	}
	if err == nil && branch != current {
		err = r.Git.Do(ctx, "symbolic-ref", "HEAD", git.Heads+branch)
	}
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.branch, r.tip = branch, tip
	}
	return err
}

func (r *Repo) headBranch() (string, error) {
	head, err := os.ReadFile(filepath.Join(r.Path, "HEAD"))
	return strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: "+git.Heads), err
}

// Compact rolls up packs and loose objects once there are many. A geometric
// repack ignores reachability, so it drops nothing.
func (r *Repo) Compact(ctx context.Context) error {
	// Either directory may be missing. The second holds 1/256 of loose objects.
	packs, _ := fs.Glob(os.DirFS(r.Path), "objects/pack/*.pack")
	sample, _ := os.ReadDir(filepath.Join(r.Path, "objects", "17"))
	if len(packs) <= maxPacks && len(sample) <= 25 {
		return nil
	}
	return r.Git.Do(ctx, "repack", "--quiet", "-d", "-n", "--geometric=2", "--no-write-bitmap-index")
}

// raced matches a remote's refusal of a ref that moved during the push itself.
var raced = regexp.MustCompile(`\(stale info\)|is at [0-9a-f]+ but expected|reference already exists|incorrect old value`)

// Push implements [ticket.Mirror]. It refuses the Remote's default branch, and
// sends the token to a fork only if that is on the Remote's own server.
func (m *Mirror) Push(ctx context.Context, remote ticket.Remote, p ticket.Push) error {
	err := m.push(ctx, remote, p)
	if r, ok := errors.AsType[rejected](err); ok {
		return rejection("push "+p.Branch+" to "+remote.Name, r.verdict, r.complaint)
	}
	markRefusedToken(&err, remote)
	git.Annotate(&err, "push "+p.Branch+" to", remote.Name)
	return err
}

func (m *Mirror) push(ctx context.Context, remote ticket.Remote, p ticket.Push) error {
	r, err := m.existing(remote.Name, p.Commit, cmp.Or(p.Lease, p.Commit))
	if err := cmp.Or(err, git.CheckRefs(p.Branch)); err != nil {
		return err
	}
	target, ref := cmp.Or(p.URL, remote.URL), git.Heads+p.Branch
	own := target == remote.URL
	if branch, err := r.headBranch(); err != nil {
		return err
	} else if own && (p.Branch == branch || p.Branch == remote.Default) {
		return source.Permanent(errors.New("the agent never pushes to the default branch"), "")
	}
	g, err := m.gitFor(r, remote, target)
	if err != nil {
		return err
	}
	if err := m.pushLFS(ctx, r, remote, target, p.Commit); err != nil {
		return err
	}
	out, err := g.Run(ctx, "push", "--porcelain", "--no-verify", "--force-with-lease="+ref+":"+p.Lease, "--", target, p.Commit+":"+ref)
	if failure, ok := errors.AsType[*git.Error](err); ok {
		_, verdict, _ := strings.Cut(out, ":"+ref+"\t")
		verdict, _, _ = strings.Cut(g.Redact(verdict), "\n")
		switch {
		case raced.MatchString(verdict + failure.Text):
			return ticket.ErrMoved
		case strings.Contains(verdict, "unpacker error") && damage.MatchString(failure.Text): // the fault is the mirror's
		case strings.Contains(verdict, "rejected]"):
			return rejected{verdict, failure.Text}
		}
	}
	if err != nil || !own {
		return classify(err)
	}
	// Only saves waiting for the next fetch: the push has happened either way.
	_ = r.Write(ctx, func() error { return cmp.Or(r.Git.Do(ctx, "update-ref", ref, p.Commit), r.packRefs(ctx)) })
	return nil
}
