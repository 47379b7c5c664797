package contract

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/superagent/superagent/source/github/githubtest"
)

// description is the OpenAPI description, left unparsed below its operations
// and components: loading all 13 MB takes seconds, and a test needs little of it.
type description struct {
	Paths      map[string]map[string]json.RawMessage
	Components map[string]map[string]json.RawMessage

	templates []string // the most specific first

	mu     sync.Mutex
	routes map[string]*routers.Route
}

func parseDescription(data []byte) (*description, error) {
	d := &description{routes: map[string]*routers.Route{}}
	if err := json.Unmarshal(data, d); err != nil {
		return nil, fmt.Errorf("read the OpenAPI description: %w", err)
	}
	literals := func(template string) int { return strings.Count(template, "/") - strings.Count(template, "{") }
	d.templates = slices.SortedFunc(maps.Keys(d.Paths), func(a, b string) int {
		return cmp.Or(literals(b)-literals(a), len(b)-len(a), strings.Compare(a, b))
	})
	return d, nil
}

// match returns a path's parameters under a template. Refs, branches and file
// paths may hold slashes, which kin-openapi's routers can't match.
func match(template, path []string) (map[string]string, bool) {
	parameters := map[string]string{}
	for i, segment := range template {
		width := 1
		if segment == "{ref}" || segment == "{branch}" || segment == "{path}" {
			width = max(1, len(path)-len(template[i+1:]))
		}
		if len(path) < width {
			return nil, false
		}
		if name, isParameter := strings.CutPrefix(segment, "{"); isParameter {
			parameters[strings.TrimSuffix(name, "}")] = strings.Join(path[:width], "/")
		} else if segment != path[0] {
			return nil, false
		}
		path = path[width:]
	}
	return parameters, len(path) == 0
}

func (d *description) route(method, path string) (*routers.Route, map[string]string, error) {
	segments := strings.Split(path, "/")
	for _, template := range d.templates {
		if d.Paths[template][strings.ToLower(method)] == nil {
			continue
		}
		if parameters, matches := match(strings.Split(template, "/"), segments); matches {
			route, err := d.load(method, template)
			return route, parameters, err
		}
	}
	return nil, nil, errors.New("GitHub has no such operation")
}

var reference = regexp.MustCompile(`"#/components/([^/"]+)/([^/"]+)"`)

// load parses one operation with the components that it reaches.
func (d *description) load(method, template string) (*routers.Route, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if route := d.routes[method+template]; route != nil {
		return route, nil
	}
	operation := d.Paths[template][strings.ToLower(method)]
	components := map[string]map[string]json.RawMessage{}
	for queue := []json.RawMessage{operation}; len(queue) > 0; queue = queue[1:] {
		for _, ref := range reference.FindAllSubmatch(queue[0], -1) {
			kind, name := string(ref[1]), string(ref[2])
			if components[kind] == nil {
				components[kind] = map[string]json.RawMessage{}
			}
			if components[kind][name] != nil {
				continue
			}
			components[kind][name] = json.RawMessage("{}")
			if kind != "examples" {
				components[kind][name] = d.Components[kind][name]
				queue = append(queue, d.Components[kind][name])
			}
		}
	}
	data, err := json.Marshal(map[string]any{
		"openapi": "3.0.3", "components": components,
		"paths": map[string]any{template: map[string]any{strings.ToLower(method): operation}},
	})
	if err != nil {
		return nil, err
	}
	doc, err := openapi3.NewLoader().LoadFromData(data)
	if err != nil {
		return nil, fmt.Errorf("load %s %s: %w", method, template, err)
	}
	item := doc.Paths.Value(template)
	d.routes[method+template] = &routers.Route{Spec: doc, Path: template, PathItem: item, Method: method, Operation: item.GetOperation(method)}
	return d.routes[method+template], nil
}

func (s *Specs) checkREST(x githubtest.Exchange) error {
	d, err := s.rest()
	if err != nil {
		return err
	}
	route, parameters, err := d.route(x.Method, x.Path)
	if err != nil {
		return err
	}
	body := x.RequestBody
	if string(bytes.TrimSpace(body)) == "null" { // how Go clients send no options
		body = nil
	}
	options := &openapi3filter.Options{SkipSettingDefaults: true, IncludeResponseStatus: x.Status < http.StatusMultipleChoices}
	options.WithCustomSchemaErrorFunc(brief)
	request := &openapi3filter.RequestValidationInput{
		Route: route, PathParams: parameters, Options: options,
		Request: &http.Request{Method: x.Method, URL: x.URL, Header: x.RequestHeader.Clone(), Body: io.NopCloser(bytes.NewReader(body))},
	}
	err = errors.Join(openapi3filter.ValidateRequest(context.Background(), request), undocumented(route.Operation, x))
	if x.Injected || x.Status == http.StatusNotModified {
		return err
	}
	return errors.Join(err, openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: request, Options: options,
		Status: x.Status, Header: x.ResponseHeader, Body: io.NopCloser(bytes.NewReader(x.ResponseBody)),
	}))
}

// brief leaves out the schema and the value, which run to pages.
func brief(err *openapi3.SchemaError) string {
	message := fmt.Sprintf("at /%s: %s", strings.Join(err.JSONPointer(), "/"), err.Reason)
	if err.Origin != nil {
		message += fmt.Sprintf(": %.500s", err.Origin)
	}
	return message
}

// undocumented finds what GitHub would silently ignore, such as a misspelled filter.
func undocumented(op *openapi3.Operation, x githubtest.Exchange) error {
	var problems []error
	for name := range x.URL.Query() {
		if op.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			problems = append(problems, fmt.Errorf("query parameter %q is not documented", name))
		}
	}
	var fields map[string]json.RawMessage
	if op.RequestBody != nil && json.Unmarshal(x.RequestBody, &fields) == nil {
		media := op.RequestBody.Value.Content.Get("application/json")
		for name := range fields {
			if media != nil && len(media.Schema.Value.Properties) > 0 && media.Schema.Value.Properties[name] == nil {
				problems = append(problems, fmt.Errorf("request field %q is not documented", name))
			}
		}
	}
	return errors.Join(problems...)
}
