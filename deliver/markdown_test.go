package deliver_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source/markdown/markdowntest"
)

func ExampleInert() {
	allow := deliver.Allowed{Mentions: []string{"mira-k"}, Closes: []string{"#12"}}
	fmt.Printf("%+q\n", deliver.Inert("@mira-k @acme/all: fixes #12, closes #13 <img src=x> `a<b`", allow))
	// Output: "@mira-k @\u200bacme/all: fixes #12, closes issue #13 &lt;img src=x> `a<b`"
}

var inertCases = []struct{ in, want string }{
	{"Thanks, @Mira-K.", "Thanks, @Mira-K."},
	{"@mira-k/team @mira-k2 _@oskar9_ \\@x", "@\u200bmira-k/team @\u200bmira-k2 _@\u200boskar9_ \\@\u200bx"},
	{"&#64;all &commat;all", "&amp;#64;all &amp;commat;all"},
	{"ana@kiln.example https://a.example/@b", "ana@kiln.example https://a.example/%40b"},
	{"`@Override a<b`\n\n```java\n@Test List<T> x\n```\n\n    @a <b>", "`@Override a<b`\n\n```java\n@Test List<T> x\n```\n\n    @a <b>"},
	{"- item\n  ```\n  @a\n  ```\n@b", "- item\n  ```\n  @a\n  ```\n@\u200bb"},
	{"~~~~\nopen", "~~~~\nopen\n~~~~"},
	{"a <!-- open", "a &lt;!-- open"},
	{"<details>", "&lt;details>"},
	{"x\n\n<!-- superagent:abc -->", "x\n\n&lt;!-- superagent:abc -->"},
	{"`<!-- superagent:abc -->`", "`<!\u200b-- superagent:abc -->`"},
	{"![a](https://x.example/p.png) ![b][r]\n\n[r]: https://x.example/q", "&#33;[a](https://x.example/p.png) &#33;[b][r]\n\n[r]&#58; https://x.example/q"},
	{"See <https://x.example/a> and [b](https://x.example/b).", "See <https://x.example/a> and [b](https://x.example/b)."},
	{"Fixes #12. Resolved: acme/kiln#3, **closes** GH-4", "Fixes #12. Resolved issue: acme/kiln#3, **closes issue** GH-4"},
	{"fix [it](https://github.com/a/b/issues/3)", "fix issue [it](https://github.com/a/b/issues/3)"},
	{"fi\u200bxes #3 and prefixes #4", "fixes issue #3 and prefixes #4"},
	{"a | b\n-|-\n`x | @y` | `z`", "a | b\n-|-\n&#96;x | @\u200by&#96; | `z`"},
	{"`a\n<div>@b`", "&#96;a\n&lt;div>@\u200bb&#96;"},
	{"http://a.example/` @b `", "http://a.example/ ` @b `"},
	{"```mermaid\nA\n```", "```text mermaid\nA\n```"},
	{"a\r\nb\r\n", "a\nb"},
	{"Run `a | b`.\n\nx | y\n-|-\n`c|d` | e\n\nOr `f || g`.", "Run `a | b`.\n\nx | y\n-|-\n&#96;c|d&#96; | e\n\nOr `f || g`."},
	{"见 https://a.example/b，请@mira-k 和@oskar9 看", "见 https://a.example/b，请@mira-k 和@\u200boskar9 看"},
	{"<https://a.example/~b?c=1&d=2,3>", "<https://a.example/~b?c=1&d=2,3>"},
}

var inertAllowed = deliver.Allowed{Mentions: []string{"mira-k"}, Closes: []string{"#12"}}

func TestInert(t *testing.T) {
	for _, c := range inertCases {
		if got := deliver.Inert(c.in, inertAllowed); got != c.want {
			t.Errorf("Inert(%q)\n got %q\nwant %q", c.in, got, c.want)
		}
	}
	if got, want := deliver.InertLine("Fix #3\nfor @a in List<T>", inertAllowed), "Fix issue #3 for @\u200ba in List<T>"; got != want {
		t.Errorf("InertLine = %q, want %q", got, want)
	}
}

