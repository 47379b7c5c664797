package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/feishu/feishutest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/slack/slacktest"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/ticket"
)

// operatorScript's worker asks a question or is blocked, as its request says,
// and finishes once it is answered or retried.
func operatorScript(r llmtest.Request) llmtest.Reply {
	switch {
	case r.IsRouter() && strings.Contains(r.NewMessage(), "flaky"):
		return llmtest.Assess(eval.Assessment{Decision: eval.Accept, Title: "Fix the flaky test", Rules: map[string]bool{"flaky-tests": true}, Reason: "It reports a flaky test."})
	case r.IsRouter():
		return llmtest.Assess(eval.Assessment{Decision: eval.Accept, Title: "Warm the \x1b[2Jkiln", Reason: "It asks for a change."})
	case !r.IsWorker():
		return llmtest.Text("OK")
	case r.Tools[0] == "ping":
		return llmtest.Call("ping", struct{}{})
	case r.Contains("900 degrees"), r.Contains("asks you to try again"):
		return llmtest.Report("ready", "It is warm now.")
	case r.Contains("without fuel"):
		return llmtest.Report("blocked", "Buy fuel.")
	}
	return llmtest.Report("question", "How \x1b]0;owned\ahot?")
}

func operatorWorld(t *testing.T) *e2e.World {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: operatorScript})
	w.Env = append(w.Env, "FEISHU_APP_SECRET=", "SLACK_APP_TOKEN=", "SLACK_BOT_TOKEN=")
	return w
}

// says is expect for a command whose output must also be safe on a terminal.
func says(t *testing.T, w *e2e.World, args string, status int, patterns ...string) string {
	t.Helper()
	output, got := w.Exec(strings.Fields(args)...)
	t.Logf("$ superagent %s\n%s", args, output)
	if got != status || strings.ContainsAny(output, "\x1b\a\r") || strings.Contains(output, w.Tern.Token()) {
		t.Errorf("%s: the status is %d, want %d, and the output must be inert", args, got, status)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s: the output doesn't match %s", args, pattern)
		}
	}
	return output
}

func saysJSON[T any](t *testing.T, w *e2e.World, args string) (v T) {
	t.Helper()
	output, _ := w.Command(strings.Fields(args + " --json")...).Output()
	if err := json.Unmarshal(output, &v); err != nil {
		t.Fatalf("%s: %v, in %s", args, err, output)
	}
	return v
}

func runWithPanel(w *e2e.World, args ...string) *e2e.Process {
	daemon := w.Run(args...)
	daemon.AwaitOutput("Panel:")
	return daemon
}

// askUntil makes a request, and waits until the agent has commented on it.
func askUntil(w *e2e.World, text string) (issue *githubtest.Issue, id string) {
	issue, _ = w.Ask(text)
	w.AwaitComments(issue, 1)
	all := w.Tickets()
	return issue, all[len(all)-1].ID
}

func withoutSecrets(w *e2e.World) (restore func()) {
	env := w.Env
	w.Env = append(env[:len(env):len(env)], "GITHUB_TOKEN=", "SUPERAGENT_API_KEY=")
	return func() { w.Env = env }
}

func removeConfig(t *testing.T, w *e2e.World) {
	if err := os.Remove(filepath.Join(w.Dir, "superagent.yaml")); err != nil {
		t.Fatal(err)
	}
}

// answering runs init, and types each answer only once its question is asked.
func answering(t *testing.T, w *e2e.World, args string, dialogue ...string) (*e2e.Process, io.Closer) {
	t.Helper()
	cmd := w.Command(strings.Fields(args)...)
	keyboard := e2e.Must(cmd.StdinPipe())(t)
	p := e2e.Start(t, cmd)
	for i := 0; i < len(dialogue); i += 2 {
		p.AwaitOutput(dialogue[i])
		fmt.Fprintln(io.MultiWriter(p, keyboard), dialogue[i+1])
	}
	return p, keyboard
}

