package superagent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/run"
)

// Problem is something that is failing now.
type Problem struct {
	// Subject is what fails, such as "model" or "github acme/kiln".
	Subject string `json:"subject"`
	Error   string `json:"error,omitempty"`
	// Fix says what to do, where that is known.
	Fix string `json:"fix,omitempty"`
	// Permanent reports that it won't pass until a person acts.
	Permanent bool `json:"permanent,omitempty"`
	// Restart reports that restarting the engine may help.
	Restart bool      `json:"restart,omitempty"`
	Since   time.Time `json:"since"`
}

type problems struct {
	mu   sync.Mutex
	open map[string]Problem
}

// SetProblem shows the operator that subject is failing or, with a nil error,
// that it works again. A source.Fault's Fix is shown with it. A Problem is
// logged when it appears or changes its nature, not each time that it recurs.
func (e *Engine) SetProblem(subject string, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	now := time.Now()
	p := Problem{Subject: subject, Since: now}
	e.problems.mu.Lock()
	defer e.problems.mu.Unlock()
	old, had := e.problems.open[subject]
	if err == nil {
		if had {
			delete(e.problems.open, subject)
			e.cfg.Logger.Info("works again", "subject", subject)
			e.feed.publish(Event{Kind: ProblemEvent, Time: now, Problem: &p})
		}
		return
	}
	f, _ := source.FaultOf(err)
	p.Error = e.run.Describe(err)
	p.Fix = e.cfg.Secrets.Redact(f.Fix)
	p.Permanent = f.Permanent
	p.Restart = run.RestartHelps(err)
	if had {
		p.Since = old.Since
	}
	e.problems.open[subject] = p
	if !had || p.Fix != old.Fix || p.Permanent != old.Permanent || p.Permanent && p.Error != old.Error {
		e.cfg.Logger.Error(p.Error, "subject", subject, "fix", p.Fix)
		e.feed.publish(Event{Kind: ProblemEvent, Time: now, Problem: &p})
	}
}

func (p *problems) list() []Problem {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Values(p.open), func(a, b Problem) int { return strings.Compare(a.Subject, b.Subject) })
}
