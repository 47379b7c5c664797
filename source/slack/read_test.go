package slack_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/slack"
	"github.com/superagent/superagent/source/slack/slacktest"
)

func TestHistory(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	asked := time.Unix(1_700_000_100, 500_000_000)
	root := w.Record(message{Channel: dev, User: guest, TS: "1700000000.000100", Text: "rewritten", EditedTS: "1700000200.000000"})
	for _, m := range []message{
		{TS: "1700000010.000100", Text: "corrected", EditedTS: "1700000020.000000"},
		{TS: "1700000030.000100", Text: "in the same second", EditedTS: "1700000100.000000"},
		{TS: slacktest.Timestamp(asked), Text: tern + " do this"},
		{TS: "1700000300.000100", Text: "later", EditedTS: "1700000400.000000"},
	} {
		m.Channel, m.User, m.ThreadTS = dev, mira, root.TS
		w.Record(m)
	}
	for window, want := range map[source.Window]string{
		{}:            "rewritten|corrected|in the same second|@tern do this|later",
		{AsOf: asked}: "withheld|corrected|withheld|@tern do this|later",
		{Limit: 2}:    "rewritten|later",
	} {
		var got []string
		for _, p := range must(w.source().History(t.Context(), source.Thread{ID: slack.ThreadID(dev, root.TS)}, window)) {
			if p.Withheld {
				p.Text += "withheld"
			}
			got = append(got, p.Text)
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%+v: got %q, want %s", window, got, want)
		}
	}
}

func TestLinksStayWithinTheAskingChat(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another host was called") }))
	defer other.Close()
	file := func(chat string, f slacktest.File) string {
		return w.Post(message{Channel: chat, User: mira, Files: []slacktest.File{f}}).Files[0].Permalink
	}
	permalink := func(m message) string {
		return "https://acme.slack.com/archives/" + m.Channel + "/p" + strings.Replace(m.TS, ".", "", 1)
	}
	src, from, root := w.source(), source.Thread{Chat: dev}, w.say("root")
	if got := must(src.Open(t.Context(), from, permalink(w.Post(reply(root, "hi"))))).Thread; got.ID != slack.ThreadID(dev, root.TS) || got.Chat != dev || got.Author != mira {
		t.Errorf("got %+v", got)
	}
	log := file(dev, slacktest.File{Name: "a.log", Content: "\ufeffone\r\ntwo\U000E0041"})
	if got := must(src.Open(t.Context(), from, log)).Text; got != "one\ntwo" {
		t.Errorf("got %q", got)
	}
	if _, err := src.Open(t.Context(), source.Thread{Repository: "acme/kiln"}, log); err == nil {
		t.Error("a request from GitHub read a chat's file")
	}
	for link, want := range map[string]string{
		permalink(w.Post(message{Channel: random, User: mira})):                "outside the asking chat",
		file(random, slacktest.File{Content: "x"}):                             "outside the asking chat",
		file(dev, slacktest.File{Content: "x", Mimetype: "image/png"}):         "only text files",
		file(dev, slacktest.File{Content: strings.Repeat("x", 11<<20)}):        "larger than 10 MiB",
		file(dev, slacktest.File{Content: "x", DownloadURL: other.URL + "/x"}): "refusing to send the token",
		permalink(message{Channel: dev, TS: "1700000000.000001"}):              "thread_not_found",
		"https://acme.slack.com/team/U0MIRA":                                   "only those to a message",
	} {
		if _, err := src.Open(t.Context(), from, link); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", link, err, want)
		}
	}
	for _, link := range []string{"#12", other.URL + "/archives/C0DEV/p1700000000000001", "https://notslack.example/slack.com"} {
		if _, err := src.Open(t.Context(), from, link); !errors.Is(err, source.ErrUnknownLink) {
			t.Errorf("%s: got %v", link, err)
		}
	}
}

func TestLookups(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.AddChannel(slacktest.Channel{ID: "C0ELSE"})
	client := w.client(slacktest.AppToken, slacktest.BotToken)
	if self, problems := client.Check(t.Context()); len(problems) > 0 || self.Name != "tern" {
		t.Errorf("got %+v and %v", self, problems)
	}
	if diff := cmp.Diff([]slack.Conversation{{ID: dev, Name: "dev"}, {ID: random, Name: "random"}}, must(client.Channels(t.Context()))); diff != "" {
		t.Error(diff)
	}
	w.AddUser(slacktest.User{ID: "U0OTHER", Name: "mira"})
	for query, want := range map[string]int{"@MIRA": 2, "mira.k": 1, "Mira@acme.example": 1, "nobody@acme.example": 0, "helper": 0, "": 0} {
		if got := must(client.FindPeople(t.Context(), query)); len(got) != want || want > 0 && got[0].ID != mira {
			t.Errorf("%q: got %v", query, got)
		}
	}
	if diff := cmp.Diff([]source.Actor{{ID: mira, Kind: source.Person, Name: "Mira", Member: true}}, must(w.source().Members(t.Context(), dev))); diff != "" {
		t.Error(diff)
	}
}

func TestMissingScopesAreNamed(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{Scopes: slices.DeleteFunc(slack.Scopes(), func(s string) bool { return s == "im:read" })})
	_, problems := w.client(slacktest.AppToken, slacktest.BotToken).Check(t.Context())
	_, err := w.source().Past(t.Context(), time.Now())
	if len(problems) != 1 || !strings.Contains(source.Explain(problems[0]), "Grant im:read on") || !strings.Contains(source.Explain(err), "Grant im:read on") {
		t.Errorf("got %v and %v", problems, err)
	}
}

func TestManifestAndDocsHaveTheScopes(t *testing.T) {
	var manifest struct {
		OAuth struct{ Scopes struct{ Bot []string } } `yaml:"oauth_config"`
	}
	if err := yaml.Unmarshal(must(os.ReadFile("../../docs/slack-manifest.yaml")), &manifest); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(slack.Scopes(), manifest.OAuth.Scopes.Bot); diff != "" {
		t.Error(diff)
	}
	page := string(must(os.ReadFile("../../docs/slack.md")))
	for _, scope := range slack.Scopes() {
		if !strings.Contains(page, "`"+scope+"`") {
			t.Errorf("the page lacks %s", scope)
		}
	}
}
