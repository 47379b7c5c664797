package githubtest

import (
	"net/http"
	"slices"
)

// UnservedRoutes lists the endpoints that answered none of the exchanges with success.
func UnservedRoutes(exchanges []Exchange) []string {
	unserved := filter(endpoints, func(e endpoint) bool {
		return !slices.ContainsFunc(exchanges, func(x Exchange) bool {
			return x.Status < http.StatusBadRequest && !x.Injected && e.matcher().MatchString(x.Method+" "+x.Path)
		})
	})
	return each(unserved, func(e endpoint) string { return e.pattern })
}
