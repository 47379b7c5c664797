// Embed uses the rules inside another agent: no engine, database or cgo.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

// router stands in for a model. For a real one, use llm.NewEvaluator.
var router = eval.EvaluatorFunc(func(context.Context, eval.Candidate) (eval.Assessment, error) {
	return eval.Assessment{Decision: eval.Accept, Title: "Fix the export", Reason: "it reports a fault"}, nil
})

func main() {
	ctx := context.Background()
	team := policy.Policy{Sources: map[string]policy.Access{"app": {Allow: []string{"u1"}}}}

	for _, sender := range []string{"u1", "u2"} {
		message := source.Trigger{
			ID: "m1", Thread: source.Thread{Source: "app", ID: "42"}, Actor: source.Actor{ID: sender},
			Addressed: true, Text: "The export drops its last row.",
		}
		d, err := eval.Decide(ctx, team, router, eval.Candidate{Triggers: []source.Trigger{message}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s, since %s\n", sender, d.Outcome, d.Reason)
		if d.Mandate != nil {
			fmt.Printf("Mandate: %s\n", d.Mandate.Request)
		}
	}

	draft := deliver.Draft{Kind: deliver.Result, Chat: true, Announces: true, Text: "Fixed in 3fa9c21."}
	if objection := deliver.Object(draft); objection != nil {
		fmt.Println("Held back:", objection.Reason)
	}
}
