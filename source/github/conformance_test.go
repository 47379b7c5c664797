package github_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/sourcetest"
)

func (w *world) harness() sourcetest.Harness {
	issue := w.oldIssue()
	return sourcetest.Harness{
		New:  func() source.Source { return w.source() },
		Emit: func(text string) { issue.Comment(w.mira, "@tern "+text); w.Advance(2 * time.Second) },
	}
}

func TestConformanceByPolling(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness { return newWorld(t).harness() })
}

func TestConformanceWithWebhooks(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
		w := newWorld(t)
		h := w.harness()
		var current atomic.Value
		receiver := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if hook, ok := current.Load().(http.Handler); ok {
				hook.ServeHTTP(rw, r)
			} else {
				rw.WriteHeader(http.StatusBadGateway)
			}
		}))
		t.Cleanup(receiver.Close)
		hook := w.AddWebhook(githubtest.WebhookConfig{URL: receiver.URL, Secret: secret})
		first := func(text string) (d githubtest.Delivery) {
			w.until("the delivery", func() bool {
				all := hook.Deliveries()
				i := slices.IndexFunc(all, func(d githubtest.Delivery) bool { return bytes.Contains(d.Body, []byte(text)) })
				if i >= 0 {
					d = all[i]
				}
				return i >= 0
			})
			return d
		}
		h.New = func() source.Source {
			s := w.source()
			current.Store(webhookOf(s))
			return s
		}
		h.Redeliver = func(text string) { hook.Redeliver(first(text)) }
		h.Acknowledged = func(text string) bool { return first(text).Status/100 == 2 }
		return h
	})
}
