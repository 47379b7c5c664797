package temporal

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/internal/transfer"
	"github.com/superagent/superagent/ticket/workspace"
)

// minSecret is the length of the shortest secret that is accepted.
const minSecret = 16

var (
	errSecret  = errors.New("the daemon has another secret")
	errForeign = errors.New("the repository is not the ticket's")
)

// badRequest marks an error that is the sender's.
type badRequest struct{ error }

func (b badRequest) Unwrap() error { return b.error }

func checkSecret(secret string) error {
	if len(secret) < minSecret {
		return source.Permanent(fmt.Errorf("the fleet's secret is shorter than %d characters", minSecret), `Make one with "openssl rand -hex 32".`)
	}
	return nil
}

func sameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

type (
	handler       func(http.ResponseWriter, *http.Request) error
	leasedHandler func(*lease, http.ResponseWriter, *http.Request) error
)

// endpoint is all that nodes can do on the daemon.
func (e *Executor) endpoint() http.Handler {
	mux := http.NewServeMux()
	route := func(path string, limit int64, h handler) { mux.Handle("POST "+path, e.guard(limit, h)) }
	route(pathStale, maxMessage, e.stale)
	route(pathClaim, maxMessage, e.claim)
	route(pathCall, maxMessage, e.leased(serveCall))
	route(pathRelease, maxMessage, e.leased(serveRelease))
	route(pathRefs, maxMessage, e.leased(serveRefs))
	route(pathPack, maxMessage, e.leased(servePack))
	route(pathLFS, maxMessage, e.leased(serveLFS))
	route(pathWork, maxWork, e.leased(serveWork))
	route(pathSave, maxCheckpoint, e.leased(serveSave))
	route(pathRestore, maxMessage, e.leased(serveRestore))
	return mux
}

// guard checks the secret and the size, and turns an error into a status.
func (e *Executor) guard(limit int64, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch r.Body = http.MaxBytesReader(w, r.Body, limit); {
		case !sameSecret(r.Header.Get("Authorization"), "Bearer "+e.cfg.Secret):
			err = errSecret
		case r.ContentLength > limit:
			err = &http.MaxBytesError{Limit: limit}
		default:
			err = h(w, r)
		}
		if err == nil || r.Context().Err() != nil {
			return
		}
		if !errors.Is(err, errNotYet) {
			e.cfg.Logger.Warn("refused a node", "path", r.URL.Path, "ticket", source.Clip(r.Header.Get(ticketHeader), 80), "from", r.RemoteAddr, "reason", err)
		}
		http.Error(w, err.Error(), statusOf(err))
	}
}

func statusOf(err error) int {
	_, large := errors.AsType[*http.MaxBytesError](err)
	_, bad := errors.AsType[badRequest](err)
	switch {
	case errors.Is(err, errSecret):
		return http.StatusUnauthorized
	case errors.Is(err, errReplaced):
		return http.StatusConflict
	case errors.Is(err, errNotYet):
		return http.StatusServiceUnavailable
	case errors.Is(err, errForeign):
		return http.StatusForbidden
	case large:
		return http.StatusRequestEntityTooLarge
	case bad, source.IsPermanent(err):
		return http.StatusBadRequest
	case errors.Is(err, fs.ErrNotExist):
		return http.StatusGone
	}
	return http.StatusInternalServerError
}

// find returns the ticket's run. One that an earlier daemon left may be yet to come.
func (e *Executor) find(id string) (*run, error) {
	if r := e.running(id); r != nil {
		return r, nil
	}
	if workspace.CheckID(id) == nil && e.shelf.ledger(id).Lease != "" {
		return nil, errNotYet
	}
	return nil, errReplaced
}

func (e *Executor) leased(h leasedHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		run, err := e.find(r.Header.Get(ticketHeader))
		if err != nil {
			return err
		}
		l, err := run.holder(r.Header.Get(leaseHeader))
		if err != nil {
			return err
		}
		return h(l, w, r)
	}
}

// exchange answers a JSON request with JSON.
func exchange[In, Out any](w http.ResponseWriter, r *http.Request, f func(In) (Out, error)) error {
	in, err := decode[In](r)
	if err != nil {
		return err
	}
	out, err := f(in)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(out)
}

