package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

const fixApp = "Check that the App's id and private key belong together, that the key wasn't deleted, and that this machine's clock is right."

// AppConfig has a [Client] act as a GitHub App. The Client finds each
// repository's installation by itself, and renews its token before it expires.
type AppConfig struct {
	// ID is the App ID on the App's settings page.
	ID int64
	// PrivateKey is the content of the App's PEM file.
	PrivateKey []byte
	// Repositories, as "owner/name" or "owner/*", lend their installations to requests that
	// concern no repository, such as looking up a login. One is required.
	Repositories []string
	// OnToken, if set, is given each token before it is used, so that it can be
	// kept out of logs. It may be called from any goroutine.
	OnToken func(token string)
}

type repoKey struct{}

// WithRepo says which repository a call of [Client.GraphQL] or [Client.Token]
// concerns, so that an App uses its installation there. A REST call's path says
// that itself.
func WithRepo(ctx context.Context, repo Repo) context.Context {
	return context.WithValue(ctx, repoKey{}, repo)
}

// scope returns req's context with the repository that it, or the request that
// was redirected to it, names.
func (t *transport) scope(req *http.Request) context.Context {
	ctx := req.Context()
	for req.Response != nil && req.Response.Request != nil {
		req = req.Response.Request
	}
	if parts := strings.SplitN(strings.TrimPrefix(req.URL.Path, t.api.Path), "/", 4); len(parts) >= 3 && parts[0] == "repos" {
		return WithRepo(ctx, Repo{Owner: parts[1], Name: parts[2]})
	}
	return ctx
}

// app is the TokenSource of a GitHub App.
type app struct {
	AppConfig
	repos []Repo
	via   *transport
	rest  *gh.Client // signed with the App's key

	mu            sync.Mutex
	installations map[string]*installation // by repository; those of one account are one
}

type installation struct {
	id     int64
	tokens *ghinstallation.Transport
	// The latest token, and whether it may not push, are under app.mu.
	last     string
	readOnly bool
}

func newApp(cfg AppConfig, via *transport) (*app, error) {
	if cfg.ID <= 0 || len(cfg.Repositories) == 0 {
		return nil, errors.New("github: an App needs its ID and at least one repository")
	}
	signer, err := ghinstallation.NewAppsTransport(via.next, cfg.ID, cfg.PrivateKey)
	if err != nil {
		return nil, source.Permanent(errors.New("github: the App's private key is not an RSA key in PEM form"),
			"Use the whole .pem file that the App's settings page generates.")
	}
	a := &app{AppConfig: cfg, via: via, installations: map[string]*installation{}}
	for _, name := range cfg.Repositories {
		repo, err := forge.ParseWatched(name)
		if err != nil {
			return nil, fmt.Errorf("github: %w", err)
		}
		a.repos = append(a.repos, repo)
	}
	a.rest = gh.NewClient(&http.Client{Transport: signer, Timeout: via.timeout, CheckRedirect: func(req *http.Request, before []*http.Request) error {
		if !via.isAPI(req.URL) {
			return http.ErrUseLastResponse
		}
		return forge.CheckRedirect(req, before)
	}})
	a.rest.BaseURL, a.rest.UserAgent = via.api, userAgent
	return a, nil
}

// login returns the name of the App's account.
func (a *app) login(ctx context.Context) (string, error) {
	about, _, err := a.rest.Apps.Get(ctx, "")
	return about.GetSlug() + "[bot]", appFault("identify the GitHub App", err, fixURL)
}

// Token returns a token for ctx's repository or, without one, for any.
func (a *app) Token(ctx context.Context) (token string, err error) {
	ctx, cancel := context.WithTimeout(ctx, a.via.timeout)
	defer cancel()
	if repo, ok := ctx.Value(repoKey{}).(Repo); ok {
		return a.tokenFor(ctx, repo)
	}
	var first error
	for _, repo := range a.repos {
		if token, err = a.tokenFor(ctx, repo); !source.IsPermanent(err) {
			return token, err
		}
		first = cmp.Or(first, err)
	}
	return "", first
}

func (a *app) tokenFor(ctx context.Context, repo Repo) (string, error) {
	fixInstall := "Install the App on " + repo.String() + ", and check that the installation isn't suspended."
	in, err := a.installation(ctx, repo)
	if err != nil {
		return "", appFault("find the App's installation on "+repo.String(), err, fixInstall)
	}
	token, err := in.tokens.Token(ctx)
	if e, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && e.Response != nil {
		defer e.Response.Body.Close()
		err = gh.CheckResponse(e.Response)
		a.forget(func(other *installation) bool { return other == in }) // it may have been installed anew
	}
	if err != nil {
		return "", appFault("renew the App's token for "+repo.String(), err, fixInstall)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if token != in.last && a.OnToken != nil {
		a.OnToken(token)
	}
	if token != in.last {
		granted, _ := in.tokens.Permissions() // fails only before the first token
		in.readOnly = granted.GetContents() != "write"
	}
	in.last = token
	return token, nil
}

func (a *app) installation(ctx context.Context, repo Repo) (*installation, error) {
	a.mu.Lock()
	in := a.installations[repo.Key()]
	a.mu.Unlock()
	if in != nil {
		return in, nil
	}
	found, err := a.find(ctx, repo)
	if err != nil {
		return nil, err
	}
	tokens, err := ghinstallation.New(a.via.next, a.ID, found.GetID(), a.PrivateKey)
	if err != nil {
		return nil, err
	}
	tokens.BaseURL = a.via.api.String()
	in = &installation{id: found.GetID(), tokens: tokens}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, other := range a.installations {
		if other.id == in.id {
			in = other
		}
	}
	a.installations[repo.Key()] = in
	return in, nil
}

func (a *app) find(ctx context.Context, repo Repo) (*gh.Installation, error) {
	if !repo.IsPattern() {
		found, _, err := a.rest.Apps.FindRepositoryInstallation(ctx, repo.Owner, repo.Name)
		return found, err
	}
	found, _, err := a.rest.Apps.FindOrganizationInstallation(ctx, repo.Owner)
	if Status(Classify("", err)) == http.StatusNotFound {
		found, _, err = a.rest.Apps.FindUserInstallation(ctx, repo.Owner)
	}
	return found, err
}

// refused drops a token that GitHub no longer takes.
func (a *app) refused(token string) {
	a.forget(func(in *installation) bool { return in.last == token })
}

// forgetReadOnly drops the tokens that may not push, since the App may have been
// given that permission by now. Git's refusals aren't seen here.
func (a *app) forgetReadOnly() {
	a.forget(func(in *installation) bool { return in.readOnly })
}

func (a *app) forget(match func(*installation) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.installations, func(_ string, in *installation) bool { return match(in) })
}

// appFault is [Classify] for a call that the App's key signs. missing is the fix
// when GitHub won't show the subject.
func appFault(operation string, err error, missing string) error {
	err = Classify(operation, err)
	switch Status(err) {
	case http.StatusUnauthorized:
		return source.Permanent(err, fixApp)
	case http.StatusForbidden, http.StatusNotFound:
		return source.Permanent(err, missing)
	case http.StatusTooManyRequests:
		return source.Temporary(err, DefaultLimitWait)
	}
	return err
}
