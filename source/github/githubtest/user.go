package githubtest

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Kind is an account's type.
type Kind string

// The kinds of account.
const (
	Person       Kind = "User"
	Bot          Kind = "Bot"
	Organization Kind = "Organization"
)

// UserConfig describes an account. Only Login is required.
type UserConfig struct {
	Login string
	ID    int64  // default: a fresh id
	Kind  Kind   // default: Bot if Login ends in "[bot]", else Person
	Token string // default: a random token
	// InlineLogin is the login that REST shows on the account's inline review
	// comments, where Copilot's differs from the one on its reviews.
	InlineLogin string
}

// User is an account.
type User struct {
	s       *Server
	id      int64
	kind    Kind
	token   string
	login   string
	inline  string
	deleted bool
	quotas  map[string]*Quota
	// writes are the last hour's, and calls the last minute's, by endpoint.
	calls   map[int][]time.Time
	writes  []time.Time
	members []*User // of an organization
	teams   map[string][]*User
	sso     bool
}

// AddUser creates an account. It fails if the login, id or token is taken.
func (s *Server) AddUser(cfg UserConfig) (*User, error) {
	defer s.write()()
	if cfg.Login == "" {
		return nil, fmt.Errorf("githubtest: add user: the login is empty")
	}
	_, tokenTaken := s.tokens[cfg.Token]
	if tokenTaken || s.userNamed(cfg.Login) != nil || s.userWithID(cfg.ID) != nil {
		return nil, fmt.Errorf("githubtest: add user %s: the login, id or token is taken", cfg.Login)
	}
	return s.addUser(cfg), nil
}

// User returns the account that has this login now, matched without case. If
// there is none, it creates one with the defaults of [UserConfig].
func (s *Server) User(login string) *User {
	defer s.read()()
	return s.ensureUser(UserConfig{Login: login})
}

func (s *Server) ensureUser(cfg UserConfig) *User {
	if u := s.userNamed(cfg.Login); u != nil {
		return u
	}
	return s.addUser(cfg)
}

func (s *Server) addUser(cfg UserConfig) *User {
	if cfg.Kind == "" && strings.HasSuffix(cfg.Login, "[bot]") {
		cfg.Kind = Bot
	}
	u := &User{
		s: s, id: cmp.Or(cfg.ID, s.nextID()), kind: cmp.Or(cfg.Kind, Person),
		token: cmp.Or(cfg.Token, "ghp_"+randomText(36)),
		login: cfg.Login, inline: cfg.InlineLogin, quotas: map[string]*Quota{},
	}
	s.users = append(s.users, u)
	s.tokens[u.token] = u.fullAccess()
	return u
}

func (s *Server) userNamed(login string) *User {
	return find(s.users, func(u *User) bool { return !u.deleted && strings.EqualFold(u.login, login) })
}

func (s *Server) userWithID(id int64) *User {
	return find(s.users, func(u *User) bool { return u.id == id })
}

// RevokeToken makes a token answer 401 from now on.
func (s *Server) RevokeToken(token string) {
	defer s.write()()
	delete(s.tokens, token)
}

func (s *Server) credential(token string) (credential, bool) {
	c, ok := s.tokens[token]
	if !ok || c.user.deleted || (!c.expires.IsZero() && !s.now().Before(c.expires)) {
		return credential{}, false
	}
	return c, true
}

// ID is the account's numeric id, which never changes.
func (u *User) ID() int64 { return u.id }

// Token authenticates as the account, in the API and as git's password. It is a
// classic token with the scopes repo and workflow.
func (u *User) Token() string { return u.token }

// Login is the account's present login, or "" for a nil User.
func (u *User) Login() string {
	if u == nil {
		return ""
	}
	defer u.s.read()()
	return u.login
}

// Email is the account's no-reply address, with its id and login.
func (u *User) Email() string {
	defer u.s.read()()
	return u.email()
}

// Rename changes the login and frees the old one. It fails if login is taken.
func (u *User) Rename(login string) error {
	defer u.s.write()()
	if other := u.s.userNamed(login); other != nil && other != u {
		return fmt.Errorf("githubtest: rename %s: %s is taken", u.login, login)
	}
	u.login = login
	return nil
}

// Delete removes the account. What it wrote stays, with a null user.
func (u *User) Delete() {
	defer u.s.write()()
	u.deleted = true
}

func (u *User) fullAccess() credential {
	return credential{user: u, scopes: []string{"repo", "workflow"}}
}

func (u *User) gone() bool { return u == nil || u.deleted }

// orGhost stands in for a deleted account where GitHub never serves null.
func (s *Server) orGhost(u *User) *User {
	if u.gone() {
		return &User{s: s, id: 10137, login: "ghost", kind: Person}
	}
	return u
}

func (u *User) email() string { return fmt.Sprintf("%d+%s@users.noreply.github.com", u.id, u.login) }
