// Package doctor says whether a configuration can work, and what to do where it
// can't. [Gaps] finds what is missing without calling any service. [Run] tries
// each service and program as well.
//
// Both are safe beside a running daemon: nothing is posted or pushed, no chat
// connection is opened, and no record changes. Run makes two small model calls.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
)

// DefaultTimeout is the default of [Config.Timeout].
const DefaultTimeout = time.Minute

// Config configures the checks. The zero value is ready to use.
type Config struct {
	// Getenv finds the secrets that the file names. It defaults to os.Getenv.
	Getenv func(name string) string
	// HTTPClient and Logger are those of config.Options.
	HTTPClient *http.Client
	Logger     *slog.Logger
	// Timeout bounds each check.
	Timeout time.Duration
	// MoreSources reports that the program adds Sources of its own, so the file
	// needs none, and may hold their lists.
	MoreSources bool
	// Examine, if set, is the program's own check.
	Examine func(ctx context.Context, file *config.File, opts config.Options) []Result
}

func (c Config) getenv(name string) string {
	if c.Getenv == nil {
		c.Getenv = os.Getenv
	}
	return strings.TrimSpace(c.Getenv(name))
}

func (c Config) options() config.Options {
	return config.Options{Getenv: c.getenv, HTTPClient: c.HTTPClient, Logger: c.Logger}
}

// Verdict is how a check came out.
type Verdict string

// The verdicts. Only Failed keeps the daemon from doing its job.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
	// Skipped is for a check that has to wait until another passes.
	Skipped Verdict = "skipped"
)

// Result is one finding. Its text holds no secret, but may quote a service.
type Result struct {
	// Check is what was looked at, such as "git" or "repository acme/kiln".
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Fix says what to do. A failure has none if it points to an earlier one.
	Fix string `json:"fix,omitempty"`
}

// Passed reports whether none of the results is a failure.
func Passed(results []Result) bool {
	return !slices.ContainsFunc(results, func(r Result) bool { return r.Verdict == Failed })
}

// Failures describes an error, such as one from config.Load, with one Result for
// each mistake that it joins.
func Failures(check string, err error) (results []Result) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			results = append(results, Failures(check, err)...)
		}
		return results
	}
	return []Result{failure(check, err)}
}

const noAnswer = "no answer in time"

func failure(check string, err error) Result {
	if e, ok := errors.AsType[*config.Error](err); ok {
		return Result{check, Failed, strings.TrimSuffix(e.Error(), ". "+e.Fix), e.Fix}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Result{check, Failed, noAnswer, "Check the address, the network and any proxy, or allow more time."}
	}
	f, _ := source.FaultOf(err)
	return Result{check, Failed, err.Error(), cmp.Or(f.Fix, "Check the address and the network, then try again.")}
}

// outcome is a failure, or else a pass with this detail.
func outcome(check string, err error, format string, args ...any) Result {
	if err != nil {
		return failure(check, err)
	}
	return Result{check, OK, fmt.Sprintf(format, args...), ""}
}

func skipped(check, needs string) Result { return Result{check, Skipped, "needs " + needs, ""} }

// exam is one call of Run.
type exam struct {
	Config
	file *config.File
	// scratch stands in for the state directory.
	scratch string
	secrets policy.Secrets
}

// A check gives its findings. Its context has the Timeout.
type check func(context.Context) []Result

// Run makes every check, concurrently, and returns the results in a fixed order.
// One failure hides no other, and one cause is reported once.
func Run(ctx context.Context, file *config.File, cfg Config) []Result {
	cfg.Timeout = cmp.Or(cfg.Timeout, DefaultTimeout)
	x := &exam{Config: cfg, file: file}
	for _, v := range Variables(file) {
		x.secrets.Add(cfg.getenv(v.Name))
	}
	results := Gaps(file, cfg)
	if len(results) == 0 {
		results = []Result{outcome("configuration", nil, "%s, in %s mode", cmp.Or(file.Path(), "no file"), file.Policy.Mode)}
	}
	var err error
	if x.scratch, err = os.MkdirTemp("", "superagent-doctor-"); err != nil {
		return append(results, failure("temporary folder", source.Permanent(err, "Point TMPDIR at a folder that this user may write to.")))
	}
	defer os.RemoveAll(x.scratch)
	results = append(results, x.all(ctx, x.integrations, x.remotes, x.models, x.git, x.sandbox, x.agent, x.state, x.own)...)
	return x.tidy(results)
}

func (x *exam) own(ctx context.Context) []Result {
	if x.Examine == nil {
		return nil
	}
	return x.Examine(ctx, x.file, x.options())
}

// all runs checks concurrently. Each has the whole Timeout, also when the check
// that calls all has used up some of its own.
func (x *exam) all(ctx context.Context, checks ...check) []Result {
	if outer, ok := ctx.Value(untimed{}).(context.Context); ok {
		ctx = outer
	}
	found := make([][]Result, len(checks))
	var group sync.WaitGroup
	slots := make(chan struct{}, parallel)
	for i, c := range checks {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			timed, cancel := context.WithTimeout(context.WithValue(ctx, untimed{}, ctx), x.Timeout)
			defer cancel()
			found[i] = c(timed)
		})
	}
	group.Wait()
	return slices.Concat(found...)
}

// parallel is how many checks one call of all runs at once.
const parallel = 10

// untimed is the key of Run's own context.
type untimed struct{}

// tidy hides secrets, and has a repeated failure point to its first report.
func (x *exam) tidy(results []Result) []Result {
	first := map[string]string{}
	for i := range results {
		r := &results[i]
		r.Detail, r.Fix = x.secrets.Redact(r.Detail), x.secrets.Redact(r.Fix)
		if r.Verdict != Failed || r.Detail == noAnswer { // two silences may have two causes
			continue
		}
		if earlier, seen := first[r.Detail+r.Fix]; seen {
			r.Detail, r.Fix = "as for "+earlier, ""
		} else {
			first[r.Detail+r.Fix] = r.Check
		}
	}
	return results
}
