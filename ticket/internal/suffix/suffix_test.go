package suffix_test

import (
	"fmt"

	"github.com/superagent/superagent/ticket/internal/suffix"
)

func ExampleBuffer() {
	b := &suffix.Buffer{Limit: 4}
	fmt.Fprint(b, "abcdef")
	fmt.Fprint(b, "g")
	fmt.Println(b)
	// Output: defg
}
