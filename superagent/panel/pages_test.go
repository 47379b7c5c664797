package panel_test

import (
	"context"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/ticket"
)

var (
	anyLink     = regexp.MustCompile(`(?:href|src)="([^"]*)"`)
	countedLink = regexp.MustCompile(`data-count="(\d+)" href="` + prefix + `([^"]+)"`)
	nextLink    = regexp.MustCompile(`rel="next" href="` + prefix + `([^"]+)"`)
	listRow     = regexp.MustCompile(`<li id="([^"]+)" class="row">`)
)

func TestEveryLinkWorksAndTextStaysText(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, path := range w.pages() {
		wantText(t, w.get(path, "Accept-Language", "zh-CN,zh;q=0.9"), `<html lang="zh"`, "概览")
	}
	seen := map[string]bool{}
	for queue := w.pages(); len(queue) > 0; queue = queue[1:] {
		body := w.get(queue[0])
		if !strings.HasPrefix(body, "<!doctype") {
			continue
		}
		if strings.Contains(body, "<script>") || strings.Contains(body, "<img class") || strings.Contains(body, token) || strings.Contains(body, "%!") || strings.ContainsAny(body, "\x1b\u202e") {
			t.Errorf("%s holds markup, a hidden character, the token or a bad format:\n%s", queue[0], body)
		}
		for _, m := range anyLink.FindAllStringSubmatch(body, -1) {
			switch path, inside := strings.CutPrefix(html.UnescapeString(m[1]), prefix); {
			case inside && !seen[path]:
				seen[path], queue = true, append(queue, path)
			case !inside && path != "#main" && !strings.HasPrefix(path, "https://"):
				t.Errorf("%s links to %s", queue[0], path)
			}
		}
	}
	wantText(t, w.get("/thread?key=chat:acme/kiln%236"), `see javascript:alert(1) and <a href="https://example.com/a?b=1&amp;c=2" rel="noreferrer">`)
}

// rows follows a list to its end.
func (w *world) rows(path string) (ids map[string]bool, pages int) {
	for ids = map[string]bool{}; ; {
		body := w.get(path)
		pages++
		for _, m := range listRow.FindAllStringSubmatch(body, -1) {
			if ids[m[1]] {
				w.t.Errorf("%s repeats %s", path, m[1])
			}
			ids[m[1]] = true
		}
		next := nextLink.FindStringSubmatch(body)
		if next == nil {
			return ids, pages
		}
		path = html.UnescapeString(next[1])
	}
}

func TestEachCountIsTheLengthOfItsList(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for i := range panel.DefaultLimit + 5 {
		w.open(100+i, "failed", ticket.StageFailed)
	}
	w.Await("the messages to go", func() bool { return must(w.Status(t.Context())).Unsent == 0 })
	links := countedLink.FindAllStringSubmatch(w.get("/")+w.get("/tickets"), -1)
	if len(links) < 11 {
		t.Fatalf("only %d counts are links", len(links))
	}
	for _, m := range links {
		if ids, _ := w.rows(m[2]); strconv.Itoa(len(ids)) != m[1] {
			t.Errorf("%s is counted as %s, and lists %d", m[2], m[1], len(ids))
		}
	}
	for path, want := range map[string]int{"/tickets": 59, "/tickets?q=failed": 55, "/decisions": 60, "/threads": 61, "/messages?state=stuck": 1} {
		if ids, pages := w.rows(path); len(ids) != want || pages != want/panel.DefaultLimit+1 {
			t.Errorf("%s has %d rows on %d pages, want %d rows", path, len(ids), pages, want)
		}
	}
}

func TestATicketsListsArePaged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.open(7, "chatter", ticket.StageQuestion)
	page := w.get("/tickets/" + id)
	if !strings.Contains(page, `data-role="tool"`) || nextLink.MatchString(page) {
		t.Error("the timeline's notes push the transcript off its first page")
	}
	more := regexp.MustCompile(`href="` + prefix + `(/\w+/messages\?ticket=[^"]+)"`).FindStringSubmatch(page)
	if more == nil {
		t.Fatalf("no link leads to the other messages:\n%s", page)
	}
	rest, _ := w.rows(html.UnescapeString(more[1]))
	all := must(w.Records().Messages(t.Context(), store.MessageQuery{Ticket: id}))
	if shown := len(listRow.FindAllString(page, -1)); shown+len(rest) != len(all) {
		t.Errorf("%d messages are shown and %d follow, of %d", shown, len(rest), len(all))
	}
}

