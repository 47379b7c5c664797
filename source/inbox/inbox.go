// Package inbox reads requests from a folder. Each file is a Thread, its owner
// is the Actor, and each later change to its text is a follow-up. Package
// deliver/inbox writes the answers beside them.
package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"strconv"
	"time"

	"github.com/superagent/superagent/source"
)

// Defaults of a [Config].
const (
	DefaultPollInterval = 500 * time.Millisecond
	DefaultSettle       = time.Second
)

// MaxFiles is the most requests that the folder may hold. Further ones wait
// until some are moved away.
const MaxFiles = 10_000

// Config configures a [Source]. Only Dir is required.
type Config struct {
	// Dir is the folder. If it is missing, Run creates it for its owner alone.
	Dir string
	// Repository is where the requests' work goes.
	Repository string
	// PollInterval defaults to [DefaultPollInterval].
	PollInterval time.Duration
	// Settle is how long a file must stay the same before it is read, or stay
	// away before it is forgotten. The default is [DefaultSettle].
	Settle time.Duration
	// Admits reports whether the policy lets a request in. One that it doesn't
	// is handed over all the same, for the record, and gets a Notice. Nil
	// admits all.
	Admits func(source.Trigger) bool
	// Notify tells a file's owner why it was not taken up: pass the Notify of
	// deliver/inbox's Channel. With nil, that is only logged.
	Notify func(context.Context, Notice) error
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// Notice says why a file was not taken up.
type Notice struct {
	// Key is the same if the Notice is given again after a restart.
	Key    string
	Thread source.Thread
	Text   string
}

// Source watches one folder. Unlike other Sources, its first start takes up
// what is already there, except files that have an answer.
type Source struct{ cfg Config }

var (
	_ source.Source    = (*Source)(nil)
	_ source.Directory = (*Source)(nil)
)

// New checks cfg and returns a Source. It touches no file.
func New(cfg Config) (*Source, error) {
	switch {
	case cfg.Dir == "":
		return nil, errors.New("inbox: Config.Dir is required")
	case cfg.PollInterval < 0, cfg.Settle < 0:
		return nil, errors.New("inbox: Config.PollInterval and Config.Settle can't be negative")
	}
	cfg.PollInterval, cfg.Settle = cmp.Or(cfg.PollInterval, DefaultPollInterval), cmp.Or(cfg.Settle, DefaultSettle)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	return &Source{cfg}, nil
}

// Name returns [Name].
func (s *Source) Name() string { return Name }

// Run watches the folder until ctx ends, and then returns nil. Trouble with the
// folder or the store goes to the sink's Health, and is retried.
func (s *Source) Run(ctx context.Context, position string, sink source.Sink) error {
	w := &watcher{Config: s.cfg, sink: sink, first: position == "", known: map[string]entry{}, since: map[string]sighting{}}
	if err := json.Unmarshal([]byte(cmp.Or(position, "{}")), &w.known); err != nil || w.known == nil {
		return source.Permanent(errors.New("the inbox's stored position can't be read"), "Restore the state from a backup.")
	}
	if err := os.MkdirAll(s.cfg.Dir, 0o700); err != nil {
		return source.Permanent(fmt.Errorf("create the inbox: %w", err), fixFolder)
	}
	tick := time.NewTicker(s.cfg.PollInterval)
	defer tick.Stop()
	for last := ""; ; {
		err := w.scan(ctx)
		if state := fmt.Sprint(err); state != last && ctx.Err() == nil {
			last = state
			sink.Health("folder", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
	}
}

// Resolve returns the numeric id of the account with that name or number.
func (s *Source) Resolve(_ context.Context, login string) (string, error) {
	if _, err := strconv.ParseUint(login, 10, 32); err == nil {
		return login, nil
	}
	account, err := user.Lookup(login)
	if err != nil {
		return "", source.Permanent(fmt.Errorf("look up the account %q: %w", login, err), `Name accounts of this machine, as "id -un" prints them.`)
	}
	return account.Uid, nil
}

// actor describes a file's owner. An account without a name goes by its number.
func actor(uid uint32) source.Actor {
	id := fmt.Sprint(uid)
	a := source.Actor{ID: id, Kind: source.Person, Login: id}
	if account, err := user.LookupId(id); err == nil {
		a.Login = account.Username
	}
	return a
}
