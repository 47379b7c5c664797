package workspace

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
	"github.com/superagent/superagent/ticket"
)

const (
	heads   = "refs/heads/"
	ownRefs = "refs/superagent/"
	// headAge is how long the remote's word on its default branch is believed.
	headAge = 10 * time.Minute
	// maxPacks is how many packs may gather before they are rolled up.
	maxPacks = 50
	// maxFetched bounds the number of refs whose last fetch is remembered.
	maxFetched = 4096
)

// dial returns a git for talking to target: the Remote's URL, or a fork's.
func (m *Mirror) dial(r *repo, remote ticket.Remote, target string) (git, error) {
	m.config.Secrets.Add(remote.Token)
	g := r.git.withEnv("GIT_ALLOW_PROTOCOL=https:http:ssh:git:file")
	if target == "" || target[0] == '-' {
		return g, source.Permanent(errors.New("the repository has no usable URL"), "Set its clone URL.")
	}
	if !strings.HasPrefix(strings.ToLower(target), "http:") && !strings.HasPrefix(strings.ToLower(target), "https:") {
		return g.withEnv(inherit(sshVariables)...), nil
	}
	u, err := url.Parse(target)
	if err != nil || u.User != nil { // either way, it mustn't be shown
		return g, source.Permanent(errors.New("the repository's URL is malformed or holds a login"), "Give a plain URL, and the token apart from it.")
	}
	g = g.with("http.lowSpeedLimit", "1").with("http.lowSpeedTime", "300")
	if own, err := url.Parse(remote.URL); err == nil && remote.Token != "" && own.Scheme == u.Scheme && strings.EqualFold(own.Host, u.Host) {
		basic := base64.StdEncoding.EncodeToString([]byte(cmp.Or(remote.User, "x-access-token") + ":" + remote.Token))
		hide := strings.NewReplacer(basic, policy.Redacted, remote.Token, policy.Redacted)
		g.redact = func(s string) string { return m.config.Secrets.Redact(hide.Replace(s)) }
		// Git would send the header on to wherever a redirect leads.
		g = g.with("http."+target+".extraHeader", "Authorization: Basic "+basic).with("http.followRedirects", "false")
	}
	return g, nil
}

// lasting are git's complaints that a retry won't cure, with their fixes.
var lasting = []struct {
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
	if e, ok := errors.AsType[*gitError](err); ok {
		if strings.Contains(e.text, "couldn't find remote ref") {
			return source.Permanent(fmt.Errorf("%w: %w", err, fs.ErrNotExist), "")
		}
		for _, l := range lasting {
			if l.pattern.MatchString(e.text) {
				return source.Permanent(err, l.fix)
			}
		}
	}
	return err
}

// Fetch implements [ticket.Mirror]. Calls for one repository take turns, and
// those that waited share the next fetch. A zero since always fetches. A named
// ref that the remote lacks gives fs.ErrNotExist.
func (m *Mirror) Fetch(ctx context.Context, remote ticket.Remote, since time.Time, refs ...string) (err error) {
	defer annotate(&err, "fetch", remote.Name)
	specs := []string{"+" + heads + "*:" + heads + "*"}
	for _, ref := range refs {
		if checkRefs(ref) != nil || !strings.HasPrefix(ref, "refs/") || strings.HasPrefix(ref, ownRefs) {
			return source.Permanent(fmt.Errorf("%q is not a full ref that can be fetched", ref), "")
		}
		if !strings.HasPrefix(ref, heads) {
			specs = append(specs, "+"+ref+":"+ref)
		}
	}
	r := m.repo(remote.Name)
	g, err := m.dial(r, remote, remote.URL)
	if err != nil {
		return err
	}
	return r.write(ctx, func() error {
		stale := func(spec string) bool { return since.IsZero() || !r.fetched[spec].After(since) }
		if !slices.ContainsFunc(specs, stale) {
			return nil
		}
		began := time.Now()
		args := []string{"fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--", remote.URL}
		if err := g.do(ctx, append(args, specs...)...); err != nil {
			return classify(err)
		}
		if err := r.findDefault(ctx, g, remote); err != nil {
			return err
		}
		if len(r.fetched) > maxFetched {
			clear(r.fetched)
		}
		for _, spec := range specs {
			r.fetched[spec] = began
		}
		return r.compact(ctx)
	})
}

