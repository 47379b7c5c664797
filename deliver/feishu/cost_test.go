package feishu

import (
	"testing"

	"github.com/superagent/superagent/source/markdown/markdowntest"
)

func FuzzCost(f *testing.F) {
	markdowntest.Fuzz(f, func(text string) { render("", text[:min(len(text), maxPost)], "") })
}
