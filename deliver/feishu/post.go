package feishu

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/util"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/markdown"
)

var (
	markdownParser = markdown.Bounded(goldmark.DefaultParser())
	// What Feishu might take for a mention, even in plain text.
	mentionPattern = regexp.MustCompile(`(?i)(<)(\s*/?\s*at\b)|(@)(_all|_user_)`)
	// An address ends before the punctuation of its sentence.
	addressPattern = regexp.MustCompile(`https?://[\w\-.~:/?#@!$&*+,;=%]*[\w/=#%-]`)
)

// element is a piece of a post. Only the tags "text", "a", "code_block" and, for
// the asker, "at" are used: Feishu reads no markup in those, as it does in "md".
type element struct {
	Tag   string   `json:"tag"`
	Text  string   `json:"text,omitempty"`
	User  string   `json:"user_id,omitempty"`
	Href  string   `json:"href,omitempty"`
	Style []string `json:"style,omitempty"`
}

// post builds rich text from Markdown.
type post struct {
	src  []byte
	rows [][]element
	row  []element
	// run is text in one style that is not yet in the row.
	run   strings.Builder
	style []string
}

// render returns the content of a post that mentions the asker, if any, and holds
// Markdown text and then link, or nothing if those two are empty. It doesn't fit if
// Feishu wouldn't take that much, or if the text is too tangled to parse.
func render(asker, text, link string) (content string, fits bool) {
	if len(text) > maxPost {
		return "", false
	}
	p := &post{src: []byte(source.Visible(text))}
	root, err := markdownParser.Parse(p.src)
	if err != nil {
		return "", false
	}
	p.children(root)
	if link != "" {
		p.rows = append(p.rows, []element{{Tag: "a", Text: link, Href: link}})
	}
	if len(p.rows) == 0 {
		return "", true
	}
	if asker != "" {
		if p.rows[0][0].Tag == "code_block" { // which must have a row to itself
			p.rows = slices.Insert(p.rows, 0, nil)
		}
		p.rows[0] = slices.Insert(p.rows[0], 0, element{Tag: "at", User: asker}, element{Tag: "text", Text: " "})
	}
	var locales struct {
		Only struct { // a client shows the one that there is, whatever its own
			Content [][]element `json:"content"`
		} `json:"zh_cn"`
	}
	locales.Only.Content = p.rows
	content = encode(locales)
	return content, len(content) <= maxPost
}

func (p *post) children(parent ast.Node) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if p.node(n); n.Type() == ast.TypeBlock {
			p.endRow()
		}
	}
}

func (p *post) node(n ast.Node) {
	switch n := n.(type) {
	case *ast.Text:
		value := n.Value(p.src)
		if !n.IsRaw() {
			value = util.UnescapePunctuations(value)
		}
		if p.run.Write(value); n.SoftLineBreak() || n.HardLineBreak() {
			p.endRow()
		}
	case *ast.RawHTML:
		p.run.Write(n.Segments.Value(p.src))
	case *ast.HTMLBlock:
		if p.run.Write(n.Lines().Value(p.src)); n.HasClosure() {
			p.run.Write(n.ClosureLine.Value(p.src))
		}
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		p.endRow()
		if code := string(n.Lines().Value(p.src)); code != "" {
			p.row = []element{{Tag: "code_block", Text: defuse(code)}}
		}
	case *ast.AutoLink:
		p.run.Write(n.Label(p.src))
	case *ast.Link:
		p.link(n, n.Destination)
	case *ast.Image:
		p.link(n, n.Destination)
	case *ast.Emphasis:
		p.styled(n, []string{"italic", "bold"}[n.Level-1])
	case *ast.Heading:
		p.styled(n, "bold")
	case *ast.List:
		for item, i := n.FirstChild(), n.Start; item != nil; item, i = item.NextSibling(), i+1 {
			if n.IsOrdered() {
				p.run.WriteString(strconv.Itoa(i) + ". ")
			} else {
				p.run.WriteString("- ")
			}
			p.children(item)
			p.endRow()
		}
	case *ast.Blockquote:
		p.run.WriteString("> ")
		p.children(n)
	default:
		p.children(n)
	}
}

// link shows the address beside the label, so that a label can't disguise it.
func (p *post) link(label ast.Node, address []byte) {
	if p.children(label); !strings.HasSuffix(p.run.String(), string(address)) {
		p.run.WriteString(" (" + string(address) + ")")
	}
}

func (p *post) styled(n ast.Node, style string) {
	outer := p.style
	if p.flush(); !slices.Contains(outer, style) {
		p.style = append(slices.Clip(outer), style)
	}
	p.children(n)
	p.flush()
	p.style = outer
}

// flush moves the run into the row, with its web addresses as links.
func (p *post) flush() {
	run, at := p.run.String(), 0
	p.run.Reset()
	add := func(e element) {
		if e.Style = p.style; e.Text != "" {
			p.row = append(p.row, e)
		}
	}
	for _, span := range addressPattern.FindAllStringIndex(run, -1) {
		add(element{Tag: "text", Text: defuse(run[at:span[0]])})
		add(element{Tag: "a", Text: run[span[0]:span[1]], Href: run[span[0]:span[1]]})
		at = span[1]
	}
	add(element{Tag: "text", Text: defuse(run[at:])})
}

func (p *post) endRow() {
	if p.flush(); len(p.row) > 0 {
		p.rows, p.row = append(p.rows, p.row), nil
	}
}

// defuse breaks mention markup with a zero-width space.
func defuse(s string) string { return mentionPattern.ReplaceAllString(s, "$1$3\u200b$2$4") }
