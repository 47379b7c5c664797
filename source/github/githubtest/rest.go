package githubtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	docsURL       = "https://docs.github.com/rest"
	notAccessible = "Resource not accessible by personal access token"
)

// call is one API request, with what its path names.
type call struct {
	credential
	s      *Server
	x      *Exchange
	query  url.Values
	signer *App // set when an App's JWT authenticates the call

	repo  *Repo
	issue *Issue
	pull  *Pull
	id    int64
	name  string
}

type reply struct {
	status int
	body   any
}

type handler func(*call) reply

type endpoint struct {
	pattern string
	// matcher is compiled when first used, since the daemon links this package for its demo.
	matcher func() *regexp.Regexp
	handle  handler
}

// on makes an endpoint. In its pattern, {repo}, {issue} and {pull} are looked
// up; {id} is a number and {name} any text.
func on(pattern string, h handler) endpoint {
	expression := strings.NewReplacer(
		"{repo}", `(?P<repo>[^/]+/[^/]+)`, "{issue}", `(?P<issue>\d+)`, "{pull}", `(?P<pull>\d+)`,
		"{id}", `(?P<id>\d+)`, "{name}", `(?P<name>.*)`,
	).Replace(pattern)
	matcher := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^" + expression + "$") })
	return endpoint{pattern, matcher, h}
}

func route(c *call) reply {
	if moved := c.redirect(); moved.status != 0 {
		return moved
	}
	for _, e := range endpoints {
		match := e.matcher().FindStringSubmatch(c.x.Method + " " + c.x.Path)
		if match == nil {
			continue
		}
		forApps := strings.Contains(e.pattern, " /app") || strings.HasSuffix(e.pattern, "/installation")
		switch {
		case forApps && c.signer == nil:
			return failure(http.StatusUnauthorized, "A JSON web token could not be decoded")
		case !forApps && c.signer != nil:
			return failure(http.StatusUnauthorized, "Bad credentials")
		case !forApps && c.user == nil && c.x.Method != http.MethodGet:
			return unauthenticated()
		}
		for i, parameter := range e.matcher().SubexpNames() {
			if refusal := c.bind(parameter, match[i]); refusal.status != 0 {
				return refusal
			}
		}
		if c.repo != nil && !forApps {
			if refusal := c.admit(e.pattern); refusal.status != 0 {
				return refusal
			}
		}
		return e.handle(c)
	}
	return notFound()
}

// bind looks up one path parameter. It returns the zero reply on success.
func (c *call) bind(parameter, value string) reply {
	switch parameter {
	case "repo":
		if c.repo = c.s.repoNamed(value); c.repo == nil || (c.signer == nil && !c.may(Read)) {
			return notFound()
		}
	case "issue", "pull":
		number, _ := strconv.Atoi(value) // an overlong number names nothing
		if c.issue = c.repo.issue(number); c.issue == nil || (parameter == "pull" && c.issue.pull == nil) {
			return notFound()
		}
		if c.issue.deleted && parameter == "issue" && c.repo.access[c.user] > None {
			return failure(http.StatusGone, "This issue was deleted")
		}
		if c.issue.deleted {
			return notFound()
		}
		c.pull = c.issue.pull
	case "id":
		c.id, _ = strconv.ParseInt(value, 10, 64) // likewise
	case "name":
		c.name = value
	}
	return reply{}
}

func (c *call) may(p Permission) bool { return c.repo.permission(c.credential) >= p }

// mayChange reports whether the caller wrote the post or has write access.
func (c *call) mayChange(p *Post) bool {
	return p.author == c.user || p.repo.permission(c.credential) >= Write
}

// taking decodes the request's JSON for a handler.
func taking[T any](h func(*call, T) reply) handler {
	return func(c *call) reply {
		var in T
		if len(c.x.RequestBody) > 0 && json.Unmarshal(c.x.RequestBody, &in) != nil {
			return failure(http.StatusBadRequest, "Problems parsing JSON")
		}
		return h(c, in)
	}
}

func ok(body any) reply      { return reply{http.StatusOK, body} }
func created(body any) reply { return reply{http.StatusCreated, body} }
func notFound() reply        { return failure(http.StatusNotFound, "Not Found") }
func forbidden() reply       { return failure(http.StatusForbidden, notAccessible) }
func unauthenticated() reply { return failure(http.StatusUnauthorized, "Requires authentication") }

