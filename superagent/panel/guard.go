package panel

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

// MaxBody is the size limit of a request's body, in bytes.
const MaxBody = 1 << 20

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	preferenceLife = 30 * 24 * time.Hour
)

// ServeHTTP implements http.Handler.
func (p *Panel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin") // with none at all, a form's Origin is "null"
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")

	path, inside := strings.CutPrefix(r.URL.Path, p.cfg.Prefix)
	if page, ok := strings.CutPrefix(r.URL.Path, p.sessions.home); ok {
		path = page
	}
	forPrograms := strings.HasPrefix(path, "/api/") || path == "/metrics"
	switch {
	case !p.knownHost(r.Host), foreign(r):
		http.Error(w, "This request is for another host, or from another origin.", http.StatusForbidden)
	case !inside, path != "" && path[0] != '/':
		http.NotFound(w, r)
	case path == "/healthz":
		_, _ = io.WriteString(w, "ok\n")
	case !forPrograms && r.Method == http.MethodGet && p.sessions.redeem(r.URL.Query().Get("code")):
		p.signIn(w, r, path)
	case !p.hasBearer(r) && (forPrograms || !p.sessions.has(r)):
		h.Set("WWW-Authenticate", "Bearer")
		http.Error(w, "To sign in, open the link that the panel command prints. Each link works once.\n请打开 panel 命令输出的链接登录。每个链接只能使用一次。", http.StatusUnauthorized)
	default:
		r.Body = http.MaxBytesReader(w, r.Body, MaxBody)
		p.mux.ServeHTTP(w, r)
	}
}

// handle routes a path under the Prefix for programs, and under the sessions'
// home for browsers.
func (p *Panel) handle(method, path string, h http.HandlerFunc) {
	p.mux.HandleFunc(method+" "+p.sessions.home+path, h)
	p.mux.HandleFunc(method+" "+p.cfg.Prefix+path, h)
}

// IsLoopback reports whether host, which has no port, can only be this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// knownHost keeps out a site that has pointed its own name at this machine. Any
// port will do, since a tunnel changes it.
func (p *Panel) knownHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return IsLoopback(host) || slices.ContainsFunc(p.cfg.Hosts, func(h string) bool { return strings.EqualFold(h, host) })
}

// foreign reports whether a page of another origin made the request. Such a page
// may only send its reader here by a link.
func foreign(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || !strings.EqualFold(u.Host, r.Host) {
			return true
		}
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	}
	return r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"
}

// equal takes a time that depends on neither text.
func equal(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}

// cookie returns one that holds a preference.
func cookie(cfg Config, name, value string) http.Cookie {
	//nolint:gosec // it holds no secret
	return http.Cookie{Name: name, Value: value, Path: cmp.Or(cfg.Prefix, "/"), MaxAge: int(preferenceLife.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode}
}

func (p *Panel) hasBearer(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && equal(token, p.cfg.Token)
}

// signIn swaps the code in the address for a session.
func (p *Panel) signIn(w http.ResponseWriter, r *http.Request, path string) {
	p.sessions.open(w, r)
	query := r.URL.Query()
	query.Del("code")
	p.redirect(w, r, (&url.URL{Path: path, RawQuery: query.Encode()}).String())
}

// redirect sends the browser to a page of the Panel, and never elsewhere.
func (p *Panel) redirect(w http.ResponseWriter, r *http.Request, page string) {
	http.Redirect(w, r, p.local(page), http.StatusSeeOther)
}

// local returns the address of a page, or of the overview if it names none.
func (p *Panel) local(page string) string {
	u, err := url.Parse(page)
	if err != nil || !strings.HasPrefix(page, "/") || strings.HasPrefix(page, "//") || strings.Contains(u.Path, `\`) || strings.Contains(u.Path, "..") {
		page = "/"
	}
	return p.sessions.home + page
}