// findDefault points HEAD at the default branch, and notes its commit.
func (r *repo) findDefault(ctx context.Context, g git, remote ticket.Remote) error {
	current, err := r.headBranch()
	if err != nil {
		return err
	}
	branch, ask := cmp.Or(remote.Default, current), remote.Default == "" && time.Since(r.askedHead) > headAge
	if ask {
		out, err := g.run(ctx, "ls-remote", "--symref", "--", remote.URL, "HEAD")
		if err != nil {
			return classify(err)
		}
		if rest, ok := strings.CutPrefix(out, "ref: "+heads); ok {
			branch, _, _ = strings.Cut(rest, "\t")
		}
		r.askedHead = time.Now()
	}
	if err := checkRefs(branch); err != nil {
		return err
	}
	tip, err := r.resolve(ctx, heads+branch)
	if errors.Is(err, fs.ErrNotExist) {
		if r.askedHead = (time.Time{}); remote.Default == "" && !ask {
			return r.findDefault(ctx, g, remote) // it was renamed
		}
		if some, err := r.git.run(ctx, "for-each-ref", "--count=1", heads); err == nil && some == "" {
			return source.Permanent(errors.New("the repository is empty"), "Push a first commit to it.")
		}
		return source.Permanent(fmt.Errorf("the default branch %q does not exist", branch), "Set the repository's default branch.")
	}
	if err == nil && branch != current {
		err = r.git.do(ctx, "symbolic-ref", "HEAD", heads+branch)
	}
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.branch, r.tip = branch, tip
	}
	return err
}

func (r *repo) headBranch() (string, error) {
	head, err := os.ReadFile(filepath.Join(r.path, "HEAD"))
	return strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: "+heads), err
}

// compact rolls up packs and loose objects once there are many. A geometric
// repack ignores reachability, so it drops nothing.
func (r *repo) compact(ctx context.Context) error {
	// Either directory may be missing. The second holds 1/256 of loose objects.
	packs, _ := fs.Glob(os.DirFS(r.path), "objects/pack/*.pack")
	sample, _ := os.ReadDir(filepath.Join(r.path, "objects", "17"))
	if len(packs) <= maxPacks && len(sample) <= 25 {
		return nil
	}
	return r.git.do(ctx, "repack", "--quiet", "-d", "-n", "--geometric=2", "--no-write-bitmap-index")
}

// raced matches a remote's refusal of a ref that moved during the push itself.
var raced = regexp.MustCompile(`\(stale info\)|is at [0-9a-f]+ but expected|reference already exists|incorrect old value`)

// Push implements [ticket.Mirror]. It refuses the Remote's default branch, and
// sends the token to a fork only if that is on the Remote's own server.
func (m *Mirror) Push(ctx context.Context, remote ticket.Remote, p ticket.Push) (err error) {
	defer annotate(&err, "push "+p.Branch+" to", remote.Name)
	r, err := m.existing(remote.Name, p.Commit, cmp.Or(p.Lease, p.Commit))
	if err := cmp.Or(err, checkRefs(p.Branch)); err != nil {
		return err
	}
	target, ref := cmp.Or(p.URL, remote.URL), heads+p.Branch
	own := target == remote.URL
	if branch, err := r.headBranch(); err != nil {
		return err
	} else if own && (p.Branch == branch || p.Branch == remote.Default) {
		return source.Permanent(errors.New("the agent never pushes to the default branch"), "")
	}
	g, err := m.dial(r, remote, target)
	if err != nil {
		return err
	}
	if err := m.pushLFS(ctx, r, remote, target, p.Commit); err != nil {
		return err
	}
	out, err := g.run(ctx, "push", "--porcelain", "--no-verify", "--force-with-lease="+ref+":"+p.Lease, "--", target, p.Commit+":"+ref)
	if failure, ok := errors.AsType[*gitError](err); ok {
		_, verdict, _ := strings.Cut(out, ":"+ref+"\t")
		verdict, _, _ = strings.Cut(g.redact(verdict), "\n")
		switch {
		case raced.MatchString(verdict + failure.text):
			return ticket.ErrMoved
		case strings.Contains(verdict, "rejected]"):
			return source.Permanent(fmt.Errorf("%s: %w", verdict, err), "Change the work or the repository's rules, then retry the ticket.")
		}
	}
	if err != nil || !own {
		return classify(err)
	}
	// Only saves waiting for the next fetch: the push has happened either way.
	_ = r.write(ctx, func() error { return r.git.do(ctx, "update-ref", ref, p.Commit) })
	return nil
}