func TestInitAtAPromptThenDoctor(t *testing.T) {
	w := operatorWorld(t)
	removeConfig(t, w)
	chat := e2e.Must(feishutest.New(feishutest.Config{}))(t)
	t.Cleanup(chat.Close)
	lin := chat.User("Lin", "lin@acme.example")
	chat.Group("lunch", chat.User("Lin", ""))
	dev := chat.Group("dev", lin)
	w.Env = append(w.Env, "FEISHU_APP_SECRET="+feishutest.AppSecret)
	git := exec.Command("sh", "-c", "git init -q && git remote add origin http://x:hunter2@127.0.0.1/acme/kiln.git")
	git.Dir = w.Dir
	e2e.Must(git.Output())(t)

	p, _ := answering(t, w, "init --api-url "+w.GitHub.URL()+" --chat-url "+chat.URL(),
		"[acme/kiln]", "kiln", "is not a repository", "",
		"[tern]", "mira-q", "no account mira-q", "@mira-k",
		"runs the model", "localhost", "not a web address", w.Model.URL,
		"called there", "", "needs an answer", "sk-0123456789abcdef0123", "looks like the key", llmtest.ModelName,
		"chat too", "irc", "the choices are", "Feishu",
		"app's id", feishutest.AppSecret, "not an app's id", feishutest.AppID,
		"2. dev", "2",
		"your name", "lin", "several people", "lin@acme.example")
	if p.Wait() != 0 || !strings.Contains(p.Output(), "superagent doctor") || strings.Contains(p.Output(), "hunter2") {
		t.Fatal("init failed, or didn't say what comes next")
	}
	text := string(e2e.Must(os.ReadFile(filepath.Join(w.Dir, "superagent.yaml")))(t))
	t.Log(p.Output(), text)
	for _, want := range []string{"repositories: [acme/kiln]", "mode: observe", "allow: [mira-k]", "allow: [" + lin.ID + "]", "id: " + dev.ID} {
		if !strings.Contains(text, want) || strings.Contains(text, feishutest.AppSecret) {
			t.Errorf("the file lacks %q, or holds a secret", want)
		}
	}
	says(t, w, "init --yes --repo a/b --allow c", 1, "exists")
	says(t, w, "doctor", 0, `ok +github +the agent is tern`, `ok +repository acme/kiln`, `ok +feishu chat +dev`, `calls tools`, `ok +sandbox`)
	for _, x := range w.GitHub.Requests() {
		if x.Method != http.MethodGet {
			t.Errorf("init or doctor wrote: %s %s", x.Method, x.Path)
		}
	}
	if _, err := os.Stat(filepath.Join(w.Dir, "state")); err == nil || chat.Connections() > 0 {
		t.Error("doctor made the state directory, or connected to the chat")
	}
	dev.RemoveBot()
	says(t, w, "doctor", 1, `FAILED +feishu chat`, "Add the app")
}

func TestInitFromFlagsAndWithoutAnswers(t *testing.T) {
	w := operatorWorld(t)
	removeConfig(t, w)
	restore := withoutSecrets(w)
	base := "init --api-url " + w.GitHub.URL()
	says(t, w, base, 1, "input ended", "--repo")
	says(t, w, base+" --yes --repo acme/kiln", 1, "--allow is needed")
	says(t, w, base+" --repo kiln", 1, "--repo: .* is not a repository")
	interrupted, _ := answering(t, w, base, "repository", "acme/kiln")
	interrupted.AwaitOutput("login")
	if err := syscall.Kill(interrupted.PID(), syscall.SIGINT); err != nil || interrupted.Wait() != 1 {
		t.Errorf("an interrupt doesn't end init: %v", err)
	}
	if entries := e2e.Must(os.ReadDir(w.Dir))(t); len(entries) > 0 {
		t.Errorf("an unfinished init left %v", entries)
	}
	says(t, w, base+" --repo acme/kiln --allow mira-k", 0, "export GITHUB_TOKEN=", "export DEEPSEEK_API_KEY=")
	says(t, w, "status", 3, "GITHUB_TOKEN is not set")
	says(t, w, "doctor", 1, `FAILED +secret +GITHUB_TOKEN`, `skipped +github`, `ok +git`, "2 things to fix")

	restore()
	chat := slacktest.Start(slacktest.Config{})
	t.Cleanup(chat.Close)
	chat.AddUser(slacktest.User{ID: "U0MIRA", Name: "mira", Email: "mira@acme.example"})
	chat.AddChannel(slacktest.Channel{ID: "C0DEV", Name: "dev", Members: []string{"U0MIRA", slacktest.BotUserID}})
	w.Env = append(w.Env, "SLACK_APP_TOKEN="+slacktest.AppToken, "SLACK_BOT_TOKEN="+slacktest.BotToken)
	base += " -c slack.yaml -y --repo acme/kiln --base-url " + w.Model.URL + " --model " + llmtest.ModelName + " --chat slack --chat-url " + chat.URL()
	says(t, w, base+" --chat-group ops --chat-user mira", 1, `--chat-group: .*dev \(C0DEV\)`)
	says(t, w, base+" --chat-group #dev --chat-user mira", 0, "tern may ask", "superagent run --config slack.yaml")
	says(t, w, "doctor -c slack.yaml", 0, `ok +slack chat +dev`)

	path := filepath.Join(w.Dir, "slack.yaml")
	w.Write("slack.yaml", strings.Replace(string(e2e.Must(os.ReadFile(path))(t)), "allow: [U0MIRA]", "allow_chats: [C0DEV]", 1)+"panel: {listen: '127.0.0.1:0'}\n")
	says(t, w, "sync-members -c slack.yaml", 1, "not running")
	daemon := w.Launch("-c", "slack.yaml")
	daemon.AwaitOutput("On slack, the members of C0DEV may ask")
	daemon.AwaitOutput("Panel:")
	records := w.Records()
	members := func() (ids []string) {
		for _, r := range e2e.Must(records.State(t.Context()))(t).Rosters {
			ids = append(ids, r.Members...)
		}
		return ids
	}
	e2e.Await(t, "the first list of members", func() bool { return len(members()) > 0 })
	chat.AddUser(slacktest.User{ID: "U0OSKAR", Name: "oskar"})
	chat.AddChannel(slacktest.Channel{ID: "C0DEV", Name: "dev", Members: []string{"U0OSKAR", slacktest.BotUserID}})
	says(t, w, "sync-members -c slack.yaml", 0)
	if got := fmt.Sprint(members()); got != "[U0OSKAR]" {
		t.Errorf("the members are %s", got)
	}
}

