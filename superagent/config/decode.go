package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
)

// Limits that no real file comes near.
const (
	maxDepth  = 32      // brackets within brackets, or merges within merges
	maxColumn = 512     // of a list's dash, which bounds nesting by indentation
	maxValues = 200_000 // after aliases are expanded
)

// decoder fills a File from YAML's syntax tree. Unlike the library's own
// decoder, it goes on after a mistake, remembers each key's line, and quotes
// nothing from the file, where a secret may have been pasted.
//
// A field may be a string, a bool, a positive int, an encoding.TextUnmarshaler,
// any, or a struct, pointer, slice or map of those. A map tagged ",inline" takes the
// keys that its struct doesn't have.
type decoder struct {
	*checker
	anchors map[string]ast.Node
	values  int
}

// decode reports whether text was read without a mistake.
func decode(c *checker, raw []byte) bool {
	d := &decoder{checker: c, anchors: map[string]ast.Node{}}
	if body := d.document(raw); body != nil {
		d.value("", body, reflect.ValueOf(c.file).Elem())
	}
	return len(c.errs) == 0
}

func (d *decoder) failLine(line int, key, problem, fix string) {
	d.errs = append(d.errs, &Error{File: d.file.origin.name, Line: line, Key: key, Problem: problem, Fix: fix})
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

// document returns the file's only document, or nil.
func (d *decoder) document(raw []byte) (body ast.Node) {
	if len(raw) > MaxFile {
		d.failLine(0, "", fmt.Sprintf("the file is over %d KiB", MaxFile>>10), "Check that it is the configuration file; long prose belongs in prompts_dir.")
		return nil
	}
	text, err := prompts.Text(raw)
	if err != nil {
		d.failLine(0, "", "the file is not UTF-8 text", "Save it as UTF-8.")
		return nil
	}
	tokens := lexer.Tokenize(text)
	depth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
		if depth > maxDepth || t.Position.Column > maxColumn && (t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType) {
			d.failLine(t.Position.Line, "", "values are nested too deeply", "Look for a bracket that is never closed.")
			return nil
		}
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		d.syntax(err, text)
		return nil
	}
	for _, doc := range file.Docs {
		switch doc.Body.(type) {
		case nil, *ast.DirectiveNode, *ast.NullNode:
			continue
		}
		if body != nil {
			d.failLine(lineOf(doc.Body), "", "a second YAML document starts here", "Remove the --- line above it.")
			return nil
		}
		body = doc.Body
	}
	return body
}

// syntax reports the parser's error, with the likeliest cause on its line.
func (d *decoder) syntax(err error, text string) {
	problem, line, near := "this is not valid YAML", 0, ""
	if e, ok := errors.AsType[yaml.Error](err); ok {
		line = e.GetToken().Position.Line
		if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) {
			near = lines[line-1]
		}
		if !looksSecret(e.GetMessage()) {
			problem += ": " + source.Clip(e.GetMessage(), 120)
		}
	}
	fix := "Check the indentation, quotes and brackets here, and quote text that holds a colon."
	switch {
	case strings.HasPrefix(strings.TrimLeft(near, " "), "\t"):
		fix = "Indent with spaces, not tabs."
	case strings.ContainsAny(near, "\u00a0\u3000"):
		fix = "This line holds a no-break or wide space, as text from a web page may: type plain spaces instead."
	case strings.HasPrefix(near, "```"):
		fix = "Remove the lines of Markdown's code fence."
	case strings.Contains(problem, "'@'"):
		fix = `Leave out the @, or put the name in quotes: "@name".`
	case strings.Contains(near, "[bot]"):
		fix = `Put a bot's name in quotes: "name[bot]".`
	}
	d.failLine(line, "", problem, fix)
}

// count reports whether one more node may be visited.
func (d *decoder) count(key string, n ast.Node) bool {
	if d.values++; d.values == maxValues {
		d.failLine(lineOf(n), key, fmt.Sprintf("aliases expand to over %d values", maxValues), "Write the values out.")
	}
	return d.values < maxValues && len(d.errs) <= maxErrors
}

