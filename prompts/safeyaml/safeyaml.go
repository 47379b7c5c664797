// Package safeyaml parses the YAML files that people write. It refuses at once
// those whose time or memory would grow faster than the file, and words each
// mistake with its line and its fix.
package safeyaml

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Error is a mistake in a file.
type Error struct {
	Line    int
	Problem string
	// Detail is the YAML library's own message, which may quote the file.
	Detail string
	Fix    string
}

func (e *Error) Error() string {
	return strings.TrimSpace(fmt.Sprintf("line %d: %s. %s", e.Line, strings.Trim(e.Problem+": "+e.Detail, ": "), e.Fix))
}

// Parser holds the limits for one kind of file.
type Parser struct {
	// MaxKeys is how many keys one mapping may have.
	MaxKeys int
	// MaxAliased is how many bytes the aliases may stand for, all together.
	MaxAliased int
	// Token, if set, may change or refuse each token before it is parsed.
	Token func(*token.Token) error
}

// Parse returns each document that isn't empty, with its aliases and merges
// carried out. Its own errors are of type [*Error].
func (p Parser) Parse(text string) ([]ast.Node, error) {
	documents, err := p.split(lexer.Tokenize(text))
	if err != nil {
		return nil, err
	}
	var bodies []ast.Node
	x := expander{limit: p.MaxAliased}
	for _, tokens := range documents {
		file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
		if err != nil {
			mistake := Explain(err, text)
			mistake.Problem = "this is not valid YAML"
			mistake.Fix = cmp.Or(mistake.Fix, "Check the indentation, quotes and brackets here, and quote text that holds a colon.")
			return nil, mistake
		}
		for _, doc := range file.Docs {
			switch doc.Body.(type) {
			case nil, *ast.DirectiveNode, *ast.NullNode:
				continue
			}
			x.anchors = map[string]anchored{}
			body, err := x.expand(doc.Body)
			if err != nil {
				return nil, err
			}
			bodies = append(bodies, body)
		}
	}
	return bodies, nil
}

// split checks the tokens, and returns those of each document. The library's
// parser would stop at an empty one.
func (p Parser) split(tokens token.Tokens) ([]token.Tokens, error) {
	var documents []token.Tokens
	var nest nesting
	for i, t := range tokens {
		err := nest.step(t, p.MaxKeys)
		if err == nil && p.Token != nil {
			err = p.Token(t)
		}
		if err != nil {
			return nil, err
		}
		if i == 0 || t.Type == token.DocumentHeaderType && tokens[0].Type != token.DirectiveType {
			documents = append(documents, nil)
		}
		last := len(documents) - 1
		documents[last] = append(documents[last], t)
	}
	return documents, nil
}

// Explain words an error of the YAML library about text, with the likeliest
// cause on its line as the fix, if there is one.
func Explain(err error, text string) *Error {
	e, ok := errors.AsType[yaml.Error](err)
	if !ok {
		return &Error{Detail: err.Error()}
	}
	mistake := &Error{Line: e.GetToken().Position.Line, Detail: e.GetMessage()}
	var near string
	if lines := strings.Split(text, "\n"); mistake.Line >= 1 && mistake.Line <= len(lines) {
		near = lines[mistake.Line-1]
	}
	switch {
	case strings.HasPrefix(strings.TrimLeft(near, " "), "\t"):
		mistake.Fix = "Indent with spaces, not tabs."
	case strings.ContainsAny(near, "\u00a0\u3000"):
		mistake.Fix = "This line holds a no-break or wide space, as text from a web page may: type plain spaces instead."
	case strings.HasPrefix(near, "```"):
		mistake.Fix = "Remove the lines of Markdown's code fence."
	case strings.Contains(mistake.Detail, "'@'"):
		mistake.Fix = `Put text that starts with @ in quotes: "@name".`
	case strings.Contains(near, "[bot]"):
		mistake.Fix = `Put a bot's name in quotes: "name[bot]".`
	}
	return mistake
}

// Limits that no real file comes near.
const (
	maxDepth = 32
	// maxPath is for the keys that lead to a value, in bytes. The library keeps
	// a copy of them with each value.
	maxPath = 512
)

// nesting follows the lists and mappings that are open at a token.
type nesting struct {
	open     []level // those that are written without brackets
	brackets []level
}

// level is one list or mapping. keyBytes is the length of its latest key.
type level struct{ column, keys, keyBytes int }

func (n *nesting) step(t *token.Token, maxKeys int) error {
	refuse := func(problem, fix string) error { return &Error{Line: t.Position.Line, Problem: problem, Fix: fix} }
	switch t.Type {
	case token.DocumentHeaderType:
		*n = nesting{}
	case token.SequenceStartType, token.MappingStartType:
		n.brackets = append(n.brackets, level{})
	case token.SequenceEndType, token.MappingEndType:
		n.brackets = n.brackets[:max(len(n.brackets)-1, 0)]
	case token.SequenceEntryType, token.MappingKeyType:
		n.enter(t.Position.Column)
	case token.MappingValueType:
		if t.Prev == nil {
			break
		}
		if len(n.brackets) > 0 {
			n.brackets[len(n.brackets)-1].keyBytes = len(t.Prev.Value)
			break
		}
		l := n.enter(t.Prev.Position.Column)
		l.keyBytes = len(t.Prev.Value)
		l.keys++
		if l.keys > maxKeys {
			return refuse(fmt.Sprintf("there are over %d keys in a row", maxKeys), "Start each item of a list with a dash.")
		}
	default:
		return nil
	}
	if len(n.brackets)+len(n.open) > maxDepth {
		return refuse(fmt.Sprintf("values are nested too deeply, over %d levels", maxDepth), "Look for a bracket that is never closed.")
	}
	if pathBytes(n.open)+pathBytes(n.brackets) > maxPath {
		return refuse(fmt.Sprintf("the keys up to here are over %d bytes long", maxPath), "Put text that holds a colon in quotes.")
	}
	return nil
}

func pathBytes(levels []level) (n int) {
	for _, l := range levels {
		n += l.keyBytes
	}
	return n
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
