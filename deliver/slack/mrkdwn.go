package slack

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/util"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/markdown"
	"github.com/superagent/superagent/source/slack"
)

const zeroWidthSpace = "\u200b"

var (
	parser = markdown.Bounded(goldmark.New(goldmark.WithExtensions(extension.Strikethrough, extension.Linkify)).Parser())

	webAddress = regexp.MustCompile(`(?i)^https?://\S+$`)
	// namePattern finds an "@" that starts a name, unlike one within an address.
	namePattern = regexp.MustCompile(`(^|[^A-Za-z0-9/])@\b`)
)

// link returns a link with an optional label that is already escaped. What is no
// web address stays text.
func link(address, label string) string {
	if !webAddress.MatchString(address) {
		return prose(address)
	}
	address = slack.Escape(strings.ReplaceAll(address, "|", "%7C"))
	if label == "" || label == address {
		return "<" + address + ">"
	}
	return "<" + address + "|" + strings.Join(strings.Fields(label), " ") + ">"
}

// prose returns plain text as mrkdwn that pings nobody.
func prose(s string) string {
	return namePattern.ReplaceAllString(slack.Escape(s), "$1@"+zeroWidthSpace)
}

// mrkdwn converts Markdown to Slack's markup. Every angle bracket of the input is
// escaped, so that the only markup in brackets is links to web addresses. Without
// linked, those show as code instead. An image becomes a link, and HTML text.
// A text too tangled to parse shows as code.
func mrkdwn(text string, linked bool) string {
	c := converter{src: []byte(source.Visible(text)), linked: linked}
	root, err := parser.Parse(c.src)
	if err != nil {
		return codeBlock(string(c.src))
	}
	return strings.TrimSpace(c.children(root, "\n\n"))
}

func codeBlock(code string) string {
	code = strings.ReplaceAll(strings.TrimRight(code, "\n"), "```", "`"+zeroWidthSpace+"`"+zeroWidthSpace+"`")
	return "```\n" + slack.Escape(code) + "\n```"
}

// maxDepth is the deepest nesting that is shown, far above real use.
const maxDepth = 32

type converter struct {
	src    []byte
	linked bool
	// inLabel is set within a link, which can't hold another.
	inLabel bool
	depth   int
}

func (c converter) children(n ast.Node, separator string) string {
	if c.depth++; c.depth > maxDepth {
		return "…"
	}
	var parts []string
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		parts = append(parts, c.node(child, len(parts)))
	}
	return strings.Join(parts, separator)
}

// node converts n, which has index siblings before it.
func (c converter) node(n ast.Node, index int) string {
	switch n := n.(type) {
	case *ast.Text:
		s := prose(literal(n.Value(c.src)))
		if n.SoftLineBreak() || n.HardLineBreak() {
			s += "\n"
		}
		return s
	case *ast.Heading:
		return "*" + c.children(n, "") + "*"
	case *ast.Emphasis:
		mark := "_*"[n.Level-1 : n.Level]
		return mark + c.children(n, "") + mark
	case *gfm.Strikethrough:
		return "~" + c.children(n, "") + "~"
	case *ast.CodeSpan:
		var code strings.Builder
		for child := n.FirstChild(); child != nil; child = child.NextSibling() {
			if t, ok := child.(*ast.Text); ok {
				code.Write(t.Value(c.src))
			}
		}
		return "`" + slack.Escape(strings.NewReplacer("\n", " ", "`", "ˋ").Replace(code.String())) + "`"
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		return codeBlock(string(n.Lines().Value(c.src)))
	case *ast.HTMLBlock:
		html := n.Lines().Value(c.src)
		if n.HasClosure() {
			html = append(html, n.ClosureLine.Value(c.src)...)
		}
		return prose(strings.TrimSpace(string(html)))
	case *ast.RawHTML:
		return prose(string(n.Segments.Value(c.src)))
	case *ast.Link:
		return c.link(n, literal(n.Destination))
	case *ast.Image:
		return c.link(n, literal(n.Destination))
	case *ast.AutoLink:
		return c.link(n, string(n.URL(c.src)))
	case *ast.Blockquote:
		return "&gt; " + strings.ReplaceAll(c.children(n, "\n"), "\n", "\n&gt; ")
	case *ast.List:
		return c.children(n, "\n")
	case *ast.ListItem:
		mark := "• "
		if list, ok := n.Parent().(*ast.List); ok && list.IsOrdered() {
			mark = strconv.Itoa(list.Start+index) + ". "
		}
		item := c.children(n, "\n")
		if !strings.Contains(item, "```") { // code keeps its own indentation
			item = strings.ReplaceAll(item, "\n", "\n    ")
		}
		return mark + item
	case *ast.ThematicBreak:
		return "———"
	}
	return c.children(n, "")
}

func (c converter) link(n ast.Node, address string) string {
	nested := c.inLabel
	c.inLabel = true
	label, shown := c.children(n, ""), prose(address)
	if webAddress.MatchString(address) {
		if c.linked && !nested {
			return link(address, label)
		}
		shown = "`" + slack.Escape(strings.ReplaceAll(address, "`", "%60")) + "`"
	}
	if label == "" || label == prose(address) {
		return shown
	}
	return label + " (" + shown + ")"
}

// literal undoes Markdown's escapes.
func literal(b []byte) string {
	return source.Visible(string(util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(b)))))
}
