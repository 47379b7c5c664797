package config

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/internal/folder"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// Options is what [File.Build] takes from its caller. The zero value is ready
// to use.
type Options struct {
	// Getenv finds the secrets that the file names. It defaults to os.Getenv.
	Getenv func(name string) string
	// HTTPClient is given to each adapter. Nil leaves each its own default.
	HTTPClient *http.Client
	// Logger defaults to one that discards.
	Logger *slog.Logger
	Panel  PanelOptions

	// Store, Evaluator and Executor, where set, are used instead of the file's,
	// which are then not built and need no key. [Parts.Close] leaves them open.
	Store     store.Store
	Evaluator eval.Evaluator
	Executor  ticket.Executor
}

// Parts is everything that a [File] describes, built and not yet running.
type Parts struct {
	// Config may be added to, or changed, until an engine is made of it. Its
	// Services include the one that reloads the policy and the prompts.
	Config superagent.Config
	// Runner is what the workers' commands run in. It is nil with
	// Options.Executor.
	Runner workspace.Runner

	file         *File
	builtPrompts prompts.Set
	ownPrompts   []*ownPrompts
	closers      []func() error
	// engine is set once one runs these Parts.
	engine atomic.Pointer[superagent.Engine]
}

// builder is Parts in the making, as each section sees them.
type builder struct {
	*Parts
	Options
	clients map[string]*llm.Client
	// signingKey is read only where pushes are made, so never on a fleet's node.
	signingKey []byte
	// manager keeps the directories of the Executor that was built.
	manager *workspace.Manager
}

// Build reads the secrets, creates the state directory for its owner alone,
// opens the database, and builds each adapter. It calls no outside service. It
// fails if another process has the database. The caller must close the Parts.
func (f *File) Build(ctx context.Context, opts Options) (*Parts, error) {
	b := f.newBuilder(opts)
	if err := f.makeStateDir(); err != nil {
		return nil, b.abandon(err)
	}
	if err := b.buildIntegrations(); err != nil {
		return nil, b.abandon(err)
	}
	for _, s := range f.sections() {
		if err := s.build(ctx, b); err != nil {
			return nil, b.abandon(err)
		}
	}
	if err := b.openStore(ctx); err != nil {
		return nil, b.abandon(err)
	}
	b.builtPrompts = b.Config.Prompts
	b.Config.Services = append(b.Config.Services, b.reloadService())
	return b.Parts, nil
}

// Adapters builds only the file's Integrations, for a program that asks the
// services something. It opens nothing, so it is safe beside a running daemon.
func (f *File) Adapters(opts Options) (superagent.Config, error) {
	b := f.newBuilder(opts)
	err := b.buildIntegrations()
	return b.Config, err
}

// Client returns a client for m, which is usually f.Eval.Model or
// f.Workers.Model. It reads that model's key, and touches nothing else.
func (f *File) Client(m Model, opts Options) (*llm.Client, error) {
	return f.newBuilder(opts).client("model", m)
}

func (f *File) newBuilder(opts Options) *builder {
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &builder{Options: opts, clients: map[string]*llm.Client{}, Parts: &Parts{file: f, Config: superagent.Config{
		Store: opts.Store, Evaluator: opts.Evaluator, Executor: opts.Executor, Logger: opts.Logger,
		Acknowledge: f.Acknowledge, Language: f.Language, Policy: f.EffectivePolicy(),
		Secrets: &policy.Secrets{}, Channels: map[string]deliver.Channel{},
	}}}
}

// abandon closes what was built before err.
func (b *builder) abandon(err error) error { return errors.Join(err, b.Close()) }

// policy returns the policy in force, for adapters that follow it.
func (p *Parts) policy() policy.Policy {
	if e := p.engine.Load(); e != nil {
		return e.Policy()
	}
	return p.Config.Policy
}

// Database returns the path of the SQLite file.
func (f *File) Database() string { return filepath.Join(f.StateDir, "superagent.db") }

// makeStateDir creates the state directory, or makes an empty one private. A
// folder that is already in use keeps its mode; what is put in it is private.
func (f *File) makeStateDir() error {
	err := os.MkdirAll(f.StateDir, 0o700)
	if entries, readErr := os.ReadDir(f.StateDir); err == nil && readErr == nil && len(entries) == 0 {
		err = os.Chmod(f.StateDir, 0o700)
	}
	if err == nil {
		err = folder.Ignore(f.StateDir)
	}
	if err != nil {
		err = cmp.Or(folder.Writable(f.StateDir), err) // mkdir says "file exists" of a broken link
		return f.origin.errorAt("state_dir", err.Error(), "Choose a folder that this user owns, or may create.")
	}
	return nil
}

func (b *builder) openStore(ctx context.Context) error {
	if b.Config.Store != nil {
		return nil
	}
	db, err := sqlite.Open(ctx, b.file.Database())
	if err != nil {
		return err
	}
	b.Config.Store = db
	b.onClose(db.Close)
	return db.TakeAttachment(ctx, b.file.dirs().Restore)
}

// secret reads the variable that key names, and keeps its value out of all that
// the engine stores or shows. want says what it should hold.
func (b *builder) secret(key, variable, want string) (string, error) {
	value := strings.TrimSpace(b.Getenv(variable))
	switch {
	case value == "":
		return "", b.file.origin.errorAt(key, "the environment variable "+variable+" is not set", "Export it with "+want+".")
	case strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }):
		return "", b.file.origin.errorAt(key, "the environment variable "+variable+" holds a space or a character that no secret has", "Export it with just "+want+".")
	}
	b.Config.Secrets.Add(value)
	return value, nil
}

func (b *builder) onClose(f func() error) { b.closers = append(b.closers, f) }

// Engine returns superagent.New(p.Config), once it has checked that each set of
// lists under the file's policy belongs to one of the Sources.
func (p *Parts) Engine() (*superagent.Engine, error) {
	if err := p.file.checkSources(p.Config.Sources); err != nil {
		return nil, err
	}
	return superagent.New(p.Config)
}

// Close releases what Build opened. Call it after the engine's Run has
// returned. It may be called again.
func (p *Parts) Close() error {
	var errs []error
	for _, closer := range slices.Backward(p.closers) {
		errs = append(errs, closer())
	}
	p.closers = nil
	return errors.Join(errs...)
}
