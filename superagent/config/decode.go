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

	"github.com/goccy/go-yaml/ast"

	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/prompts/safeyaml"
	"github.com/superagent/superagent/source"
)

// decoder fills a File from YAML's syntax tree. Unlike the library's own
// decoder, it goes on after a mistake, remembers each key's line, and quotes
// nothing from the file, where a secret may have been pasted.
//
// A field may be a string, a bool, a positive int, an encoding.TextUnmarshaler,
// any, or a struct, pointer, slice or map of those. A map tagged ",inline" takes the
// keys that its struct doesn't have.
type decoder struct{ *checker }

// decode reports whether text was read without a mistake.
func decode(c *checker, raw []byte) bool {
	d := &decoder{c}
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
func (d *decoder) document(raw []byte) ast.Node {
	if len(raw) > MaxFile {
		d.failLine(0, "", fmt.Sprintf("the file is over %d KiB", MaxFile>>10), "Check that it is the configuration file; long prose belongs in prompts_dir.")
		return nil
	}
	text, err := prompts.Text(raw)
	if err != nil {
		d.failLine(0, "", "the file is not UTF-8 text", "Save it as UTF-8.")
		return nil
	}
	bodies, err := safeyaml.Parser{MaxKeys: 10_000, MaxAliased: 8 << 20}.Parse(text)
	switch mistake, failed := errors.AsType[*safeyaml.Error](err); {
	case failed && mistake.Detail != "" && !looksSecret(mistake.Detail):
		d.failLine(mistake.Line, "", mistake.Problem+": "+source.Clip(mistake.Detail, 120), mistake.Fix)
	case failed:
		d.failLine(mistake.Line, "", mistake.Problem, mistake.Fix)
	case len(bodies) > 1:
		d.failLine(lineOf(bodies[1]), "", "a second YAML document starts here", "Remove the --- line above it.")
	case len(bodies) == 1:
		return bodies[0]
	}
	return nil
}

// resolve looks through tags. It returns nil for an empty value, and after a mistake.
func (d *decoder) resolve(key string, n ast.Node) ast.Node {
	switch v := n.(type) {
	case *ast.NullNode:
		return nil
	case *ast.TagNode:
		if strings.HasPrefix(v.Start.Value, "!!") {
			return d.resolve(key, v.Value)
		}
		d.failLine(lineOf(v), key, "YAML tags are not supported", "Put text that starts with ! in quotes.")
		return nil
	}
	return n
}

// abbreviable is a struct that may also be written as one of its fields alone.
type abbreviable interface{ shorthand() *string }

func (d *decoder) value(key string, n ast.Node, v reflect.Value) {
	n = d.resolve(key, n)
	if n == nil || len(d.errs) > maxErrors {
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

func (d *decoder) mapping(key string, n ast.Node, v reflect.Value) {
	fields, rest := map[string]reflect.Value{}, v
	if v.Kind() == reflect.Struct {
		fields = fieldsOf(v)
		rest = fields[",inline"]
		delete(fields, ",inline")
	}
	names := slices.Sorted(maps.Keys(fields))
	m, ok := n.(*ast.MappingNode)
	if !ok {
		fix := `Write "name: value" lines, with a space after each colon.`
		if len(names) > 0 {
			fix += " The keys are: " + strings.Join(names, ", ") + "."
		}
		d.failLine(lineOf(n), key, "this takes keys, not a list or one value", fix)
		return
	}
	for _, pair := range m.Values {
		if len(d.errs) > maxErrors {
			return
		}
		name, line := pair.Key.GetToken().Value, lineOf(pair.Key)
		at := join(key, name)
		d.file.origin.lines[at] = line
		if field, ok := fields[name]; ok {
			d.value(at, pair.Value, field)
			continue
		}
		value := d.resolve(at, pair.Value)
		if _, hasKeys := value.(ast.MapNode); !rest.IsValid() || len(names) > 0 && value != nil && !hasKeys {
			d.failLine(line, key, shown(name)+" is an unknown key", d.file.unknownKeyFix(name, names))
			continue
		}
		if rest.IsNil() {
			rest.Set(reflect.MakeMap(rest.Type()))
		}
		item := reflect.New(rest.Type().Elem()).Elem()
		d.value(at, value, item)
		rest.SetMapIndex(reflect.ValueOf(name), item)
	}
}
