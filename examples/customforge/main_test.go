package main

import (
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/sourcetest"
)

func TestBoardSource(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
		board, started := &Board{}, false
		number := board.Open("mira-k", "Cold")
		return sourcetest.Harness{
			New: func() source.Source {
				src, err := newSource(board, time.Millisecond)
				if err != nil {
					t.Fatal(err)
				}
				started = true
				return src
			},
			Emit: func(text string) {
				board.Write(number, "mira-k", text)
				if !started { // the Board counts in seconds, and a first start takes in its own
					time.Sleep(time.Second)
				}
			},
		}
	})
}

func Example() {
	main()
	// Output:
	// mira-k asks on acme/kiln#1: @tern heat it
	//
	// An automated agent wrote this.
	//
	// It is hot. That ships the issue #7 too.
	//
	// <!-- superagent:k1 -->
}
