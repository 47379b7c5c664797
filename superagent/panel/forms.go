package panel

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

// form returns a handler that acts on a form, and then shows the page that act
// names or else the one that the form was on.
func (p *Panel) form(act func(http.ResponseWriter, *http.Request) (next string, _ error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			p.fail(w, r, fmt.Errorf("%w: read the form: %w", ErrInvalid, err))
			return
		}
		next, err := act(w, r)
		if err != nil {
			p.fail(w, r, err)
			return
		}
		if from, err := url.Parse(r.Referer()); next == "" && err == nil {
			next = strings.TrimPrefix(from.RequestURI(), p.sessions.home)
		}
		p.redirect(w, r, next)
	}
}

// typed returns a form's text with the line ends that its writer saw.
func typed(r *http.Request) string { return strings.ReplaceAll(r.PostForm.Get("text"), "\r\n", "\n") }

func (p *Panel) submit(_ http.ResponseWriter, r *http.Request) (string, error) {
	f := r.PostForm
	return "", p.perform(r.Context(), r.PathValue("name"), command{ID: f.Get("id"), Source: f.Get("source"), Text: typed(r), Mark: store.Mark(f.Get("mark"))})
}

// preferencePrefix starts the names of the cookies for language and theme.
const preferencePrefix = "superagent_"

func (p *Panel) prefer(w http.ResponseWriter, r *http.Request) (string, error) {
	for name, choices := range map[string][]string{"lang": {"en", "zh"}, "theme": {"auto", "light", "dark"}} {
		if value := r.PostForm.Get(name); slices.Contains(choices, value) {
			http.SetCookie(w, new(cookie(p.cfg, preferencePrefix+name, value)))
		}
	}
	return "", nil
}

// post is the demo's comment box.
func (p *Panel) post(_ http.ResponseWriter, r *http.Request) (string, error) {
	demo, person, text := p.cfg.Demo, r.PostForm.Get("person"), strings.TrimSpace(typed(r))
	if person != demo.Listed && person != demo.Stranger || text == "" || len(text) > source.MaxText {
		return "", fmt.Errorf("%w: write between 1 and %d bytes, as %s or %s", ErrInvalid, source.MaxText, demo.Listed, demo.Stranger)
	}
	address, err := demo.Post(r.Context(), person, r.PostForm.Get("thread"), text)
	return "/explain?posted=true&url=" + url.QueryEscape(address), err
}
