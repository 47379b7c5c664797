package doctor

import (
	"context"

	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/integration"
)

func (x *exam) integrations(ctx context.Context) []Result {
	var checks []check
	for _, s := range x.file.Integrations() {
		checks = append(checks, func(ctx context.Context) []Result { return x.service(ctx, s) })
		checks = append(checks, func(ctx context.Context) []Result { return x.rules(ctx, s) })
	}
	return x.all(ctx, append(checks, x.signingKey)...)
}

func (x *exam) service(ctx context.Context, s *config.Configured) []Result {
	if unset := s.Unset(x.getenv); unset != "" {
		return []Result{skipped(s.Name, unset)}
	}
	env := x.file.Env(s, x.options())
	if examiner, ok := s.Section.(integration.Examiner); ok {
		return x.results(ctx, examiner.Examine(ctx, env))
	}
	_, err := s.Section.Build(env)
	return []Result{outcome(s.Name, err, "its section is complete; the service was not tried")}
}

// results words an Integration's findings, and makes the checks that follow them.
func (x *exam) results(ctx context.Context, findings []integration.Finding) (results []Result) {
	for _, f := range findings {
		switch {
		case f.Needs != "":
			results = append(results, skipped(f.Check, f.Needs))
		case f.Err == nil:
			results = append(results, Result{f.Check, OK, f.Detail, ""})
		case f.Warning:
			r := failure(f.Check, f.Err)
			results = append(results, Result{f.Check, Warning, r.Detail, r.Fix})
		default:
			results = append(results, Failures(f.Check, f.Err)...)
		}
		var checks []check
		for _, next := range f.Then {
			checks = append(checks, func(ctx context.Context) []Result { return x.results(ctx, next(ctx)) })
		}
		results = append(results, x.all(ctx, checks...)...)
	}
	return results
}
