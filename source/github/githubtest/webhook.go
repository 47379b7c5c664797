package githubtest

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// WebhookConfig describes a receiver of webhooks.
type WebhookConfig struct {
	URL    string
	Secret string // signs X-Hub-Signature-256; without it nothing is signed
	// Client defaults to one that gives up after ten seconds, as GitHub does,
	// and uses no proxy and follows no redirect.
	Client *http.Client
}

// Webhook sends the events of every repository to one receiver, in order and in
// the background. A failed delivery is not retried. The events are issues,
// issue_comment, pull_request, pull_request_review, pull_request_review_comment,
// check_run, workflow_run and status.
type Webhook struct {
	s          *Server
	cfg        WebhookConfig
	last       chan struct{} // closed when the newest delivery has ended
	deliveries []Delivery
	removed    bool
}

// Delivery is one attempt to send an event.
type Delivery struct {
	ID, Event string // the X-GitHub-Delivery and X-GitHub-Event headers
	Body      []byte
	Status    int // the receiver's answer, or 0 with Err
	Err       error
}

// AddWebhook starts sending events to a receiver.
func (s *Server) AddWebhook(cfg WebhookConfig) *Webhook {
	defer s.write()()
	cfg.Client = cmp.Or(cfg.Client, &http.Client{
		Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	w := &Webhook{s: s, cfg: cfg, last: make(chan struct{})}
	close(w.last)
	s.webhooks = append(s.webhooks, w)
	return w
}

// Remove stops sending new events.
func (w *Webhook) Remove() {
	defer w.s.write()()
	w.removed = true
}

// Deliveries lists the attempts that have ended, oldest first.
func (w *Webhook) Deliveries() []Delivery {
	defer w.s.read()()
	return slices.Clone(w.deliveries)
}

// Redeliver sends an event again, under the same id.
func (w *Webhook) Redeliver(d Delivery) {
	defer w.s.write()()
	w.enqueue(d)
}

func (w *Webhook) enqueue(d Delivery) {
	previous, done := w.last, make(chan struct{})
	w.last = done
	w.s.spawn(func() {
		defer close(done)
		<-previous
		d.Status, d.Err = w.send(d)
		defer w.s.write()()
		w.deliveries = append(w.deliveries, d)
	})
}

// send needs no lock.
func (w *Webhook) send(d Delivery) (int, error) {
	req, err := http.NewRequestWithContext(w.s.ctx, http.MethodPost, w.cfg.URL, bytes.NewReader(d.Body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "GitHub-Hookshot/githubtest")
	req.Header.Set("X-GitHub-Event", d.Event)
	req.Header.Set("X-GitHub-Delivery", d.ID)
	if w.cfg.Secret != "" {
		mac := hmac.New(sha256.New, []byte(w.cfg.Secret))
		mac.Write(d.Body)
		req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	resp, err := w.cfg.Client.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

// emit builds the payload only if someone listens.
func (r *Repo) emit(event string, sender *User, payload func() object) {
	for _, w := range r.s.webhooks {
		if w.removed {
			continue
		}
		body := with(payload(), object{"repository": r.json(), "sender": r.s.orGhost(sender).json()})
		if app := find(r.s.apps, func(a *App) bool { return slices.Contains(a.repos, r) }); app != nil {
			body["installation"] = object{"id": app.installations[r.owner], "node_id": nodeID("II", app.installations[r.owner])}
		}
		w.enqueue(Delivery{ID: fmt.Sprintf("00000000-0000-4000-8000-%012d", r.s.nextID()), Event: event, Body: encode(body)})
	}
}

func (i *Issue) webhook(action string, by *User, extra object) {
	if i.pull != nil {
		i.repo.emit("pull_request", by, func() object {
			return with(object{"action": action, "number": i.number, "pull_request": i.pull.fullJSON()}, extra)
		})
		return
	}
	i.repo.emit("issues", by, func() object { return with(object{"action": action, "issue": i.json()}, extra) })
}

func (c *Comment) webhook(action string, by *User, extra object) {
	if !c.hidden {
		c.repo.emit("issue_comment", by, func() object {
			return with(object{"action": action, "issue": c.issue.json(), "comment": c.json()}, extra)
		})
	}
}

func (v *Review) webhook(action string, by *User, extra object) {
	if v.visible() {
		v.repo.emit("pull_request_review", by, func() object {
			review := with(v.json(), object{"state": strings.ToLower(string(v.state)), "body": orNull(v.body)})
			return with(object{"action": action, "review": review, "pull_request": v.pull.json()}, extra)
		})
	}
}

func (c *ReviewComment) webhook(action string, by *User, extra object) {
	if c.review.visible() {
		c.repo.emit("pull_request_review_comment", by, func() object {
			return with(object{"action": action, "comment": c.json(), "pull_request": c.review.pull.json()}, extra)
		})
	}
}

func (c *checkRun) webhook(action string) {
	r, sender := c.repo, c.repo.s.actionsBot()
	r.emit("check_run", sender, func() object { return object{"action": action, "check_run": c.json()} })
	if c.run != nil {
		if status, _ := c.run.outcome(); status == "completed" {
			r.emit("workflow_run", sender, func() object { return object{"action": status, "workflow_run": c.run.json()} })
		}
	}
}
