package superagent_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// groupChat is a service whose every word that starts with "file:" is an attachment.
type groupChat struct {
	*st.Chat
	recalls chan string
}

func (g groupChat) Run(ctx context.Context, position string, sink source.Sink) error {
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case id := <-g.recalls:
				_ = sink.Put(ctx, source.Batch{Recalled: []string{id}})
			}
		}
	}()
	return g.Chat.Run(ctx, position, sink)
}

func (groupChat) Attachments(_ source.Thread, text string) (files []attach.File) {
	for word := range strings.FieldsSeq(text) {
		if strings.HasPrefix(word, "file:") {
			files = append(files, attach.File{Name: word, Link: word})
		}
	}
	return files
}

func (groupChat) Download(ctx context.Context, _ source.Thread, link string, w io.Writer) error {
	if link == "file:hangs" {
		<-ctx.Done()
		return ctx.Err()
	}
	_, err := io.WriteString(w, "\a\x1b[31mfailed\b")
	return err
}

func (g groupChat) say(thread, text string, also ...string) source.Trigger {
	t := st.Mention(thread, "mira", text)
	t.Thread.Chat, t.Also = "dev", also
	posted := g.Post(t)[0]
	synctest.Wait()
	return posted
}

// groupTest runs in virtual time. The router never answers a request that says "slowly".
func groupTest(t *testing.T, work ticket.ExecutorFunc, test func(*testing.T, *st.Agent, groupChat)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		g := groupChat{st.NewChat("group"), make(chan string)}
		router := eval.EvaluatorFunc(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
			if strings.Contains(c.Last().Text, "slowly") {
				<-ctx.Done()
			}
			for _, open := range c.Tickets {
				if c.Last().Text == "the one to "+open.Title {
					return eval.Assessment{Decision: eval.Stop, Ticket: open.ID}, nil
				}
			}
			return eval.Assessment{Decision: eval.Accept, Title: c.Last().Text}, ctx.Err()
		})
		test(t, st.Start(t, superagent.Config{
			Evaluator: router, Executor: work, Sources: []source.Source{g}, Channels: map[string]deliver.Channel{"group": g},
			Policy: policy.Policy{Sources: map[string]policy.Access{"group": {Allow: []string{"mira"}}}},
		}), g)
	})
}

func worksForEver(ctx context.Context, _ ticket.Assignment, _ ticket.Host) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestCase103_UndecidedRequestsAreStoppedAndRecalled(t *testing.T) {
	groupTest(t, worksForEver, func(t *testing.T, a *st.Agent, g groupChat) {
		fate := func(of source.Trigger) store.Fate {
			synctest.Wait()
			return pullMust(a.Records().Triggers(t.Context(), store.TriggerQuery{Source: "group", IDs: []string{of.ID}}))(t)[0].Fate
		}
		working, undecided := g.say("a", "heat it"), g.say("b", "glaze it slowly")
		g.say("c", "stop", "a", "b")
		asked := g.Messages("c")
		if len(asked) != 1 || !strings.Contains(asked[0].Text, "heat it") || !strings.Contains(asked[0].Text, "glaze it") || len(g.Reactions("c")) > 0 {
			t.Fatalf("a stop for one of two got %+v", asked)
		}

		g.recalls <- working.ID
		g.recalls <- "never seen"
		a.AwaitStage(a.Tickets()[0].ID, ticket.StageEnded)
		g.say("d", "stop", "a", "b")
		if fate(undecided) != store.Withdrawn || len(g.Reactions("d")) != 1 || len(g.Messages("d")) > 0 {
			t.Errorf("her only request is %s, after %+v", fate(undecided), g.Messages("d"))
		}

		another := g.say("e", "fire it slowly")
		g.recalls <- another.ID
		if fate(another) != store.Withdrawn {
			t.Errorf("the recalled request is %s", fate(another))
		}
	})
}

func TestCase103_TheAnswerSaysWhichToStop(t *testing.T) {
	groupTest(t, worksForEver, func(t *testing.T, a *st.Agent, g groupChat) {
		g.say("a", "heat it")
		g.say("b", "glaze it")
		g.say("c", "stop", "a", "b")
		time.Sleep(time.Second)
		answer := st.Remark("c", "mira", "the one to glaze it")
		answer.Thread.Chat = "dev"
		g.Post(answer)
		synctest.Wait()
		for _, x := range a.Tickets() {
			if stopped := x.End == ticket.Stopped; stopped != (x.Title == "glaze it") {
				t.Errorf("%q has ended as %q", x.Title, x.End)
			}
		}
	})
}

func TestWorkerDownloadsOnlyWhatItWasGiven(t *testing.T) {
	var served []string
	work := func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
		for _, link := range []string{"file:hangs", "file:1", "file:9", "file:10", "file:invented"} {
			if _, err := h.Do(ctx, ticket.Action{Download: link}); err == nil {
				served = append(served, link)
			}
		}
		served = append(served, a.Attachments[10].Unread)
		return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "It failed."})
	}
	groupTest(t, work, func(t *testing.T, _ *st.Agent, g groupChat) {
		g.say("a", "see file:hangs file:1 file:1 file:2 file:3 file:4 file:5 file:6 file:7 file:8 file:9 file:10")
		time.Sleep(2 * time.Minute)
		synctest.Wait()
		if want := []string{"file:1", "file:9", "only the first 10 are fetched"}; !slices.Equal(served, want) {
			t.Errorf("got %q, want %q", served, want)
		}
	})
}
