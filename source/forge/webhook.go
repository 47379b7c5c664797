package forge

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/superagent/superagent/source"
)

const (
	// WebhookPath is where [Webhook.Serve] takes deliveries.
	WebhookPath = "/webhook"
	// MaxDelivery is the size limit of a delivery, in bytes. An edit of the
	// longest comment on the longest issue is under 2 MB.
	MaxDelivery = 4 << 20

	// unverifiedBytes bounds the bodies being read whose signature is unchecked.
	unverifiedBytes = 32 * MaxDelivery
	// GitHub waits ten seconds for an answer.
	readTimeout, storeTimeout = 10 * time.Second, 8 * time.Second
)

var signaturePattern = regexp.MustCompile(`^sha256=[0-9a-fA-F]{64}$`)

// WebhookConfig configures a [Webhook]. Every field is required.
type WebhookConfig struct {
	Watcher *Watcher
	// Service is the forge's name, and EventHeader the header that names a
	// delivery's kind of event.
	Service, EventHeader string
	// Secret is the one that deliveries are signed with, in X-Hub-Signature-256.
	Secret string
	// Parse reads a signed payload. It returns the zero Delivery for a kind of
	// event that is not used.
	Parse  func(event string, payload []byte) (Delivery, error)
	Logger *slog.Logger
}

// Delivery is a payload that was read.
type Delivery struct {
	// Repository is "owner/name".
	Repository string
	// Interpret is called if the repository is watched, as it has been since
	// start. It makes no request.
	Interpret func(repo Repo, start time.Time) Effect
}

// Effect is what a delivery comes to.
type Effect struct {
	Batch source.Batch
	// Poll asks for a poll now, for what a payload doesn't hold or prove.
	Poll bool
	// Skipped says why, should there be neither.
	Skipped string
}

// Webhook is the http.Handler, for any path, that passes a forge's deliveries to
// a running [Watcher]. An event has the same Trigger ID as when it is polled,
// and polling finds whatever a delivery didn't bring. The answer's body says
// what became of a delivery, and its status is
//
//   - 200 once it is stored, or when it is skipped;
//   - 202 when more must be read from the forge, and polling is still at that;
//   - 400, 401, 405 or 413 for one that is malformed, wrongly signed, not a POST
//     or over [MaxDelivery], which changes nothing;
//   - 503 when the Watcher isn't running or the store fails.
type Webhook struct {
	cfg  WebhookConfig
	room *semaphore.Weighted
}

var _ http.Handler = (*Webhook)(nil)

// NewWebhook checks cfg and returns a Webhook.
func NewWebhook(cfg WebhookConfig) (*Webhook, error) {
	if cfg.Watcher == nil || cfg.Secret == "" {
		return nil, errors.New("a webhook needs a Source and a secret")
	}
	return &Webhook{cfg: cfg, room: semaphore.NewWeighted(unverifiedBytes)}, nil
}

// Serve answers at [WebhookPath] on l until ctx ends, and then returns nil. It
// closes l.
func (h *Webhook) Serve(ctx context.Context, l net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle(WebhookPath, h)
	server := &http.Server{
		Handler: mux, ReadTimeout: readTimeout, WriteTimeout: readTimeout + 2*storeTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(h.cfg.Logger.Handler(), slog.LevelDebug),
	}
	h.cfg.Logger.InfoContext(ctx, "listening for "+h.cfg.Service+"'s webhooks", "url", "http://"+l.Addr().String()+WebhookPath)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	defer func() { _ = server.Close() }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve %s's webhooks: %w", h.cfg.Service, err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends what is left
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve %s's webhooks: %w", h.cfg.Service, err)
	}
	return nil
}

// answer is the reply to a delivery.
type answer struct {
	status int
	text   string
}

func skipped(why string) answer { return answer{http.StatusOK, "skipped: " + why} }

var unavailable = answer{http.StatusServiceUnavailable, "not stored; polling will find the event"}

