package githubtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

const (
	typename       = "__typename"
	maxQueryTokens = 100_000
	maxQueryDepth  = 100 // also ends a cycle of fragments
)

// The graph is made of objects that have a __typename. A field's value is a
// scalar, an object, a list, or a resolver that yields one when it is selected.
type resolver func(arguments) (any, error)

// lazy makes a field that takes no arguments, and so breaks the graph's cycles.
func lazy(f func() object) resolver {
	return func(arguments) (any, error) { return f(), nil }
}

// arguments are a field's arguments, from literals or from JSON variables.
type arguments map[string]any

func (a arguments) text(name string) string {
	s, _ := a[name].(string)
	return s
}

func (a arguments) number(name string) (int, bool) {
	switch n := a[name].(type) {
	case int64:
		return int(n), true
	case float64:
		return int(n), true
	}
	return 0, false
}

// list reads a list of strings or enum values. A single value is a list of one.
func (a arguments) list(name string) []string {
	if items, isList := a[name].([]any); isList {
		return each(items, func(item any) string { return fmt.Sprint(item) })
	}
	if a[name] == nil {
		return nil
	}
	return []string{a.text(name)}
}

// allows reports whether a filtering list is absent or holds value.
func (a arguments) allows(name, value string) bool {
	return a[name] == nil || slices.Contains(a.list(name), value)
}

// fieldError makes one field null. Any other error fails the whole document.
type fieldError struct{ kind, message string }

func (e fieldError) Error() string { return e.message }

// pagingError fails the whole document, since a connection can't be null.
type pagingError fieldError

func (e pagingError) Error() string { return e.message }

// abstractTypes lists the interfaces and unions that each type belongs to, beside Node.
var abstractTypes = map[string][]string{
	"User":                     {"Actor", "RepositoryOwner", "RequestedReviewer"},
	"Bot":                      {"Actor", "RequestedReviewer"},
	"Organization":             {"Actor", "RepositoryOwner"},
	"Issue":                    {"Comment", "Closable", "Lockable", "IssueOrPullRequest", "UniformResourceLocatable"},
	"PullRequest":              {"Comment", "Closable", "Lockable", "IssueOrPullRequest", "UniformResourceLocatable"},
	"IssueComment":             {"Comment", "Minimizable"},
	"PullRequestReview":        {"Comment", "Minimizable"},
	"PullRequestReviewComment": {"Comment", "Minimizable"},
}

func belongs(o object, condition string) bool {
	name, _ := o[typename].(string)
	return condition == "" || condition == name || (condition == "Node" && o["id"] != nil) || slices.Contains(abstractTypes[name], condition)
}

// execution is one run of a document. It checks only what it selects; package
// contract checks a whole document against GitHub's schema.
type execution struct {
	fragments ast.FragmentDefinitionList
	variables map[string]any
	errors    []object
}

func graphQLFailure(kind, message string) reply {
	problem := object{"message": message}
	if kind != "" {
		problem["type"] = kind
	}
	return ok(object{"errors": []object{problem}})
}

func serveGraphQL(c *call) reply {
	var in struct {
		Query, OperationName string
		Variables            map[string]any
	}
	switch {
	case c.user == nil:
		return unauthenticated()
	case c.x.Method != http.MethodPost:
		return notFound()
	case json.Unmarshal(c.x.RequestBody, &in) != nil:
		return failure(http.StatusBadRequest, "Problems parsing JSON")
	}
	doc, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: in.Query}, maxQueryTokens)
	if err != nil {
		return graphQLFailure("", err.Error())
	}
	op := doc.Operations.ForName(in.OperationName)
	if op == nil {
		return graphQLFailure("", fmt.Sprintf("No operation named %q", in.OperationName))
	}
	e := &execution{fragments: doc.Fragments, variables: with(object{}, in.Variables)}
	for _, v := range op.VariableDefinitions {
		if _, given := e.variables[v.Variable]; !given && v.DefaultValue != nil {
			e.variables[v.Variable], err = v.DefaultValue.Value(nil)
		}
		if err != nil || (v.Type.NonNull && e.variables[v.Variable] == nil) {
			return graphQLFailure("", fmt.Sprintf("Variable $%s of type %s was provided invalid value", v.Variable, v.Type))
		}
	}
	root := c.queries
	if op.Operation == ast.Mutation {
		root = c.mutations
	}
	data, err := e.complete(root(), op.SelectionSet, nil)
	if err != nil {
		paging, _ := errors.AsType[pagingError](err)
		return graphQLFailure(paging.kind, err.Error())
	}
	body := object{"data": data}
	if e.errors != nil {
		body["errors"] = e.errors
	}
	return ok(body)
}

var errTooDeep = fmt.Errorf("the query nests deeper than %d", maxQueryDepth)

// complete shapes a resolved value as the selection asks.
func (e *execution) complete(value any, selection ast.SelectionSet, path []any) (any, error) {
	switch v := value.(type) {
	case fieldError:
		e.errors = append(e.errors, object{"type": v.kind, "message": v.message, "path": slices.Clone(path)})
		return nil, nil
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			var err error
			if out[i], err = e.complete(item, selection, append(path, i)); err != nil {
				return nil, err
			}
		}
		return out, nil
	case object:
		if v == nil {
			return nil, nil
		}
		return e.selectFrom(v, selection, path)
	}
	return value, nil
}

