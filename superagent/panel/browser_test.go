package panel_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func chromium(t *testing.T) *rod.Browser {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		l := launcher.New().Bin(path).Leakless(false).NoSandbox(os.Geteuid() == 0).
			Set("disable-gpu").Set("disable-quic").Set("no-first-run").
			Set("disable-background-networking").Set("disable-component-update").Set("disable-sync")
		address, err := l.Launch()
		if err != nil {
			t.Fatal(err)
		}
		browser := rod.New().ControlURL(address).MustConnect()
		t.Cleanup(func() { _ = browser.Close(); l.Cleanup() })
		return browser
	}
	t.Skip("Chromium is not on the PATH")
	return nil
}

// tab is a signed-in page. Its Must methods fail the test.
type tab struct {
	*rod.Page
	w *world
}

func (b tab) visit(path string) { b.MustNavigate(b.w.url + path).MustWaitLoad() }

// is reports the value of a JavaScript expression.
func (b tab) is(expression string) bool { return b.MustEval("() => !!(" + expression + ")").Bool() }

func (b tab) await(expression string) { b.MustWait("() => !!(" + expression + ")") }

func TestInChromium(t *testing.T) {
	t.Parallel()
	browser := chromium(t)
	for name, test := range map[string]func(*testing.T, *world, tab){
		"answers a question": answersAQuestion, "stops a ticket": stopsATicket, "marks a decision": marksADecision,
		"updates around what is typed": updatesLive, "text is inert": textIsInert, "works without scripts": worksWithoutScripts,
		"another origin can't act": anotherOriginCannotAct, "remembers language and theme": remembersPreferences,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			private := browser.MustIncognito()
			defer private.MustClose()
			page := private.MustPage().Timeout(superagenttest.Patience).WithPanic(func(v any) { t.Helper(); t.Fatal(v) })
			page.MustNavigate(panel.Link(w.url, token)).MustWaitLoad()
			test(t, w, tab{page, w})
		})
	}
}

func answersAQuestion(t *testing.T, w *world, b tab) {
	b.MustElement("#answer-" + w.question + " textarea").MustInput("the blue one " + markup)
	b.KeyActions().Press(input.ControlLeft).Type(input.Enter).MustDo()
	wantText(t, w.AwaitMessages("acme/kiln#1", 2)[1].Text, "the blue one "+markup)
	b.await(`!document.getElementById("ticket-` + w.question + `")`)
}

func stopsATicket(t *testing.T, w *world, b tab) {
	b.visit("/tickets/" + w.working)
	b.MustElement(".confirm summary").MustClick()
	b.MustElement(".confirm button").MustClick()
	if end := w.AwaitStage(w.working, ticket.StageEnded).End; end != ticket.Stopped {
		t.Errorf("the ticket ended as %s", end)
	}
	b.MustElementR("#timeline p", "Stopped by the operator")
}

func marksADecision(t *testing.T, w *world, b tab) {
	b.visit("/decisions?would_accept=true")
	for _, want := range []store.Mark{store.Wrong, ""} { // a second press takes it back
		b.MustElement("button.wrong").MustClick()
		b.MustElement(fmt.Sprintf(`button.wrong[aria-pressed="%t"]:focus`, want != ""))
		if got := must(w.client.Decisions(t.Context(), panel.DecisionFilter{WouldAccept: true})).Items[0].Mark; got != want {
			t.Errorf("the mark is %q, want %q", got, want)
		}
	}
}

func updatesLive(t *testing.T, w *world, b tab) {
	b.MustElement("#answer-" + w.question + " textarea").MustInput("half a thou")
	const kept = `document.activeElement.value === "half a thou" && document.activeElement.selectionStart === 11`
	b.MustElement("#ticket-" + w.open(7, "question", ticket.StageQuestion)) // a new row, above that one
	if !b.is(kept) {
		t.Error("a new row took the text or the focus")
	}
	if err := w.Stop(t.Context(), w.question); err != nil {
		t.Fatal(err)
	}
	b.await(`document.title.startsWith("(3)")`)
	if !b.is(kept) {
		t.Error("the text or the focus went with its ticket")
	}
	b.MustElement("#answer-" + w.question + " button").MustClick()
	b.MustElementR("#notice:not([hidden])", "never resumes")

	b.visit("/tickets/" + w.blocked)
	b.MustElement("#retry-" + w.blocked + " button").MustClick()
	b.await(`document.querySelectorAll("#entries [data-role=tool]").length === 2`)
}

func textIsInert(t *testing.T, w *world, b tab) {
	// With the content policy off, this tests the escaping alone.
	if err := (proto.PageSetBypassCSP{Enabled: true}).Call(b); err != nil {
		t.Fatal(err)
	}
	b.MustSetViewport(360, 700, 1, false)
	for _, path := range w.pages() {
		b.visit(path)
		b.MustEval("() => refresh()")
		if b.is(`window.ran || document.querySelector("body script, .planted, a[href^=javascript]")`) {
			t.Errorf("%s ran or kept someone's markup", path)
		}
		if path != "/system" && path != "/versions" && !b.is(`document.body.innerText.includes("<script>window.ran=1</script>")`) {
			t.Errorf("%s doesn't show the text", path)
		}
		if b.is("document.documentElement.scrollWidth > innerWidth") {
			t.Errorf("%s is wider than a phone", path)
		}
	}
}

func worksWithoutScripts(t *testing.T, w *world, b tab) {
	if err := (proto.NetworkEnable{}).Call(b); err != nil {
		t.Fatal(err)
	}
	b.MustSetBlockedURLs("*/panel.js")
	b.visit("/tickets/" + w.question)
	if b.is(`typeof refresh !== "undefined"`) {
		t.Fatal("the script was loaded")
	}
	b.MustElement("#steer textarea").MustInput("the red one")
	b.MustElement("#steer button").MustClick()
	b.MustElementR("#timeline p", "Follow-up from the operator")
	wantText(t, w.AwaitMessages("acme/kiln#1", 2)[1].Text, "the red one")
}

func anotherOriginCannotAct(t *testing.T, w *world, b tab) {
	other := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(out, `<!doctype html><form method="post" action="%s/do/pause"><button>Pause</button></form>`, w.url)
	}))
	defer other.Close()
	b.MustNavigate(other.URL).MustElement("button").MustClick()
	b.MustElementR("body", "another origin")
	if must(w.Status(t.Context())).Paused {
		t.Error("it paused the agent")
	}
	other.CloseClientConnections()
}

func remembersPreferences(t *testing.T, _ *world, b tab) {
	b.MustElement(`button[value="zh"]`).MustClick()
	b.MustElementR("h1", "需要你处理")
	b.MustElement(`button[value="dark"]`).MustClick()
	b.MustElement(`html[lang="zh"][data-theme="dark"]`)
	b.visit("/tickets")
	b.Keyboard.MustType(input.KeyJ, input.KeyJ, input.KeyK)
	if !b.is(`document.activeElement === document.querySelector(".row a") && getComputedStyle(document.body).colorScheme === "dark"`) {
		t.Error("j and k don't move between rows, or the theme was forgotten")
	}
}
