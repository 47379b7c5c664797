// Package markdown parses anyone's Markdown at a bounded cost.
//
// Many small texts make goldmark take quadratic time or memory: wide tables,
// deep lists, unclosed code spans and links, references used often. So a parse
// counts its work, and gives up before it does more than the text's size allows.
// The count depends only on the text, never on the clock.
package markdown

import (
	"bytes"
	"errors"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// ErrTangled reports a text that would cost too much to parse.
var ErrTangled = errors.New("the text is too tangled to parse")

// Work is counted in steps. A step is about a nanosecond, or a fifth of a byte
// of memory.
const (
	baseSteps    = 200_000
	stepsPerByte = 5_000
	maxSteps     = 100_000_000

	nodeSteps = 2_000 // to make a node and the text beside it
	keepSteps = 750   // to note that a block is still open at a line
	copySteps = 40    // to copy a byte, escape it and write it out
	hopSteps  = 8     // to pass a node or a line in a search

	// maxDepth is how many blocks may be open at once. A list opens two.
	maxDepth = 100
)

// Parser is a goldmark parser whose cost is bounded. It is safe for concurrent use.
type Parser struct{ inner parser.Parser }

// Bounded takes over p, which must not have been used.
func Bounded(p parser.Parser) Parser {
	p.AddOptions(metering{})
	return Parser{inner: p}
}

// Parse returns the tree of src, or [ErrTangled].
func (p Parser) Parse(src []byte) (root ast.Node, err error) {
	m := &meter{Context: parser.NewContext(), left: min(baseSteps+stepsPerByte*int64(len(src)), maxSteps)}
	defer func() {
		// goldmark has no other way to be stopped.
		if m.left < 0 {
			_ = recover()
			err = ErrTangled
		}
	}()
	// Two searches go on where nothing can count them: of the footnotes for each
	// use of one, and of a table's escaped pipes for each of its code spans.
	footnotes := bytes.Count(src, []byte("[^"))
	m.spend(footnotes, footnotes*hopSteps)
	m.spend(bytes.Count(src, []byte(`\|`)), bytes.Count(src, []byte("`")))
	return p.inner.Parse(blockReader{Reader: text.NewReader(src), meter: m}, parser.WithContext(m)), nil
}

// meter is the context of one parse, and counts its work.
type meter struct {
	parser.Context
	left int64
	// lines is the length of the paragraph at hand.
	lines int
}

// spend takes n times steps from what is left, and ends the parse if that is too much.
func (m *meter) spend(n, steps int) {
	m.left -= int64(n) * int64(steps)
	if m.left < 0 {
		panic(ErrTangled)
	}
}

// SetOpenedBlocks is called for each block that opens or closes.
func (m *meter) SetOpenedBlocks(blocks []parser.Block) {
	if len(blocks) > maxDepth {
		m.spend(1, maxSteps)
	}
	if len(blocks) > len(m.OpenedBlocks()) {
		m.spend(1, nodeSteps)
	}
	m.Context.SetOpenedBlocks(blocks)
}

// AddReference is called for a definition, whose removal moves its paragraph's other lines.
func (m *meter) AddReference(ref parser.Reference) {
	m.spend(m.lines, hopSteps)
	m.Context.AddReference(ref)
}

// Reference is called for each use of a definition, which repeats its text.
func (m *meter) Reference(label string) (parser.Reference, bool) {
	ref, ok := m.Context.Reference(label)
	if ok {
		m.spend(len(ref.Destination())+len(ref.Title()), copySteps)
	}
	return ref, ok
}

// metering is the option that puts a parser's parts under the meter.
type metering struct{}

func (metering) SetParserOption(c *parser.Config) {
	c.ParagraphTransformers = append(c.ParagraphTransformers, util.Prioritized(paragraphs{}, 0))
	for i, p := range c.InlineParsers {
		inner := p.Value.(parser.InlineParser)
		c.InlineParsers[i].Value = inlineParser{InlineParser: inner, atWords: bytes.ContainsRune(inner.Trigger(), ' ')}
	}
}

// blockReader counts the work of finding blocks.
type blockReader struct {
	text.Reader
	meter *meter
}

func (r blockReader) PeekLine() ([]byte, text.Segment) {
	line, segment := r.Reader.PeekLine()
	r.meter.spend(1, hopSteps+len(line))
	return line, segment
}

func (r blockReader) AdvanceLine() {
	r.meter.spend(len(r.meter.OpenedBlocks()), keepSteps)
	r.Reader.AdvanceLine()
}

// paragraphs counts a paragraph's lines, and its cells before it becomes a table.
type paragraphs struct{}

func (paragraphs) Transform(p *ast.Paragraph, reader text.Reader, pc parser.Context) {
	m := pc.(*meter)
	m.lines = p.Lines().Len()
	cells := 0
	for i := 1; i < m.lines; i++ {
		segment := p.Lines().At(i)
		line := segment.Value(reader.Source())
		if len(bytes.Trim(line, "|-: \t\r\n\v\f")) == 0 {
			// Short rows are filled up to the width of this one.
			columns := bytes.Count(bytes.Trim(line, "| \t\r\n"), []byte("|")) + 1
			cells = max(cells, min(columns, maxSteps/m.lines)*(m.lines-i))
		}
	}
	m.spend(cells+m.lines/2, nodeSteps)
}

// inlineParser counts the work of one kind of inline markup.
type inlineParser struct {
	parser.InlineParser
	// atWords reports that it tries every word, as the one for bare addresses does.
	atWords bool
}

func (p inlineParser) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	m := pc.(*meter)
	m.lines = parent.Lines().Len()
	line, _ := block.PeekLine()
	mark := line[0]
	m.spend(p.lookahead(line), 3)
	node := p.InlineParser.Parse(parent, inlineReader{Reader: block, meter: m}, pc)
	if node != nil {
		m.spend(1, nodeSteps)
	}
	// What closes a link or an emphasis searches the nodes before it.
	emphasis, _ := node.(*parser.Delimiter)
	if emphasis != nil && emphasis.CanClose || mark == ']' {
		m.spend(parent.ChildCount(), hopSteps)
	}
	return node
}

func (p inlineParser) CloseBlock(parent ast.Node, block text.Reader, pc parser.Context) {
	if closer, ok := p.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(parent, block, pc)
	}
}

// lookahead returns how far the parser may search line without moving the
// reader: for the end of an address in angle brackets, or of a bare one.
func (p inlineParser) lookahead(line []byte) int {
	end := 0
	switch {
	case bytes.HasPrefix(line, []byte("](")) && bytes.HasPrefix(util.TrimLeftSpace(line[2:]), []byte("<")):
		end = bytes.IndexByte(line, '>')
	case p.atWords:
		end = bytes.IndexFunc(line[1:], func(r rune) bool { return r <= ' ' || r > '~' })
	}
	if end < 0 {
		return len(line)
	}
	return end
}

// inlineReader counts how far an inline parser reads, since it may go back and
// leave the same stretch to the next one.
type inlineReader struct {
	text.Reader
	meter *meter
}

func (r inlineReader) Advance(n int) {
	r.meter.spend(n, 3)
	r.Reader.Advance(n)
}

func (r inlineReader) AdvanceLine() {
	line, _ := r.PeekLine()
	r.meter.spend(1, nodeSteps/2+len(line))
	r.Reader.AdvanceLine()
}

func (r inlineReader) Value(s text.Segment) []byte {
	r.meter.spend(s.Len(), copySteps)
	r.meter.spend(r.meter.lines, 2)
	return r.Reader.Value(s)
}
