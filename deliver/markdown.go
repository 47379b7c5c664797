package deliver

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/util"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/markdown"
)

// Allowed is what a text may still do after it is made inert. Both lists are
// matched without case.
type Allowed struct {
	// Mentions are the logins that it may ping.
	Mentions []string
	// Closes are the issues that it may close, spelled as [Closes] returns them.
	Closes []string
}

const zeroWidthSpace = "\u200b"

// closingWords act on every forge. A forge's Channel also defuses its own dialect.
var closingWords = dialect.Dialect{Keywords: dialect.GitHub().Keywords}

var (
	mentionPattern = regexp.MustCompile(`://[^\s<>()\[\]` + cjkMarks + `]*|@[A-Za-z0-9](?:[\w\\-]|[/.][\w\\])*`)
	markupPattern  = regexp.MustCompile("\\\\\\\\|<https?://[\\w./:?=%#&~,+-]*>|\\\\?(?:[<`]|~~~+|!\\[)|\\]:|&#?\\w+;")
	markerPattern  = regexp.MustCompile(`(?i)<!--(\s*superagent)`)
	tablePattern   = regexp.MustCompile(`(?m)^[ \t>|:-]*(?:-[ \t:]*\||\|[ \t:]*-)[ \t|:-]*$`)
	drawnPattern   = regexp.MustCompile(`(?i)^(?:mermaid|geojson|topojson|stl|math|suggestion)|&`)
	fencePattern   = regexp.MustCompile("^ {0,3}(`{3,}|~{3,})")

	// codeFinder knows no HTML and no reference definitions, since Inert leaves none.
	codeFinder = markdown.Bounded(parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
		),
	))
)

// Inert returns a model's Markdown in a form that can't ping anyone or close any
// issue outside allow, load an image, pass for a delivery marker, or hide what
// follows it after a blank line. HTML shows as text and an image as a link.
//
// Code that every parser reads alike is left as it is, but for a delivery
// marker or a closing keyword: a squash merge copies the text into a commit
// message, where code is no shelter. In a text too tangled to parse, nothing
// counts as code.
func Inert(text string, allow Allowed) string {
	src := strings.TrimRight(strings.TrimLeft(source.Visible(text), "\n"), " \t\n")
	src = allow.unclose(src)
	root, err := codeFinder.Parse([]byte(src))
	if err != nil {
		return allow.prose(src)
	}
	var b strings.Builder
	at := 0
	for _, c := range findCode(src, root) {
		b.WriteString(allow.prose(src[at:c.from]))
		b.WriteString(c.before)
		b.WriteString(markerPattern.ReplaceAllString(src[c.from:c.to], "<!"+zeroWidthSpace+"--$1"))
		at = c.to
	}
	return b.String() + allow.prose(src[at:]) + missingFence(src, root)
}

// InertLine is [Inert] for one line of plain text, such as a title.
func InertLine(line string, allow Allowed) string {
	return allow.unping(allow.unclose(strings.Join(strings.Fields(source.Visible(line)), " ")))
}

// Closes returns the issues that a plain text, such as a commit message, would
// close: "#12" or "acme/kiln#12" as written, a URL as the latter and "GH-12" as
// the former. Each is listed once. In doubt it lists too many.
func Closes(text string) []string {
	var refs []string
	listed := map[string]bool{}
	for _, c := range closingWords.Acts(text) {
		if !listed[c.Issue] {
			listed[c.Issue], refs = true, append(refs, c.Issue)
		}
	}
	return refs
}

func alphanumericAt(s string, i int) bool { return i >= 0 && i < len(s) && util.IsAlphaNumeric(s[i]) }

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(e string) bool { return strings.EqualFold(e, s) })
}

// unclose turns "fixes #3" into "fixes issue #3", which only refers to it.
func (a Allowed) unclose(s string) string { return closingWords.Defuse(s, a.Closes) }

// unping breaks each mention that isn't allowed, and keeps URLs and mail
// addresses working.
func (a Allowed) unping(s string) string {
	var b strings.Builder
	at := 0
	for _, m := range mentionPattern.FindAllStringIndex(s, -1) {
		b.WriteString(s[at:m[0]])
		switch match := s[m[0]:m[1]]; {
		case match[0] == ':':
			b.WriteString(strings.ReplaceAll(match, "@", "%40"))
		case inWord(s, m[0]), containsFold(a.Mentions, match[1:]):
			b.WriteString(match)
		default:
			b.WriteString("@" + zeroWidthSpace + match[1:])
		}
		at = m[1]
	}
	return b.String() + s[at:]
}

// inWord reports whether the "@" at i continues a word, as in a mail address,
// and that word is no link that could end right before it.
func inWord(s string, i int) bool {
	const longest = 64 // of a mail address's local part
	lead := s[max(0, i-longest):i]
	word := lead[strings.LastIndexAny(lead, " \t\n")+1:]
	return alphanumericAt(s, i-1) && len(word) < longest && !strings.ContainsAny(word, "@/") && !strings.Contains(strings.ToLower(word), "www.")
}

