package ticket

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/superagent/superagent/source"
)

// synonyms are, for a key, the names that models give it from habit with other
// tools. All are written as foldKey leaves them.
var synonyms = map[string][]string{
	"background": {"runinbackground", "isbackground"},
	"body":       {"description", "prbody", "prdescription"},
	"check":      {"checkname", "name"},
	"command":    {"cmd", "script"},
	"content":    {"contents", "text", "filetext", "filecontent"},
	"finding":    {"findingid", "id"},
	"job":        {"jobid", "id"},
	"limit":      {"maxlines", "numlines"},
	"link":       {"url", "ref", "reference"},
	"message":    {"msg", "text", "question", "answer", "summary", "explanation"},
	"newstring":  {"new", "newstr", "newtext", "replacement"},
	"notes":      {"note"},
	"offset":     {"startline", "linestart"},
	"oldstring":  {"old", "oldstr", "oldtext"},
	"path":       {"file", "filepath", "filename", "targetfile", "absolutepath"},
	"problem":    {"body", "comment"},
	"reason":     {"explanation", "justification"},
	"replaceall": {"all"},
	"seconds":    {"timeout", "timeoutseconds"},
	"status":     {"state"},
	"timeout":    {"seconds", "timeoutseconds"},
	"title":      {"prtitle"},
}

var (
	// remarks are keys in which models say why they make a call. Where a tool has
	// no use for one, it changes nothing.
	remarks = []string{"description", "explanation", "justification"}
	// envelopes are keys that models wrap all of the arguments in.
	envelopes = []string{"arguments", "args", "parameters", "params", "input"}
)

func foldKey(key string) string {
	return strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(key))
}

// conformArguments rewrites all of a call's arguments into their schema's form.
func conformArguments(arguments json.RawMessage, schema *jsonschema.Schema) (json.RawMessage, error) {
	var given map[string]json.RawMessage
	if json.Unmarshal(arguments, &given) == nil && len(given) == 1 && !isMap(schema) {
		for key, value := range given {
			if propertyFor(key, schema) == "" && slices.Contains(envelopes, foldKey(key)) {
				arguments = value
			}
		}
	}
	conformed, err := conform(arguments, schema)
	if conformed == nil && err == nil { // none are given, and some may be required
		return conformObject(map[string]json.RawMessage{}, schema)
	}
	return conformed, err
}

// conform rewrites a value into its schema's form, where its meaning is plain.
// Any other value is left for the decoder to refuse. Nil means that none is given.
func conform(value json.RawMessage, schema *jsonschema.Schema) (json.RawMessage, error) {
	value = bytes.TrimSpace(value)
	if len(value) == 0 || string(value) == "null" {
		return nil, nil
	}
	var text string
	quoted := json.Unmarshal(value, &text) == nil
	switch {
	case schema.Type == "" && len(schema.Types) == 0, quoted && allows(schema, "string"):
		return value, nil
	case allows(schema, "string") && value[0] != '{' && value[0] != '[':
		return json.Marshal(string(value))
	case quoted:
		text = strings.TrimSpace(text)
	default:
		text = string(value)
	}
	if slices.Contains([]string{"", "null", "None"}, text) {
		return nil, nil
	}
	switch {
	case allows(schema, "object"):
		var fields map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &fields) == nil {
			return conformObject(fields, schema)
		}
	case allows(schema, "array") && schema.Items != nil:
		return conformArray(value, text, schema.Items)
	case allows(schema, "boolean"):
		truth, err := strconv.ParseBool(strings.ToLower(text))
		if err == nil {
			return json.Marshal(truth)
		}
	case allows(schema, "integer"), allows(schema, "number"):
		return conformNumber(value, text)
	}
	return value, nil
}

func allows(schema *jsonschema.Schema, kind string) bool {
	return schema.Type == kind || slices.Contains(schema.Types, kind)
}

// isMap reports whether an object's keys are data. A struct's schema forbids others.
func isMap(schema *jsonschema.Schema) bool {
	return schema.AdditionalProperties != nil && schema.AdditionalProperties.Not == nil
}

func conformNumber(value json.RawMessage, text string) (json.RawMessage, error) {
	whole, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		return json.Marshal(whole)
	}
	number, err := strconv.ParseFloat(text, 64)
	if err == nil && math.Abs(number) < 1<<53 { // beyond that, digits would be lost
		return json.Marshal(number) // 50.0 becomes 50
	}
	return value, nil
}

// conformArray takes a list, a list in a string, or a single item. text is the
// value without its quotes.
func conformArray(value json.RawMessage, text string, item *jsonschema.Schema) (json.RawMessage, error) {
	var items []json.RawMessage
	if json.Unmarshal([]byte(text), &items) != nil {
		items = []json.RawMessage{value}
	}
	for i := range items {
		conformed, err := conform(items[i], item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		items[i] = conformed
	}
	return json.Marshal(items)
}

func conformObject(given map[string]json.RawMessage, schema *jsonschema.Schema) (json.RawMessage, error) {
	if isMap(schema) {
		return conformMap(given, schema.AdditionalProperties)
	}
	fields := map[string]json.RawMessage{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		name := propertyFor(key, schema)
		if name == "" {
			if schema.AdditionalProperties == nil || isEmpty(given[key]) || slices.Contains(remarks, foldKey(key)) {
				continue
			}
			return nil, fmt.Errorf("there is no %q; the keys are [%s]", source.Clip(key, 80), strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", "))
		}
		value, err := conform(given[key], schema.Properties[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		switch earlier := fields[name]; {
		case value == nil, earlier != nil && isEmpty(value):
		case earlier == nil, isEmpty(earlier), bytes.Equal(earlier, value):
			fields[name] = value
		default:
			return nil, fmt.Errorf("%s is given twice, under different names", name)
		}
	}
	for _, name := range schema.Required {
		if fields[name] == nil && !allows(schema.Properties[name], "null") {
			return nil, fmt.Errorf("%s is missing", name)
		}
	}
	return json.Marshal(fields)
}

func conformMap(given map[string]json.RawMessage, element *jsonschema.Schema) (json.RawMessage, error) {
	for key, value := range given {
		conformed, err := conform(value, element)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.Clip(key, 80), err)
		}
		given[key] = conformed
	}
	return json.Marshal(given)
}

// propertyFor returns the property that a key means, or nothing unless there is
// exactly one.
func propertyFor(key string, schema *jsonschema.Schema) string {
	if schema.Properties[key] != nil {
		return key
	}
	folded := foldKey(key)
	var spelled, meant []string
	for name := range schema.Properties {
		if foldKey(name) == folded {
			spelled = append(spelled, name)
		} else if slices.Contains(synonyms[foldKey(name)], folded) {
			meant = append(meant, name)
		}
	}
	switch {
	case len(spelled) == 1:
		return spelled[0]
	case len(spelled) == 0 && len(meant) == 1:
		return meant[0]
	}
	return ""
}

func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{`null`, `""`, `[]`, `{}`}, string(value))
}