func failure(status int, message string) reply {
	return reply{status, errorJSON(status, message)}
}

func errorJSON(status int, message string) object {
	return object{"message": message, "documentation_url": docsURL, "status": strconv.Itoa(status)}
}

// refuse reports an invalid request as 422, and any other error as 500.
func refuse(err error) reply {
	e, isInvalid := errors.AsType[invalid](err)
	if !isInvalid {
		return failure(http.StatusInternalServerError, err.Error())
	}
	detail := object{"resource": e.resource, "field": e.field, "code": e.code, "message": e.message}
	maps.DeleteFunc(detail, func(_ string, v any) bool { return v == "" })
	const status = http.StatusUnprocessableEntity
	return reply{status, with(errorJSON(status, "Validation Failed"), object{"errors": []object{detail}})}
}

func checkLength(resource, body string) error {
	if utf8.RuneCountInString(body) > MaxBodyLength {
		return invalid{resource, "body", "custom", fmt.Sprintf("body is too long (maximum is %d characters)", MaxBodyLength)}
	}
	return nil
}

func checkComment(resource, body string) error {
	if strings.TrimSpace(body) == "" {
		return invalid{resource, "body", "custom", "body cannot be blank"}
	}
	return checkLength(resource, body)
}

func (c *call) number(name string, fallback int) int {
	if n, err := strconv.ParseInt(c.query.Get(name), 10, 32); err == nil && n > 0 {
		return int(n)
	}
	return fallback
}

// matches reports whether a query parameter is absent or one of the values.
func (c *call) matches(name string, values ...string) bool {
	return c.query.Get(name) == "" || slices.Contains(values, c.query.Get(name))
}

// page renders the requested page of items and sets the Link header.
func page[T any](c *call, items []T, render func(T) object) []object {
	size, at := min(c.number("per_page", 30), 100), c.number("page", 1)
	last := max(1, (len(items)+size-1)/size)
	var links []string
	link := func(rel string, n int) {
		query := maps.Clone(c.query)
		query.Set("page", strconv.Itoa(n))
		links = append(links, fmt.Sprintf(`<%s%s?%s>; rel="%s"`, c.s.url, c.x.URL.EscapedPath(), query.Encode(), rel))
	}
	if at < last {
		link("next", at+1)
		link("last", last)
	}
	if at > 1 {
		link("prev", at-1)
		link("first", 1)
	}
	if links != nil {
		c.x.ResponseHeader.Set("Link", strings.Join(links, ", "))
	}
	return each(items[min((at-1)*size, len(items)):min(at*size, len(items))], render)
}

// sorted orders posts by the query's sort. Ties go by id.
func sorted[T node](c *call, items []T, descending bool) []T {
	key := func(p *Post) time.Time { return p.created }
	if c.query.Get("sort") == "updated" {
		key = func(p *Post) time.Time { return p.updated }
	}
	slices.SortFunc(items, func(a, b T) int {
		return cmp.Or(key(a.post()).Compare(key(b.post())), cmp.Compare(a.post().id, b.post().id))
	})
	if descending {
		slices.Reverse(items)
	}
	return items
}

// feed serves visible posts with since, which is inclusive, and the limit on deep pages.
func feed[T node](c *call, items []T, descending bool, render func(T) object) reply {
	since, err := time.Parse(time.RFC3339, cmp.Or(c.query.Get("since"), "0001-01-01T00:00:00Z"))
	if err != nil {
		return failure(http.StatusUnprocessableEntity, "The since parameter needs to be in ISO 8601 format: YYYY-MM-DDTHH:MM:SSZ")
	}
	if c.number("page", 1) > c.s.cfg.MaxPage {
		return failure(http.StatusUnprocessableEntity, "Pagination with the page parameter is not supported for large datasets, please use cursor based pagination (after/before)")
	}
	since = since.Truncate(time.Second)
	items = filter(items, func(item T) bool { return item.visible() && !item.post().updated.Before(since) })
	return ok(page(c, sorted(c, items, descending), render))
}

// commentsDescend reports the order of a comment feed, which ignores direction without sort.
func (c *call) commentsDescend() bool {
	return c.query.Get("sort") != "" && c.query.Get("direction") != "asc"
}

// withID returns the visible post that the path's {id} names, or nil.
func withID[T node](c *call, items []T) T {
	return find(items, func(item T) bool { return item.post().id == c.id && item.visible() })
}
