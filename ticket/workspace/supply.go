package workspace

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

func (m *Mirror) needsOf(ctx context.Context, r *repo, commit string) (needs, error) {
	return m.needs.get(commit, 256, func() (n needs, err error) {
		out, _, err := r.git.ask(ctx, "grep", "-lzF", "-e", "filter=lfs", "-e", "[submodule", commit, "--", ".gitmodules", ":(glob)**/.gitattributes")
		for _, name := range splitZ(out) {
			modules := name == commit+":.gitmodules"
			n.submodules, n.lfs = n.submodules || modules, n.lfs || !modules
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
func (m *Mirror) Supply(ctx context.Context, s ticket.Supply) (_ ticket.Supplies, err error) {
	defer annotate(&err, "supply a checkout of", s.Remote.Name)
	s.Head = cmp.Or(s.Head, s.Base)
	r, err := m.existing(s.Remote.Name, s.Base, s.Head)
	if err != nil {
		return ticket.Supplies{}, err
	}
	w := supplying{Mirror: m, top: s.Remote, configured: func() []ticket.Remote { return nil }}
	if s.Configured != nil {
		w.configured = sync.OnceValue(s.Configured)
	}
	for _, commit := range slices.Compact([]string{s.Base, s.Head}) {
		n, err := m.needsOf(ctx, r, commit)
		if err != nil {
			return ticket.Supplies{}, err
		}
		if n.lfs {
			w.miss("Git LFS objects", m.fetchLFS(ctx, r, s.Remote, commit))
			w.result.LFS = hasLFS()
		}
		if n.submodules && commit == s.Base {
			w.miss("Submodules", w.walk(ctx, superproject{repo: r, url: s.Remote.URL, dir: ".", base: s.Base, head: s.Head, ours: true}))
		}
	}
	return w.result, context.Cause(ctx)
}

// supplying is one call of Supply.
type supplying struct {
	*Mirror
	top        ticket.Remote
	configured func() []ticket.Remote
	seen       int
	result     ticket.Supplies
}

func (w *supplying) miss(what string, err error) {
	if err == nil {
		return
	}
	text := source.Clip(w.config.Secrets.Redact(source.Visible(what+" could not be fetched: "+source.Explain(err))), 500)
	if !slices.Contains(w.result.Missing, text) {
		w.result.Missing = append(w.result.Missing, text)
	}
}

// superproject is a repository that may declare submodules.
type superproject struct {
	*repo
	url, dir, base, head string
	depth                int
	// ours reports that the team writes it, so that it may name private repositories.
	ours bool
}

// declaration is one section of .gitmodules.
type declaration struct{ name, path, url string }

func (p superproject) declarations(ctx context.Context) ([]declaration, error) {
	blob, found, err := p.git.ask(ctx, "rev-parse", "--quiet", "--verify", p.base+":.gitmodules")
	if !found {
		return nil, err
	}
	out, _, err := p.git.ask(ctx, "config", "-z", "--no-includes", "--blob="+blob, "--get-regexp", `^submodule\..*\.(path|url)$`)
	byName := map[string]declaration{}
	for _, entry := range splitZ(out) {
		key, value, _ := strings.Cut(strings.TrimPrefix(entry, "submodule."), "\n")
		name := strings.TrimSuffix(key, path.Ext(key))
		d := byName[name]
		if d.name = name; path.Ext(key) == ".url" {
			d.url = value
		} else {
			d.path = path.Clean(value)
		}
		byName[name] = d
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b declaration) int { return strings.Compare(a.name, b.name) }), err
}

// gitlink returns the commit that a tree has at a path, if that is a submodule.
func gitlink(ctx context.Context, g git, tree, at string) (string, error) {
	out, err := g.withEnv("GIT_LITERAL_PATHSPECS=1").run(ctx, "ls-tree", "-z", tree, "--", at)
	if rest, ok := strings.CutPrefix(out, "160000 commit "); ok {
		commit, _, _ := strings.Cut(rest, "\t")
		return commit, err
	}
	return "", err
}

func (w *supplying) walk(ctx context.Context, p superproject) error {
	declared, err := p.declarations(ctx)
	if err != nil {
		return err
	}
	for _, d := range declared {
		if w.seen++; w.seen > maxSubmodules || p.depth == maxNesting {
			return fmt.Errorf("there are over %d, or they nest over %d deep", maxSubmodules, maxNesting)
		}
		w.miss(fmt.Sprintf("The submodule %q", path.Join(p.dir, d.path)), w.submodule(ctx, p, d))
	}
	return nil
}

func (w *supplying) submodule(ctx context.Context, p superproject, d declaration) error {
	if !fs.ValidPath(d.path) || d.path == "." || slices.Contains(strings.Split(strings.ToLower(d.path), "/"), ".git") {
		return errors.New("its path leads outside the repository")
	}
	base, err := gitlink(ctx, p.git, p.base, d.path)
	if err != nil || base == "" {
		return err
	}
	head, err := gitlink(ctx, p.git, p.head, d.path)
	if err != nil {
		return err
	}
	from, err := w.locate(p, d.url)
	if err != nil {
		return err
	}
	// What a token fetched is kept apart from what anyone could have.
	r := w.repo(fmt.Sprintf("%s submodule %t %s", path.Base(from.URL), from.Token != "", from.URL))
	head = cmp.Or(head, base)
	if err := w.fetchCommits(ctx, r, from, base, head); err != nil {
		return err
	}
	w.result.Submodules = append(w.result.Submodules, ticket.Submodule{Parent: p.dir, Path: d.path, Name: d.name, Mirror: r.path})
	return w.walk(ctx, superproject{repo: r, url: from.URL, dir: path.Join(p.dir, d.path), base: base, head: head, depth: p.depth + 1, ours: from.ours})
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

func (w *supplying) locate(p superproject, declared string) (location, error) {
	u, top := parseRemote(declared), parseRemote(w.top.URL)
	if strings.HasPrefix(declared, "./") || strings.HasPrefix(declared, "../") {
		u = parseRemote(p.url)
		u.Path = path.Join(u.Path, declared)
	}
	for _, r := range w.configured() {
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
		if p.ours && !w.top.Public {
			l.User, l.Token, l.ours = w.top.User, w.top.Token, path.Dir(u.Path) == path.Dir(top.Path)
		}
		return l, nil
	case u.Scheme != "https":
		u.Scheme, u.Host = "https", strings.TrimSuffix(u.Host, ":"+u.Port())
	}
	return location{Remote: ticket.Remote{URL: u.String()}, foreign: true}, nil
}

// pin makes git connect to a foreign server only at addresses that are public now.
func (w *supplying) pin(ctx context.Context, g git, u *url.URL) (git, error) {
	found, err := w.config.Resolver.LookupNetIP(ctx, "ip", u.Hostname())
	if err != nil {
		return g, err
	}
	if len(found) == 0 || slices.ContainsFunc(found, func(ip netip.Addr) bool { return !address.Public(ip) }) {
		return g, fmt.Errorf("%s is not a public address, and the submodule is not a configured repository", u.Hostname())
	}
	var list []string
	for _, ip := range found {
		if ip = ip.Unmap(); ip.Is6() {
			list = append(list, "["+ip.String()+"]")
		} else {
			list = append(list, ip.String())
		}
	}
	return g.withEnv("GIT_ALLOW_PROTOCOL=https").with("http.curloptResolve", u.Hostname()+":"+cmp.Or(u.Port(), "443")+":"+strings.Join(list, ",")), nil
}

// fetchCommits talks to the remote only if the mirror lacks one of commits.
func (w *supplying) fetchCommits(ctx context.Context, r *repo, from location, commits ...string) error {
	ctx, cancel := context.WithTimeout(ctx, supplyTimeout)
	defer cancel()
	return r.write(ctx, func() error {
		for _, commit := range slices.Compact(commits) {
			kept := ownRefs + commit // there only once all of its history is
			if _, err := r.resolve(ctx, kept); !errors.Is(err, fs.ErrNotExist) {
				continue
			}
			g, err := w.dial(r, from.Remote, from.URL)
			if err == nil && from.foreign {
				g, err = w.pin(ctx, g, parseRemote(from.URL))
			}
			if err != nil {
				return err
			}
			fetch := func(specs ...string) error {
				args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--", from.URL}
				return g.with("http.followRedirects", "false").do(ctx, append(args, specs...)...)
			}
			// Not every server gives out a commit by its hash.
			if err := fetch(commit + ":" + kept); err != nil && (fetch("+"+heads+"*:"+heads+"*") != nil || r.git.do(ctx, "update-ref", kept, commit) != nil) {
				return classify(err)
			}
		}
		return nil
	})
}
