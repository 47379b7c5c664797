package evaltest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Limits that no real file comes near. Past them, the YAML library's time or
// memory grows faster than the file.
const (
	maxDepth   = 32
	maxKeys    = 100       // of one mapping
	maxAliased = 2_000_000 // values that aliases stand for
)

// documents parses text, and returns each document that isn't empty.
func documents(text string) ([]ast.Node, error) {
	tokens := lexer.Tokenize(text)
	var nest nesting
	var docs []token.Tokens // split here, since the parser stops at an empty one
	for i, t := range tokens {
		if err := nest.step(t); err != nil {
			return nil, fmt.Errorf("line %d: %w", t.Position.Line, err)
		}
		if err := keepAsWritten(t); err != nil {
			return nil, fmt.Errorf("line %d: %w", t.Position.Line, err)
		}
		if i == 0 || t.Type == token.DocumentHeaderType && tokens[0].Type != token.DirectiveType {
			docs = append(docs, nil)
		}
		docs[len(docs)-1] = append(docs[len(docs)-1], t)
	}
	var bodies []ast.Node
	size := expansion{anchors: map[string]int{}}
	for _, doc := range docs {
		parsed, err := parser.Parse(doc, 0)
		if err != nil {
			return nil, err
		}
		for _, d := range parsed.Docs {
			switch d.Body.(type) {
			case nil, *ast.DirectiveNode, *ast.NullNode:
				continue
			}
			if ast.Walk(&size, d.Body); size.aliased > maxAliased {
				return nil, fmt.Errorf("aliases stand for over %d values; write them out", maxAliased)
			}
			bodies = append(bodies, d.Body)
		}
	}
	return bodies, nil
}

var issueNumber = regexp.MustCompile(`^\d`)

// keepAsWritten makes a number text, so that 007 and 1.10 stay what they are. The
// decoder still reads it as a number where it needs one. It refuses a message
// that YAML would cut short at an issue's number.
func keepAsWritten(t *token.Token) error {
	isText := func(t *token.Token) bool {
		return t != nil && t.Prev != nil && t.Prev.Type == token.MappingValueType && t.Prev.Prev != nil &&
			(t.Prev.Prev.Value == "text" || t.Prev.Prev.Value == "situation")
	}
	switch t.Type {
	case token.IntegerType, token.BinaryIntegerType, token.OctetIntegerType, token.HexIntegerType, token.FloatType, token.InfinityType, token.NanType:
		t.Type = token.StringType
	case token.BoolType:
		if isText(t) {
			t.Type = token.StringType
		}
	case token.CommentType:
		if isText(t.Prev) && t.Prev.Type == token.StringType && t.Prev.Position.Line == t.Position.Line && issueNumber.MatchString(t.Value) {
			return errors.New("a # starts a comment, which cuts the text short; put it in quotes")
		}
	}
	return nil
}

// nesting follows the lists and mappings that are open at a token.
type nesting struct {
	brackets int
	open     []level // those that are written without brackets
}

type level struct{ column, keys int }

func (n *nesting) step(t *token.Token) error {
	switch t.Type {
	case token.DocumentHeaderType:
		*n = nesting{}
	case token.SequenceStartType, token.MappingStartType:
		n.brackets++
	case token.SequenceEndType, token.MappingEndType:
		n.brackets = max(n.brackets-1, 0)
	case token.SequenceEntryType, token.MappingKeyType:
		n.enter(t.Position.Column)
	case token.MappingValueType:
		if n.brackets > 0 || t.Prev == nil {
			break
		}
		l := n.enter(t.Prev.Position.Column)
		if l.keys++; l.keys > maxKeys {
			return fmt.Errorf("there are over %d keys in a row; each case starts with a dash", maxKeys)
		}
	}
	if n.brackets+len(n.open) > maxDepth {
		return fmt.Errorf("values are nested too deeply, over %d levels", maxDepth)
	}
	return nil
}

// enter closes the levels to the right of column, and returns the one there.
func (n *nesting) enter(column int) *level {
	for len(n.open) > 0 && n.open[len(n.open)-1].column > column {
		n.open = n.open[:len(n.open)-1]
	}
	if len(n.open) == 0 || n.open[len(n.open)-1].column < column {
		n.open = append(n.open, level{column: column})
	}
	return &n.open[len(n.open)-1]
}

// expansion counts the values that are written, and those that aliases stand for.
type expansion struct {
	written, aliased int
	anchors          map[string]int
}

func (e *expansion) Visit(n ast.Node) ast.Visitor {
	switch n := n.(type) {
	case *ast.AnchorNode:
		name, before := n.Name.GetToken().Value, e.written+e.aliased
		e.anchors[name] = maxAliased + 1 // inside itself, it has no end
		ast.Walk(e, n.Value)
		e.anchors[name] = e.written + e.aliased - before
		return nil
	case *ast.MappingNode: // the decoder lets the later key win, so a merge goes first
		if i := slices.IndexFunc(n.Values, func(v *ast.MappingValueNode) bool { return v.Key.IsMergeKey() }); i > 0 {
			n.Values[0], n.Values[i] = n.Values[i], n.Values[0]
		}
	case *ast.AliasNode:
		e.aliased = min(e.aliased+e.anchors[n.Value.GetToken().Value], maxAliased+1)
	}
	e.written++
	return e
}
