package feishu_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu"
	"github.com/superagent/superagent/source/feishu/feishutest"
)

func TestHistory(t *testing.T) {
	w := newWorld(t, feishutest.Config{PageSize: 2})
	say := func(post func(*feishutest.User, feishutest.Content) *feishutest.Message, words string) *feishutest.Message {
		w.Advance(time.Minute)
		return post(w.oskar, text(words))
	}
	root := say(w.dev.Say, "first")
	say(root.Quote, "typo").Edit(text("quoted"))
	tampered := say(root.Reply, "harmless")
	say(root.Reply, "recalled").Recall()
	say(w.dev.Say, "unrelated")
	w.Advance(time.Minute)
	asked := w.Now() // read first: the clock runs on, and the request must not be older
	root.Reply(w.oskar, text("request"))
	later := say(root.Reply, "later")
	w.Advance(time.Minute)
	tampered.Edit(text("harmful"))
	later.Edit(text("later, edited"))

	for want, window := range map[string]source.Window{
		"first|quoted|harmful|request|later, edited":    {},
		"first|quoted|(withheld)|request|later, edited": {AsOf: asked},
		"first|request|later, edited":                   {Limit: 3},
	} {
		var got []string
		for _, p := range must(w.source().History(t.Context(), thread(w.dev, root), window)) {
			if p.Withheld {
				p.Text += "(withheld)"
			}
			if got = append(got, p.Text); p.Actor.Name != "Oskar" || p.Ref == "" {
				t.Errorf("the post is %+v", p)
			}
		}
		if got := strings.Join(got, "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if past := must(w.source().Past(t.Context(), asked)); len(past) != 2 || past[1].ID != later.ID {
		t.Errorf("the past is %+v", past)
	}
}

func TestOpen(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	other := w.Group("payroll", w.oskar)
	spec, _ := w.Document("The spec\U000E0041")
	_, wiki := w.Document("The wiki")
	salaries, _ := w.Document("Salaries")
	const unshared = "https://acme.feishu.cn/docx/unshared"
	w.dev.Say(w.oskar, text("see "+wiki+" and "+unshared))
	other.Say(w.oskar, text(salaries))
	root := w.dev.Say(w.mira, text("follow "+spec+"?from=copy。"))
	root.Reply(w.bot, text(salaries))
	ref := func(m *feishutest.Message) string { return "feishu:" + m.ID }

	for link, want := range map[string]string{
		spec: "The spec",
		wiki: "The wiki",
		ref(root.Reply(w.mira, w.File("a.log", "panic\r\n"))):            "panic\n",
		ref(w.dev.Forward(w.mira, other.Say(w.oskar, text("it broke")))): "> it broke",
		salaries:                          "nobody linked it",
		spec[:len(spec)-1]:                "nobody linked it",
		unshared:                          "Add the app to the document",
		"https://acme.feishu.cn/sheets/x": "only documents",
		ref(other.Say(w.oskar, w.File("pay.csv", "Salaries"))): "not posted in this chat",
		ref(root.Reply(w.mira, w.File("a.zip", "PK\x00"))):     "no text file",
	} {
		got, err := w.source().Open(t.Context(), thread(w.dev, root), link)
		if err == nil && strings.HasSuffix(got.Text, want) || got.Text == "" && source.IsPermanent(err) && strings.Contains(source.Explain(err), want) {
			continue
		}
		t.Errorf("%s: got %q and %v, want %q", link, got.Text, err, want)
	}
	for _, link := range []string{"#12", "https://feishu.cn.example.com/docx/x", "https://example.com/?" + spec} {
		if _, err := w.source().Open(t.Context(), thread(w.dev, root), link); !errors.Is(err, source.ErrUnknownLink) {
			t.Errorf("%s: %v", link, err)
		}
	}
	if _, err := w.source().Open(t.Context(), source.Thread{Source: "github", ID: "acme/kiln#1"}, spec); !source.IsPermanent(err) {
		t.Errorf("from an issue: %v", err)
	}
	large := must(w.source().Open(t.Context(), thread(w.dev, root), ref(root.Reply(w.mira, w.File("b.log", strings.Repeat("x", 1<<20))))))
	if len(large.Text) > source.MaxText || !strings.HasSuffix(large.Text, "…") {
		t.Errorf("a large file gave %d bytes", len(large.Text))
	}
}

func TestDirectory(t *testing.T) {
	w := newWorld(t, feishutest.Config{PageSize: 1})
	ops := w.Group("ops", w.mira)
	w.Direct(w.mira)
	if diff := cmp.Diff([]feishu.Group{{ID: w.dev.ID, Name: "dev"}, {ID: ops.ID, Name: "ops"}}, must(w.client().Groups(t.Context()))); diff != "" {
		t.Error(diff)
	}
	if members := must(w.source().Members(t.Context(), w.dev.ID)); len(members) != 2 || members[1].ID != w.oskar.ID || !members[1].Member {
		t.Errorf("the members are %v", members)
	}
	for query, want := range map[string]int{"@mira k": 1, "mira@example.com": 1, "Mir": 0, "nobody@example.com": 0} {
		if found := must(w.client().FindPeople(t.Context(), query)); len(found) != want || want > 0 && found[0].ID != w.mira.ID {
			t.Errorf("%s: found %v", query, found)
		}
	}
}

func TestWrongSecret(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	w.cfg.AppSecret = "mistyped"
	if err := w.source().Run(t.Context(), "", w.sink); !source.IsPermanent(err) || !strings.Contains(source.Explain(err), "app id and secret") {
		t.Errorf("Run returned %v", err)
	}
}

func TestRejectedTokenIsReplaced(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	client := w.client()
	for range 2 {
		must(client.Groups(t.Context()))
		must(client.Groups(t.Context()))
		w.RevokeTokens()
	}
	if got := w.Requests("tenant_access_token"); len(got) != 2 {
		t.Errorf("it signed in %d times", len(got))
	}
}

func TestRateLimits(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	client := w.client()
	w.Inject(feishutest.Fault{Match: "chats", Times: 1, Status: http.StatusBadRequest, Code: 99991400, RetryAfter: time.Second})
	must(client.Groups(t.Context()))
	w.Inject(feishutest.Fault{Match: "chats", Times: 1, Status: http.StatusTooManyRequests, Code: 99991400, RetryAfter: time.Hour})
	for range 2 {
		_, err := client.Groups(t.Context())
		if fault, ok := source.FaultOf(err); !ok || fault.Permanent || fault.RetryAfter < 50*time.Minute {
			t.Errorf("the fault is %+v", fault)
		}
	}
	if got := w.Requests("chats"); len(got) != 3 {
		t.Errorf("a short limit should be sat out, and a long one stop further calls: %v", got)
	}
}

func TestUnlistedGroupsAreNoFault(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	w.Inject(feishutest.Fault{Match: "im/v1/chats?", Status: 404})
	w.start()
	w.trigger(w.dev.Say(w.mira, text("hello")))
	if err := w.sink.Parts()["chats"]; err != nil {
		t.Error(err)
	}
}
