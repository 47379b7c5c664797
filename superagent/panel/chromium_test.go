package panel_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/superagent/superagent/superagent/superagenttest"
)

// chromium starts a browser that can reach only loopback.
func chromium(t *testing.T) *rod.Browser {
	t.Helper()
	for _, name := range []string{"chromium", "google-chrome", "chromium-browser"} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		starting, cancel := context.WithTimeout(t.Context(), superagenttest.Patience)
		defer cancel()
		// It shows only our own pages, and many a CI machine can't give it a sandbox.
		l := launcher.New().Context(starting).Bin(path).Leakless(false).NoSandbox(true).
			Set("allow-pre-commit-input"). // or keys are dropped until a new page is first drawn
			Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1").Set("no-proxy-server").
			Set("disable-gpu").Set("disable-component-update")
		address, err := l.Launch()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { l.Kill(); l.Cleanup() })
		browser := rod.New().ControlURL(address)
		if err := browser.Connect(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = browser.Timeout(10 * time.Second).Close() }) // so that it removes its own files
		return browser
	}
	t.Skip("Chromium is not on the PATH")
	return nil
}

// tab is a page with its own cookies. It keeps no handle to an element and aims
// no pointer, since a live page or a navigation would outrun both.
type tab struct {
	t    *testing.T
	page *rod.Page
	base string
}

func newTab(t *testing.T, browser *rod.Browser, base string) tab {
	t.Helper()
	b := tab{t: t, base: base}
	private, err := browser.Incognito()
	b.check(err)
	t.Cleanup(func() { _ = private.Close() })
	b.page, err = private.Page(proto.TargetCreateTarget{})
	b.check(err)
	b.check(proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(b.page))
	return b
}

func (b tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// eval returns the truth of a JavaScript expression in the present document.
// There, $ finds an element and says tests its text.
func (b tab) eval(expression string) (bool, error) {
	page := b.page.Timeout(superagenttest.Patience)
	defer page.CancelTimeout()
	answer, err := proto.RuntimeEvaluate{ReturnByValue: true, AwaitPromise: true, Expression: `(async () => {
		const $ = (selector) => document.querySelector(selector);
		const says = (selector, text) => $(selector)?.textContent.includes(text);
		return !!(` + expression + `);
	})()`}.Call(page)
	if err != nil {
		return false, err
	}
	if thrown := answer.ExceptionDetails; thrown != nil {
		return false, errors.New(thrown.Exception.Description)
	}
	return answer.Result.Value.Bool(), nil
}

func (b tab) is(expression string) bool {
	b.t.Helper()
	ok, err := b.eval(expression)
	b.check(err)
	return ok
}

// await waits until a loaded document makes the expression true. An error only
// means that it is being replaced.
func (b tab) await(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(superagenttest.Patience); ; time.Sleep(10 * time.Millisecond) {
		ok, err := b.eval(`document.readyState === "complete" && (` + expression + `)`)
		if ok {
			return
		}
		if time.Now().After(deadline) {
			html, _ := b.page.Timeout(time.Minute).HTML()
			b.t.Fatalf("gave up waiting for %s (last error: %v) in:\n%s", expression, err, html)
		}
	}
}

func (b tab) visit(path string) {
	b.t.Helper()
	b.navigate(b.base + path)
}

func (b tab) navigate(address string) {
	b.t.Helper()
	b.await(`window.left = true`)
	answer, err := proto.PageNavigate{URL: address}.Call(b.page)
	b.check(err)
	if answer.ErrorText != "" {
		b.t.Fatalf("%s: %s", address, answer.ErrorText)
	}
	b.await(`!window.left`)
}

func (b tab) resize(width int) {
	b.t.Helper()
	b.check(proto.EmulationSetDeviceMetricsOverride{Width: width, Height: 700, DeviceScaleFactor: 1}.Call(b.page))
}

// focus waits for a control that a pointer could reach too, and focuses it.
func (b tab) focus(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`((control) => {
		control.focus();
		control.scrollIntoView({block: "center"});
		const { x, y, width, height } = control.getBoundingClientRect();
		return document.activeElement === control && control.contains(document.elementFromPoint(x + width / 2, y + height / 2));
	})($(%q))`, selector))
}

func (b tab) press(selector string) {
	b.t.Helper()
	b.focus(selector)
	b.check(b.page.Keyboard.Type(input.Enter))
}

func (b tab) write(selector, text string) {
	b.t.Helper()
	b.focus(selector)
	b.check(b.page.InsertText(text))
	b.await(fmt.Sprintf(`$(%q).value === %q`, selector, text))
}

// block has the requests that match fail, as when the network is down.
func (b tab) block(patterns ...string) {
	b.t.Helper()
	b.check(proto.NetworkEnable{}.Call(b.page))
	b.check(proto.NetworkSetBlockedURLs{Urls: append([]string{}, patterns...)}.Call(b.page))
}
