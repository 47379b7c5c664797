package feishu

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu/feishutest"
)

func TestCase106_AnotherWay(t *testing.T) {
	// The tries are: in the topic, as a quote, in the main box, in private.
	for refusals, want := range []string{"topic", "quote", "main box", "private"} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			direct := w.Direct(w.mira)
			w.m.Asker, w.m.Text = w.mira.ID, "```\ncode first\n```"
			if refusals > 0 {
				w.Inject(feishutest.Fault{Match: "POST /open-apis/im/v1/messages", Times: refusals, Status: http.StatusBadRequest, Code: 230072})
			}
			receipt := must(w.channel.Send(t.Context(), w.m))
			got := "main box"
			sent := slices.Concat(w.root.Answers(), direct.Messages())
			switch {
			case len(direct.Messages()) > 0:
				got = "private"
			case len(sent) > 0 && sent[0].InTopic():
				got = "topic"
			case len(sent) > 0:
				got = "quote"
			}
			if got != want || len(sent) > 0 && !slices.Equal(sent[0].Content().Mentions, []*feishutest.User{w.mira}) {
				t.Errorf("it went to the %s: %v", got, sent)
			}
			w.age(3 * time.Hour)
			if found, ok, err := w.channel.Find(t.Context(), w.m); want != "private" && (!ok || found != receipt) {
				t.Errorf("found %v, %v, %v", found, ok, err)
			}
		})
	}
}

func TestNobodyIsSoughtOutAboutARecalledRequest(t *testing.T) {
	w := newWorld(t)
	w.Direct(w.mira)
	w.m.Asker = w.mira.ID
	w.root.Recall()
	if _, err := w.channel.Send(t.Context(), w.m); !source.IsPermanent(err) || len(w.Requests("receive_id_type")) > 0 {
		t.Errorf("%v, after %q", err, w.Requests("receive_id_type"))
	}
}
