package panel_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/memory"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestMemoryIsPagedAndForgotten(t *testing.T) {
	t.Parallel()
	db := must(sqlite.Open(t.Context(), ":memory:"))
	t.Cleanup(func() { _ = db.Close() })
	var change store.Change
	for _, repository := range []string{"acme/kiln", "acme/glaze"} {
		var b memory.Book
		for i := range memory.MaxLessons {
			since := time.Now().Truncate(time.Hour).Add(-time.Duration(i/3) * time.Minute)
			b = append(b, memory.Lesson{ID: fmt.Sprint(repository[5:], i), Repository: repository, Kind: memory.Fact, Text: markup, Path: markup, Quote: markup, Since: since})
		}
		change.Settings = append(change.Settings, store.Setting{Key: memory.SettingPrefix + repository, Value: b.Encode()})
	}
	if err := db.Commit(t.Context(), change); err != nil {
		t.Fatal(err)
	}
	agent := superagenttest.Start(t, superagent.Config{Store: db, Executor: ticket.ExecutorFunc(work)})
	w := &world{t: t, Agent: agent, panel: must(panel.New(panel.Config{Engine: agent.Engine, Token: token, Prefix: prefix}))}
	server := httptest.NewServer(w.panel)
	defer server.Close()
	w.url = server.URL + prefix
	w.client = must(panel.NewClient(panel.ClientConfig{URL: w.url, Token: token}))

	if err := w.client.Forget(t.Context(), "kiln3"); err != nil {
		t.Fatal(err)
	}
	if err := w.client.Forget(t.Context(), "kiln3"); !errors.Is(err, superagent.ErrNotFound) {
		t.Errorf("forgetting it again: %v", err)
	}
	if ids, pages := w.rows("/memory"); len(ids) != 79 || pages != 2 || ids["lesson-kiln3"] {
		t.Errorf("%d pages list %v", pages, ids)
	}
	if body := w.get("/memory"); strings.Contains(body, markup) || !strings.Contains(body, "&lt;script&gt;") {
		t.Error("the page doesn't show a lesson as text")
	}
	if got := must(w.client.Memory(t.Context(), "Acme/Kiln")); len(got) != 39 {
		t.Errorf("the API lists %d lessons", len(got))
	}
}
