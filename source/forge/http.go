package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
)

// StatusError is an answer of a forge's that is not a success.
type StatusError struct {
	// Service is the forge's name, such as "GitHub".
	Service string
	Status  int
	// Message is the forge's own.
	Message string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d: %s", e.Service, e.Status, cmp.Or(strings.TrimSuffix(e.Message, "."), http.StatusText(e.Status)))
}

// Status returns the status of the [StatusError] in err's chain, or 0.
func Status(err error) int {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e.Status
	}
	return 0
}

// Gone reports whether err says that its subject doesn't exist, or no longer does.
func Gone(err error) bool {
	return Status(err) == http.StatusNotFound || Status(err) == http.StatusGone
}

// Absent reports whether err may mean that the server doesn't offer what was
// asked for at all, as a proxy or an older one may not.
func Absent(err error) bool {
	status := Status(err)
	return status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
}

// Unreached makes a transport's error a source.Fault if no connection was made.
// Any other stays unclear, as a write may have taken effect.
func Unreached(err error, fix string) error {
	op, ok := errors.AsType[*net.OpError](err)
	if ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return &source.Fault{Err: err, Fix: fix}
	}
	return err
}

// WithoutURL drops the URL from a transport's error: it may be a signed one.
func WithoutURL(err error) error {
	if e, ok := err.(*url.Error); ok { //nolint:errorlint // an outer error's context must stay
		return e.Err
	}
	return err
}

// CheckRedirect refuses the redirects that would turn a write into a read,
// which would then pass for a success.
func CheckRedirect(req *http.Request, via []*http.Request) error {
	if req.Method != via[0].Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

// Pinging returns a transport that gives up a silent HTTP/2 connection within
// timeout. Without pings, Go goes on using one for a quarter of an hour.
func Pinging(next http.RoundTripper, timeout time.Duration) http.RoundTripper {
	base, ok := next.(*http.Transport)
	if !ok || base.HTTP2 != nil && base.HTTP2.SendPingTimeout > 0 {
		return next
	}
	base = base.Clone()
	base.HTTP2 = cmp.Or(base.HTTP2, &http.HTTP2Config{})
	base.HTTP2.SendPingTimeout = timeout / 2
	base.HTTP2.PingTimeout = timeout / 3
	return base
}
