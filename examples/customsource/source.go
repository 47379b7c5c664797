package main

import (
	"context"
	"strconv"
	"time"

	"github.com/superagent/superagent/source"
)

// deskSource polls a Desk. Its position is the number of the last note read.
type deskSource struct{ desk *Desk }

func (deskSource) Name() string { return "desk" }

func (s deskSource) Run(ctx context.Context, position string, sink source.Sink) error {
	last, err := strconv.Atoi(position)
	if err != nil {
		last = s.desk.Newest() // a first start begins at now
	}
	for tick := time.Tick(s.desk.Pace); ; {
		var triggers []source.Trigger
		for _, n := range s.desk.After(last) {
			last = n.Number
			triggers = append(triggers, source.Trigger{
				ID: strconv.Itoa(n.Number), Thread: source.Thread{ID: n.Topic}, Actor: source.Actor{ID: n.Author}, Addressed: true, Text: n.Text,
			})
		}
		if err := sink.Put(ctx, source.Batch{Triggers: triggers, Position: strconv.Itoa(last)}); err != nil {
			return err // the engine starts Run again, from the stored position
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
	}
}
