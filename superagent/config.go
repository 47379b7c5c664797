package superagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/superagent/schedule"
	"github.com/superagent/superagent/ticket"
)

// Defaults for the zero values of [Config].
const (
	DefaultSlots            = 16
	DefaultAssessments      = 32
	DefaultAssessTimeout    = 2 * time.Minute
	DefaultJobTime          = 30 * time.Minute
	DefaultRetryDelay       = time.Second
	DefaultPullPoll         = 2 * time.Second
	DefaultTicketUSD        = 10
	DefaultDailyUSD         = 50
	DefaultTicketTokens     = 20_000_000
	DefaultDailyTokens      = 200_000_000
	DefaultTurnSteps        = 200
	DefaultProactiveTickets = 10
	DefaultProactivePulls   = 5
	DefaultRetention        = 30 * 24 * time.Hour
)

// Unlimited switches off a field of [Budgets] or [Retention].
const Unlimited = -1

// Config is everything that an [Engine] is made of. Store, Evaluator and
// Executor are required. The engine closes none of them.
type Config struct {
	Store     store.Store
	Evaluator eval.Evaluator
	Executor  ticket.Executor
	Sources   []source.Source
	// Channels holds, by Source name, how to write to that Source's Threads.
	// What is meant for a Source without one is recorded, and not sent.
	Channels map[string]deliver.Channel

	// Repositories are those that tickets may work in. They need a Mirror.
	Repositories []Repository
	Mirror       ticket.Mirror
	// Forge hosts the Repositories that have no URL of their own.
	Forge deliver.Forge
	// IgnoreChecks names the checks that neither hold an announcement nor go to
	// the worker. "*" stands for any text.
	IgnoreChecks []string
	// BranchPrefix starts the name of the agent's branches. The default is "superagent/".
	BranchPrefix string

	// Schedules are the requests that recur.
	Schedules []schedule.Schedule

	// Policy and Prompts are those in force at start; see [Engine.Apply]. A
	// Source with no entry in Policy.Sources is recorded, and admits nobody.
	Policy  policy.Policy
	Prompts prompts.Set
	// Secrets are kept out of all that is stored, logged, sent or shown to a
	// model. The engine adds each Remote's token; share it with the Mirror.
	Secrets *policy.Secrets

	// Slots is how many workers run at once, beside one more that only a
	// person's follow-up may take.
	Slots int
	// Assessments is how many Threads are evaluated at once.
	Assessments int
	// Acknowledge is how a request is confirmed. The default is a Reaction.
	Acknowledge Acknowledge
	// Language is that of the host's own sentences. The default is English.
	Language  Language
	Budgets   Budgets
	Retention Retention
	Timing    Timing

	// Services run beside the engine, such as a panel or a file watcher.
	Services []Service
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// Repository is one that tickets may work in.
type Repository struct {
	// Name is how Threads name it, such as "acme/kiln". "acme/*" stands for all of
	// that owner's on the Forge that have no entry of their own.
	Name string
	// URL is set for a plain git repository, where the result of a ticket is a
	// pushed branch. Without it, the Forge is asked.
	URL string
	// Forge hosts this repository. The default is Config.Forge.
	Forge deliver.Forge
	// Base is the branch that work starts from and merges into, unless a worker
	// reports another. The default is the repository's default branch.
	Base string
	// Prompts, if set, returns the repository's own sections, which replace the
	// team's for its Threads and tickets. It must not block.
	Prompts func() prompts.Set
	// Private declares that only the team can read URL. Otherwise any but a path
	// counts as public. A Forge says this itself.
	Private bool
	// Read names other repositories whose files and issues this one's tickets may
	// read. Each is configured, or is on this one's Forge. Work on a fork's pull
	// request gets only the public ones.
	Read []string
}

// Language is a language of the host's own sentences.
type Language string

// The languages.
const (
	English Language = "en"
	Chinese Language = "zh"
)

var sentences = map[Language]*life.Sentences{English: &life.English, Chinese: &life.Chinese}

// Acknowledge is a way to confirm a request.
type Acknowledge string

// The ways to confirm.
const (
	Reaction Acknowledge = "reaction" // notifies nobody
	Sentence Acknowledge = "message"  // one sentence that names the work
)

// Budgets bound what the agent spends. Reaching one holds the work, loses none
// of it, and shows a person. Zero is the default, and [Unlimited] is none. A
// day is the last 24 hours, counted by the hour.
type Budgets struct {
	// TicketUSD and DailyUSD are in dollars, and count eval.Usage.USD. The day's
	// budgets include the router's calls.
	TicketUSD    float64
	DailyUSD     float64
	TicketTokens int64
	DailyTokens  int64
	// TurnSteps is how many model calls one turn may make.
	TurnSteps int
	// ProactiveTickets is how many tickets that nobody asked for start in a day.
	ProactiveTickets int
	// ProactivePulls is how many of their pull requests may be open at once.
	ProactivePulls int
}

// Retention is how long bulky records are kept, where the Store is a
// store.Pruner and the Executor a ticket.Cleaner. Zero is [DefaultRetention],
// and [Unlimited] is for ever.
type Retention struct {
	// Triggers is how long an event's text is kept.
	Triggers time.Duration
	// Tickets is how long an ended ticket keeps its transcript and directory.
	Tickets time.Duration
}

// Timing holds the engine's waits. The defaults suit real services.
type Timing struct {
	// AssessTimeout bounds one assessment.
	AssessTimeout time.Duration
	// RetryDelay is the first pause after a failure. Later ones double.
	RetryDelay time.Duration
	// ChecksAppear is how long CI gets to show up: deliver.ChecksAppear.
	ChecksAppear time.Duration
	// PullPoll is the shortest pause between two looks at a pull request. It
	// grows while nothing changes.
	PullPoll time.Duration
	// JobTime is how long background jobs may outlive their turn.
	JobTime time.Duration
}

// Service is something that runs for as long as the engine does.
type Service struct {
	// Name is shown with the Service's errors.
	Name string
	// Run returns when ctx ends. If it returns early, its error is shown and
	// it is started again after a pause.
	Run func(ctx context.Context, e *Engine) error
}

func (c Config) withDefaults() Config {
	c.Slots = cmp.Or(c.Slots, DefaultSlots)
	c.Assessments = cmp.Or(c.Assessments, DefaultAssessments)
	c.Acknowledge = cmp.Or(c.Acknowledge, Reaction)
	c.Language = cmp.Or(c.Language, English)
	c.BranchPrefix = cmp.Or(c.BranchPrefix, life.DefaultBranchPrefix)
	c.Secrets = cmp.Or(c.Secrets, &policy.Secrets{})
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	b, t := c.Budgets, c.Timing
	c.Budgets = Budgets{
		TicketUSD: cmp.Or(b.TicketUSD, DefaultTicketUSD), DailyUSD: cmp.Or(b.DailyUSD, DefaultDailyUSD),
		TicketTokens: cmp.Or(b.TicketTokens, DefaultTicketTokens), DailyTokens: cmp.Or(b.DailyTokens, DefaultDailyTokens),
		TurnSteps:        cmp.Or(b.TurnSteps, DefaultTurnSteps),
		ProactiveTickets: cmp.Or(b.ProactiveTickets, DefaultProactiveTickets), ProactivePulls: cmp.Or(b.ProactivePulls, DefaultProactivePulls),
	}
	c.Retention = Retention{Triggers: cmp.Or(c.Retention.Triggers, DefaultRetention), Tickets: cmp.Or(c.Retention.Tickets, DefaultRetention)}
	c.Timing = Timing{
		AssessTimeout: cmp.Or(t.AssessTimeout, DefaultAssessTimeout), RetryDelay: cmp.Or(t.RetryDelay, DefaultRetryDelay),
		ChecksAppear: cmp.Or(t.ChecksAppear, deliver.ChecksAppear), PullPoll: cmp.Or(t.PullPoll, DefaultPullPoll),
		JobTime: cmp.Or(t.JobTime, DefaultJobTime),
	}
	return c
}

func (c Config) validate() error {
	errs := []error{c.Policy.Validate()}
	need := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	need(c.Store != nil, "Config.Store is nil; open one with sqlite.Open")
	need(c.Evaluator != nil, "Config.Evaluator is nil")
	need(c.Executor != nil, "Config.Executor is nil")
	need(c.Slots > 0 && c.Assessments > 0, "Config.Slots and Config.Assessments can't be negative")
	need(c.Acknowledge == Reaction || c.Acknowledge == Sentence, "Config.Acknowledge is %q; use %q or %q", c.Acknowledge, Reaction, Sentence)
	need(c.Language == English || c.Language == Chinese, "Config.Language is %q; use %q or %q", c.Language, English, Chinese)
	need(min(c.Timing.AssessTimeout, c.Timing.RetryDelay, c.Timing.ChecksAppear, c.Timing.PullPoll, c.Timing.JobTime) > 0, "Config.Timing can't be negative")
	need(!math.IsNaN(c.Budgets.TicketUSD+c.Budgets.DailyUSD) && !math.IsInf(c.Budgets.TicketUSD+c.Budgets.DailyUSD, 0), "Config.Budgets must be finite; use Unlimited for none")
	need(len(c.Repositories) == 0 || c.Mirror != nil, "Config.Repositories need a Config.Mirror; make one with workspace.NewMirror")
	for _, r := range c.Repositories {
		need(r.Name != "", "a repository has no name")
		need(r.URL != "" || r.Forge != nil || c.Forge != nil, "repository %s needs a URL or a Forge", r.Name)
		for _, name := range r.Read {
			configured := slices.ContainsFunc(c.Repositories, func(other Repository) bool { return other.Name == name })
			need(configured || r.URL == "", "repository %s reads %q, which is not in Config.Repositories", r.Name, name)
		}
	}
	var names []string
	for _, s := range c.Sources {
		if s == nil {
			return errors.New("Config.Sources holds a nil Source")
		}
		name := s.Name()
		need(name != "" && !strings.Contains(name, ":"), "source name %q is empty or holds a colon", name)
		need(!slices.Contains(names, name), "two sources are named %q", name)
		names = append(names, name)
	}
	for name := range c.Policy.Sources {
		need(slices.Contains(names, name), "Config.Policy.Sources has the key %q, but the sources are named %q", name, names)
	}
	for name, ch := range c.Channels {
		need(ch != nil && slices.Contains(names, name), "channel %q is nil, or no source has that name", name)
	}
	return errors.Join(append(errs, c.validateSchedules())...)
}
