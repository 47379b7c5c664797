package panel

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/store"
)

type decisionsPage struct {
	List[store.Decision]
	// Rules is set on the observe log and the list of marks.
	Rules []ruleRecord
	// Marked is set with Rules if some Decision has a mark.
	Marked bool
}

// ruleRecord counts the marks on the Decisions that a rule matched.
type ruleRecord struct {
	policy.Rule
	Right, Wrong int
}

func (p *Panel) decisions(r *http.Request, _ view, c Cursor) (d decisionsPage, err error) {
	f := decisionFilter(r, c)
	if d.List, err = p.read.Decisions(r.Context(), f); err != nil || !f.WouldAccept && !f.Marked {
		return d, err
	}
	counts, err := p.read.store.Marks(r.Context())
	if err != nil {
		return d, err
	}
	for _, rule := range p.engine.Policy().Rules {
		record := ruleRecord{Rule: rule}
		if i := slices.IndexFunc(counts, func(m store.MarkCount) bool { return m.Rule == rule.Name }); i >= 0 {
			record.Right, record.Wrong = counts[i].Right, counts[i].Wrong
		}
		d.Rules = append(d.Rules, record)
	}
	marked, err := p.read.store.Decisions(r.Context(), store.DecisionQuery{Marked: true, Page: store.Page{Limit: 1}})
	d.Marked = len(marked) > 0
	return d, err
}

// isCase reports whether a model judged the Decision, so that it can be right or wrong.
func isCase(d store.Decision) bool {
	return d.Outcome != eval.Unavailable && !d.Gated && len(d.Candidate.Triggers) > 0
}

// export writes one Decision, or every marked one, as eval cases.
func (p *Panel) export(w http.ResponseWriter, r *http.Request) {
	cases, err := p.read.cases(r.Context(), r.FormValue("decision"))
	var text []byte
	if err == nil {
		text, err = evaltest.Marshal(cases)
	}
	if err != nil {
		p.fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/yaml; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="cases.yaml"`)
	_, _ = w.Write(text) //nolint:gosec // a download, never a page
}

func (r *Reader) cases(ctx context.Context, id string) (cases []evaltest.Case, _ error) {
	q := store.DecisionQuery{ID: id, Marked: id == "", Page: store.Page{Oldest: true, Limit: MaxLimit}}
	for {
		batch, err := r.store.Decisions(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, d := range batch {
			if q.After = d.Seq; isCase(d) {
				cases = append(cases, evaltest.CaseOf("decision-"+d.ID, d.Candidate, d.Decision, d.Mark == store.Wrong))
			}
		}
		if len(batch) < q.Limit {
			break
		}
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("%w: there is no assessed decision to export; mark one first", ErrInvalid)
	}
	return cases, nil
}