// Parsing these would take quadratic time.
func TestInertTakesNothingForCodeInTangledText(t *testing.T) {
	for _, tangle := range []string{strings.Repeat("> ", 101), strings.Repeat("1. ", 101), strings.Repeat("[a](", 10_000)} {
		in := tangle + "`@team`\n\n```\n<img src=x> fixes #3"
		if checkInert(t, in); strings.Contains(deliver.Inert(in, deliver.Allowed{}), "`") {
			t.Errorf("%.12q was parsed", tangle)
		}
	}
}

func TestCloses(t *testing.T) {
	for text, want := range map[string][]string{
		"Fixes #12, fixed #12 and CLOSES: Acme/kiln#3":        {"#12", "Acme/kiln#3"},
		"resolve https://github.com/acme/kiln/issues/7\n":     {"acme/kiln#7"},
		"close GH-5\n\nresolves\thttp://h.example/a/b/pull/6": {"#5", "a/b#6"},
		"Refs #1; prefix #2; fixes issue #3; fixtures/a#4":    nil,
	} {
		if got := deliver.Closes(text); !slices.Equal(got, want) {
			t.Errorf("Closes(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzInert(f *testing.F) {
	for _, c := range inertCases {
		f.Add(c.in)
	}
	f.Add("a@b.example@team")
	f.Add("|\n-|-\n- \n\t<div>@team")
	f.Fuzz(checkInert)
}

func FuzzCost(f *testing.F) {
	markdowntest.Fuzz(f, func(text string) { deliver.Inert(text, inertAllowed) })
}

// TestInertOnMixedMarkup reaches the combinations that changing bytes seldom does.
func TestInertOnMixedMarkup(t *testing.T) {
	pieces := []string{"\n", "\n", "\n\n", " ", "  ", "    ", "\t", "> ", "- ", "2. ", "# ", "`", "``", "```", "~~~", "\\", "|", "\n-|-\n", "=", "*", "_", "a",
		"@team", "@", "<img src=x>", "<!--", "<div>", "<", "!", "[", "]", "](", ")", ":", "[^a]", "&", "#64;", "http://a.example/", "www.a.example", "fixes", "#3", "math"}
	random := rand.New(rand.NewPCG(3, 4))
	for range 10_000 {
		var in string
		for range 1 + random.IntN(12) {
			in += pieces[random.IntN(len(pieces))]
		}
		checkInert(t, in)
	}
}

var (
	gfm     = goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote), goldmark.WithRendererOptions(goldhtml.WithUnsafe()))
	mention = regexp.MustCompile(`(?:^|[^A-Za-z0-9])@[A-Za-z0-9]`)
)

// checkInert renders the result as GitHub would, with the host's own text around it.
func checkInert(t *testing.T, in string) {
	out := deliver.Inert(in, deliver.Allowed{})
	if refs := deliver.Closes(out); refs != nil {
		t.Fatalf("%q closes %q", out, refs)
	}
	var page bytes.Buffer
	if err := gfm.Convert([]byte("Head\n\n"+out+"\n\nTail"), &page); err != nil {
		t.Fatal(err)
	}
	if !strings.HasSuffix(page.String(), "\n<p>Tail</p>\n") {
		t.Fatalf("%q swallows what follows: %s", out, &page)
	}
	sheltered := 0
	for tokens := html.NewTokenizer(&page); tokens.Next() != html.ErrorToken; {
		switch k := tokens.Token(); {
		case k.Type == html.TextToken:
			if sheltered == 0 && mention.MatchString(k.Data) {
				t.Fatalf("%q pings in %q", out, k.Data)
			}
		case k.Type == html.CommentToken, k.Data == "img", k.Data == "details", k.Data == "div":
			t.Fatalf("%q holds %s", out, k)
		case k.Data != "code" && k.Data != "a":
		case k.Type == html.StartTagToken:
			sheltered++
		default:
			sheltered--
		}
	}
}