func decode[T any](r *http.Request) (v T, err error) {
	data, err := io.ReadAll(r.Body) // to its end, after which a lost connection ends r's context
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		return v, badRequest{err}
	}
	return v, nil
}

func (e *Executor) stale(w http.ResponseWriter, r *http.Request) error {
	return exchange(w, r, e.shelf.stale)
}

func (e *Executor) claim(w http.ResponseWriter, r *http.Request) error {
	return exchange(w, r, func(c claim) (grant, error) {
		run, err := e.find(c.Ticket)
		if err != nil {
			return grant{}, err
		}
		if run.Run != c.Run {
			return grant{}, errReplaced
		}
		return run.claim(r.Context(), c)
	})
}

func serveCall(l *lease, w http.ResponseWriter, r *http.Request) error {
	return exchange(w, r, func(c call) (answer, error) { return l.answer(r.Context(), c) })
}

func serveRelease(l *lease, w http.ResponseWriter, r *http.Request) error {
	return exchange(w, r, func(rel release) (struct{}, error) { return struct{}{}, l.release(rel) })
}

// serveObjects streams from one of the ticket's mirrors.
func serveObjects(l *lease, w http.ResponseWriter, r *http.Request, send func(io.Writer, wanted) error) error {
	want, err := decode[wanted](r)
	if err != nil {
		return err
	}
	if err := l.reads(want.Mirror); err != nil {
		return err
	}
	return stream(w, func(w io.Writer) error { return send(w, want) })
}

func serveRefs(l *lease, w http.ResponseWriter, r *http.Request) error {
	return serveObjects(l, w, r, func(w io.Writer, o wanted) error { return transfer.SendRefs(w, o.Mirror) })
}

func servePack(l *lease, w http.ResponseWriter, r *http.Request) error {
	return serveObjects(l, w, r, func(w io.Writer, o wanted) error { return transfer.SendPack(r.Context(), w, o.Mirror, o.Want, o.Have) })
}

func serveLFS(l *lease, w http.ResponseWriter, r *http.Request) error {
	return serveObjects(l, w, r, func(w io.Writer, o wanted) error { return transfer.SendLFS(w, o.Mirror, o.OID) })
}

func serveRestore(l *lease, w http.ResponseWriter, _ *http.Request) error {
	f, err := os.Open(l.e.shelf.checkpointFile(l.Ticket))
	if err != nil {
		return err
	}
	defer f.Close()
	return stream(w, func(w io.Writer) error { _, err := io.Copy(w, f); return err })
}

// stream cuts the connection if send fails once it has begun, so that half an
// answer can't pass for a whole one.
func stream(w http.ResponseWriter, send func(io.Writer) error) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	out := &watchedWriter{Writer: w}
	err := send(out)
	if err != nil && out.begun {
		panic(http.ErrAbortHandler)
	}
	return err
}

type watchedWriter struct {
	io.Writer
	begun bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(p)
}

// serveWork takes the bundle for a Report, and answers with its name.
func serveWork(l *lease, w http.ResponseWriter, r *http.Request) error {
	scratch, err := l.e.shelf.scratch()
	if err != nil {
		return err
	}
	var u upload
	if u.dir, err = os.MkdirTemp(scratch, ""); err != nil {
		return err
	}
	name := filepath.Base(u.dir)
	if u.bundle, err = transfer.ReceiveWork(r.Body, u.dir); err == nil {
		err = l.locked(func() error { l.bundles[name] = u; return nil })
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(u.dir))
	}
	return json.NewEncoder(w).Encode(name)
}

func serveSave(l *lease, _ http.ResponseWriter, r *http.Request) error {
	return l.e.shelf.save(l.Ticket, r.Body, func(c *checkpoint, commit func() error) error {
		return l.locked(func() error {
			if c.Seq <= l.saved { // sent twice, or overtaken
				return nil
			}
			if err := commit(); err != nil {
				return err
			}
			l.saved = c.Seq
			return nil
		})
	})
}
