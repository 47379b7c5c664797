package feishu

import (
	"regexp"
	"strconv"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/util"

	"github.com/superagent/superagent/source/markdown"
)

// maxMarkdown is twice what Feishu allows a whole post.
const maxMarkdown = 60 << 10

var (
	markdownParser = markdown.Bounded(goldmark.DefaultParser())
	atTagPattern   = regexp.MustCompile(`^<at\s+(?:user_)?id=["']?([\w@-]+)`)
	htmlPattern    = regexp.MustCompile(`(?s)<!--.*?(?:-->|$)|<[a-zA-Z/!?][^>]*(?:>|$)`)
)

// markdown writes what an "md" element shows: its text and code, without
// comments, tags, link titles or the descriptions of images.
func (r *reader) markdown(text string) {
	if len(text) > maxMarkdown {
		r.describe("text too long to read", "")
		return
	}
	src := []byte(text)
	root, err := markdownParser.Parse(src)
	if err != nil {
		r.describe("text too tangled to read", "")
		return
	}
	r.children(root, src)
}

func (r *reader) children(parent ast.Node, src []byte) {
	var run []byte // the parser splits plain text, even within a placeholder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if t, ok := n.(*ast.Text); ok {
			if run = append(run, t.Value(src)...); t.SoftLineBreak() || t.HardLineBreak() {
				run = append(run, '\n')
			}
			continue
		}
		r.prose(string(util.UnescapePunctuations(run)))
		run = run[:0]
		n = r.node(n, src)
	}
	r.prose(string(util.UnescapePunctuations(run)))
}

// node writes n, and returns the last sibling that it took in.
func (r *reader) node(n ast.Node, src []byte) ast.Node {
	switch n := n.(type) {
	case *ast.RawHTML:
		return r.tag(n, src)
	case *ast.HTMLBlock:
		r.prose(htmlPattern.ReplaceAllString(string(n.Lines().Value(src)), ""))
	case *ast.FencedCodeBlock:
		r.code(string(n.Language(src)), string(n.Lines().Value(src)))
	case *ast.CodeBlock:
		r.code("", string(n.Lines().Value(src)))
	case *ast.CodeSpan:
		r.write("`" + plain(n.FirstChild(), nil, src) + "`")
	case *ast.Image:
		r.image(string(n.Destination))
	case *ast.AutoLink:
		r.write(string(n.URL(src)))
	case *ast.Link:
		r.children(n, src)
		r.address(string(n.Destination))
	case *ast.List:
		number := n.Start
		for item := n.FirstChild(); item != nil; item, number = item.NextSibling(), number+1 {
			if n.IsOrdered() {
				r.write(strconv.Itoa(number))
			}
			r.write(string(n.Marker) + " ")
			r.children(item, src)
		}
	case *ast.Blockquote:
		r.write("> ")
		r.children(n, src)
	default:
		r.children(n, src)
	}
	if n.Type() == ast.TypeBlock {
		r.endLine()
	}
	return n
}

// tag writes the mention that an <at> tag opens. Other tags show nothing.
func (r *reader) tag(open *ast.RawHTML, src []byte) ast.Node {
	id := atTagPattern.FindSubmatch(open.Segments.Value(src))
	if id == nil {
		return open
	}
	end := open.NextSibling()
	for end != nil && end.Kind() == ast.KindText {
		end = end.NextSibling()
	}
	if closing, ok := end.(*ast.RawHTML); !ok || string(closing.Segments.Value(src)) != "</at>" {
		r.mention(string(id[1]), "")
		return open
	}
	r.mention(string(id[1]), plain(open.NextSibling(), end, src))
	return end
}

// plain joins the text of the siblings from n up to end.
func plain(n, end ast.Node, src []byte) string {
	var out []byte
	for ; n != end; n = n.NextSibling() {
		if t, ok := n.(*ast.Text); ok {
			out = append(out, t.Value(src)...)
		}
	}
	return string(out)
}