func (e *execution) selectFrom(o object, selection ast.SelectionSet, path []any) (object, error) {
	if len(selection) == 0 {
		return nil, fmt.Errorf("field '%v' returns %s but has no selections", path[len(path)-1], o[typename])
	}
	fields, err := e.collect(nil, o, selection, len(path))
	if err != nil {
		return nil, err
	}
	out := object{}
	for _, f := range fields {
		value, err := e.resolve(o, f)
		if err != nil {
			return nil, err
		}
		if out[f.Alias], err = e.complete(value, f.SelectionSet, append(path, f.Alias)); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (e *execution) resolve(o object, f ast.Field) (any, error) {
	value, defined := o[f.Name]
	if !defined {
		return nil, fmt.Errorf("field '%s' doesn't exist on type '%s' in githubtest", f.Name, o[typename])
	}
	resolve, deferred := value.(resolver)
	if !deferred {
		return value, nil
	}
	args, err := e.arguments(f.Arguments)
	if err != nil {
		return nil, err
	}
	value, err = resolve(args)
	if failed, isField := errors.AsType[fieldError](err); isField {
		return failed, nil
	}
	return value, err
}

func (e *execution) arguments(list ast.ArgumentList) (args arguments, err error) {
	args = arguments{}
	for _, a := range list {
		if args[a.Name], err = a.Value.Value(e.variables); err != nil {
			return nil, err
		}
	}
	return args, nil
}

// collect flattens the fragments that apply to o, and merges fields of one alias.
func (e *execution) collect(fields []ast.Field, o object, selection ast.SelectionSet, depth int) (_ []ast.Field, err error) {
	if depth > maxQueryDepth {
		return nil, errTooDeep
	}
	for _, item := range selection {
		var fragment ast.InlineFragment
		switch item := item.(type) {
		case *ast.Field:
			if !e.included(item.Directives) {
				continue
			}
			if at := slices.IndexFunc(fields, func(f ast.Field) bool { return f.Alias == item.Alias }); at >= 0 {
				fields[at].SelectionSet = slices.Concat(fields[at].SelectionSet, item.SelectionSet)
			} else {
				fields = append(fields, *item)
			}
			continue
		case *ast.InlineFragment:
			fragment = *item
		case *ast.FragmentSpread:
			named := e.fragments.ForName(item.Name)
			if named == nil {
				return nil, fmt.Errorf("fragment %s was used, but not defined", item.Name)
			}
			fragment = ast.InlineFragment{TypeCondition: named.TypeCondition, SelectionSet: named.SelectionSet, Directives: item.Directives}
		}
		if belongs(o, fragment.TypeCondition) && e.included(fragment.Directives) {
			if fields, err = e.collect(fields, o, fragment.SelectionSet, depth+1); err != nil {
				return nil, err
			}
		}
	}
	return fields, nil
}

func (e *execution) included(directives ast.DirectiveList) bool {
	return !slices.ContainsFunc(directives, func(d *ast.Directive) bool {
		args, _ := e.arguments(d.Arguments) // an unreadable condition is neither true nor false
		return (d.Name == "skip" && args["if"] == true) || (d.Name == "include" && args["if"] == false)
	})
}

// connection makes a paged field. As on GitHub, it needs first or last, up to 100.
func connection[T any](kind string, list func(arguments) []T, render func(T) object) resolver {
	return func(args arguments) (any, error) {
		items := list(args)
		first, forward := args.number("first")
		last, backward := args.number("last")
		from, to := 0, len(items)
		if at, err := strconv.Atoi(args.text("after")); err == nil {
			from = min(max(at+1, 0), to)
		}
		if at, err := strconv.Atoi(args.text("before")); err == nil {
			to = max(min(at, to), from)
		}
		switch size := cmp.Or(first, last); {
		case size < 0 || size > 100:
			return nil, pagingError{"EXCESSIVE_PAGINATION", fmt.Sprintf("Requesting %d records on the connection exceeds the limit of 100 records.", size)}
		case forward:
			to = min(to, from+first)
		case backward:
			from = max(from, to-last)
		}
		info := object{typename: "PageInfo", "hasNextPage": to < len(items), "hasPreviousPage": from > 0, "startCursor": nil, "endCursor": nil}
		if from < to {
			info["startCursor"], info["endCursor"] = strconv.Itoa(from), strconv.Itoa(to-1)
		}
		rows := func(row func(int) object) resolver {
			return func(arguments) (any, error) {
				if forward == backward {
					return nil, pagingError{"MISSING_PAGINATION_BOUNDARIES", "You must provide one of `first` and `last` to paginate the connection."}
				}
				out := []any{}
				for i := from; i < to; i++ {
					out = append(out, row(i))
				}
				return out, nil
			}
		}
		return object{
			typename: kind + "Connection", "totalCount": len(items), "pageInfo": info,
			"nodes": rows(func(i int) object { return render(items[i]) }),
			"edges": rows(func(i int) object {
				return object{typename: kind + "Edge", "cursor": strconv.Itoa(i), "node": render(items[i])}
			}),
		}, nil
	}
}

// all lists items whatever the arguments.
func all[T any](items []T) func(arguments) []T {
	return func(arguments) []T { return items }
}
