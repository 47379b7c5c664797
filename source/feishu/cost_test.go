package feishu

import (
	"testing"

	"github.com/superagent/superagent/internal/markdown/markdowntest"
)

func FuzzCost(f *testing.F) {
	markdowntest.Fuzz(f, func(text string) {
		readContent("post", markdownPost(text[:min(len(text), maxMarkdown)]))
	})
}
