package markdown_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/superagent/superagent/source/markdown"
	"github.com/superagent/superagent/source/markdown/markdowntest"
)

func everything() goldmark.Markdown {
	return goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote))
}

// Each of these, repeated up to GitHub's limit, is something that people paste.
func TestRealTextsParseAsWithoutBounds(t *testing.T) {
	bounded, plain := markdown.Bounded(everything().Parser()), everything()
	for name, c := range map[string]struct{ head, unit string }{
		"prose":      {"", "## Notes\n\nSome *plain* words with `code`, a [link](https://a.example/b) and **more**.\n\n- one\n  - two\n\n"},
		"coverage":   {"| File | Lines | Δ | Missing |\n|:--|--:|--:|---|\n", "| [`a/b.go`](https://a.example/b) | 93% | +1 | `a\\|b` |\n"},
		"numbers":    {"a|b|c|d|e|f\n-|-|-|-|-|-\n", "10|200|31|4.5|17|0\n"},
		"bare log":   {"", "[12:00:01] [INFO] worker_pool <main> started job_id=7 in /srv/app (took 3 ms)\n"},
		"bare JSON":  {"", `{"id": 7, "tags": ["a", "b"], "url": "https://a.example/b", "note": "nothing to say"}, `},
		"short code": {"```\n", "}\n"},
		"long line":  {"", "A paragraph that its writer never broke, with `code` now and then. "},
		"Chinese":    {"", "这是一段没有空格的很长的文字，其中偶尔有`代码`和[链接](https://a.example/b)。"},
		"changelog":  {"", "[1.2.3]: https://a.example/compare/v1.2.2...v1.2.3\n"},
		"mail chain": {"", strings.Repeat("> ", 15) + "what somebody wrote long ago, in a line of the usual length\n"},
	} {
		src := []byte(c.head + strings.Repeat(c.unit, markdowntest.Size/len(c.unit)))
		root, err := bounded.Parse(src)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		var got, want bytes.Buffer
		if err := errors.Join(plain.Renderer().Render(&got, src, root), plain.Convert(src, &want)); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("%s renders differently", name)
		}
	}
}

// Otherwise many small texts would add up to what one large text may not cost.
func TestSmallTextGetsSmallAllowance(t *testing.T) {
	src := []byte(strings.Repeat("\\``", 150) + strings.Repeat("a\n", 250))
	bounded := markdown.Bounded(everything().Parser())
	var err error
	memory, _ := markdowntest.Cost(func() { _, err = bounded.Parse(src) })
	if !errors.Is(err, markdown.ErrTangled) || memory > 2<<20 {
		t.Errorf("%d bytes took %d KB: %v", len(src), memory>>10, err)
	}
}

func FuzzCost(f *testing.F) {
	bounded := markdown.Bounded(everything().Parser())
	markdowntest.Fuzz(f, func(text string) { _, _ = bounded.Parse([]byte(text)) })
}
