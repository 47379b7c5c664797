package githubtest

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// AppConfig describes a GitHub App. Only Slug is required.
type AppConfig struct {
	Slug     string        // the App acts as Slug + "[bot]"
	ID       int64         // default: a fresh id
	TokenTTL time.Duration // life of an installation token, by the server's clock; default one hour
	// Grants default to writing contents, issues and pull requests, and reading
	// actions, checks and statuses.
	Grants Grants
}

// App is a GitHub App. It has one installation for each account that owns a
// repository which it is installed on.
type App struct {
	s             *Server
	cfg           AppConfig
	installations map[*User]int64
	bot           *User
	key           *rsa.PrivateKey
	repos         []*Repo
	issued        []string
}

// AddApp registers an App with a new private key.
func (s *Server) AddApp(cfg AppConfig) (*App, error) {
	if cfg.Slug == "" {
		return nil, fmt.Errorf("githubtest: add app: the slug is empty")
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, fmt.Errorf("githubtest: add app %s: %w", cfg.Slug, err)
	}
	defer s.write()()
	cfg.ID, cfg.TokenTTL = cmp.Or(cfg.ID, s.nextID()), cmp.Or(cfg.TokenTTL, time.Hour)
	if cfg.Grants == nil {
		cfg.Grants = defaultGrants()
	}
	a := &App{s: s, cfg: cfg, key: key, installations: map[*User]int64{}, bot: s.ensureUser(UserConfig{Login: cfg.Slug + "[bot]"})}
	s.apps = append(s.apps, a)
	return a, nil
}

// ID is the App's id, the issuer of its JWTs. It is not the bot's user id.
func (a *App) ID() int64 { return a.cfg.ID }

// InstallationID is the id of the App's installation on a repository's owner,
// or 0 if it has none there.
func (a *App) InstallationID(r *Repo) int64 {
	defer a.s.read()()
	return a.installations[r.owner]
}

// Bot is the account that installation tokens act as.
func (a *App) Bot() *User { return a.bot }

// PrivateKey is the PEM file that signs the App's JWTs.
func (a *App) PrivateKey() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(a.key)})
}

// Install gives the App write access to the repositories.
func (a *App) Install(repos ...*Repo) {
	defer a.s.write()()
	for _, r := range repos {
		r.access[a.bot] = Write
		if a.installations[r.owner] == 0 {
			a.installations[r.owner] = a.s.nextID()
		}
	}
	a.repos = append(a.repos, repos...)
}

// Grant changes some of the App's permissions. As on GitHub, tokens that were
// issued before keep the ones that they had.
func (a *App) Grant(grants Grants) {
	defer a.s.write()()
	a.cfg.Grants = a.cfg.Grants.with(grants)
}

// Tokens lists the installation tokens issued so far, oldest first.
func (a *App) Tokens() []string {
	defer a.s.read()()
	return slices.Clone(a.issued)
}

// appSigning returns the App that signed an unexpired JWT, or nil. Clients sign
// by the real clock, so the expiry is read by that and not by the server's.
func (s *Server) appSigning(jwt string) *App {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 {
		return nil
	}
	payload, payloadErr := base64.RawURLEncoding.DecodeString(parts[1])
	signature, signatureErr := base64.RawURLEncoding.DecodeString(parts[2])
	var claims struct {
		Issuer  json.Number `json:"iss"`
		Expires int64       `json:"exp"`
	}
	if payloadErr != nil || signatureErr != nil || json.Unmarshal(payload, &claims) != nil {
		return nil
	}
	if left := time.Until(time.Unix(claims.Expires, 0)); left <= 0 || left > 10*time.Minute {
		return nil
	}
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	return find(s.apps, func(a *App) bool {
		return claims.Issuer.String() == strconv.FormatInt(a.cfg.ID, 10) &&
			rsa.VerifyPKCS1v15(&a.key.PublicKey, crypto.SHA256, digest[:], signature) == nil
	})
}

func defaultGrants() Grants {
	return Grants{"actions": Read, "checks": Read, "contents": Write, "issues": Write, "pull_requests": Write, "statuses": Read}
}

func (s *Server) appJSON(id int64, slug string, owner *User) object {
	return object{
		"id": id, "node_id": nodeID("A", id), "slug": slug, "name": slug, "description": nil,
		"owner": s.orGhost(owner).json(), "external_url": s.url, "html_url": s.url + "/apps/" + slug,
		"created_at": epoch, "updated_at": epoch, "permissions": defaultGrants().json(), "events": []string{},
	}
}

func (a *App) json() object {
	return with(a.s.appJSON(a.cfg.ID, a.cfg.Slug, a.bot), object{"permissions": a.cfg.Grants.json()})
}

func getApp(c *call) reply { return ok(c.signer.json()) }

func getInstallation(c *call) reply {
	a := c.signer
	if !slices.Contains(a.repos, c.repo) || c.repo.owner.gone() {
		return notFound()
	}
	url := fmt.Sprintf("%s/app/installations/%d", c.s.url, a.installations[c.repo.owner])
	// The description wants the account to be a user and an enterprise at once.
	account := with(c.repo.owner.profileJSON(), object{"name": c.repo.owner.login, "slug": c.repo.owner.login})
	return ok(object{
		"id": a.installations[c.repo.owner], "app_id": a.cfg.ID, "app_slug": a.cfg.Slug, "account": account,
		"target_id": c.repo.owner.id, "target_type": c.repo.owner.kind, "repository_selection": "selected",
		"access_tokens_url": url + "/access_tokens", "html_url": url, "repositories_url": c.s.url + "/installation/repositories",
		"permissions": a.cfg.Grants.json(), "events": []string{}, "single_file_name": nil,
		"created_at": epoch, "updated_at": epoch, "suspended_by": nil, "suspended_at": nil,
	})
}

// createInstallationToken narrows a token by repository, but not by permission.
func createInstallationToken(c *call, in struct{ Repositories []string }) reply {
	a := c.signer
	repos := filter(a.repos, func(r *Repo) bool { return a.installations[r.owner] == c.id })
	if len(repos) == 0 {
		return notFound()
	}
	for _, name := range in.Repositories {
		if !slices.ContainsFunc(repos, func(r *Repo) bool { return r.name == name }) {
			return failure(http.StatusUnprocessableEntity, "There is at least one repository that does not exist or is not accessible to the parent installation.")
		}
	}
	token := fmt.Sprintf("ghs_%d_%s.%s.%s", a.cfg.ID, rand.Text(), rand.Text(), rand.Text())
	expires := c.s.now().Add(a.cfg.TokenTTL)
	c.s.tokens[token] = credential{user: a.bot, app: a, grants: a.cfg.Grants.with(nil), account: repos[0].owner, repos: in.Repositories, expires: expires}
	a.issued = append(a.issued, token)
	return created(object{"token": token, "expires_at": expires, "permissions": a.cfg.Grants.json(), "repository_selection": "selected"})
}
