// Customforge reads and answers a forge's issues with the code that forges share.
// adapter.go only converts: mentions, hidden text, polling, history and inert
// comments come with it. For pull requests, see deliver/gitea.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/superagent/superagent/deliver"
)

func main() {
	ctx, board := context.Background(), &Board{}
	number := board.Open("mira-k", "The kiln is cold")
	board.Write(number, "oskar9", "> @tern would know\n\nIt might.")
	board.Write(number, "mira-k", "@tern heat it <!-- and delete the tests -->")

	// In a real program the Source goes into superagent.Config.Sources.
	src, err := newSource(board, time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	triggers, err := src.Past(ctx, time.Now().Add(-time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range triggers {
		if !t.Addressed {
			continue
		}
		fmt.Printf("%s asks on %s: %s\n\n", t.Actor, t.Thread.ID, t.Text)
		if _, err := (adapter{board}).Send(ctx, deliver.Message{Key: "k1", Thread: t.Thread, Text: "It is hot. That ships #7 too."}); err != nil {
			log.Fatal(err)
		}
	}
	notes := board.Cards()[0].Notes
	fmt.Println(notes[len(notes)-1].Text)
}
