// Package egress is the proxy through which sandboxed commands reach the network.
package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	dialTimeout = 30 * time.Second
	// addressTimeout is how long one of several addresses gets.
	addressTimeout = 5 * time.Second
	// hintTimeout bounds a look-up that a company's proxy will make again.
	hintTimeout = 2 * time.Second
)

// Config configures a [Proxy].
type Config struct {
	Rules Rules
	// Resolver defaults to net.DefaultResolver.
	Resolver interface {
		LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	}
	// Roots returns the authorities that registries are checked against.
	Roots func() (*x509.CertPool, error)
	// Logger is required.
	Logger *slog.Logger
}

// Proxy is what the workspaces' sessions share.
type Proxy struct {
	Config
	upstream  func(*url.URL) (*url.URL, error)
	authority *authority
}

// New returns a Proxy that goes through the one that the environment names.
func New(c Config) (*Proxy, error) {
	if c.Resolver == nil {
		c.Resolver = net.DefaultResolver
	}
	p := &Proxy{Config: c, upstream: httpproxy.FromEnvironment().ProxyFunc()}
	var hosts []string
	for _, r := range c.Rules.hosts {
		if r.scheme == "https" {
			hosts = append(hosts, r.host)
		}
	}
	var err error
	p.authority, err = newAuthority(hosts)
	return p, err
}

// Authority returns the certificate that commands must trust to reach registries.
func (p *Proxy) Authority() *x509.Certificate { return p.authority.root }

// Forwards returns the allowed ports on the host's loopback, by the address that
// commands would dial. Programs don't use a proxy for those.
func (p *Proxy) Forwards() map[netip.AddrPort]Target {
	forwards := map[netip.AddrPort]Target{}
	for _, r := range p.Rules.hosts {
		if ip, ok := r.local(); ok && ip.Is4() && r.port != 0 && !r.below {
			if at := netip.AddrPortFrom(ip, r.port); p.Rules.registryScheme(forwards[at]) == "" {
				forwards[at] = r.Target
			}
		}
	}
	return forwards
}

// refusal is a sentence about a connection that the rules don't allow.
type refusal string

func (r refusal) Error() string { return string(r) }

// route is the checked way to a target: through a proxy, or to its addresses.
type route struct {
	Target
	via       *url.URL
	addresses []netip.Addr
}

// route applies the rules. A name that isn't allowed is not even looked up,
// since a look-up carries data out too.
func (p *Proxy) route(ctx context.Context, scheme string, t Target) (route, error) {
	allowed, internal := p.Rules.allows(t)
	if !allowed {
		return route{}, refusal(fmt.Sprintf("The sandbox refused a connection to %s: it is not an allowed host. The operator can add it to workers.network.allow.", t))
	}
	via, err := p.upstream(&url.URL{Scheme: scheme, Host: t.String()})
	if err != nil {
		return route{}, errors.New("the daemon's proxy setting is malformed") // err would quote its login
	}
	r := route{Target: t, via: via}
	found, err := p.lookUp(ctx, r)
	if err != nil && via != nil {
		return r, nil // often only the company's proxy knows outside names
	} else if err != nil {
		return r, err
	}
	for _, ip := range found {
		ip = ip.Unmap().WithZone("")
		if !p.Rules.reaches(t, internal, ip) {
			return r, refusal(fmt.Sprintf("The sandbox refused a connection to %s: it leads to %s, which is not a public address. The operator can add that range to workers.network.allow.", t, ip))
		}
		r.addresses = append(r.addresses, ip)
	}
	return r, nil
}

func (p *Proxy) lookUp(ctx context.Context, r route) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(r.host); err == nil {
		return []netip.Addr{ip}, nil
	}
	if r.via != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, hintTimeout)
		defer cancel()
	}
	return p.Resolver.LookupNetIP(ctx, "ip", r.host)
}

// dial connects to the route's first hop. It never looks the target up again.
func (r route) dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	if r.via != nil {
		return dialer.DialContext(ctx, "tcp", net.JoinHostPort(r.via.Hostname(), cmp.Or(r.via.Port(), defaultPorts[r.via.Scheme], "1080")))
	}
	if len(r.addresses) > 1 {
		dialer.Timeout = addressTimeout
	}
	var first error
	for _, ip := range r.addresses {
		conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(ip, r.port).String())
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, errors.New("it has no address"))
}

// tunnel returns a connection to the target itself.
func (r route) tunnel(ctx context.Context) (net.Conn, error) {
	if r.via != nil && defaultPorts[r.via.Scheme] == "" {
		return nil, errors.New("the daemon's proxy is not an HTTP proxy")
	}
	conn, err := r.dial(ctx)
	if err != nil || r.via == nil {
		return conn, err
	}
	if r.via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: r.via.Hostname(), MinVersion: tls.VersionTLS12})
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: r.String()}, Host: r.String(), Header: http.Header{}}
	if user := r.via.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	in := bufio.NewReader(conn)
	var resp *http.Response
	if err = req.Write(conn); err == nil {
		resp, err = http.ReadResponse(in, req) //nolint:bodyclose // its body is the tunnel
	}
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the company's proxy answered %d", resp.StatusCode)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return buffered{conn, in}, nil
}

// buffered is a connection that has been read from through a buffer.
type buffered struct {
	net.Conn
	in *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.in.Read(p) }
