package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/ticket"
)

// visitor is a browser without scripts, signed in by a link.
type visitor struct {
	t      *testing.T
	client *http.Client
	base   string
}

func visitPanel(t *testing.T, output string) visitor {
	t.Helper()
	v := visitor{t: t, client: &http.Client{Jar: e2e.Must(cookiejar.New(nil))(t)}}
	home, _ := v.open(regexp.MustCompile(`\S+/\?code=\w+`).FindString(output), nil)
	v.base = strings.TrimSuffix(home.String(), "/")
	return v
}

// open gets a page or posts a form, and returns where that led and what it says.
func (v visitor) open(path string, form url.Values) (*url.URL, string) {
	v.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	req := e2e.Must(http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(form.Encode())))(v.t)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := v.client.Do(req)
	if err != nil {
		v.t.Fatal(err)
	}
	defer resp.Body.Close()
	body := string(e2e.Must(io.ReadAll(resp.Body))(v.t))
	if resp.StatusCode != http.StatusOK {
		v.t.Fatalf("%s: %s: %s", path, resp.Status, body)
	}
	return resp.Request.URL, body
}

func TestCase79_PanelOfTheDaemon(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	file := e2e.Must(config.Load(filepath.Join(w.Dir, "superagent.yaml")))(t)
	wantNoDaemon := func(when string) {
		if _, err := file.PanelClient(); !errors.Is(err, panel.ErrNotRunning) {
			t.Errorf("%s: %v", when, err)
		}
	}
	wantNoDaemon("before the first start")
	daemon := w.Run()
	daemon.AwaitOutput("to sign in: superagent panel")
	link, _ := w.Exec("panel")
	v := visitPanel(t, link)
	token := e2e.PanelAccess(t, file.StateDir).Token
	plain, _ := w.Exec("status")
	asJSON, _ := w.Exec("status", "--json")
	if log := daemon.Output() + plain + asJSON; strings.Contains(log, "code=") || strings.Contains(log+link, token) {
		t.Errorf("a log holds a key:\n%s", log)
	}
	added := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git add -A && git ls-files")
	added.Dir = w.Dir
	if files := string(e2e.Must(added.Output())(t)); files != "superagent.yaml\n" {
		t.Errorf("git added:\n%s", files)
	}
	if mode := e2e.Must(os.Stat(filepath.Join(file.StateDir, "panel.json")))(t).Mode(); mode != 0o600 {
		t.Errorf("the token's file has the mode %s", mode)
	}

	issue, comment := w.Ask("@tern fix it, and mind " + token)
	w.AwaitComments(issue, 1)
	why := e2e.Must(e2e.Must(file.PanelClient())(t).Explain(t.Context(), comment.URL(), panel.Cursor{}))(t)
	if why.Match != panel.MatchMessage || len(why.Tickets) != 1 {
		t.Fatalf("the explanation is %+v", why)
	}
	if _, page := v.open("/tickets/"+why.Tickets[0].ID, nil); !strings.Contains(page, `class="add">&#43;fixed`) || strings.Contains(page, token) || w.ModelSaw(token) {
		t.Errorf("the diff is missing, or the token got out:\n%s", page)
	}

	daemon.Kill()
	wantNoDaemon("after a crash")
	w.Run().AwaitOutput("Panel:")
	if e2e.PanelAccess(t, file.StateDir).Token != token {
		t.Error("a restart changed the token")
	}
}

func TestDemoLeavesThePanelOpenOnADay(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	w.Env = append(w.Env, "TMPDIR="+w.Dir)
	demo := e2e.Start(t, w.Command("demo", "--scripted"))
	demo.AwaitOutput("/?code=")
	v, ctx := visitPanel(t, demo.Output()), t.Context()
	state := e2e.Must(filepath.Glob(filepath.Join(w.Dir, "*", "state")))(t)
	client := e2e.Must(panel.NewClient(e2e.PanelAccess(t, state[0])))(t)
	for _, stage := range ticket.Stages() {
		e2e.Await(t, "a ticket at the stage "+string(stage), func() bool {
			return len(e2e.Must(client.Tickets(ctx, panel.TicketFilter{Stage: stage}))(t).Items) > 0
		})
	}
	if len(e2e.Must(client.Decisions(ctx, panel.DecisionFilter{WouldAccept: true}))(t).Items) < 3 {
		t.Error("the observe log is short")
	}
	for _, state := range []deliver.State{deliver.Held, deliver.Stuck} {
		e2e.Await(t, "a message that is "+string(state), func() bool {
			return len(e2e.Must(client.Messages(ctx, panel.MessageFilter{State: state}))(t).Items) > 0
		})
	}
	for person, want := range map[string]store.Fate{"mira-k": store.Accepted, "drifter77": store.Refused} {
		page, _ := v.open("/demo", url.Values{"person": {person}, "text": {"@tern add a usage message"}})
		e2e.Await(t, person+"'s comment to be "+string(want), func() bool {
			why := e2e.Must(client.Explain(ctx, page.Query().Get("url"), panel.Cursor{}))(t)
			return why.Match == panel.MatchMessage && why.Triggers.Items[0].Trigger.Fate == want
		})
	}
	if lines := strings.Split(strings.TrimSpace(demo.Output()), "\n"); !strings.HasPrefix(lines[len(lines)-1], "Panel: ") || strings.Contains(demo.Output(), "ksh88") {
		t.Error("the demo should end on the panel's link, and print none of the day's failures")
	}
	demo.Stop()
}
