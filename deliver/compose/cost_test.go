package compose

import (
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/markdown/markdowntest"
)

// A worker's text is made inert, and again whenever that makes it too long.
func FuzzCost(f *testing.F) {
	markdowntest.Fuzz(f, func(text string) { _, _ = Comment(deliver.Message{Key: "a", Text: text}, dialect.Known()) })
}
