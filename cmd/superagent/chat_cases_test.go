package main

import (
	"bytes"
	"image"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/source/feishu/feishutest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/slack/slacktest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// screenshot returns a PNG that differs with its width.
func screenshot(width int) string {
	var b bytes.Buffer
	_ = png.Encode(&b, image.NewGray(image.Rect(0, 0, width, 2))) // a buffer takes anything
	return b.String()
}

var attachedLog = regexp.MustCompile(`is at (\S+\.log)\n`)

// readsLogs is a model that titles each ticket with its request. Its worker prints
// the attached logs and what git sees, and then asks a question, so the ticket lives on.
func readsLogs() llmtest.Script {
	router := func(r llmtest.Request) llmtest.Reply {
		if r.StopOnly() {
			return llmtest.Ignore()
		}
		lines := strings.Split(strings.TrimSpace(r.NewMessage()), "\n")
		return llmtest.Accept(strings.TrimPrefix(lines[len(lines)-1], "> "))
	}
	return llmtest.Roles(router, func(r llmtest.Request) llmtest.Reply {
		if r.Contains("publish the above") && r.Steps() == 1 {
			return llmtest.Shell("cp $TMPDIR/attachments/*/*.log . && git add . && git commit -qm 'Add a log'").And(llmtest.Ready("Done.", "Add a log", "A log."))
		}
		var logs []string
		for _, m := range r.Messages {
			if m.Role == "assistant" {
				logs = nil
			}
			for _, match := range attachedLog.FindAllStringSubmatch(m.Content, -1) {
				logs = append(logs, match[1])
			}
		}
		if len(logs) > 0 {
			return llmtest.Shell("cat " + strings.Join(logs, " ") + `; echo "untracked:$(git status --porcelain --ignored | wc -l)"`)
		}
		return llmtest.Report("question", "Which kiln"+strings.Repeat(" else", r.Steps())+"?")
	})
}

func awaitSeen(t *testing.T, w *e2e.World, texts ...string) {
	t.Helper()
	for _, text := range texts {
		e2e.Await(t, "the model to read "+text, func() bool { return w.ModelSaw(text) })
	}
}

func awaitImage(t *testing.T, w *e2e.World, data string) {
	t.Helper()
	e2e.Await(t, "the model to see the image", func() bool {
		return slices.ContainsFunc(w.Model.Requests(), func(r llmtest.Request) bool {
			return slices.ContainsFunc(r.Images(), func(i llmtest.Image) bool { return string(i.Data) == data })
		})
	})
}

// ticketsOn returns the tickets that were asked for in a chat or on a Thread.
func ticketsOn(w *e2e.World, id string) []ticket.Ticket {
	return slices.DeleteFunc(w.Tickets(), func(x ticket.Ticket) bool { return x.Mandate.Thread.Chat != id && x.Mandate.Thread.ID != id })
}

func awaitStopped(t *testing.T, w *e2e.World, thread string) {
	t.Helper()
	e2e.Await(t, "the ticket to stop", func() bool { return ticketsOn(w, thread)[0].End == ticket.Stopped })
}

func TestCase101_ScreenshotAndLogOnAnIssue(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: readsLogs()})
	daemon := w.Run()
	defer daemon.Stop()
	issue := w.Repo.OpenIssue(w.Drifter, "The kiln is cold", strings.Join([]string{
		`<img width="20" src="` + w.Repo.Upload("shot.png", screenshot(1)) + `" />`,
		"[build.log](" + w.Repo.Upload("build.log", "panic: no fuel for "+e2e.ModelKey+"\n") + ")",
		"[huge.log](" + w.Repo.Upload("huge.log", strings.Repeat("x", attach.MaxBytes+1)) + ")",
		"[core](" + w.Repo.Upload("core", "\x7fELF\x00\x01") + ")",
		"[gone.txt](" + w.GitHub.URL() + "/user-attachments/files/99/gone.txt)",
		"<!-- " + w.Repo.Upload("hidden.log", "hidden") + " -->",
	}, "\n\n"))
	issue.Comment(w.Mira, "@tern fix this")
	w.AwaitComments(issue, 1)
	awaitImage(t, w, screenshot(1))
	awaitSeen(t, w, "panic: no fuel", "untracked:0",
		"huge.log) is unread: it is larger than 10 MiB", "core) is unread: it is of a kind", "gone.txt) is unread: it has expired")

	issue.Comment(w.GitHub.User("passer3"), w.Repo.Upload("stranger.log", "stranger"))
	issue.Comment(w.Mira, "This one: "+w.Repo.Upload("second.log", "the second kiln\n")+" ![]("+w.Repo.Upload("b.png", screenshot(2))+")")
	awaitImage(t, w, screenshot(2))
	awaitSeen(t, w, "the second kiln", "stranger.log")
	downloads := map[string]int{}
	for _, x := range w.GitHub.Requests() {
		if x.Protocol == githubtest.Download {
			downloads[filepath.Base(x.Path)]++
		}
	}
	if downloads["hidden.log"]+downloads["stranger.log"] > 0 || downloads["build.log"] != 1 || w.ModelSaw(e2e.ModelKey) {
		t.Errorf("the downloads are %v, and the model saw its own key: %v", downloads, w.ModelSaw(e2e.ModelKey))
	}
}

