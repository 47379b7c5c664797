package panel_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/ticket"
)

func TestInChromium(t *testing.T) {
	t.Parallel()
	browser := chromium(t)
	for name, test := range map[string]func(*testing.T, *world, tab){
		"answers a question": answersAQuestion, "stops a ticket": stopsATicket, "marks a decision": marksADecision,
		"updates around what is typed": updatesLive, "text is inert": textIsInert, "works without scripts": worksWithoutScripts,
		"another origin can't act": anotherOriginCannotAct, "remembers language and theme": remembersPreferences,
		"a double click acts once": doubleClickActsOnce, "a lost request is reported": lostRequestIsReported,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			b := newTab(t, browser, w.url+w.home())
			b.navigate(panel.Link(w.url, token))
			test(t, w, b)
		})
	}
}

func answersAQuestion(t *testing.T, w *world, b tab) {
	b.write("#answer-"+w.question+" textarea", "the blue one "+markup)
	b.check(b.page.KeyActions().Press(input.ControlLeft).Type(input.Enter).Do())
	wantText(t, w.AwaitMessages("acme/kiln#1", 2)[1].Text, "the blue one "+markup)
	b.await(`!$("#ticket-` + w.question + `")`)
}

func stopsATicket(t *testing.T, w *world, b tab) {
	b.resize(640) // which the title fills
	b.visit("/tickets/" + w.working)
	b.press(".confirm summary")
	b.await(`$(".confirm").open`)
	if b.is(`$(".confirm form").getBoundingClientRect().left < 0`) {
		t.Fatal("the confirmation is off the screen")
	}
	b.press(".confirm button")
	if end := w.AwaitStage(w.working, ticket.StageEnded).End; end != ticket.Stopped {
		t.Errorf("the ticket ended as %s", end)
	}
	b.await(`says("#timeline", "Stopped by the operator")`)
}

func marksADecision(t *testing.T, w *world, b tab) {
	b.visit("/decisions?would_accept=true")
	for _, want := range []store.Mark{store.Wrong, ""} { // a second press takes it back
		b.press("button.wrong")
		b.await(fmt.Sprintf(`document.activeElement.matches('button.wrong[aria-pressed="%t"]')`, want != ""))
		if got := must(w.client.Decisions(t.Context(), panel.DecisionFilter{WouldAccept: true})).Items[0].Mark; got != want {
			t.Errorf("the mark is %q, want %q", got, want)
		}
	}
}

func updatesLive(t *testing.T, w *world, b tab) {
	b.write("#answer-"+w.question+" textarea", "half a thou")
	const kept = `document.activeElement.value === "half a thou" && document.activeElement.selectionStart === 11`
	b.await(`$("#ticket-` + w.open(7, "question", ticket.StageQuestion) + `") && document.title.startsWith("(4)")`) // a new row, above that one
	if !b.is(kept) {
		t.Error("a new row took the text or the focus")
	}
	b.check(w.Stop(t.Context(), w.question))
	b.await(`document.title.startsWith("(3)")`)
	if !b.is(kept) {
		t.Error("the text or the focus went with its ticket")
	}
	b.press("#answer-" + w.question + " button")
	b.await(`says("#notice:not([hidden])", "never resumes")`)

	b.visit("/tickets/" + w.blocked)
	b.press("#retry-" + w.blocked + " button")
	b.await(`document.querySelectorAll("#entries [data-role=tool]").length === 2`)
}

func doubleClickActsOnce(t *testing.T, w *world, b tab) {
	click := func(selector string, nth int) {
		b.is(fmt.Sprintf(`$(%q).dispatchEvent(new MouseEvent("click", {detail: %d, bubbles: true, cancelable: true}))`, selector, nth))
	}
	b.is(`window.submits = 0, addEventListener("submit", () => submits++)`)
	click("#retry-"+w.blocked+" button", 1)
	b.await(`!$("#ticket-` + w.blocked + `")`)
	click(`[action$="/do/dismiss"] button`, 2) // its row has moved up under the pointer
	if !b.is(`submits === 1`) {
		t.Error("the second half of the click acted on another row")
	}
}

func lostRequestIsReported(t *testing.T, w *world, b tab) {
	field, send := "#answer-"+w.question+" textarea", "#answer-"+w.question+" button"
	b.block("*/do/*")
	b.write(field, "the green one")
	b.press(send)
	b.await(`says("#notice:not([hidden])", "may not have been done")`)
	b.await(`$("#ticket-` + w.open(7, "question", ticket.StageQuestion) + `")`)
	if !b.is(`!$("#notice").hidden && $("` + field + `").value === "the green one"`) {
		t.Error("an update took the notice or the text away")
	}
	b.block()
	b.press(send)
	wantText(t, w.AwaitMessages("acme/kiln#1", 2)[1].Text, "the green one")
	b.await(`$("#notice").hidden`)
}

func textIsInert(t *testing.T, w *world, b tab) {
	// With the content policy off, this tests the escaping alone.
	b.check(proto.PageSetBypassCSP{Enabled: true}.Call(b.page))
	b.resize(360)
	for _, path := range w.pages() {
		b.visit(path)
		b.await(`innerWidth === 360 && !reading && (await refresh(), true)`)
		if b.is(`window.ran || $("body script, .planted, a[href^=javascript]")`) {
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
	b.block("*/panel.js")
	b.visit("/tickets/" + w.question)
	if b.is(`typeof refresh !== "undefined"`) {
		t.Fatal("the script was loaded")
	}
	b.write("#steer textarea", "the red one")
	b.press("#steer button")
	b.await(`says("#timeline", "Follow-up from the operator")`)
	wantText(t, w.AwaitMessages("acme/kiln#1", 2)[1].Text, "the red one")
}

func anotherOriginCannotAct(t *testing.T, w *world, b tab) {
	other := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(out, `<!doctype html><form method="post" action="%s/do/pause"><button>Pause</button></form>`, b.base)
	}))
	defer other.Close()
	b.navigate(other.URL)
	b.press("button")
	b.await(`says("body", "another origin")`)
	if must(w.Status(t.Context())).Paused {
		t.Error("it paused the agent")
	}
}

func remembersPreferences(_ *testing.T, _ *world, b tab) {
	b.press(`button[value="zh"]`)
	b.await(`says("h1", "需要你处理")`)
	b.press(`button[value="dark"]`)
	b.await(`$('html[lang="zh"][data-theme="dark"]')`)
	b.visit("/tickets")
	b.check(b.page.Keyboard.Type(input.KeyJ, input.KeyJ, input.KeyK))
	b.await(`document.activeElement === $(".row a") && getComputedStyle(document.body).colorScheme === "dark"`)
}