// resolve looks through anchors, aliases and tags. It returns nil for an empty
// value, and after a mistake.
func (d *decoder) resolve(key string, n ast.Node) ast.Node {
	for n != nil && d.count(key, n) {
		switch v := n.(type) {
		case *ast.AnchorNode:
			d.anchors[v.Name.GetToken().Value] = v.Value
			n = v.Value
		case *ast.AliasNode:
			name := v.Value.GetToken().Value
			if n = d.anchors[name]; n == nil {
				d.failLine(lineOf(v), key, "no earlier value is anchored as "+shown(name), "Put text that starts with * in quotes.")
			}
		case *ast.TagNode:
			if !strings.HasPrefix(v.Start.Value, "!!") {
				d.failLine(lineOf(v), key, "YAML tags are not supported", "Put text that starts with ! in quotes.")
				return nil
			}
			n = v.Value
		case *ast.NullNode:
			return nil
		default:
			return n
		}
	}
	return nil
}

// abbreviable is a struct that may also be written as one of its fields alone.
type abbreviable interface{ shorthand() *string }

func (d *decoder) value(key string, n ast.Node, v reflect.Value) {
	if n = d.resolve(key, n); n == nil {
		return
	}
	_, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	short, hasShort := v.Addr().Interface().(abbreviable)
	_, isScalar := n.(ast.ScalarNode)
	switch kind := v.Kind(); {
	case isText:
		d.scalar(key, n, v)
	case hasShort && isScalar:
		d.scalar(key, n, reflect.ValueOf(short.shorthand()).Elem())
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(key, n, v.Elem())
	case kind == reflect.Interface:
		d.untyped(key, n, v)
	case kind == reflect.Struct, kind == reflect.Map:
		d.mapping(key, n, v)
	case kind == reflect.Slice:
		items := []ast.Node{n} // one value stands for a list of one
		if list, ok := n.(*ast.SequenceNode); ok {
			items = list.Values
		}
		for _, item := range items {
			if item = d.resolve(key, item); item != nil {
				at := index(key, v.Len())
				d.file.origin.lines[at] = lineOf(item)
				v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
				d.value(at, item, v.Index(v.Len()-1))
			}
		}
	default:
		d.scalar(key, n, v)
	}
}

// untyped decodes a value that is passed on as JSON, with the type that YAML gives it.
func (d *decoder) untyped(key string, n ast.Node, v reflect.Value) {
	if strings.Count(key, ".")+strings.Count(key, "[") > maxDepth {
		d.failLine(lineOf(n), "", "a value is nested too deeply, or holds itself", "Write the values out.")
		d.values = maxValues
		return
	}
	var value reflect.Value
	switch n := n.(type) {
	case *ast.LiteralNode:
		value = reflect.ValueOf(n.Value.Value)
	case ast.ScalarNode:
		value = reflect.ValueOf(n.GetValue())
	case *ast.SequenceNode:
		value = reflect.ValueOf(&[]any{}).Elem()
		d.value(key, n, value)
	default:
		value = reflect.ValueOf(&map[string]any{}).Elem()
		d.mapping(key, n, value)
	}
	if value.IsValid() {
		v.Set(value)
	}
}