// Each case has chats of its own, on one daemon.
func TestFeishuAsPeopleUseIt(t *testing.T) {
	t.Parallel()
	w := newFeishuWorld(t, readsLogs())
	s, lin, text := w.server, w.lin, feishutest.Text
	oskar, leaver, guest := s.User("Oskar", ""), s.User("Leaver", ""), s.Outsider("Guest")
	team := s.Group("team", guest, oskar, leaver)
	crowd := s.Group("crowd", oskar)
	var topics []*feishutest.Message
	for range 200 {
		topics = append(topics, crowd.Say(oskar, text("lunch?")))
		topics[len(topics)-1].Reply(oskar, text("yes"))
	}
	w.Configure(`policy: {feishu: {allow_chats: [` + team.ID + `]}}`)
	daemon := w.run()
	defer daemon.Stop()

	// ask returns a request once its worker has put a question.
	ask := func(t *testing.T, in *feishutest.Chat, who *feishutest.User, words string) *feishutest.Message {
		t.Helper()
		m := in.Say(who, w.mention(words))
		awaitReply(t, m)
		return m
	}

	t.Run("103 a stop in the main box", func(t *testing.T) {
		group := s.Group("stops", lin, oskar)
		hers, his := ask(t, group, lin, "heat it"), ask(t, group, oskar, "glaze it")
		stop := group.Say(lin, w.mention("停止"))
		e2e.Await(t, "the confirmation", func() bool { return slices.Contains(stop.Reactions(), "DONE") })
		awaitStopped(t, w.World, hers.ID)

		idle := group.Say(lin, w.mention("stop"))
		if answer := awaitReply(t, idle).Text(); !strings.Contains(answer, "nothing of yours") || len(idle.Reactions()) > 0 {
			t.Errorf("a stop that stops nothing got %q and %v", answer, idle.Reactions())
		}
		other := ask(t, group, oskar, "fire it")
		unclear := group.Say(oskar, w.mention("stop"))
		answer := awaitReply(t, unclear).Text()
		if !strings.Contains(answer, "glaze it") || !strings.Contains(answer, "fire it") || len(unclear.Reactions()) > 0 {
			t.Errorf("a stop for one of two got %q and %v", answer, unclear.Reactions())
		}
		if ticketsOn(w.World, his.ID)[0].End != "" || ticketsOn(w.World, other.ID)[0].End != "" {
			t.Error("one of his tickets has ended")
		}
	})

	t.Run("104 a request in several messages", func(t *testing.T) {
		w.dev.Say(oskar, s.File("nightly.log", "kiln 4 lost its flame\n"))
		w.dev.Say(oskar, text("It broke after the deploy."))
		ask(t, w.dev, lin, "fix the above")
		awaitSeen(t, w.World, "kiln 4 lost its flame", "It broke after the deploy.", "untracked:0")

		direct := s.Direct(lin)
		direct.Say(lin, s.File("local.log", "kiln 5 is flooded\n"))
		awaitReply(t, direct.Say(lin, text("why does this fail?")))
		direct.Say(lin, s.File("forgotten.log", "kiln 6 is too\n"))
		awaitSeen(t, w.World, "kiln 5 is flooded", "kiln 6 is too")
		if inGroup, inDirect := ticketsOn(w.World, w.dev.ID), ticketsOn(w.World, direct.ID); len(inGroup) != 1 || len(inDirect) != 1 {
			t.Errorf("%d tickets in the group, and %d in the direct chat", len(inGroup), len(inDirect))
		}
	})

	t.Run("a chat's file stays out of a public repository", func(t *testing.T) {
		w.dev.Say(oskar, s.File("orders.log", "our secret customer in the north ordered nine hundred tall blue vases for the winter palace\n"))
		ask(t, w.dev, lin, "publish the above")
		awaitSeen(t, w.World, "comes from a private conversation")
		if pulls := w.Repo.Pulls(); len(pulls) > 0 {
			t.Errorf("it was published in %s", pulls[0].URL())
		}
	})

	t.Run("105 and 107 a quoted card, and a screenshot", func(t *testing.T) {
		card := s.Group("alerts", lin).Say(s.OtherBot("Alerts"), feishutest.Content{Type: "interactive", JSON: `{"schema":"2.0",` +
			`"header":{"title":{"tag":"plain_text","content":"Kiln 7 overheated"}},"body":{"elements":[{"tag":"markdown","content":"At **1400** degrees"}]}}`})
		_, key := s.Image(screenshot(3))
		card.Quote(lin, feishutest.Content{Type: "post", Mentions: []*feishutest.User{s.Bot()},
			JSON: `{"content":[[{"tag":"img","image_key":"` + key + `"}],[{"tag":"at","user_id":"@_user_1"},{"tag":"text","text":"look"}]]}`})
		if mentioned := awaitReply(t, card).Content().Mentions; !slices.Equal(mentioned, []*feishutest.User{lin}) {
			t.Errorf("the reply mentions %v", mentioned)
		}
		awaitSeen(t, w.World, "Kiln 7 overheated", "At 1400 degrees")
		awaitImage(t, w.World, screenshot(3))
	})

	t.Run("106 a refused reply, and a recall", func(t *testing.T) {
		defer s.Heal()
		for _, code := range []int{230072, 230050, 230054} {
			s.Heal()
			s.Inject(feishutest.Fault{Match: "/reply", Status: http.StatusBadRequest, Code: code})
			group := s.Group("strict", lin)
			m := group.Say(lin, w.mention("heat it"))
			e2e.Await(t, "a message in the main box", func() bool { return len(group.Messages()) == 2 })
			if answer := group.Messages()[1]; !strings.Contains(answer.Text(), "Which kiln") || len(answer.Content().Mentions) != 1 {
				t.Errorf("after %d, the answer is %s", code, answer.Content().JSON)
			}
			m.Recall()
			awaitStopped(t, w.World, m.ID)
		}
	})

	t.Run("108 another tenant, and someone who left", func(t *testing.T) {
		refused := func(m *feishutest.Message) {
			t.Helper()
			e2e.Await(t, "the event to be stored", func() bool { return len(m.Acks()) > 0 })
			stored := e2e.Must(w.Records().Triggers(t.Context(), store.TriggerQuery{Source: "feishu", IDs: []string{m.ID}}))(t)
			if stored[0].Fate != store.Refused || stored[0].Actor.Member {
				t.Errorf("%s's request is %+v", m.From.Name, stored[0])
			}
		}
		refused(team.Say(guest, w.mention("heat it")))
		direct := s.Direct(leaver)
		awaitReply(t, direct.Say(leaver, text("heat it")))
		team.Leave(leaver)
		s.Advance(time.Hour)
		refused(direct.Say(leaver, text("heat it more")))
	})

	t.Run("110 a busy group that isn't configured", func(t *testing.T) {
		m := topics[0].Reply(oskar, text("again?"))
		e2e.Await(t, "the event to be stored", func() bool { return len(m.Acks()) > 0 })
		calls := slices.Concat(s.Requests(crowd.ID), s.Requests(topics[0].ID))
		if topicReads := s.Requests("container_id_type=thread"); len(calls) > 0 || len(topicReads) > 20 {
			t.Errorf("%d topics were read, and it cost %q", len(topicReads), calls)
		}
	})
}

