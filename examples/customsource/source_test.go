package main

import (
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/sourcetest"
)

func TestDeskSource(t *testing.T) {
	sourcetest.Run(t, func(*testing.T) sourcetest.Harness {
		desk := &Desk{Pace: time.Millisecond}
		return sourcetest.Harness{
			New:  func() source.Source { return deskSource{desk} },
			Emit: func(text string) { desk.Post("billing", "u1", text) },
		}
	})
}

func Example() {
	main()
	// Output:
	// u1 on billing: Invoices show the wrong month.
	// position 2
}