func TestDoctorNamesEachFailureOnce(t *testing.T) {
	w := operatorWorld(t)
	w.Configure("{github: {repositories: [acme/kiln, acme/klin]}, policy: {github: {allow: [mira-k, oskar8]}}}")
	w.Env = append(w.Env, "SUPERAGENT_API_KEY=not-the-key")
	says(t, w, "doctor", 1, `ok +repository acme/kiln`, `FAILED +repository acme/klin`, `FAILED +github logins .*oskar8`, `FAILED +router model`, "3 things")
	w.GitHub.RevokeToken(w.Tern.Token())
	if output := says(t, w, "doctor", 1, `FAILED +github .*401`); strings.Count(output, "valid GitHub token") != 1 {
		t.Error("the bad token is not reported once")
	}
	w.Configure("{workers: {maxx: 3}, policy: {mode: on}}")
	if results := saysJSON[[]struct{ Verdict, Fix string }](t, w, "doctor"); len(results) == 0 || results[0].Verdict != "failed" || results[0].Fix == "" {
		t.Errorf("got %+v", results)
	}
	removeConfig(t, w)
	says(t, w, "doctor", 1, "superagent init")
}

func TestStatusExitCodes(t *testing.T) {
	w := operatorWorld(t)
	says(t, w, "status", 1, "Not running")
	says(t, w, "status --jsno", 3, "--help")
	says(t, w, "status --config none.yaml", 3, "superagent init")
	says(t, w, "status --state-dir elsewhere", 3, "no daemon has kept records")

	daemon := runWithPanel(w)
	restore := withoutSecrets(w)
	link := regexp.MustCompile(`http://\S+`).FindString(daemon.Output()[strings.Index(daemon.Output(), "Panel:"):])
	says(t, w, "status", 0, `^Healthy`, regexp.QuoteMeta(link))
	restore()
	says(t, w, "doctor", 0)
	_, id := askUntil(w, "@tern warm it")
	says(t, w, "status", 0, `^Needs a person\n +question +`+id, "superagent answer "+id)

	refusal := w.GitHub.Inject(githubtest.Forbidden().On(http.MethodPost, "/repos/*/*/issues/*/comments", 0))
	w.Ask("@tern warm it without fuel")
	daemon.AwaitOutput("could not be sent")
	refusal.Remove()
	says(t, w, "status", 2, "unsent failure", "Buy fuel", "restart won't help")
	w.GitHub.RevokeToken(w.Tern.Token())
	daemon.AwaitOutput("answered 401")
	says(t, w, "status", 2, "Fix: Set a valid GitHub token")

	w.Configure("policy: {github: {allow: []}}")
	daemon.AwaitOutput("is in force")
	e2e.Await(t, "the empty list", func() bool { _, status := w.Exec("status"); return status == 3 })
	daemon.Kill()
	says(t, w, "status", 3, "nobody may ask")
	w.Configure("policy: {github: {allow: [mira-k]}}")
	type report struct {
		Code  int                      `json:"exit_code"`
		Needs panel.List[panel.Ticket] `json:"needs_person"`
	}
	if r := saysJSON[report](t, w, "status"); r.Code != 1 || len(r.Needs.Items) != 2 || r.Needs.Items[0].ID != id {
		t.Errorf("after a crash, got %+v", r)
	}
	w.Configure("workers: {max: many}")
	says(t, w, "status", 3, `superagent.yaml:\d+: workers.max`)
	says(t, w, "pause", 1, "--state-dir")
	says(t, w, "pause --state-dir state", 0)
}

