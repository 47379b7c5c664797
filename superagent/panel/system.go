package panel

import (
	"net/http"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
)

type systemPage struct {
	Sources []sourceStatus
	Rules   []policy.Rule
}

type sourceStatus struct {
	Name     string
	Access   policy.Access
	Problems []superagent.Problem
	// Last is when its newest Trigger was received.
	Last time.Time
}

func (p *Panel) system(r *http.Request, v view, _ Cursor) (systemPage, error) {
	inForce := p.engine.Policy()
	s := systemPage{Rules: inForce.Rules}
	for _, name := range v.Status.Sources {
		status := sourceStatus{Name: name, Access: inForce.Sources[name]}
		for _, problem := range v.Status.Problems {
			if strings.HasPrefix(problem.Subject+" ", name+" ") {
				status.Problems = append(status.Problems, problem)
			}
		}
		last, err := p.read.store.Triggers(r.Context(), store.TriggerQuery{Source: name, Page: store.Page{Limit: 1}})
		if err != nil {
			return s, err
		}
		if len(last) > 0 {
			status.Last = last[0].Received
		}
		s.Sources = append(s.Sources, status)
	}
	return s, nil
}

// version is a store.Version with its unified diffs from the one before.
type version struct {
	store.Version
	First                              bool
	PolicyDiff, RouterDiff, WorkerDiff string
}

func (p *Panel) versions(r *http.Request, _ view, c Cursor) (List[version], error) {
	c.Limit = min(max(c.Limit, preview), DefaultLimit)
	return paged(c, func(v version) int64 { return v.Seq }, func(page store.Page) (list []version, _ error) {
		stored, err := p.read.store.Versions(r.Context(), page)
		for i, now := range stored { // the one past the page's end is only there to be compared with
			v := version{Version: now, First: i == len(stored)-1}
			if !v.First {
				old := stored[i+1]
				v.PolicyDiff = udiff.Unified("", "", old.Text+"\n", now.Text+"\n")
				v.RouterDiff = udiff.Unified("", "", old.Prompts.RouterPrompt()+"\n", now.Prompts.RouterPrompt()+"\n")
				v.WorkerDiff = udiff.Unified("", "", old.Prompts.WorkerPrompt()+"\n", now.Prompts.WorkerPrompt()+"\n")
			}
			list = append(list, v)
		}
		return list, err
	})
}

func (p *Panel) prompts(*http.Request, view, Cursor) (prompts.Set, error) {
	return p.engine.Prompts(), nil
}
