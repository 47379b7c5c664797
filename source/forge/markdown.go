package forge

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
	"golang.org/x/net/html"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/markdown"
)

const (
	maxIndent  = 8   // levels of quotes and lists that are shown as such
	maxURL     = 500 // bytes of a link's target that is kept
	tooTangled = "[this text is too tangled to be read]"
)

var (
	// dialect leaves emphasis alone, so that __init__ and a*b stay as written.
	dialect = goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(parser.DefaultBlockParsers()...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
			parser.WithInlineParsers(
				util.Prioritized(parser.NewCodeSpanParser(), 100),
				util.Prioritized(parser.NewLinkParser(), 200),
				util.Prioritized(parser.NewAutoLinkParser(), 300),
				util.Prioritized(parser.NewRawHTMLParser(), 400),
			),
		)),
		goldmark.WithExtensions(extension.Table, extension.Footnote),
		goldmark.WithRendererOptions(goldhtml.WithUnsafe()),
	)
	markdownParser  = markdown.Bounded(dialect.Parser())
	lineEndings     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	languagePattern = regexp.MustCompile(`^language-([\w+#.]{1,15})$`)
	webURLPattern   = regexp.MustCompile(`^https?://[!-~]+$`)
	backtickPattern = regexp.MustCompile("`+")
)

// Readable returns what a reader of a forge's Markdown would see, as plain
// Markdown. HTML comments, tags and attributes, link titles, unused definitions,
// images' alternative text and invisible characters are gone. Code is intact.
func Readable(body string) string { return Read(body).Text }

// Reading is a body as its reader sees it.
type Reading struct {
	// Text is what [Readable] returns.
	Text string
	// Prose is the part in which the writer speaks: no code, quotes or links. A
	// quote leaves a line with only ">".
	Prose string
}

// Read goes by way of HTML, as forges do, so that only what would be shown
// comes out, however Markdown and HTML were mixed to hide the rest.
func Read(body string) Reading {
	src := []byte(lineEndings.Replace(strings.TrimPrefix(source.Clip(body, source.MaxText), "\ufeff")))
	root, err := markdownParser.Parse(src)
	if err != nil {
		return Reading{Text: tooTangled}
	}
	var rendered bytes.Buffer
	_ = dialect.Renderer().Render(&rendered, src, root) // fails only if the writer does
	var p page
	for tokens := html.NewTokenizer(&rendered); tokens.Next() != html.ErrorToken; {
		switch t := tokens.Token(); t.Type {
		case html.TextToken:
			p.text(t.Data)
		case html.StartTagToken, html.SelfClosingTagToken:
			tokens.NextIsNotRawText()
			p.open(t)
		case html.EndTagToken:
			p.close(t.Data)
		}
	}
	p.endCode()
	p.endLink()
	return Reading{Text: strings.TrimSpace(source.Visible(p.out.String())), Prose: p.prose.String()}
}

// page turns HTML tokens into text.
type page struct {
	out, prose strings.Builder
	breaks     int    // line ends owed before the next text
	lead       string // a bullet or heading mark owed before the next text
	quotes     int
	cells      int   // in the table's present row
	lists      []int // each open list's next number, or -1 for bullets

	hidden      string // the tag whose content is being dropped
	hiddenDepth int

	code     string // "pre" or "code" while inside one
	language string
	verbatim strings.Builder

	inLink, bracket bool
	href            string
}