// awaitReply returns the bot's first answer under m.
func awaitReply(t *testing.T, m *feishutest.Message) *feishutest.Message {
	t.Helper()
	e2e.Await(t, "an answer in the chat", func() bool { return len(m.Answers()) > 0 })
	return m.Answers()[0]
}

func TestSlackAsPeopleUseIt(t *testing.T) {
	t.Parallel()
	const dev, lin, oskar = "C0DEV", "U0LIN", "U0OSKAR"
	w, s := e2e.New(t, e2e.Options{Script: readsLogs()}), slacktest.Start(slacktest.Config{})
	t.Cleanup(s.Close)
	s.AddUser(slacktest.User{ID: lin, Name: "lin"})
	s.AddUser(slacktest.User{ID: oskar, Name: "oskar"})
	s.AddChannel(slacktest.Channel{ID: dev, Members: []string{slacktest.BotUserID, lin, oskar}})
	w.Env = append(w.Env, "SLACK_APP_TOKEN="+slacktest.AppToken, "SLACK_BOT_TOKEN="+slacktest.BotToken)
	w.Configure(`{slack: {base_url: "` + s.URL() + `", chats: [{id: ` + dev + `}]}, policy: {slack: {allow: [` + lin + `]}}}`)
	daemon := w.Run()
	defer daemon.Stop()
	e2e.Await(t, "the connection", func() bool { open, _ := s.Connections(); return open == 1 })
	ask := func(t *testing.T, m slacktest.Message) (_ slacktest.Message, thread string) {
		t.Helper()
		m.Channel, m.User = dev, lin
		m = s.Post(m)
		e2e.Await(t, "an answer", func() bool { return len(s.Replies(m)) > 0 })
		return m, dev + "/" + m.TS
	}

	t.Run("103 to 105 earlier files, the mention, and a stop in the channel", func(t *testing.T) {
		s.Post(slacktest.Message{Channel: dev, User: oskar, Files: []slacktest.File{
			{Name: "nightly.log", Content: "kiln 4 lost its flame\n"}, {Name: "shot.png", Mimetype: "image/png", Content: screenshot(4)},
		}})
		m, thread := ask(t, slacktest.Message{Text: slacktest.Mention + " fix the above"})
		awaitSeen(t, w, "kiln 4 lost its flame")
		awaitImage(t, w, screenshot(4))
		if answer := s.Replies(m)[0].Text; !strings.HasPrefix(answer, "<@"+lin+"> Which kiln") {
			t.Errorf("the answer is %q", answer)
		}
		s.Post(slacktest.Message{Channel: dev, User: lin, Text: slacktest.Mention + " stop"})
		awaitStopped(t, w, thread)
	})

	t.Run("111 rich text, and 106 its deletion", func(t *testing.T) {
		item := func(text string) string {
			return `{"type":"rich_text_section","elements":[{"type":"text","text":"` + text + `"}]}`
		}
		m, thread := ask(t, slacktest.Message{
			Text: slacktest.Mention + " paint it",
			Blocks: `[{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"user","user_id":"U0TERN"},{"type":"text","text":" paint it "},` +
				`{"type":"text","text":"blue","style":{"strike":true}},{"type":"text","text":" "},{"type":"color","value":"#F405B3"}]},` +
				`{"type":"rich_text_list","style":"ordered","elements":[` + item("door") + `,` + item("lid") + `]}]}]`,
			Attachments: `[{"fallback":"[no preview available]","blocks":[{"type":"table","rows":[[{"type":"raw_text","text":"lid"},{"type":"raw_text","text":"2 coats"}]]}]}]`,
			Files:       []slacktest.File{{Name: "partner.log", Content: "the partner's paint is late\n", Connect: true}},
		})
		awaitSeen(t, w, "paint it ~~blue~~ #F405B3\n1. door\n2. lid\n", "| lid | 2 coats |", "[file: partner.log ", "the partner's paint is late")
		s.Delete(m)
		awaitStopped(t, w, thread)
	})
}

