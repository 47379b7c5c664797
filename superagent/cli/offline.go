package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
	"github.com/superagent/superagent/superagent/internal/folder"
	"github.com/superagent/superagent/ticket"
)

// offline takes the database's lock, and gives an order to an Engine that is
// never run. What the order causes is stored, and happens at the next start.
func (a *App) offline(ctx context.Context, file *config.File, o order) (done string, err error) {
	// A configured agent may be paused before its first start. Anything else
	// would only leave a new database in the wrong folder.
	if _, err := os.Stat(file.Database()); errors.Is(err, fs.ErrNotExist) && (file.Path() == "" || o.id != "") {
		_, err := openRecords(ctx, file) // which says whether there has been one
		return "", err
	}
	db, err := sqlite.Open(ctx, file.Database())
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := folder.Ignore(file.StateDir); err != nil {
		return "", err
	}
	cfg := superagent.Config{Store: db, Evaluator: absent(""), Executor: absentExecutor{}, Channels: map[string]deliver.Channel{}, Language: file.Language, Secrets: &policy.Secrets{}}
	for _, v := range doctor.Variables(file) {
		cfg.Secrets.Add(a.Getenv(v.Name))
	}
	if cfg.Policy, err = policyFor(ctx, db, file, o.id); err != nil {
		return "", err
	}
	for name := range cfg.Policy.Sources {
		cfg.Sources, cfg.Channels[name] = append(cfg.Sources, absent(name)), absent(name)
	}
	engine, err := superagent.New(cfg)
	if err != nil {
		return "", err
	}
	return o.give(ctx, engine)
}

// lastPolicy returns the policy that was last in force. One that was stored in
// database format 1 has its lists in lower case. It has no Source if no daemon has run.
func lastPolicy(ctx context.Context, records store.Reader) (p policy.Policy, _ error) {
	versions, err := records.Versions(ctx, store.Page{Limit: 1})
	if err != nil || len(versions) == 0 {
		return p, err
	}
	if err := json.Unmarshal([]byte(versions[0].Text), &p); err != nil {
		return p, fmt.Errorf("read the last policy: %w", err)
	}
	return p, nil
}

// policyFor returns the policy by which to judge a ticket. The file may be missing
// or may have been overridden by flags, and a failed revalidation is for good. So
// where the file would fail it, the policy that was last in force decides.
func policyFor(ctx context.Context, records store.Reader, file *config.File, id string) (policy.Policy, error) {
	given := file.EffectivePolicy()
	if id == "" {
		return given, nil
	}
	tickets, err := records.Tickets(ctx, store.TicketQuery{ID: id, Page: store.Page{Limit: 1}})
	if err != nil || len(tickets) == 0 {
		return given, err
	}
	state, err := records.State(ctx)
	if err != nil || state.Resolve(given).Revalidate(tickets[0].Mandate) == nil {
		return given, err
	}
	unread, err := records.Inputs(ctx, store.InputQuery{Ticket: id, Unread: true})
	if err != nil {
		return given, err
	}
	last, err := lastPolicy(ctx, records)
	people := []source.Actor{tickets[0].Mandate.Sender}
	for _, in := range unread {
		people = append(people, in.Actor)
	}
	for _, access := range last.Sources {
		for _, who := range people { // an id, unlike a login, is matched in its own case
			for _, list := range [][]string{access.Allow, access.Bots} {
				if i := slices.Index(list, strings.ToLower(who.ID)); i >= 0 {
					list[i] = who.ID
				}
			}
		}
	}
	return last, err
}

// absent stands in for a Source, its Channel and the Evaluator in an Engine that
// is never run, and so never calls them.
type absent string

var errAbsent = errors.New("the daemon is not running")

func (a absent) Name() string                                 { return string(a) }
func (absent) Run(context.Context, string, source.Sink) error { return errAbsent }

func (absent) Send(context.Context, deliver.Message) (deliver.Receipt, error) {
	return deliver.Receipt{}, errAbsent
}

// Find has a Message that may have arrived looked for, when it is resent.
func (absent) Find(context.Context, deliver.Message) (deliver.Receipt, bool, error) {
	return deliver.Receipt{}, false, errAbsent
}

func (absent) Assess(context.Context, eval.Candidate) (eval.Assessment, error) {
	return eval.Assessment{}, errAbsent
}

type absentExecutor struct{}

func (absentExecutor) Run(context.Context, ticket.Assignment, ticket.Host) error { return errAbsent }
