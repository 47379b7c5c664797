package panel

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	codeLife    = time.Hour
	sessionLife = 24 * time.Hour

	sessionCookie = "superagent_session"
)

// Link returns an address that signs one browser in to the Panel at base, within
// an hour. It doesn't hold the token. A Panel takes only links that are younger
// than itself.
func Link(base, token string) string {
	return strings.TrimRight(base, "/") + "/?code=" + signer(token).issue("code")
}

// signer makes and checks passes with a Panel's token, which none of them reveals.
type signer string

func (s signer) sign(purpose, text string) string {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(purpose + " " + text))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// issue returns a pass that is good for one purpose, and says when it was made.
func (s signer) issue(purpose string) string {
	text := strconv.FormatInt(time.Now().UnixNano(), 36) + "_" + rand.Text()[:6]
	return text + "_" + s.sign(purpose, text)
}

// issued returns when a pass was made, or the zero time for a false one.
func (s signer) issued(purpose, pass string) time.Time {
	stamp, rest, _ := strings.Cut(pass, "_")
	nonce, signature, _ := strings.Cut(rest, "_")
	nanos, err := strconv.ParseInt(stamp, 36, 64)
	if err != nil || !equal(signature, s.sign(purpose, stamp+"_"+nonce)) {
		return time.Time{}
	}
	return time.Unix(0, nanos)
}

// sessions signs browsers in. A session outlives a restart, and a code doesn't,
// since only memory knows which have been used.
type sessions struct {
	signer signer
	// home is the path below which a browser reads the pages, and the only one to
	// which it sends the cookie. Browsers keep no cookies apart by port, so it is a
	// path that no other server on this host can guess.
	home  string
	began time.Time

	mu   sync.Mutex
	used map[string]time.Time
}

func newSessions(cfg Config) *sessions {
	s := signer(cfg.Token)
	return &sessions{signer: s, home: cfg.Prefix + "/" + s.sign("home", "")[:20], began: time.Now(), used: map[string]time.Time{}}
}

// redeem reports whether a code is good, and uses it up.
func (s *sessions) redeem(code string) bool {
	issued := s.signer.issued("code", code)
	if issued.Before(s.began) || time.Since(issued) >= codeLife {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, used := s.used[code]
	maps.DeleteFunc(s.used, func(_ string, issued time.Time) bool { return time.Since(issued) > 2*codeLife })
	s.used[code] = issued
	return !used
}

// open gives the browser a new session.
func (s *sessions) open(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // loopback has no TLS
		Name: sessionCookie, Value: s.signer.issue("session"), Path: s.home, MaxAge: int(sessionLife.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// has reports whether a request belongs to a session that has not expired.
func (s *sessions) has(r *http.Request) bool {
	return slices.ContainsFunc(r.CookiesNamed(sessionCookie), func(c *http.Cookie) bool {
		return time.Since(s.signer.issued("session", c.Value)) < sessionLife
	})
}