func TestCase109_DoctorNamesMissingFeishuScopes(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	s := e2e.Must(feishutest.New(feishutest.Config{Scopes: []string{"im:chat"}}))(t)
	t.Cleanup(s.Close)
	w.Env = append(w.Env, "FEISHU_APP_SECRET="+feishutest.AppSecret)
	w.Configure(`feishu: {app_id: ` + feishutest.AppID + `, base_url: "` + s.URL() + `"}`)
	output, status := w.Exec("doctor")
	if want := "im:message.group_at_msg:readonly, im:message.p2p_msg:readonly, im:message:send_as_bot"; status == 0 || !strings.Contains(output, want) || strings.Contains(output, "im:chat") {
		t.Errorf("status %d, and the output should name %s:\n%s", status, want, output)
	}
}

func TestInitCreatesTheFeishuApp(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	s := e2e.Must(feishutest.New(feishutest.Config{}))(t)
	t.Cleanup(s.Close)
	lin := s.User(chatAsker, "")
	dev := s.Group("dev", lin)
	w.Write(".env", "OTHER=kept")
	p := e2e.Start(t, w.Command("init", "--config", "new.yaml", "--yes", "--repo", "acme/kiln", "--allow", "mira-k", "--api-url", w.GitHub.URL(),
		"--base-url", w.Model.URL, "--model", llmtest.ModelName, "--chat", "feishu", "--chat-app", "new", "--chat-url", s.URL()))
	e2e.Await(t, "the QR code", func() bool { return p.Exited() || strings.Contains(p.Output(), s.URL()+"/page/launcher?addons=") })
	s.Scan(lin)
	if status := p.Wait(); status != 0 || !strings.Contains(p.Output(), "█") || strings.Contains(p.Output(), feishutest.AppSecret) {
		t.Fatalf("status %d, with no code or with the secret:\n%s", status, p.Output())
	}
	written := string(e2e.Must(os.ReadFile(filepath.Join(w.Dir, "new.yaml")))(t))
	for _, want := range []string{feishutest.AppID, lin.ID, dev.ID} {
		if !strings.Contains(written, want) || strings.Contains(written, feishutest.AppSecret) {
			t.Errorf("the file should hold %s, and no secret:\n%s", want, written)
		}
	}
	secrets := filepath.Join(w.Dir, ".env")
	saved, mode := string(e2e.Must(os.ReadFile(secrets))(t)), e2e.Must(os.Stat(secrets))(t).Mode()
	if saved != "OTHER=kept\nFEISHU_APP_SECRET="+feishutest.AppSecret+"\n" || mode != 0o600 {
		t.Errorf(".env has the mode %v, and holds %q", mode, saved)
	}
}