func attribute(t html.Token, name string) (string, bool) {
	for _, a := range t.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func webURL(t html.Token, name string) string {
	if link, _ := attribute(t, name); len(link) <= maxURL && webURLPattern.MatchString(link) {
		return link
	}
	return ""
}

func hides(t html.Token) bool {
	switch t.Data {
	case "img", "br", "hr", "input", "source", "wbr":
		return false // these have no end tag
	case "svg", "math", "noscript", "template", "rp", "video", "audio":
		return t.Type != html.SelfClosingTagToken
	}
	_, hidden := attribute(t, "hidden")
	class, _ := attribute(t, "class")
	style, _ := attribute(t, "style")
	style = strings.ToLower(strings.Join(strings.Fields(style), ""))
	return hidden || class == "footnote-backref" || strings.Contains(style, "display:none") || strings.Contains(style, "visibility:hidden")
}

func (p *page) open(t html.Token) {
	switch {
	case p.hidden != "":
		if t.Data == p.hidden {
			p.hiddenDepth++
		}
		return
	case hides(t):
		p.hidden, p.hiddenDepth = t.Data, 1
		return
	case p.code != "":
		if class, _ := attribute(t, "class"); t.Data == "code" && languagePattern.MatchString(class) {
			p.language = strings.TrimPrefix(class, "language-")
		}
		return
	}
	switch t.Data {
	case "pre", "code":
		p.code = t.Data
	case "blockquote":
		p.gap(2)
		p.prose.WriteString(">\n")
		p.quotes++
	case "ul", "ol":
		next := -1
		if t.Data == "ol" {
			start, _ := attribute(t, "start")
			n, _ := strconv.Atoi(start) // absent means 1
			next = max(n, 1)
		}
		p.lists = append(p.lists, next)
	case "li":
		p.gap(1)
		p.lead = "- "
		if n := len(p.lists) - 1; n >= 0 && p.lists[n] >= 0 {
			p.lead = strconv.Itoa(p.lists[n]) + ". "
			p.lists[n]++
		}
		p.lead = strings.Repeat("  ", min(max(len(p.lists)-1, 0), maxIndent)) + p.lead
	case "h1", "h2", "h3", "h4", "h5", "h6":
		p.gap(2)
		p.lead = strings.Repeat("#", int(t.Data[1]-'0')) + " "
	case "a":
		p.endLink()
		p.inLink, p.href = true, webURL(t, "href")
	case "img":
		if src := webURL(t, "src"); src != "" {
			p.write("![image](" + src + ")")
		}
	case "td", "th":
		if p.cells++; p.cells > 1 {
			p.breaks = 0
			p.write(" | ")
		}
	case "tr":
		p.cells = 0
		p.gap(1)
	case "script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes", "plaintext":
		p.write("<" + t.Data + ">") // forges show these tags as text
	case "br", "div", "summary", "dt", "dd":
		p.gap(1)
	case "p", "hr", "table", "details":
		p.gap(2)
	}
}

func (p *page) close(tag string) {
	switch {
	case p.hidden != "":
		if tag == p.hidden {
			if p.hiddenDepth--; p.hiddenDepth == 0 {
				p.hidden = ""
			}
		}
		return
	case p.code != "":
		if tag == p.code {
			p.endCode()
		}
		return
	}
	switch tag {
	case "a":
		p.endLink()
	case "blockquote":
		p.gap(2)
		p.quotes = max(p.quotes-1, 0)
	case "ul", "ol":
		if p.lists = p.lists[:max(len(p.lists)-1, 0)]; len(p.lists) == 0 {
			p.gap(2)
		}
	case "div", "summary":
		p.gap(1)
	case "p", "table", "details", "h1", "h2", "h3", "h4", "h5", "h6":
		p.gap(2)
	}
}

func (p *page) text(s string) {
	switch {
	case p.hidden != "":
		return
	case p.code != "":
		p.verbatim.WriteString(s)
		return
	case p.quotes == 0 && !p.inLink:
		// The dot keeps words on both sides of a tag from joining into one.
		p.prose.WriteString(s + "·")
	}
	for i, line := range strings.Split(s, "\n") {
		if i > 0 {
			p.breaks = max(p.breaks, 1)
		}
		if strings.TrimSpace(line) == "" && (line == "" || p.breaks > 0) {
			continue
		}
		if p.inLink && !p.bracket && p.href != "" && line != p.href {
			p.bracket, line = true, "["+line
		}
		p.write(line)
	}
}

// gap ends a block with at least n line ends.
func (p *page) gap(n int) {
	p.breaks = max(p.breaks, n)
	p.prose.WriteString("\n")
}

// write adds text that has no line ends.
func (p *page) write(s string) {
	if p.breaks > 0 && p.out.Len() > 0 {
		p.out.WriteString("\n\n"[:p.breaks])
	}
	if p.breaks > 0 || p.out.Len() == 0 {
		p.out.WriteString(strings.Repeat("> ", min(p.quotes, maxIndent)))
	}
	p.out.WriteString(p.lead + s)
	p.breaks, p.lead = 0, ""
}

func (p *page) endLink() {
	if p.bracket {
		p.write("](" + p.href + ")")
	}
	if p.inLink {
		p.prose.WriteString("·")
	}
	p.inLink, p.bracket = false, false
}

func (p *page) endCode() {
	code := p.verbatim.String()
	switch p.code {
	case "code":
		fence := Fence(code, 1)
		if len(fence) > 1 {
			code = " " + code + " "
		}
		p.write(fence + code + fence)
		p.prose.WriteString("·")
	case "pre":
		fence := Fence(code, 3)
		p.gap(2)
		p.write(fence + p.language)
		for line := range strings.SplitSeq(strings.TrimSuffix(code, "\n")+"\n"+fence, "\n") {
			p.breaks = 1
			p.write(line)
		}
		p.gap(2)
	}
	p.code, p.language = "", ""
	p.verbatim.Reset()
}

// Fence returns at least n backticks, and more than any run of them in code.
func Fence(code string, n int) string {
	for _, run := range backtickPattern.FindAllString(code, -1) {
		n = max(n, len(run)+1)
	}
	return strings.Repeat("`", n)
}
