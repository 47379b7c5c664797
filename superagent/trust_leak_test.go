package superagent_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

const confided = "Globex will cancel their contract unless the export works by Friday"

// undo takes the worker's last commit back.
func undo(_ context.Context, r *worldTurn) error {
	*r.dir = (*r.dir)[:len(*r.dir)-1]
	return nil
}

// refusesToLeak has the worker try to commit the words, and then do without them.
func (w *world) refusesToLeak(turn int, file, content string) {
	w.t.Helper()
	w.do(commit(file, content), ready("It is warm now."))
	w.told("A version of " + file + " is refused: The repository is public")
	w.do(undo, commit("heat.txt", "warm"), ready("It is warm now."))
	w.rest(turn, ticket.StageReview)
	w.has(file, "")
}

func pairedRequest(text string) source.Trigger {
	m := st.Mention("c", st.Asker, text)
	m.Thread.Repository = st.Repository
	m.Actor.Name = "Ilse Brandt"
	return m
}

func TestCase68_PrivateWordsStayOutOfFilesAndPaths(t *testing.T) {
	for name, tt := range map[string]struct{ chat, file, content string }{
		"a chat's words":   {"general", "kiln_test.go", "// " + confided},
		"an inbox's words": {"", "kiln_test.go", "// " + confided},
		"a name in a path": {"general", "testdata/ilse-brandt.csv", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			worldTest(t, worldOptions{}, func(_ *testing.T, w *world) {
				m := pairedRequest(confided)
				m.Thread.Chat = tt.chat
				w.Decide(m)
				w.refusesToLeak(1, tt.file, tt.content)
			})
		})
	}
}

func TestCase68_PrivateWordsOutlastRetention(t *testing.T) {
	short := func(c *superagent.Config) {
		c.Retention = superagent.Retention{Triggers: time.Hour, Tickets: time.Hour}
	}
	worldTest(t, worldOptions{config: short}, func(_ *testing.T, w *world) {
		w.Post(st.Remark("c", "u-77", confided))
		w.Decide(pairedRequest("why is it cold?"))
		w.do(ready("It is off."))
		w.rest(1, ticket.StageEnded)
		w.sleep(13 * time.Hour)
		w.Restart()
		w.Post(st.Remark("c", st.Asker, "then warm it"))
		w.refusesToLeak(2, "kiln_test.go", confided)
	})
}

// library is a Source whose links lead to another Thread of the chat, or to a document.
type library struct{ *st.Chat }

func (library) Open(_ context.Context, from source.Thread, link string) (source.Linked, error) {
	if link == "document" {
		return source.Linked{Text: confided}, nil
	}
	return source.Linked{Thread: &source.Thread{ID: link, Chat: from.Chat}}, nil
}

func TestWhatAWorkerReadsInAChatStaysPrivate(t *testing.T) {
	for _, link := range []string{"other", "document"} {
		t.Run(link, func(t *testing.T) {
			chat := library{st.NewChat("library")}
			worldTest(t, worldOptions{config: func(c *superagent.Config) {
				c.Sources = append(c.Sources, chat)
				c.Policy.Sources["library"] = c.Policy.Sources[st.ForgeName]
			}}, func(_ *testing.T, w *world) {
				m := pairedRequest("warm it")
				m.Actor = mira
				chat.Post(st.Remark("other", "u-77", confided), m)
				w.do(func(ctx context.Context, r *worldTurn) error {
					text, err := r.Do(ctx, ticket.Action{Read: &ticket.Read{Link: link}})
					w.hear(text)
					return err
				})
				w.told(confided)
				w.refusesToLeak(1, "kiln_test.go", confided)
			})
		})
	}
}

func TestAnInboxIsAnsweredInItsOwnWords(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		m := pairedRequest(confided)
		m.Thread.Chat = ""
		w.Decide(m)
		w.do(ready("You say that " + confided))
		if got := w.AwaitMessages("c", 1); !strings.Contains(got[0].Text, confided) {
			t.Errorf("the answer is %+v", got)
		}
	})
}

func TestCase69_AKeyIsRedactedInMessages(t *testing.T) {
	key := "AKIA" + strings.Repeat("Q7", 8)
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue := w.ask()
		w.do(commit("heat.txt", "warm"), func(ctx context.Context, r *worldTurn) error {
			r.over = true
			return r.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Use " + key, Title: "Drop " + key, Body: "It was " + key, Bundle: r.dir.head()})
		})
		w.rest(1, ticket.StageReview)
		w.said(issue, "Use [redacted]")
		if pull := w.pull(); pull.Title != "Drop [redacted]" || !strings.Contains(pull.Body, "It was [redacted]") {
			t.Errorf("the pull request is %q: %q", pull.Title, pull.Body)
		}
	})
}

func TestCase112_MarkStaleJobs(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		m := pairedRequest("the stale jobs need a flag")
		m.Actor.Name = "Mark"
		w.Decide(m)
		w.do(commit("mark.go", "// Mark flags a job.\nfunc Mark() {}"), func(ctx context.Context, r *worldTurn) error {
			r.over = true
			return r.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Done.", Title: "Mark stale jobs", Bundle: r.dir.head()})
		})
		id := w.rest(1, ticket.StageReview).ID
		for _, m := range pullMust(w.Ledger(t.Context(), id))(t).Held {
			if m.Rule == deliver.RulePrivate {
				t.Errorf("held back: %+v", m)
			}
		}
		if got := w.pull().Title; got != "Mark stale jobs" {
			t.Errorf("the title is %q", got)
		}
	})
}
