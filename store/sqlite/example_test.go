package sqlite_test

import (
	"context"
	"fmt"
	"log"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/ticket"
)

func Example() {
	ctx := context.Background()
	db, err := sqlite.Open(ctx, sqlite.Memory)
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	thread := source.Thread{Source: "github", ID: "acme/kiln#12", Title: "The timer drifts"}
	work := ticket.Ticket{ID: "t1", Title: "Fix the timer", Subscriptions: []ticket.Subscription{{Thread: thread}}}
	err = db.Commit(ctx, store.Change{
		Triggers:  []store.Trigger{{Trigger: source.Trigger{ID: "c1", Thread: thread, Text: "@agent fix this"}}},
		Tickets:   []store.Ticket{{Ticket: work}},
		Positions: []store.Position{{Source: "github", Position: "c1"}},
	})
	if err != nil {
		log.Fatal(err)
	}

	threads, err := db.SearchThreads(ctx, "Timer", store.Page{})
	if err != nil {
		log.Fatal(err)
	}
	tickets, err := db.Tickets(ctx, store.TicketQuery{Threads: []source.ThreadKey{threads[0].Key()}, Live: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(threads[0].Key(), "has ticket", tickets[0].ID)
	// Output: github:acme/kiln#12 has ticket t1
}
