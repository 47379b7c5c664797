package github

import (
	"cmp"
	"context"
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

	gh "github.com/google/go-github/v66/github"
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

// WebhookConfig configures a [Webhook]. Both fields are required.
type WebhookConfig struct {
	Source *Source
	// Secret is the one that GitHub signs deliveries with.
	Secret string
}

// Webhook is the http.Handler, for any path, that passes GitHub's deliveries to
// a running [Source]. An event has the same Trigger ID as when it is polled,
// and polling finds whatever a delivery didn't bring. The answer's body says
// what became of a delivery, and its status is
//
//   - 200 once it is stored, or when it is skipped;
//   - 202 when more must be read from GitHub, and polling is still at that;
//   - 400, 401, 405 or 413 for one that is malformed, wrongly signed, not a POST
//     or over [MaxDelivery], which changes nothing;
//   - 503 when the Source isn't running or the store fails.
type Webhook struct {
	source *Source
	secret []byte
	room   *semaphore.Weighted
}

var _ http.Handler = (*Webhook)(nil)

// NewWebhook checks cfg and returns a Webhook.
func NewWebhook(cfg WebhookConfig) (*Webhook, error) {
	if cfg.Source == nil || cfg.Secret == "" {
		return nil, errors.New("github: WebhookConfig.Source and WebhookConfig.Secret are required")
	}
	return &Webhook{source: cfg.Source, secret: []byte(cfg.Secret), room: semaphore.NewWeighted(unverifiedBytes)}, nil
}

// Serve answers at [WebhookPath] on l until ctx ends, and then returns nil. It
// closes l.
func (h *Webhook) Serve(ctx context.Context, l net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle(WebhookPath, h)
	server := &http.Server{
		Handler: mux, ReadTimeout: readTimeout, WriteTimeout: readTimeout + 2*storeTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(h.source.log.Handler(), slog.LevelDebug),
	}
	h.source.log.InfoContext(ctx, "listening for GitHub's webhooks", "url", "http://"+l.Addr().String()+WebhookPath)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	defer func() { _ = server.Close() }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve GitHub's webhooks: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends what is left
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve GitHub's webhooks: %w", err)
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
	event := r.Header.Get(gh.EventTypeHeader)
	payload, a := h.verify(w, r)
	if a.status == 0 {
		a = h.source.receive(r.Context(), event, payload)
	} else {
		w.Header().Set("Connection", "close") // so that the rest of the body isn't waited for
	}
	h.source.log.DebugContext(r.Context(), "GitHub delivery", "event", source.Clip(event, 50), "status", a.status, "answer", a.text)
	http.Error(w, a.text, a.status)
}

// verify returns a signed delivery's payload, or else a refusal.
func (h *Webhook) verify(w http.ResponseWriter, r *http.Request) ([]byte, answer) {
	tooLarge := answer{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d MB", MaxDelivery>>20)}
	unsigned := answer{http.StatusUnauthorized, "the signature is missing or wrong; set the same secret on GitHub and here"}
	signature := r.Header.Get(gh.SHA256SignatureHeader)
	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return nil, answer{http.StatusMethodNotAllowed, "GitHub's deliveries are POSTed here"}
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
	if gh.ValidateSignature(signature, body, h.secret) != nil {
		return nil, unsigned
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") { // GitHub's default
		if form, err := url.ParseQuery(string(body)); err == nil && form.Has("payload") {
			body = []byte(form.Get("payload"))
		}
	}
	return body, answer{}
}

// receive stores what a signed delivery brings.
func (s *Source) receive(ctx context.Context, event string, payload []byte) answer {
	switch {
	case event == "":
		return answer{http.StatusBadRequest, "the " + gh.EventTypeHeader + " header is missing"}
	case complete[event] == nil:
		return skipped("that kind of event is not used")
	}
	d, err := parseDelivery(event, payload)
	if err != nil {
		return answer{http.StatusBadRequest, source.Clip(err.Error(), 300)}
	}
	repo, _ := ParseRepo(d.Repository.FullName) // a bad name is not a configured one
	repo, ok := s.configured(repo)
	if !ok {
		return skipped("the repository is not configured")
	}
	live := s.enter()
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
	w := live.watches[repo]
	w.delivered.Store(new(time.Now()))
	return live.apply(ctx, w, s.interpret(d, repo, w, *s.client.self.Load()))
}

func (live *session) apply(ctx context.Context, w *watch, e effect) answer {
	if e.skipped != "" {
		return skipped(e.skipped)
	}
	if len(e.batch.Triggers)+len(e.batch.Changed) > 0 && live.sink.Put(ctx, e.batch) != nil {
		w.want()
		return unavailable
	}
	if e.poll {
		later := answer{http.StatusAccepted, "accepted; polling is reading the rest from GitHub"}
		poll := w.want()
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
