package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/address"
	"github.com/superagent/superagent/ticket/internal/git"
)

// Limits on the submodules of one checkout, above real use.
const (
	maxSubmodules = 300
	maxNesting    = 8
	// supplyTimeout bounds one fetch of a submodule, or of LFS objects.
	supplyTimeout = 20 * time.Minute
)

var _ ticket.Supplier = (*Mirror)(nil)

// needs is what a commit points to outside its repository.
type needs struct{ submodules, lfs bool }

func (m *Mirror) needsOf(ctx context.Context, r *Repo, commit string) (needs, error) {
	return m.needs.get(commit, func() (n needs, err error) {
		out, _, err := r.Git.Ask(ctx, "grep", "-lzF", "-e", "filter=lfs", "-e", "[submodule", commit, "--", ".gitmodules", ":(glob)**/.gitattributes")
		for _, name := range git.SplitZ(out) {
			modules := name == commit+":.gitmodules"
			n.submodules = n.submodules || modules
			n.lfs = n.lfs || !modules
		}
		return n, err
	})
}

// Supply implements [ticket.Supplier].
//
// A submodule that is one of the team's repositories is fetched as that one is.
// Any other on the Remote's own server gets its token only if the Remote is
// private. One elsewhere must be at a public address, and is fetched over HTTPS
// with no login. Nothing else is fetched: no path, and nothing over ssh.
func (m *Mirror) Supply(ctx context.Context, req ticket.Supply) (_ ticket.Supplies, err error) {
	defer git.Annotate(&err, "supply a checkout of", req.Remote.Name)
	req.Head = cmp.Or(req.Head, req.Base)
	r, err := m.existing(req.Remote.Name, req.Base, req.Head)
	if err != nil {
		return ticket.Supplies{}, err
	}
	s := supplier{Mirror: m, top: req.Remote, configured: func() []ticket.Remote { return nil }}
	if req.Configured != nil {
		s.configured = sync.OnceValue(req.Configured)
	}
	for _, commit := range slices.Compact([]string{req.Base, req.Head}) {
		n, err := m.needsOf(ctx, r, commit)
		if err != nil {
			return ticket.Supplies{}, err
		}
		if n.lfs {
			s.noteMissing("Git LFS objects", m.fetchLFS(ctx, r, req.Remote, commit))
			s.result.LFS = hasLFS()
		}
		if n.submodules && commit == req.Base {
			s.noteMissing("Submodules", s.fetchSubmodules(ctx, superproject{Repo: r, url: req.Remote.URL, dir: ".", base: req.Base, head: req.Head, ours: true}))
		}
	}
	return s.result, context.Cause(ctx)
}

// supplier is one call of Supply.
type supplier struct {
	*Mirror
	top        ticket.Remote
	configured func() []ticket.Remote
	seen       int
	result     ticket.Supplies
}

func (s *supplier) noteMissing(what string, err error) {
	if err == nil {
		return
	}
	text := source.Clip(s.config.Secrets.Redact(source.Visible(what+" could not be fetched: "+source.Explain(err))), 500)
	if !slices.Contains(s.result.Missing, text) {
		s.result.Missing = append(s.result.Missing, text)
	}
}

// superproject is a repository that may declare submodules.
type superproject struct {
	*Repo
	url, dir, base, head string
	depth                int
	// ours reports that the team writes it, so that it may name private repositories.
	ours bool
}

// declaration is one section of .gitmodules.
type declaration struct{ name, path, url string }

func (p superproject) declarations(ctx context.Context) ([]declaration, error) {
	blob, found, err := p.Git.Ask(ctx, "rev-parse", "--quiet", "--verify", p.base+":.gitmodules")
	if !found {
		return nil, err
	}
	out, _, err := p.Git.Ask(ctx, "config", "-z", "--no-includes", "--blob="+blob, "--get-regexp", `^submodule\..*\.(path|url)$`)
	byName := map[string]declaration{}
	for _, entry := range git.SplitZ(out) {
		key, value, _ := strings.Cut(strings.TrimPrefix(entry, "submodule."), "\n")
		name := strings.TrimSuffix(key, path.Ext(key))
		d := byName[name]
		d.name = name
		if path.Ext(key) == ".url" {
			d.url = value
		} else {
			d.path = path.Clean(value)
		}
		byName[name] = d
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b declaration) int { return strings.Compare(a.name, b.name) }), err
}

func (s *supplier) fetchSubmodules(ctx context.Context, p superproject) error {
	declared, err := p.declarations(ctx)
	if err != nil {
		return err
	}
	for _, d := range declared {
		s.seen++
		if s.seen > maxSubmodules || p.depth == maxNesting {
			return fmt.Errorf("there are over %d, or they nest over %d deep", maxSubmodules, maxNesting)
		}
		s.noteMissing(fmt.Sprintf("The submodule %q", path.Join(p.dir, d.path)), s.fetchSubmodule(ctx, p, d))
	}
	return nil
}

