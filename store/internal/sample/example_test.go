package sample_test

import (
	"fmt"

	"github.com/superagent/superagent/store/internal/sample"
)

func ExampleFull() {
	change := sample.Full()
	fmt.Println(len(change.Triggers) > 0, change.Paused != nil)
	// Output: true true
}