func (d *decoder) scalar(key string, n ast.Node, v reflect.Value) {
	if _, ok := n.(ast.ScalarNode); !ok {
		d.fail(key, "this takes one value, not a list or keys", "Write it after the colon, in quotes if it holds a colon or brackets.")
		return
	}
	text := n.GetToken().Value // as written, so that 007 and 1.10 stay what they are
	if block, ok := n.(*ast.LiteralNode); ok {
		text = block.Value.Value
	}
	text = strings.TrimSpace(text)
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := u.UnmarshalText([]byte(text)); err != nil {
			f, _ := source.FaultOf(err)
			d.fail(key, shown(text)+" is "+err.Error(), f.Fix)
		}
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		yes := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text))
		if !yes && !slices.Contains([]string{"false", "no", "off"}, strings.ToLower(text)) {
			d.fail(key, shown(text)+" is neither true nor false", "Write true or false.")
		}
		v.SetBool(yes)
	case reflect.Int, reflect.Int64:
		i, ok := positive(text)
		if !ok {
			d.fail(key, shown(text)+" is not a whole number above zero", "Write one in digits, or remove the key for its default.")
		}
		v.SetInt(i)
	default:
		v.SetString(text)
	}
}

func positive(text string) (int64, bool) {
	i, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	return i, err == nil && i > 0
}

// pair is one key of a mapping.
type pair struct {
	name  string
	line  int
	value ast.Node
}

// pairs lists a mapping's keys, followed by those that it merges with "<<".
func (d *decoder) pairs(key string, m ast.MapNode, depth int) []pair {
	var own, merged []pair
	seen := map[string]int{}
	for it := m.MapRange(); it.Next() && d.count(key, it.Key()); {
		p := pair{it.Key().GetToken().Value, lineOf(it.Key()), it.Value()}
		switch {
		case it.Key().IsMergeKey():
			merged = append(merged, d.merge(key, p, depth)...)
		case seen[p.name] != 0:
			d.failLine(p.line, join(key, p.name), fmt.Sprintf("this key is already set on line %d", seen[p.name]), "Merge the two, or remove one.")
		default:
			seen[p.name] = p.line
			own = append(own, p)
		}
	}
	for _, p := range merged {
		if seen[p.name] == 0 {
			seen[p.name] = p.line
			own = append(own, p)
		}
	}
	return own
}

func (d *decoder) merge(key string, p pair, depth int) (merged []pair) {
	from := []ast.Node{p.value}
	if list, ok := p.value.(*ast.SequenceNode); ok {
		from = list.Values
	}
	for _, n := range from {
		if n = d.resolve(key, n); n == nil {
			continue
		}
		m, ok := n.(ast.MapNode)
		if !ok || depth > maxDepth {
			d.failLine(p.line, key, "<< merges something that has no keys, or merges itself", "Write the keys out.")
			d.values = maxValues
			return nil
		}
		merged = append(merged, d.pairs(key, m, depth+1)...)
	}
	return merged
}

func (d *decoder) mapping(key string, n ast.Node, v reflect.Value) {
	fields, rest := map[string]reflect.Value{}, v
	if v.Kind() == reflect.Struct {
		fields = fieldsOf(v)
		rest = fields[",inline"]
		delete(fields, ",inline")
	}
	names := slices.Sorted(maps.Keys(fields))
	m, ok := n.(ast.MapNode)
	if !ok {
		fix := `Write "name: value" lines, with a space after each colon.`
		if len(names) > 0 {
			fix += " The keys are: " + strings.Join(names, ", ") + "."
		}
		d.failLine(lineOf(n), key, "this takes keys, not a list or one value", fix)
		return
	}
	for _, p := range d.pairs(key, m, 0) {
		at := join(key, p.name)
		d.file.origin.lines[at] = p.line
		if field, ok := fields[p.name]; ok {
			d.value(at, p.value, field)
			continue
		}
		value := d.resolve(at, p.value)
		if _, hasKeys := value.(ast.MapNode); !rest.IsValid() || len(names) > 0 && value != nil && !hasKeys {
			d.failLine(p.line, key, shown(p.name)+" is an unknown key", d.file.unknownKeyFix(p.name, names))
			continue
		}
		if rest.IsNil() {
			rest.Set(reflect.MakeMap(rest.Type()))
		}
		item := reflect.New(rest.Type().Elem()).Elem()
		d.value(at, value, item)
		rest.SetMapIndex(reflect.ValueOf(p.name), item)
	}
}
