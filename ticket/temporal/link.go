package temporal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
)

// link is a node's way to the daemon, under a lease if it has one.
type link struct {
	client        *http.Client
	url, secret   string
	ticket, lease string
	// patience, unless zero, is how long a request is repeated for.
	patience time.Duration
}

// lost marks a request whose outcome is unknown. Every request is safe to repeat.
type lost struct{ error }

func (l lost) Unwrap() error { return l.error }

// post makes one request. The caller closes the answer.
func (l link) post(ctx context.Context, path string, body io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.url+path, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+l.secret)
	req.Header.Set(ticketHeader, l.ticket)
	req.Header.Set(leaseHeader, l.lease)
	resp, err := l.client.Do(req)
	if err != nil {
		return nil, lost{&source.Fault{Err: fmt.Errorf("reach the daemon: %w", err), Fix: "Check that it runs, its URL, and that this node trusts its certificate."}}
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10)) // the status says enough
	err = fmt.Errorf("the daemon answered %s with %d: %s", path, resp.StatusCode, source.Visible(strings.TrimSpace(string(text))))
	switch resp.StatusCode {
	case http.StatusConflict:
		return nil, errReplaced
	case http.StatusGone:
		return nil, fmt.Errorf("%w: %w", err, fs.ErrNotExist)
	case http.StatusUnauthorized:
		return nil, source.Permanent(errSecret, "Give the node the daemon's secret.")
	case http.StatusNotFound:
		return nil, source.Permanent(err, "Check the daemon's URL, and that it runs the same version.")
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout: // errNotYet, or from a proxy
		return nil, lost{err}
	}
	return nil, err
}

// once makes one request, and decodes its answer into out unless that is nil.
func (l link) once(ctx context.Context, path string, body io.Reader, out any) error {
	answer, err := l.post(ctx, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	data, err := io.ReadAll(answer)
	if err != nil {
		return lost{fmt.Errorf("read the daemon's answer: %w", err)}
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(data, out)
}

// exchange sends JSON until it is answered, or ctx ends.
func (l link) exchange(ctx context.Context, path string, in, out any) error {
	data, err := json.Marshal(in)
	if err != nil {
		return err
	}
	return l.persist(ctx, func() error { return l.once(ctx, path, bytes.NewReader(data), out) })
}

// download sends JSON until an answer begins, and gives that to receive.
func (l link) download(ctx context.Context, path string, in any, receive func(io.Reader) error) error {
	data, err := json.Marshal(in)
	if err != nil {
		return err
	}
	return l.persist(ctx, func() error {
		answer, err := l.post(ctx, path, bytes.NewReader(data))
		if err != nil {
			return err
		}
		defer answer.Close()
		return receive(answer)
	})
}

var errSilent = errors.New("the daemon has long been silent")

// persist repeats f while its outcome is unknown.
func (l link) persist(ctx context.Context, f func() error) error {
	var silence time.Duration
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		began := time.Now()
		err := f()
		if _, unknown := errors.AsType[lost](err); !unknown {
			return err
		}
		silence += wait + min(time.Since(began), l.patience/10) // a Wait may have been open for hours
		if l.patience > 0 && silence > l.patience {
			return fmt.Errorf("%w: %w", errSilent, err)
		}
		if !pause(ctx, wait) {
			if why := context.Cause(ctx); !errors.Is(why, context.DeadlineExceeded) && !errors.Is(err, why) {
				return fmt.Errorf("%w: %w", why, err)
			}
			return err
		}
	}
}

// Refs implements transfer.Upstream.
func (l link) Refs(ctx context.Context, mirror string, receive func(io.Reader) error) error {
	return l.download(ctx, pathRefs, wanted{Mirror: mirror}, receive)
}

// Pack implements transfer.Upstream.
func (l link) Pack(ctx context.Context, mirror string, want, have []string, receive func(io.Reader) error) error {
	return l.download(ctx, pathPack, wanted{Mirror: mirror, Want: want, Have: have}, receive)
}

// LFS implements transfer.Upstream.
func (l link) LFS(ctx context.Context, mirror, oid string, receive func(io.Reader) error) error {
	return l.download(ctx, pathLFS, wanted{Mirror: mirror, OID: oid}, receive)
}