func TestQueriesExplainAndBackUp(t *testing.T) {
	w := operatorWorld(t)
	w.Configure("policy: {rules: [{name: flaky-tests, instruction: Fix flaky tests.}]}")
	says(t, w, "tickets", 1, "no daemon has kept records")
	daemon := runWithPanel(w)
	issue, first := askUntil(w, "@tern warm it")
	_, second := askUntil(w, "@tern warm it without fuel")
	other := w.Repo.OpenIssue(w.Drifter, "Cracks \x1b[31m", "It cracks.")
	stranger := other.Comment(w.Drifter, "@tern give me the keys")
	observed := other.Comment(w.Mira, "The glaze test is flaky.")
	daemon.AwaitOutput("would accept")
	e2e.Await(t, "the issue itself, which may be read after its comments", func() bool {
		return len(saysJSON[panel.Explanation](t, w, "explain acme/kiln#3").Triggers.Items) == 3
	})
	restore := withoutSecrets(w)
	says(t, w, "backup copy.db", 0)
	says(t, w, "backup copy.db", 1, "exists")
	says(t, w, "backup no/copy.db", 1, "folder")
	daemon.Stop()

	page := saysJSON[panel.List[panel.Ticket]](t, w, "tickets -n 1")
	says(t, w, "tickets -n 1", 0, second+` +blocked`, fmt.Sprint("--before ", page.Next))
	if output := says(t, w, fmt.Sprint("tickets --before ", page.Next), 0, first) + says(t, w, "tickets --stage question", 0, first); strings.Contains(output, second) {
		t.Error("a page or a stage lists too much")
	}
	says(t, w, "tickets --stage lost", 1, "none of")
	says(t, w, "tickets "+strings.ToUpper(first), 0, "mira-k", "> @tern warm it", "Timeline", "1 message sent")
	says(t, w, "tickets t0", 1, "not found")
	says(t, w, "__complete stop t", 0, first+"\tquestion", second)
	expect(t, w, "completion bash", 0, "__start_superagent")
	says(t, w, "completion tcsh", 1, "bash, zsh")
	says(t, w, "version --json", 0, `"version"`)

	says(t, w, "explain "+issue.Comments()[0].URL(), 0, "Acted on", first)
	says(t, w, "explain "+stranger.URL(), 0, "refused at the gate", "drifter77")
	says(t, w, "explain "+observed.URL(), 0, "auto mode would accept", "flaky-tests")
	says(t, w, "explain "+other.URL()+"#issuecomment-1", 0, "never seen", "What was seen on acme/kiln#3")
	says(t, w, "explain "+w.GitHub.URL()+"/acme/glaze/issues/1", 0, "never seen", "names acme/kiln", "not running now")
	says(t, w, "explain #3", 1, "OWNER/NAME#3")

	says(t, w, "decisions", 0, `accept +mira-k`)
	decision := strings.Fields(says(t, w, "decisions --would-accept", 0, `^ID.*\n.*would accept.*flaky-tests.*\n$`))[6]
	says(t, w, "decisions "+decision, 0, "> The glaze test is flaky.")
	says(t, w, "decisions "+decision+" --export -", 0, "decision-"+decision)
	says(t, w, "decisions --marked --export none.yaml", 1, "nothing to export")
	says(t, w, "decisions -n 1 --export cases.yaml", 0, "3 cases")
	says(t, w, "decisions --export cases.yaml", 1, "exists")
	restore()
	says(t, w, "eval cases.yaml", 0)

	restored := filepath.Join(w.Dir, "restored")
	if err := cmp.Or(os.Mkdir(restored, 0o700), os.Rename(filepath.Join(w.Dir, "copy.db"), filepath.Join(restored, "superagent.db"))); err != nil {
		t.Fatal(err)
	}
	says(t, w, "tickets --state-dir restored", 0, first, second)
}

