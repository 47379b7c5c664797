package egress

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/ticket/internal/address"
)

// Target is a host, in lower case and without a final dot, and a port.
type Target struct {
	host string
	port uint16
}

func (t Target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

var (
	hostName     = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,15}$`)
	defaultPorts = map[string]string{"http": "80", "https": "443"}
	errMalformed = errors.New("it is not a host name, a wildcard such as *.example.com, an address or a range")
)

// parseTarget gives port zero for an empty one.
func parseTarget(host, port string) (Target, error) {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if ip, err := netip.ParseAddr(host); err == nil && ip.Zone() == "" {
		host = ip.Unmap().String()
	} else if !hostName.MatchString(host) {
		return Target{}, errMalformed
	}
	n, err := strconv.ParseUint(cmp.Or(port, "0"), 10, 16)
	if err != nil || n == 0 && port != "" {
		return Target{}, errors.New("its port is not between 1 and 65535")
	}
	return Target{host, uint16(n)}, nil
}

func urlTarget(u *url.URL) (Target, error) {
	if defaultPorts[u.Scheme] == "" {
		return Target{}, errors.New("it is not an http or https address")
	}
	return parseTarget(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

// local returns the loopback address that the host itself spells, if it does.
func (t Target) local() (netip.Addr, bool) {
	if t.host == "localhost" {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	ip, err := netip.ParseAddr(t.host)
	return ip, err == nil && ip.IsLoopback()
}

// Rules say where workers may connect. The zero value allows nothing.
type Rules struct {
	hosts  []rule
	ranges []netip.Prefix
	logins []login
}

type rule struct {
	// Target's port is zero for both of the web's.
	Target
	// below makes it a wildcard.
	below bool
	// internal lets the name lead into the team's own network.
	internal bool
	// scheme is set for a registry, which the rule lets commands only read.
	scheme string
}

func (r rule) matches(t Target) bool {
	if r.port != t.port && (r.port != 0 || !t.web()) {
		return false
	}
	if r.below {
		return strings.HasSuffix(t.host, "."+r.host)
	}
	return t.host == r.host
}

func (t Target) web() bool { return t.port == 80 || t.port == 443 }

// login is the credential for everything at or below an address.
type login struct {
	Target
	scheme, path, authorization string
}

// Allow adds a name, a wildcard or an address, each with an optional port, or a
// range of addresses.
func (r *Rules) Allow(entry string) error {
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		r.ranges = append(r.ranges, prefix)
		return nil
	}
	host, port, err := net.SplitHostPort(entry)
	if err != nil || strings.Contains(entry, "/") {
		host, port = entry, ""
	}
	host, below := strings.CutPrefix(host, "*.")
	t, err := parseTarget(host, port)
	if err != nil {
		return err
	}
	if _, err := netip.ParseAddr(t.host); below && (err == nil || strings.Trim(t.host, "0123456789.") == "") {
		return errMalformed
	}
	r.hosts = append(r.hosts, rule{Target: t, below: below, internal: t.host == "localhost" && !below})
	return nil
}

// Public lets commands read a public registry.
func (r *Rules) Public(host string) {
	r.hosts = append(r.hosts, rule{Target: Target{host, 80}, scheme: "http"}, rule{Target: Target{host, 443}, scheme: "https"})
}

// Registry lets commands read one of the team's own registries, wherever in
// its network that is. A user or token is added to requests that read at or below location.
func (r *Rules) Registry(location, user, token string) error {
	u, err := url.Parse(location)
	if err != nil || u.User != nil {
		return errors.New("its address is malformed, or holds a login")
	}
	t, err := urlTarget(u)
	if err != nil {
		return err
	}
	r.hosts = append(r.hosts, rule{Target: t, internal: true, scheme: u.Scheme})
	l := login{Target: t, scheme: u.Scheme, path: strings.TrimSuffix(u.Path, "/") + "/", authorization: "Bearer " + token}
	if user != "" {
		l.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+token))
	}
	if user+token != "" {
		r.logins = append(r.logins, l)
	}
	return nil
}

// allows reports whether t may be looked up, and may be in the team's network.
func (r *Rules) allows(t Target) (allowed, internal bool) {
	for _, rule := range r.hosts {
		if rule.matches(t) {
			allowed, internal = true, internal || rule.internal
		}
	}
	ip, err := netip.ParseAddr(t.host)
	return allowed || err == nil && t.web() && r.inRange(ip), internal
}

func (r *Rules) inRange(ip netip.Addr) bool { return address.Within(r.ranges, ip) }

// reaches reports whether an allowed target may be dialled at ip.
func (r *Rules) reaches(t Target, internal bool, ip netip.Addr) bool {
	if named, _ := r.allows(Target{ip.String(), t.port}); named || r.inRange(ip) {
		return true
	}
	if internal {
		return ip.IsGlobalUnicast() || ip.IsLoopback()
	}
	return address.Public(ip)
}

// escapes matches a path that some server would read as leading upwards.
var escapes = regexp.MustCompile(`\.\.([/;]|$)|[\\%]`)

// authorization returns the header that the host adds to a request, if any.
func (r *Rules) authorization(req *http.Request, t Target) string {
	if req.Method != http.MethodGet && req.Method != http.MethodHead || escapes.MatchString(req.URL.Path) {
		return ""
	}
	var best login
	for _, l := range r.logins {
		if l.Target == t && l.scheme == req.URL.Scheme && strings.HasPrefix(req.URL.Path+"/", l.path) && len(l.path) > len(best.path) {
			best = l
		}
	}
	return best.authorization
}

// writable reports whether t is allowed as more than a registry.
func (r *Rules) writable(t Target) bool {
	if slices.ContainsFunc(r.hosts, func(rule rule) bool { return rule.scheme == "" && rule.matches(t) }) {
		return true
	}
	ip, err := netip.ParseAddr(t.host)
	return err == nil && t.web() && r.inRange(ip)
}

// reads reports whether a request can put nothing into a registry. Audits and
// git's fetches are posted, and keep nothing.
func reads(req *http.Request) bool {
	path := req.URL.Path
	switch req.Method {
	case http.MethodGet, http.MethodHead:
		return true
	case http.MethodPost:
		fetch := strings.HasSuffix(path, "/git-upload-pack") && req.Header.Get("Content-Type") == "application/x-git-upload-pack-request"
		return !escapes.MatchString(path) && (fetch || audit.MatchString(path))
	}
	return false
}

var audit = regexp.MustCompile(`/-/npm/v1/security/(audits(/quick)?|advisories/bulk)$`)

// registryScheme returns the scheme of a registry at t whose requests the proxy
// must read, to add a login or to refuse an upload. For any other it is empty.
func (r *Rules) registryScheme(t Target) string {
	hasLogin := slices.ContainsFunc(r.logins, func(l login) bool { return l.Target == t })
	for _, rule := range r.hosts {
		if rule.scheme != "" && rule.matches(t) && (hasLogin || !r.writable(t)) {
			return rule.scheme
		}
	}
	return ""
}
