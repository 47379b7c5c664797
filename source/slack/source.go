package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/source/internal/catchup"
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
	_ source.Lookback  = (*Source)(nil)
	_ attach.Source    = (*Source)(nil)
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
	cfg.Name = cmp.Or(cfg.Name, DefaultName)
	cfg.Silence = cmp.Or(cfg.Silence, DefaultSilence)
	cfg.CatchUpEvery = cmp.Or(cfg.CatchUpEvery, DefaultCatchUpEvery)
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
	self   Identity
	sink   source.Sink
	reader *catchup.Reader
}

// Run implements source.Source. It reconnects by itself, and returns early only
// when it can't begin or Slack refuses the app-level token.
func (s *Source) Run(ctx context.Context, stored string, sink source.Sink) error {
	r, err := s.begin(ctx, stored, sink)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return r.listen(running) })
	group.Go(func() error { r.reader.Run(running); return nil })
	err = group.Wait()
	return cmp.Or(ctx.Err(), err)
}

func (s *Source) begin(ctx context.Context, stored string, sink source.Sink) (*session, error) {
	self, _, err := s.client.identify(ctx)
	if err != nil {
		return nil, err
	}
	r := &session{Source: s, self: self, sink: sink}
	r.reader, err = catchup.New(ctx, catchup.Config{
		Service: r, Sink: sink, Logger: s.log, Interval: s.cfg.CatchUpEvery, Retry: firstRetry, MaxThreads: maxThreads, ThreadLife: threadLife,
	}, upgradePosition(stored))
	return r, err
}

// health reports on a part of the Source, unless it is only shutting down.
func (r *session) health(ctx context.Context, part string, err error) {
	if ctx.Err() == nil {
		r.sink.Health(part, err)
	}
}
