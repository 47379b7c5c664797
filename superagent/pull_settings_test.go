package superagent_test

import (
	"context"
	"strings"
	"testing"

	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func onDevelop(c *superagent.Config) { c.Repositories[0].Base = "develop" }

func TestRepositoryHasItsOwnBaseAndPrompts(t *testing.T) {
	worldTest(t, worldOptions{config: func(c *superagent.Config) {
		onDevelop(c)
		c.Prompts = prompts.Set{Scope: "The team's scope.", Delivery: "The team's delivery."}
		c.Repositories[0].Prompts = func() prompts.Set { return prompts.Set{Delivery: "Its own delivery."} }
	}}, func(t *testing.T, w *world) {
		w.forge.Push("develop", st.Files{"next.txt": "next"})
		w.ask()
		w.do(func(_ context.Context, r *worldTurn) error {
			if !strings.Contains(r.Prompt, "The team's scope.") || !strings.Contains(r.Prompt, "Its own delivery.") {
				t.Errorf("the prompt is %q", r.Prompt)
			}
			return nil
		}, commit("heat.txt", "warm"), ready("It is warm now."))
		w.rest(1, ticket.StageReview)
		w.has("next.txt", "next")
		lifeWant(t, "the base", w.pull().Base, "develop")
	})
}
