package contract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"

	"github.com/superagent/superagent/source/github/githubtest"
)

func parseSchema(data []byte) (*ast.Schema, error) {
	schema, err := gqlparser.LoadSchema(&ast.Source{Name: "schema.graphql", Input: string(data)})
	if err != nil {
		return nil, fmt.Errorf("read the GraphQL schema: %w", err)
	}
	return schema, nil
}

// CheckDocument checks a GraphQL query or mutation against GitHub's schema.
func (s *Specs) CheckDocument(document string) error {
	_, _, err := s.parseDocument(document)
	return err
}

func (s *Specs) parseDocument(document string) (*ast.Schema, *ast.QueryDocument, error) {
	schema, err := s.graphQL()
	if err != nil {
		return nil, nil, err
	}
	doc, problems := gqlparser.LoadQueryWithRules(schema, document, nil)
	if len(problems) > 0 {
		return nil, nil, problems
	}
	return schema, doc, nil
}

// decode keeps numbers as they were written, so that an Int can be told from a Float.
func decode(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(v)
}

func (s *Specs) checkGraphQL(x githubtest.Exchange) error {
	var request struct {
		Query, OperationName string
		Variables            map[string]any
	}
	if err := decode(x.RequestBody, &request); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	schema, doc, err := s.parseDocument(request.Query)
	if err != nil {
		return err
	}
	op := doc.Operations.ForName(request.OperationName)
	if op == nil {
		return fmt.Errorf("the document has no operation %q", request.OperationName)
	}
	if _, err := validator.VariableValues(schema, op, request.Variables); err != nil {
		return err
	}
	if x.Injected || x.Status != http.StatusOK {
		return nil
	}
	var response struct {
		Data   map[string]any
		Errors []struct{ Type, Message string }
	}
	if err := decode(x.ResponseBody, &response); err != nil {
		return fmt.Errorf("read the response: %w", err)
	}
	for _, e := range response.Errors {
		if e.Type == "" { // an error in the document, where the schema found none
			return fmt.Errorf("a valid document was refused: %s", e.Message)
		}
	}
	return checkSelection(schema, response.Data, op.SelectionSet, "data")
}

// checkSelection checks each value that is present against its field's type.
// A fragment on a type that the object may not have is judged by the fields'
// names, which GraphQL requires to have one shape across fragments.
func checkSelection(schema *ast.Schema, values map[string]any, selection ast.SelectionSet, path string) error {
	var problems []error
	for _, item := range selection {
		switch item := item.(type) {
		case *ast.Field:
			if value, present := values[item.Alias]; present && item.Name != "__typename" {
				problems = append(problems, checkValue(schema, value, item.Definition.Type, item.SelectionSet, path+"."+item.Alias))
			}
		case *ast.InlineFragment:
			problems = append(problems, checkSelection(schema, values, item.SelectionSet, path))
		case *ast.FragmentSpread:
			problems = append(problems, checkSelection(schema, values, item.Definition.SelectionSet, path))
		}
	}
	return errors.Join(problems...)
}

func checkValue(schema *ast.Schema, value any, want *ast.Type, selection ast.SelectionSet, path string) error {
	definition, fits := schema.Types[want.Name()], false
	switch v := value.(type) {
	case nil:
		fits = !want.NonNull
	case []any:
		if fits = want.Elem != nil; fits {
			var problems []error
			for i, item := range v {
				problems = append(problems, checkValue(schema, item, want.Elem, selection, fmt.Sprintf("%s[%d]", path, i)))
			}
			return errors.Join(problems...)
		}
	case map[string]any:
		name, named := v["__typename"].(string)
		possible := slices.ContainsFunc(schema.GetPossibleTypes(definition), func(d *ast.Definition) bool { return d.Name == name })
		if want.Elem == nil && definition.IsCompositeType() && (possible || !named) {
			return checkSelection(schema, v, selection, path)
		}
	default:
		fits = want.Elem == nil && fitsLeaf(definition, v)
	}
	if !fits {
		return fmt.Errorf("%s: %v is not a %s", path, value, want)
	}
	return nil
}

func fitsLeaf(definition *ast.Definition, value any) bool {
	switch v := value.(type) {
	case bool:
		return definition.Name == "Boolean"
	case json.Number:
		return definition.Name == "Float" || (definition.Name == "Int" && !strings.ContainsAny(v.String(), ".eE"))
	case string:
		if definition.Name == "DateTime" {
			_, err := time.Parse(time.RFC3339, v)
			return err == nil
		}
		return definition.EnumValues.ForName(v) != nil ||
			(definition.Kind == ast.Scalar && !slices.Contains([]string{"Boolean", "Int", "Float"}, definition.Name))
	}
	return false
}