func TestATicketShowsItsStuckMessage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if page := w.get("/tickets/" + w.ended); strings.Count(page, `id="message-`+w.stuck.Key) != 1 || !strings.Contains(page, "/do/resend") {
		t.Errorf("the message is not there once, with its action:\n%s", page)
	}
}

func TestHealthyMeansNothingIsStuckAndSomeoneMayAsk(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.SetProblem("model", nil)
	if strings.Contains(w.get("/"), "Healthy") {
		t.Error("healthy with a stuck message")
	}
	if err := w.client.Dismiss(t.Context(), w.stuck.Key); err != nil {
		t.Fatal(err)
	}
	wantText(t, w.get("/"), "Healthy")
	if err := w.Apply(t.Context(), policy.Policy{}, w.Prompts()); err != nil {
		t.Fatal(err)
	}
	if page := w.get("/"); strings.Contains(page, "Healthy") || !strings.Contains(page, "Nobody may ask") {
		t.Errorf("the overview says:\n%s", page)
	}
}

func TestMarksBecomeRecordsAndCases(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for mark, want := range map[string]eval.Outcome{"right": eval.Accept, "wrong": eval.Ignore} {
		w.as("POST", "/do/mark", "mark="+mark+"&id="+w.observed.Decision)
		wantText(t, w.get("/decisions?would_accept=true"), "<b>1</b><span>"+mark)
		if cases := must(evaltest.Parse([]byte(w.get("/cases.yaml")))); len(cases) != 1 || !strings.Contains(w.get("/cases.yaml"), string(want)) {
			t.Errorf("marked %s, the cases are %+v", mark, cases)
		}
	}
}

func TestPolicyHistoryShowsWhatChanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.Policy()
	p.Mode = policy.Auto
	for i := range 12 {
		if err := w.Apply(t.Context(), p, prompts.Set{Delivery: "Edition " + strconv.Itoa(i)}); err != nil {
			t.Fatal(err)
		}
	}
	first := w.get("/versions")
	wantText(t, first, `<span class="add">&#43;Edition 11`, `<span class="del">-Edition 1`+"\n")
	if strings.Contains(first, "the first version") {
		t.Error("a page's last version passes for the first")
	}
	wantText(t, w.get(html.UnescapeString(nextLink.FindStringSubmatch(first)[1])), `&#43;  &#34;mode&#34;: &#34;auto&#34;`, "the first version")
	wantText(t, w.get("/prompts"), "Edition 11")
}

func TestSearch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for search, want := range map[string]string{"#5": "acme/kiln#5", "#3": "ticket-" + w.working, "FLAKY": "acme/kiln#5", w.blocked: "ticket-" + w.blocked} {
		wantText(t, w.get("/search?q="+url.QueryEscape(search)), want)
	}
	wantText(t, w.as("GET", "/search?q="+url.QueryEscape(w.observed.URL), "").header.Get("Location"), prefix+w.home()+"/explain?url=https")
}

func TestDemoBoxPostsOnlyAsItsPeople(t *testing.T) {
	t.Parallel()
	posted := make(chan string, 2)
	w := newWorld(t, func(c *panel.Config) {
		c.Demo = &panel.Demo{Listed: "mira", Stranger: "drifter", Post: func(_ context.Context, person, thread, text string) (string, error) {
			posted <- person + "|" + thread + "|" + text
			return site, nil
		}}
	})
	wantText(t, w.get("/"), "Demo data", "Post as drifter")
	refused, taken := w.as("POST", "/demo", "person=tern&text=hi"), w.as("POST", "/demo", "person=mira&thread=7&text=a%0D%0Ab")
	if got := <-posted; refused.status != 400 || got != "mira|7|a\nb" {
		t.Errorf("status %d, and posted %q", refused.status, got)
	}
	wantText(t, w.get(strings.TrimPrefix(taken.header.Get("Location"), prefix)), "Waiting for the agent")
}
