package githubtest

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Permission is an account's role in a repository.
type Permission int

// The roles, weakest first.
const (
	None Permission = iota
	Read
	Triage
	Write
	Maintain
	Admin
)

// RepoConfig describes a repository. Only Name is required.
type RepoConfig struct {
	// Empty leaves it without a commit.
	Empty bool
	// Name is "owner/name". An unknown owner is created as an organization.
	Name    string
	Private bool
	// DefaultBranch defaults to "main".
	DefaultBranch string
	// CloneFrom is a local repository whose HEAD starts the default branch.
	CloneFrom string
	// Files, by path, make the first commit, or one on top of CloneFrom. With
	// neither, the repository starts with a README.md.
	Files map[string]string
	// Writers get the Write permission. Anyone else can only read and comment,
	// and only in a public repository.
	Writers []*User
	// NoDrafts refuses draft pull requests, as some plans do.
	NoDrafts bool
}

// Protection is what a protected branch requires. No token may push to one.
type Protection struct {
	RequiredApprovals int
	RequiredChecks    []string
}

// Repo is a repository.
type Repo struct {
	s             *Server
	id            int64
	owner         *User
	name          string
	dir           string
	defaultBranch string
	private       bool
	archived      bool
	noDrafts      bool
	parent        *Repo
	created       time.Time

	access       map[*User]Permission
	associations map[*User]string
	protections  map[string]Protection
	rulesets     []Ruleset
	queue        []*Pull
	noAutoMerge  bool
	branches     map[string]string // name to commit, as of the last sync
	labels       map[string]int64
	issues       []*Issue // issue n is at n-1
	comments     []*Comment
	inline       []*ReviewComment
	events       []*event
	checks       []*checkRun
	runs         []*workflowRun
	statuses     []*commitStatus
	beforePush   func(Push) error
	ci           func(context.Context, CIRun)
}

var repoName = regexp.MustCompile(`^([\w.-]+)/([\w.-]+)$`)

// CreateRepo creates a repository whose default branch has at least one commit.
func (s *Server) CreateRepo(cfg RepoConfig) (*Repo, error) {
	defer s.write()()
	r, err := s.createRepo(cfg)
	if err != nil {
		return nil, fmt.Errorf("githubtest: create %s: %w", cfg.Name, err)
	}
	return r, nil
}

func (s *Server) createRepo(cfg RepoConfig) (*Repo, error) {
	name := repoName.FindStringSubmatch(cfg.Name)
	if name == nil {
		return nil, fmt.Errorf("the name must be owner/name")
	}
	if s.repoNamed(cfg.Name) != nil {
		return nil, fmt.Errorf("it exists already")
	}
	id := s.nextID()
	r := &Repo{
		s: s, id: id, owner: s.ensureUser(UserConfig{Login: name[1], Kind: Organization}), name: name[2],
		dir: filepath.Join(s.dir, fmt.Sprintf("%d.git", id)), defaultBranch: cmp.Or(cfg.DefaultBranch, "main"),
		private: cfg.Private, noDrafts: cfg.NoDrafts, created: s.now(), labels: map[string]int64{},
		access: map[*User]Permission{}, associations: map[*User]string{}, protections: map[string]Protection{},
	}
	r.access[r.owner] = Admin
	for _, u := range cfg.Writers {
		r.access[u] = max(Write, r.access[u])
	}
	if err := r.initialize(cfg); err != nil {
		return nil, err
	}
	s.repos = append(s.repos, r)
	return r, nil
}

// Repo returns the repository called "owner/name", matched without case, or nil.
func (s *Server) Repo(name string) *Repo {
	defer s.read()()
	return s.repoNamed(name)
}

func (s *Server) repoNamed(name string) *Repo {
	return find(s.repos, func(r *Repo) bool { return strings.EqualFold(r.fullName(), name) })
}

// Fork copies the default branch into a repository of the same name under owner.
func (r *Repo) Fork(owner *User) (*Repo, error) {
	defer r.s.write()()
	fork, err := r.s.createRepo(RepoConfig{
		Name: owner.login + "/" + r.name, Private: r.private, DefaultBranch: r.defaultBranch, CloneFrom: r.dir,
	})
	if err != nil {
		return nil, fmt.Errorf("githubtest: fork %s for %s: %w", r.fullName(), owner.login, err)
	}
	fork.parent = r
	return fork, nil
}

// ID is the repository's numeric id.
func (r *Repo) ID() int64 { return r.id }

// Name is "owner/name".
func (r *Repo) Name() string {
	defer r.s.read()()
	return r.fullName()
}

// CloneURL is the git remote. It takes a token as the basic password.
func (r *Repo) CloneURL() string {
	defer r.s.read()()
	return r.htmlURL() + ".git"
}

// DefaultBranch is the name of the default branch.
func (r *Repo) DefaultBranch() string { return r.defaultBranch }

// Grant sets the users' permission. Above None, their association is COLLABORATOR.
func (r *Repo) Grant(p Permission, users ...*User) {
	defer r.s.write()()
	for _, u := range users {
		r.access[u] = p
	}
}

// SetAssociation overrides a user's author_association, with "MEMBER" for example.
func (r *Repo) SetAssociation(u *User, association string) {
	defer r.s.write()()
	r.associations[u] = association
}

// Protect protects a branch.
func (r *Repo) Protect(branch string, p Protection) {
	defer r.s.write()()
	p.RequiredChecks = slices.Clone(p.RequiredChecks)
	r.protections[branch] = p
}

func (r *Repo) fullName() string { return r.owner.login + "/" + r.name }
func (r *Repo) htmlURL() string  { return r.s.url + "/" + r.fullName() }

func (r *Repo) apiURL(format string, args ...any) string {
	return r.s.url + "/repos/" + r.fullName() + fmt.Sprintf(format, args...)
}

func (r *Repo) protected(branch string) bool {
	_, found := r.protections[branch]
	return found
}

// permission is what a credential may do here. The zero credential is anonymous.
func (r *Repo) permission(c credential) Permission {
	p := r.access[c.user]
	if !c.reaches(r) {
		p = None
	}
	if r.private {
		return p
	}
	return max(p, Read)
}

func (r *Repo) association(u *User) string {
	switch {
	case u.gone():
		return "NONE"
	case r.associations[u] != "":
		return r.associations[u]
	case u == r.owner:
		return "OWNER"
	case r.access[u] > None && u.kind != Bot:
		return "COLLABORATOR"
	}
	return "NONE"
}
