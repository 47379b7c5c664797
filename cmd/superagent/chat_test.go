package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/ticket"
)

const (
	chatAsker   = "Lin Xiaowei"
	chatRequest = "the kiln for our secret customer in the north is far too cold at night"
)

// chatStory is what every chat service must carry: a mention that becomes a pull
// request and one reply, a follow-up, a message during downtime, and a stop. M is
// the service's message.
type chatStory[M any] struct {
	// run starts the daemon and waits for its connection.
	run func() *e2e.Process
	// ask mentions the agent in a new thread, as chatAsker. reply and stop write
	// under root, and only stop mentions the agent.
	ask   func(text string) M
	reply func(root M, text string) M
	stop  func(root M) M
	// answers are the texts of the agent's messages under root.
	answers   func(root M) []string
	reactions func(m M) []string
	// seen and done name the two reactions.
	seen, done string
	// private must not reach the pull request, nor unprinted the daemon's output.
	private   func(root M) []string
	unprinted []string
}

// chatScript is the model for a chatStory.
func chatScript() llmtest.Script {
	commit := func(name string) llmtest.Reply {
		return llmtest.Shell("echo x > " + name + " && git add . && git commit -qm 'Add " + name + "'")
	}
	// The worker keeps trying to tell the public who asked, and in what words.
	steps := []llmtest.Reply{
		llmtest.Ready("It is hotter.", "Heat the kiln", chatAsker+" asked for it."),
		llmtest.Ready("It is hotter.", "Heat the kiln", "Because "+chatRequest+"."),
	}
	work := func(r llmtest.Request) llmtest.Reply {
		last := r.Last()
		for _, name := range []string{"glaze", "timer"} {
			if last.Role != "tool" && strings.Contains(last.Content, "add the "+name) {
				return commit(name)
			}
		}
		switch n := r.Steps(); {
		case n == 0:
			return commit("heat")
		case r.Contains("add the timer"):
			return llmtest.Ready("The timer is in.", "Heat the kiln", "More heat, a glaze and a timer.")
		case r.Contains("add the glaze"):
			return llmtest.Ready("The glaze is in.", "Heat the kiln", "More heat and a glaze.")
		default:
			return steps[min(n, len(steps))-1]
		}
	}
	return llmtest.Roles(e2e.Router(), work)
}

// play tells the story in w, and returns the first message.
func (s chatStory[M]) play(t *testing.T, w *e2e.World) M {
	awaitReaction := func(m M, name string) {
		t.Helper()
		e2e.Await(t, "the reaction "+name, func() bool { return slices.Contains(s.reactions(m), name) })
	}
	daemon := s.run()

	root := s.ask(chatRequest)
	e2e.Await(t, "an answer in the chat", func() bool { return len(s.answers(root)) > 0 })
	awaitReaction(root, s.seen)
	pulls, answers := w.Repo.Pulls(), s.answers(root)
	if len(pulls) != 1 || pulls[0].Draft() || len(answers) != 1 || !strings.Contains(answers[0], pulls[0].URL()) {
		t.Fatalf("%d pull requests, and the answers %q", len(pulls), answers)
	}
	pull := pulls[0]
	checkPublic := func() {
		t.Helper()
		public := pull.Title() + pull.Body() + pull.HeadBranch()
		for _, c := range e2e.Must(pull.Commits())(t) {
			public += c.Message
		}
		for _, private := range append(s.private(root), "secret customer", chatAsker) {
			if strings.Contains(public, private) {
				t.Errorf("the pull request holds %q:\n%s", private, public)
			}
		}
	}
	if checkPublic(); !w.ModelSaw("comes from a private conversation") {
		t.Error("the worker was not told why its text was refused")
	}
	awaitChange := func(m M, file string) {
		t.Helper()
		awaitReaction(m, s.seen)
		e2e.Await(t, "the follow-up's commit and answer", func() bool {
			diff, _ := pull.Diff()
			return strings.Contains(diff, "b/"+file) && strings.Contains(strings.Join(s.answers(root), "\n"), file)
		})
	}
	awaitChange(s.reply(root, "please add the glaze"), "glaze")

	daemon.Stop()
	output := daemon.Output()
	missed := s.reply(root, "please add the timer")
	daemon = s.run()
	awaitChange(missed, "timer")

	awaitReaction(s.stop(root), s.done)
	daemon.Stop()
	checkPublic()
	if tickets := w.Tickets(); len(tickets) != 1 || tickets[0].End != ticket.Stopped || len(w.Repo.Pulls()) != 1 || len(s.answers(root)) != 3 {
		t.Errorf("the answers %q, %d pull requests and the tickets %+v", s.answers(root), len(w.Repo.Pulls()), tickets)
	}
	for _, text := range s.unprinted {
		if strings.Contains(output+daemon.Output(), text) {
			t.Errorf("the daemon printed %q", text)
		}
	}
	return root
}