// ServeHTTP takes one delivery.
func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout)) // where the server has deadlines
	event := r.Header.Get(h.cfg.EventHeader)
	payload, a := h.verify(w, r)
	if a.status == 0 {
		a = h.receive(r.Context(), event, payload)
	} else {
		w.Header().Set("Connection", "close") // so that the rest of the body isn't waited for
	}
	h.cfg.Logger.DebugContext(r.Context(), h.cfg.Service+" delivery", "event", source.Clip(event, 50), "status", a.status, "answer", a.text)
	http.Error(w, a.text, a.status)
}

// verify returns a signed delivery's payload, or else a refusal.
func (h *Webhook) verify(w http.ResponseWriter, r *http.Request) ([]byte, answer) {
	tooLarge := answer{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d MB", MaxDelivery>>20)}
	unsigned := answer{http.StatusUnauthorized, "the signature is missing or wrong; set the same secret on " + h.cfg.Service + " and here"}
	signature := r.Header.Get("X-Hub-Signature-256")
	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return nil, answer{http.StatusMethodNotAllowed, h.cfg.Service + "'s deliveries are POSTed here"}
	case r.ContentLength > MaxDelivery:
		return nil, tooLarge
	case !signaturePattern.MatchString(signature):
		return nil, unsigned
	}
	size := cmp.Or(max(r.ContentLength, 0), MaxDelivery)
	if !h.room.TryAcquire(size) {
		return nil, unavailable
	}
	defer h.room.Release(size)
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxDelivery))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	} else if err != nil {
		return nil, answer{http.StatusBadRequest, "the body did not arrive in full"}
	}
	mac := hmac.New(sha256.New, []byte(h.cfg.Secret))
	mac.Write(body)
	if !hmac.Equal([]byte(strings.ToLower(signature)), fmt.Appendf(nil, "sha256=%x", mac.Sum(nil))) {
		return nil, unsigned
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		if form, err := url.ParseQuery(string(body)); err == nil && form.Has("payload") {
			body = []byte(form.Get("payload"))
		}
	}
	return body, answer{}
}

// receive stores what a signed delivery brings.
func (h *Webhook) receive(ctx context.Context, event string, payload []byte) answer {
	if event == "" {
		return answer{http.StatusBadRequest, "the " + h.cfg.EventHeader + " header is missing"}
	}
	d, err := h.cfg.Parse(event, payload)
	switch {
	case err != nil:
		return answer{http.StatusBadRequest, source.Clip(err.Error(), 300)}
	case d.Interpret == nil:
		return skipped("that kind of event is not used")
	}
	repo, _ := ParseRepo(d.Repository) // a bad name is not a configured one
	repo, ok := h.cfg.Watcher.Configured(repo)
	if !ok {
		return skipped("the repository is not configured")
	}
	live := h.cfg.Watcher.enter()
	if live == nil {
		return unavailable
	}
	defer live.guests.Done()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	live.guests.Go(func() {
		select {
		case <-live.ended:
			cancel()
		case <-ctx.Done():
		}
	})
	w := live.watch(repo)
	if w == nil {
		return unavailable
	}
	w.delivered.Store(new(time.Now()))
	return live.apply(ctx, w, d.Interpret(repo, w.start))
}

func (live *session) apply(ctx context.Context, w *watch, e Effect) answer {
	if !e.Poll && len(e.Batch.Triggers)+len(e.Batch.Changed) == 0 {
		return skipped(e.Skipped)
	}
	if len(e.Batch.Triggers)+len(e.Batch.Changed) > 0 && live.sink.Put(ctx, e.Batch) != nil {
		w.want(true)
		return unavailable
	}
	if e.Poll {
		later := answer{http.StatusAccepted, "accepted; polling is reading the rest"}
		poll := w.want(true)
		select {
		case <-ctx.Done():
			return later
		case <-poll.done:
		}
		if poll.err != nil {
			return unavailable
		} else if poll.partial {
			return later
		}
	}
	return answer{http.StatusOK, "stored"}
}
