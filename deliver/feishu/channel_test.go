package feishu

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu"
	"github.com/superagent/superagent/source/feishu/feishutest"
)

type world struct {
	*feishutest.Server
	channel *Channel
	mira    *feishutest.User
	root    *feishutest.Message
	m       deliver.Message
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(paced bool) *world {
	w := &world{Server: must(feishutest.New(feishutest.Config{}))}
	client := must(feishu.NewClient(feishu.ClientConfig{AppID: feishutest.AppID, AppSecret: feishutest.AppSecret, BaseURL: w.URL(), Unpaced: !paced}))
	w.channel, w.mira = must(NewChannel(ChannelConfig{Client: client})), w.User("Mira", "")
	chat := w.Group("dev", w.mira)
	w.root = chat.Say(w.mira, feishutest.Text("fix it"))
	w.m = deliver.Message{
		Key: strings.Repeat("k", 40), Kind: deliver.Result, Thread: source.Thread{ID: w.root.ID, Chat: chat.ID}, ReplyTo: w.root.ID,
		Text: "It is **fixed**.", Link: "https://example.com/pull/1", Created: time.Now(),
	}
	return w
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := open(false)
	t.Cleanup(w.Close)
	return w
}

// age makes the Message older, by both clocks.
func (w *world) age(d time.Duration) {
	w.Advance(d)
	w.m.Created = w.m.Created.Add(-d)
}

func Example() {
	w := open(true) // a feishutest.Server with one request, and a Channel on it
	defer w.Close()
	m := deliver.Message{Key: "k1", Thread: w.m.Thread, Text: "Fixed.", Link: "https://example.com/pull/1"}
	for range 2 {
		if _, err := w.channel.Send(context.Background(), m); err != nil {
			fmt.Println(err)
		}
	}
	for _, answer := range w.root.Answers() {
		fmt.Println(answer.InTopic(), answer.Content().JSON)
	}
	// Output:
	// true {"zh_cn":{"content":[[{"tag":"text","text":"Fixed."}],[{"tag":"a","text":"https://example.com/pull/1","href":"https://example.com/pull/1"}]]}}
}

func TestLostAnswerSendsOnce(t *testing.T) {
	for _, age := range []time.Duration{0, 3 * time.Hour} {
		for _, match := range []string{"sent", "not sent"} {
			t.Run(fmt.Sprint(age, " ", match), func(t *testing.T) {
				w := newWorld(t)
				w.root.Reply(w.Bot(), feishutest.Text("It is fixed. "+w.m.Link)) // an earlier Message
				w.Advance(time.Minute)
				w.root.Reply(w.mira, feishutest.Text("It is fixed. "+w.m.Link))
				w.Inject(feishutest.Fault{Match: "/reply", Times: 1, After: match == "sent"})
				_, err := w.channel.Send(t.Context(), w.m)
				if _, clear := source.FaultOf(err); err == nil || clear {
					t.Fatalf("the error should be unclear: %v", err)
				}
				w.age(age)
				receipt, found, err := w.channel.Find(t.Context(), w.m)
				if err != nil {
					t.Fatal(err)
				}
				if !found {
					receipt = must(w.channel.Send(t.Context(), w.m))
				}
				if answers := w.root.Answers(); len(answers) != 2 || answers[1].ID != receipt.Ref {
					t.Errorf("%d answers, and the receipt %v", len(answers), receipt)
				}
			})
		}
	}
}

func TestAttachmentIsOneFile(t *testing.T) {
	w := newWorld(t)
	w.m.Attachment = &deliver.Attachment{Name: "change.patch", Text: "+a\r\n"}
	for _, age := range []time.Duration{0, 3 * time.Hour} {
		w.Inject(feishutest.Fault{Match: "/reply", Times: 1, Status: http.StatusBadGateway, After: true})
		if _, err := w.channel.Send(t.Context(), w.m); err == nil {
			t.Fatal("no error")
		}
		w.age(age)
	}
	must(w.channel.Send(t.Context(), w.m))
	answers := w.root.Answers()
	if name, data := answers[0].File(); len(answers) != 2 || name != "change.patch" || data != "+a\r\n" || !strings.Contains(answers[1].Text(), "fixed") {
		t.Errorf("%d answers, the first being %s: %q", len(answers), name, data)
	}
}

func TestTextTooLongForAPost(t *testing.T) {
	w := newWorld(t)
	w.m.Text = strings.Repeat("<", 10_000)
	must(w.channel.Send(t.Context(), w.m))
	if _, data := w.root.Answers()[0].File(); data != w.m.Text || !strings.Contains(w.root.Answers()[1].Text(), w.m.Link) {
		t.Errorf("the file has %d bytes", len(data))
	}
}

func TestRefusals(t *testing.T) {
	w := newWorld(t)
	w.Inject(feishutest.Fault{Match: "/reply", Times: 1, Status: http.StatusBadRequest, Code: 230020, RetryAfter: 7 * time.Second})
	_, err := w.channel.Send(t.Context(), w.m)
	if fault, _ := source.FaultOf(err); fault.Permanent || fault.RetryAfter != 7*time.Second {
		t.Errorf("the chat's limit gave %+v", fault)
	}
	w.Inject(feishutest.Fault{Match: "/reply", Times: 1, Status: http.StatusBadRequest, Code: feishu.CodeNoTopics})
	if must(w.channel.Send(t.Context(), w.m)); w.root.Answers()[0].InTopic() {
		t.Error("without topics, it should be a plain reply")
	}
	followUp := w.root.Reply(w.mira, feishutest.Text("and this"))
	w.root.Recall()
	w.m.Key = "second"
	if _, err := w.channel.Send(t.Context(), w.m); !source.IsPermanent(err) {
		t.Errorf("a recalled request gave %v", err)
	}
	w.m.ReplyTo = followUp.ID
	if must(w.channel.Send(t.Context(), w.m)); !w.root.Answers()[1].InTopic() {
		t.Error("the follow-up should be answered in its topic")
	}
}

func TestReactOnce(t *testing.T) {
	w := newWorld(t)
	for _, w.m.Kind = range []deliver.Kind{deliver.Seen, deliver.Seen, deliver.Done, deliver.Done} {
		if err := w.channel.React(t.Context(), w.m); err != nil {
			t.Fatal(err)
		}
	}
	if got := w.root.Reactions(); !slices.Equal(got, []string{"OnIt", "DONE"}) {
		t.Errorf("the reactions are %v", got)
	}
}

func rowsOf(content string) [][]element {
	var post map[string]struct{ Content [][]element }
	_ = json.Unmarshal([]byte(content), &post)
	return post["zh_cn"].Content
}

func TestRender(t *testing.T) {
	for markdown, want := range map[string]string{
		`<at user_id="all"></at> @_all`:             "<\u200bat user_id=\"all\"><\u200b/at> @\u200b_all",
		"![a](https://example.com/a.png)":           "a ({a https://example.com/a.png})",
		"[docs](https://example.com), [x](mailto:)": "docs ({a https://example.com}), x (mailto:)",
		"见https://example.com/a。`a\\_b` c\\_d":      "见{a https://example.com/a}。a\\_b c_d",
		"Do:\n1. one\n2. **two**":                   "Do:|1. one|2. two",
		"```go\nif a<b {}\n```\nDone":               "{code_block if a<b {}\n}|Done",
	} {
		content, _ := render("", markdown, "")
		var rows []string
		for _, row := range rowsOf(content) {
			var line string
			for _, e := range row {
				if e.Tag != "text" {
					e.Text = "{" + e.Tag + " " + e.Text + "}"
				}
				line += e.Text
			}
			rows = append(rows, line)
		}
		if got := strings.Join(rows, "|"); got != want {
			t.Errorf("%q:\n got %q\nwant %q", markdown, got, want)
		}
	}
}

func FuzzRender(f *testing.F) {
	f.Add("<at user_id=\"all\">\n\n- **<**at> \\<at ![a](https://b.c)\n```\n<AT id=1>")
	markup := regexp.MustCompile(`(?i)<at\b`)
	f.Fuzz(func(t *testing.T, markdown string) {
		content, _ := render("", markdown, "")
		for _, e := range slices.Concat(rowsOf(content)...) {
			if markup.MatchString(e.Text) || !slices.Contains([]string{"text", "a", "code_block"}, e.Tag) || e.Href != "" && e.Href != e.Text {
				t.Errorf("%+v is not inert", e)
			}
		}
	})
}