func (s *supplier) fetchSubmodule(ctx context.Context, p superproject, d declaration) error {
	if !fs.ValidPath(d.path) || d.path == "." || slices.Contains(strings.Split(strings.ToLower(d.path), "/"), ".git") {
		return errors.New("its path leads outside the repository")
	}
	base, err := p.Git.Gitlink(ctx, p.base, d.path)
	if err != nil || base == "" {
		return err
	}
	head, err := p.Git.Gitlink(ctx, p.head, d.path)
	if err != nil {
		return err
	}
	from, err := s.locate(p, d.url)
	if err != nil {
		return err
	}
	// What a token fetched is kept apart from what anyone could have.
	r := RepoOf(s.Mirror, fmt.Sprintf("%s submodule %t %s", path.Base(from.URL), from.Token != "", from.URL))
	head = cmp.Or(head, base)
	if err := s.fetchCommits(ctx, r, from, base, head); err != nil {
		return err
	}
	s.result.Submodules = append(s.result.Submodules, ticket.Submodule{Parent: p.dir, Path: d.path, Name: d.name, Mirror: r.Path})
	return s.fetchSubmodules(ctx, superproject{Repo: r, url: from.URL, dir: path.Join(p.dir, d.path), base: base, head: head, depth: p.depth + 1, ours: from.ours})
}

// location is where a submodule is fetched from.
type location struct {
	ticket.Remote
	// ours reports that it is the team's, and foreign that only repository content
	// vouches for its server.
	ours, foreign bool
}

var scpLike = regexp.MustCompile(`^(?:[^/@:]+@)?([^/@:]+):([^/].*|/[^/].*)$`)

// parseRemote reads any of git's spellings, and drops a login.
func parseRemote(remote string) *url.URL {
	if m := scpLike.FindStringSubmatch(remote); m != nil {
		return &url.URL{Scheme: "ssh", Host: strings.ToLower(m[1]), Path: path.Join("/", m[2])}
	}
	u, err := url.Parse(remote)
	if err != nil || filepath.IsAbs(remote) {
		return &url.URL{Path: path.Clean(remote)}
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: path.Join("/", u.Path)}
}

func onWeb(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "http" }

// sameServer reports whether two remotes are on one server. Its ssh and its web
// port differ.
func sameServer(a, b *url.URL) bool {
	return a.Hostname() == b.Hostname() && (a.Port() == b.Port() || onWeb(a) != onWeb(b))
}

func (s *supplier) locate(p superproject, declared string) (location, error) {
	u, top := parseRemote(declared), parseRemote(s.top.URL)
	if strings.HasPrefix(declared, "./") || strings.HasPrefix(declared, "../") {
		u = parseRemote(p.url)
		u.Path = path.Join(u.Path, declared)
	}
	for _, r := range s.configured() {
		known := parseRemote(r.URL)
		if (p.ours || r.Public) && sameServer(u, known) && strings.EqualFold(strings.TrimSuffix(u.Path, ".git"), strings.TrimSuffix(known.Path, ".git")) {
			return location{Remote: r, ours: true}, nil
		}
	}
	switch {
	case u.Host == "" || !onWeb(u) && u.Scheme != "ssh" && u.Scheme != "git":
		return location{}, errors.New("its address is a path or of an unknown kind, and not a configured repository")
	case onWeb(top) && sameServer(u, top):
		u.Scheme, u.Host = top.Scheme, top.Host
		l := location{Remote: ticket.Remote{URL: u.String()}}
		if p.ours && !s.top.Public {
			l.User, l.Token = s.top.User, s.top.Token
			l.ours = path.Dir(u.Path) == path.Dir(top.Path)
		}
		return l, nil
	case u.Scheme != "https":
		u.Scheme, u.Host = "https", strings.TrimSuffix(u.Host, ":"+u.Port())
	}
	return location{Remote: ticket.Remote{URL: u.String()}, foreign: true}, nil
}

// pinAddresses makes git connect to a foreign server only at addresses that are public now.
func (s *supplier) pinAddresses(ctx context.Context, g git.Client, u *url.URL) (git.Client, error) {
	found, err := s.config.Resolver.LookupNetIP(ctx, "ip", u.Hostname())
	if err != nil {
		return g, err
	}
	if len(found) == 0 || slices.ContainsFunc(found, func(ip netip.Addr) bool { return !address.Public(ip) }) {
		return g, fmt.Errorf("%s is not a public address, and the submodule is not a configured repository", u.Hostname())
	}
	var list []string
	for _, ip := range found {
		ip = ip.Unmap()
		if ip.Is6() {
			list = append(list, "["+ip.String()+"]")
		} else {
			list = append(list, ip.String())
		}
	}
	return g.WithEnv("GIT_ALLOW_PROTOCOL=https").With("http.curloptResolve", u.Hostname()+":"+cmp.Or(u.Port(), "443")+":"+strings.Join(list, ",")), nil
}

// fetchCommits talks to the remote only if the mirror lacks one of commits.
func (s *supplier) fetchCommits(ctx context.Context, r *Repo, from location, commits ...string) error {
	ctx, cancel := context.WithTimeout(ctx, supplyTimeout)
	defer cancel()
	return r.Write(ctx, func() error {
		for _, commit := range slices.Compact(commits) {
			kept := OwnRefs + commit // there only once all of its history is
			if _, err := r.resolve(ctx, kept); !errors.Is(err, fs.ErrNotExist) {
				continue
			}
			g, err := s.gitFor(r, from.Remote, from.URL)
			if err == nil && from.foreign {
				g, err = s.pinAddresses(ctx, g, parseRemote(from.URL))
			}
			if err != nil {
				return err
			}
			fetch := func(spec string) error {
				return g.With("http.followRedirects", "false").Do(ctx, fetchArgs(from.URL, []string{spec})...)
			}
			// Not every server gives out a commit by its hash.
			if err := fetch(commit + ":" + kept); err != nil && (fetch(allBranches) != nil || r.Git.Do(ctx, "update-ref", kept, commit) != nil) {
				return classify(err)
			}
		}
		return nil
	})
}