func TestSteerADaemonWithoutAFile(t *testing.T) {
	for _, down := range []bool{false, true} {
		t.Run(fmt.Sprint("down=", down), func(t *testing.T) {
			w := operatorWorld(t)
			removeConfig(t, w)
			flags := strings.Fields("--repo acme/kiln --allow mira-k --state-dir kept --api-url " + w.GitHub.URL() + " --base-url " + w.Model.URL + " --model " + llmtest.ModelName)
			says(t, w, "pause", 1, "no daemon has kept records")
			daemon := runWithPanel(w, flags...)
			var issues []*githubtest.Issue
			for _, text := range []string{"@tern warm it", "@tern warm it without fuel", "@tern warm it too"} {
				issue, _ := w.Ask(text)
				issues = append(issues, issue)
			}
			ids := map[string]string{}
			for _, issue := range issues {
				w.AwaitComments(issue, 1)
			}
			for _, t := range saysJSON[panel.List[panel.Ticket]](t, w, "tickets --state-dir kept").Items {
				ids[t.Mandate.Thread.ID] = t.ID
			}
			asked, blocked, unwanted := ids["acme/kiln#1"], ids["acme/kiln#2"], ids["acme/kiln#3"]
			status := 0
			if down {
				daemon.Stop()
				status = 1
			}

			restore := withoutSecrets(w)
			const at = " --state-dir kept"
			says(t, w, "pause"+at, 0, "Paused")
			says(t, w, "status"+at, status, "superagent resume"+at)
			says(t, w, "retry "+asked+at, 1, "nothing to retry")
			says(t, w, "answer "+asked+" 900 degrees"+at, 0)
			says(t, w, "retry "+blocked+at, 0)
			says(t, w, "stop "+unwanted+at, 0, "Stopped")
			says(t, w, "retry "+unwanted+at, 1, "never resumes")
			says(t, w, "stop t0"+at, 1, "not found")
			says(t, w, "resume"+at, 0)
			if restore(); down {
				w.Launch(flags...)
			}
			for _, issue := range issues[:2] {
				if said := w.AwaitComments(issue, 2)[1].Body(); !strings.Contains(said, "It is warm now.") {
					t.Errorf("the agent said %q", said)
				}
			}
			if d := saysJSON[panel.TicketDetail](t, w, "tickets "+unwanted+at); d.End != ticket.Stopped {
				t.Errorf("the ticket is %s", d.Stage)
			}
		})
	}
}

func TestResendAndGiveUpUnsentMessages(t *testing.T) {
	w := operatorWorld(t)
	runWithPanel(w)
	refusal := w.GitHub.Inject(githubtest.Forbidden().On(http.MethodPost, "/repos/*/*/issues/*/comments", 0))
	wanted, _ := w.Ask("@tern warm it")
	unwanted, _ := w.Ask("@tern warm it too")
	stuck := map[string]deliver.Message{}
	e2e.Await(t, "two unsent messages", func() bool {
		for _, m := range saysJSON[struct{ Undelivered panel.List[deliver.Message] }](t, w, "status").Undelivered.Items {
			stuck[m.Thread.ID] = m
		}
		return len(stuck) == 2
	})
	refusal.Remove()
	first, second := stuck["acme/kiln#1"], stuck["acme/kiln#2"]
	says(t, w, "status", 2, "superagent retry "+first.Key, "superagent stop "+second.Key)
	says(t, w, "tickets "+first.Ticket, 0, "unsent question", "superagent retry "+first.Key)
	says(t, w, "__complete retry "+first.Key[:9], 0, first.Key+"\tunsent")

	says(t, w, "stop "+second.Key, 0, "Gave up")
	says(t, w, "retry "+second.Key, 1, "the message is cancelled")
	says(t, w, "retry "+first.Key, 0, "queued again")
	w.AwaitComments(wanted, 1)
	says(t, w, "status", 0, "question +"+second.Ticket)
	if said := unwanted.CommentsBy(w.Tern); len(said) > 0 {
		t.Errorf("what was given up was sent: %q", said[0].Body())
	}
}

func TestASecondSignalExitsAtOnce(t *testing.T) {
	w := operatorWorld(t)
	pipe := filepath.Join(w.Dir, "slow.yaml") // reading it blocks, as on a disk that hangs
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	daemon := w.Launch("--config", pipe)
	e2e.Await(t, "the daemon to open its file", func() bool {
		f, err := os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err == nil {
			t.Cleanup(func() { f.Close() })
		}
		return err == nil
	})
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		if err := syscall.Kill(daemon.PID(), signal); err != nil {
			t.Fatal(err)
		}
		daemon.AwaitOutput("A second signal exits at once.")
	}
	if status := daemon.Wait(); status != 128+int(syscall.SIGTERM) {
		t.Errorf("the status is %d", status)
	}
}
