// Customsource is a whole Source in under 40 lines, in source.go. Its test runs
// the conformance suite.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/superagent/superagent/source"
)

// printer is a Sink that prints one Batch. In a real program the Source goes
// into superagent.Config.Sources, and the engine is its Sink.
type printer struct{ stop context.CancelFunc }

func (p printer) Put(_ context.Context, b source.Batch) error {
	defer p.stop()
	for _, t := range b.Triggers {
		fmt.Printf("%s on %s: %s\n", t.Actor, t.Thread.ID, t.Text)
	}
	fmt.Println("position", b.Position)
	return nil
}

func (printer) Health(string, error) {}

func main() {
	desk := &Desk{Pace: time.Minute}
	desk.Post("billing", "u1", "This was read before the restart.")
	desk.Post("billing", "u1", "Invoices show the wrong month.")
	ctx, stop := context.WithCancel(context.Background())
	if err := (deskSource{desk}).Run(ctx, "1", printer{stop}); err != nil {
		log.Fatal(err)
	}
}
