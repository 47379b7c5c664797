package panel

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/internal/usd"
	"github.com/superagent/superagent/ticket"
)

//go:embed web
var web embed.FS

// view is what each template gets.
type view struct {
	// Page names the template, and Data is that page's own.
	Page   string
	Data   any
	Lang   superagent.Language
	Theme  string
	Status superagent.Status
	Demo   *Demo
	url    *url.URL
}

// Query returns a parameter of the page's address.
func (v view) Query(name string) string { return v.url.Query().Get(name) }

// From returns the page's address at another cursor. Zero is the first page.
func (v view) From(before int64) string {
	query := v.url.Query()
	if query.Del("before"); before > 0 {
		query.Set("before", strconv.FormatInt(before, 10))
	}
	return v.url.EscapedPath() + "?" + query.Encode()
}

// Count is how many live tickets are at a stage, or in a group of stages.
func (v view) Count(group ticket.Stage) (n int) {
	for stage, count := range v.Status.Stages {
		if within(group, stage) {
			n += count
		}
	}
	return n
}

// Attention is how many things need a person.
func (v view) Attention() int { return v.Count(NeedsPerson) + v.Status.Stuck }

// page returns a handler that shows what load returns with the named template.
func page[T any](p *Panel, name string, load func(*http.Request, view, Cursor) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := p.view(r, name)
		var c Cursor
		if err == nil {
			c, err = cursorOf(r.URL.Query())
		}
		if err == nil {
			v.Data, err = load(r, v, c)
		}
		if err != nil {
			p.fail(w, r, err)
			return
		}
		p.render(w, r, http.StatusOK, v)
	}
}

func (p *Panel) view(r *http.Request, name string) (v view, err error) {
	v = view{Page: name, Lang: superagent.English, Demo: p.cfg.Demo, url: r.URL}
	lang := r.Header.Get("Accept-Language")
	if c, err := r.Cookie(preferencePrefix + "lang"); err == nil {
		lang = c.Value
	}
	if strings.HasPrefix(strings.ToLower(lang), "zh") {
		v.Lang = superagent.Chinese
	}
	if c, err := r.Cookie(preferencePrefix + "theme"); err == nil {
		v.Theme = c.Value
	}
	v.Status, err = p.engine.Status(r.Context())
	return v, err
}

// fail shows an error, and gives back what was typed.
func (p *Panel) fail(w http.ResponseWriter, r *http.Request, err error) {
	v, _ := p.view(r, "error") // without a Status, the error is still worth showing
	v.Data = struct{ Error, Typed string }{err.Error(), r.PostForm.Get("text")}
	p.render(w, r, p.statusOf(r, err), v)
}

func (p *Panel) render(w http.ResponseWriter, r *http.Request, status int, v view) {
	var out bytes.Buffer
	templates, err := p.templates[v.Lang]()
	if err == nil {
		err = templates.ExecuteTemplate(&out, v.Page+".html", v)
	}
	if err != nil {
		http.Error(w, err.Error(), p.statusOf(r, err))
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w)
}

// phrases translates the templates' English. What it lacks stays as it is.
type phrases map[string]string

func loadPhrases(lang superagent.Language) (words phrases, _ error) {
	if lang == superagent.English {
		return nil, nil
	}
	text, err := web.ReadFile("web/" + string(lang) + ".json")
	if err != nil {
		return nil, err
	}
	return words, json.Unmarshal(text, &words)
}

func (ph phrases) say(english string, values ...any) string {
	if translated, ok := ph[english]; ok {
		english = translated
	}
	if len(values) == 0 {
		return english
	}
	return fmt.Sprintf(english, values...)
}

func (ph phrases) ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return ph.say("just now")
	case d < time.Hour:
		return ph.say("%d min ago", d/time.Minute)
	case d < 48*time.Hour:
		return ph.say("%d h ago", d/time.Hour)
	}
	return t.Local().Format(time.DateOnly)
}

// pair carries two values to a template.
type pair struct{ A, B any }

func (p *Panel) parse(lang superagent.Language) (*template.Template, error) {
	words, err := loadPhrases(lang)
	if err != nil {
		return nil, fmt.Errorf("read the %s phrases: %w", lang, err)
	}
	return template.New("").Funcs(template.FuncMap{
		"t":     words.say,
		"word":  func(value any) string { return words.say(fmt.Sprint(value)) },
		"ago":   words.ago,
		"at":    func(path string) string { return p.sessions.home + path },
		"pair":  func(a, b any) pair { return pair{a, b} },
		"isWeb": isWeb, "spans": spans, "unfold": unfold, "revealed": revealed, "visible": source.Visible, "diffLines": diffLines,
		"number": number, "clip": source.Clip, "trimPrefix": strings.TrimPrefix, "canRetry": canRetry, "isCase": isCase,
		"dollars": usd.Format, "amount": amount, "stages": ticket.Stages, "outcomes": outcomes, "states": messageStates,
	}).ParseFS(web, "web/templates/*.html")
}
