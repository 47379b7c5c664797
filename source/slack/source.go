package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

// The defaults of a [Config].
const (
	DefaultName         = "slack"
	DefaultSilence      = 30 * time.Second
	DefaultCatchUpEvery = time.Hour
)

// Chat is a channel that the team has configured.
type Chat struct {
	// ID is the channel's id, such as "C024BE91L".
	ID string
	// Repository, if set, is where the channel's requests go.
	Repository string
}

// Config configures a Source. Only Client is required.
type Config struct {
	// Client must have both tokens.
	Client *Client
	// Name defaults to [DefaultName].
	Name string
	// Chats each have their own admission row, and their people are team members.
	// The bot's other channels and its direct messages are heard as well.
	Chats []Chat
	// Silence is how long Slack may go without a ping before the connection
	// counts as dead. It is noticed within twice that. It defaults to
	// [DefaultSilence].
	Silence time.Duration
	// CatchUpEvery is how often history is read while nothing seems amiss. It
	// defaults to [DefaultCatchUpEvery].
	CatchUpEvery time.Duration
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// Source hears the channels that the bot is in and its direct messages. A
// Thread is one top-level message with its replies.
type Source struct {
	cfg    Config
	client *Client
	log    *slog.Logger
	chats  map[string]string // the repository of each
	titles chatkit.Cache[string]
}

var (
	_ source.Source    = (*Source)(nil)
	_ source.Historian = (*Source)(nil)
	_ source.Linker    = (*Source)(nil)
	_ source.Roster    = (*Source)(nil)
	_ source.Archive   = (*Source)(nil)
)

// NewSource returns a Source. It calls nothing.
func NewSource(cfg Config) (*Source, error) {
	switch {
	case cfg.Client == nil || cfg.Client.cfg.AppToken == "":
		return nil, errors.New("slack: a Source needs a Client with an app-level token")
	case cfg.Silence < 0 || cfg.CatchUpEvery < 0:
		return nil, errors.New("slack: Silence and CatchUpEvery can't be negative")
	}
	cfg.Name, cfg.Silence, cfg.CatchUpEvery = cmp.Or(cfg.Name, DefaultName), cmp.Or(cfg.Silence, DefaultSilence), cmp.Or(cfg.CatchUpEvery, DefaultCatchUpEvery)
	s := &Source{cfg: cfg, client: cfg.Client, log: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)), chats: map[string]string{}}
	for _, chat := range cfg.Chats {
		if !idPattern.MatchString(chat.ID) {
			return nil, fmt.Errorf("slack: %q is not a channel's id", chat.ID)
		}
		s.chats[chat.ID] = chat.Repository
	}
	return s, nil
}

// Name implements source.Source.
func (s *Source) Name() string { return s.cfg.Name }

// session is one call of Run.
type session struct {
	*Source
	self Identity
	sink source.Sink
	// wake asks for a catch-up.
	wake chan struct{}

	mu sync.Mutex // held while a Batch is stored, so that positions stay in order
	// position is the one that was last stored.
	position position
	// gaps counts the times that events may have been missed, and closed is its
	// value when the last whole catch-up began.
	gaps, closed int
}

// Run implements source.Source. It reconnects by itself, and returns early only
// when it can't begin or Slack refuses the app-level token.
func (s *Source) Run(ctx context.Context, stored string, sink source.Sink) error {
	r := &session{Source: s, sink: sink, wake: make(chan struct{}, 1), gaps: 1}
	if err := r.begin(ctx, stored); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return r.listen(running) })
	group.Go(func() error { r.keepUp(running); return nil })
	err := group.Wait()
	return cmp.Or(ctx.Err(), err)
}

func (r *session) begin(ctx context.Context, stored string) (err error) {
	var now time.Time
	if r.self, now, err = r.client.identify(ctx); err != nil {
		return err
	}
	if r.position, err = parsePosition(stored); err == nil {
		return nil
	}
	if stored != "" {
		r.log.Warn("the stored Slack position is unreadable, so reading begins at now", "error", err)
	}
	return r.put(ctx, nil, func(p *position) { *p = position{Start: tsOf(now), Since: tsOf(now)} })
}

// put stores triggers together with the position, which move may change.
func (r *session) put(ctx context.Context, triggers []source.Trigger, move func(*position)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.position.clone()
	changed := next.follow(triggers)
	for i, t := range triggers {
		triggers[i].Also = next.stopped(t)
	}
	if move != nil {
		move(&next)
	}
	batch := source.Batch{Triggers: triggers}
	if changed || move != nil {
		batch.Position = next.String()
	}
	if err := r.sink.Put(ctx, batch); err != nil {
		return fmt.Errorf("store Slack messages: %w", err)
	}
	r.position = next
	return nil
}

// missed notes that events may have gone unseen, and asks for a catch-up.
func (r *session) missed() {
	r.mu.Lock()
	r.gaps++
	r.mu.Unlock()
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// health reports on a part of the Source, unless it is only shutting down.
func (r *session) health(ctx context.Context, part string, err error) {
	if ctx.Err() == nil {
		r.sink.Health(part, err)
	}
}