// prose defuses text outside code. It writes entities, since a bare URL would
// swallow a backslash, and leaves no backtick that could pair up differently in
// another parser.
func (a Allowed) prose(s string) string {
	return a.unping(markupPattern.ReplaceAllStringFunc(s, func(m string) string {
		if m == `\\` {
			return m
		}
		switch m = strings.TrimPrefix(m, `\`); m {
		case "<":
			return "&lt;"
		case "`":
			return "&#96;"
		case "![":
			return "&#33;["
		case "]:":
			return "]&#58;"
		case "&lt;", "&gt;", "&amp;", "&quot;", "&#96;", "&#33;", "&#58;", "&#126;":
			return m
		}
		switch m[0] {
		case '~':
			return strings.Repeat("&#126;", len(m))
		case '&':
			return "&amp;" + m[1:]
		}
		return m // an autolink
	}))
}

// missingFence returns the line that ends a code block which would run on past
// the text, or "".
func missingFence(src string, root ast.Node) string {
	last, ok := root.LastChild().(*ast.FencedCodeBlock)
	if !ok {
		return ""
	}
	start := lineStart(src, min(last.Pos(), len(src)-1))
	end := lineEnd(src, start)
	if lines := last.Lines(); lines.Len() > 0 {
		end = lines.At(lines.Len() - 1).Stop
	}
	if end < len(src) { // what is left is its closing fence
		return ""
	}
	return "\n" + fencePattern.FindStringSubmatch(src[start:])[1]
}

func lineStart(s string, i int) int { return strings.LastIndexByte(s[:i], '\n') + 1 }

func lineEnd(s string, i int) int {
	if n := strings.IndexByte(s[i:], '\n'); n >= 0 {
		return i + n + 1
	}
	return len(s)
}

// code is a stretch of source to be copied as it is, after the text before.
type code struct {
	from, to int
	before   string
}

// findCode lists, in order, the stretches that any GitHub-flavoured parser
// takes for code.
func findCode(src string, root ast.Node) []code {
	var found []code
	tabled, end := nearTables(src), 0
	add := func(c code) {
		if c.from = max(c.from, end); c.from < c.to {
			found, end = append(found, c), c.to
		}
	}
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.CodeBlock:
			// A list may start right after a table, and then owns what is indented.
			if lines := n.Lines(); lines.Len() > 0 && tabled == nil {
				add(code{from: lines.At(0).Start, to: lines.At(lines.Len() - 1).Stop})
			}
		case *ast.FencedCodeBlock:
			for _, c := range fencedCode(src, n) {
				add(c)
			}
		case *ast.CodeSpan:
			if c, ok := spanCode(src, n, end, tabled); ok {
				add(c)
			}
		}
		return ast.WalkContinue, nil
	})
	return found
}

// nearTables marks each byte of src that no empty line parts from a table. It
// returns nil if there is no table.
func nearTables(src string) []bool {
	if !tablePattern.MatchString(src) {
		return nil
	}
	near := make([]bool, 0, len(src))
	for block := range strings.SplitAfterSeq(src, "\n\n") {
		near = append(near, slices.Repeat([]bool{tablePattern.MatchString(block)}, len(block))...)
	}
	return near
}

func fencedCode(src string, n *ast.FencedCodeBlock) []code {
	from := lineStart(src, min(n.Pos(), len(src)-1))
	to := lineEnd(src, from)
	from += strings.IndexAny(src[from:to], "`~")
	fence := fencePattern.FindString(src[from:])
	if lines := n.Lines(); lines.Len() > 0 {
		to = lines.At(lines.Len() - 1).Stop
	}
	// The tree doesn't record the closing fence. A next line that opens another
	// block in its place is code as well.
	next := strings.Trim(src[to:lineEnd(src, to)], " \t>\n")
	if strings.HasPrefix(next, fence) && strings.Trim(next, fence[:1]) == "" && closesFence(src, n, lineEnd(src, to)) {
		to = lineEnd(src, to)
	}
	if n.Info != nil && drawnPattern.MatchString(src[n.Info.Segment.Start:n.Info.Segment.Stop]) {
		// GitHub would draw this block, or offer to commit it.
		return []code{{from: from, to: n.Info.Segment.Start}, {from: n.Info.Segment.Start, to: to, before: "text "}}
	}
	return []code{{from: from, to: to}}
}

// closesFence reports whether no other block starts between n and end.
func closesFence(src string, n ast.Node, end int) bool {
	for ; n != nil; n = n.Parent() {
		if next := n.NextSibling(); next != nil {
			return next.Pos() < 0 || next.Pos() >= min(end, len(src))
		}
	}
	return true
}

// spanCode refuses a span that a line break or a table's cells could cut.
func spanCode(src string, n *ast.CodeSpan, after int, tabled []bool) (code, bool) {
	content, ok := n.FirstChild().(*ast.Text)
	if !ok || n.ChildCount() != 1 {
		return code{}, false
	}
	c := code{from: n.Pos()}
	ticks := len(src[c.from:]) - len(strings.TrimLeft(src[c.from:], "`"))
	c.to = content.Segment.Stop + strings.IndexByte(src[content.Segment.Stop:], '`') + ticks
	if ticks == 0 || c.from < after || c.to > len(src) {
		return code{}, false
	}
	span, lead := src[c.from:c.to], src[after:c.from]
	if strings.Contains(span, "\n") || tabled != nil && tabled[c.from] && strings.Contains(strings.ReplaceAll(span, `\|`, ""), "|") {
		return code{}, false
	}
	word := strings.ToLower(lead[strings.LastIndexAny(lead, " \t\n")+1:])
	if strings.Contains(word, "://") || strings.Contains(word, "www.") {
		c.before = " " // or the bare URL would take in the opening backtick
	}
	return c, true
}
