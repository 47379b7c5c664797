package config

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/integration"
)

// Duration is a positive length of time, written like 5s, 1h30m or 30d.
type Duration = integration.Duration

// Period is a [Duration], or superagent.Unlimited, written "unlimited".
type Period Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Period) UnmarshalText(text []byte) error {
	if isUnlimited(text) {
		*p = superagent.Unlimited
		return nil
	}
	if err := (*Duration)(p).UnmarshalText(text); err != nil {
		return source.Permanent(err, "Write a number and its unit, such as 30d, or unlimited.")
	}
	return nil
}

// Limit is a positive number, or superagent.Unlimited, written "unlimited".
// Zero means that the key has its default, and can't be written.
type Limit int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Limit) UnmarshalText(text []byte) error {
	n, ok := positive(string(text))
	switch {
	case isUnlimited(text):
		n = superagent.Unlimited
	case !ok:
		return source.Permanent(errors.New("not a whole number above zero"), "Write one in digits, such as 20_000_000, or unlimited.")
	}
	*l = Limit(n)
	return nil
}

// Dollars is an amount above zero, such as 10 or $2.50, or superagent.Unlimited,
// written "unlimited". Zero means that the key has its default, and can't be written.
type Dollars float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Dollars) UnmarshalText(text []byte) error {
	amount, err := strconv.ParseFloat(strings.TrimPrefix(string(text), "$"), 64)
	switch {
	case isUnlimited(text):
		amount = superagent.Unlimited
	case err != nil, amount <= 0, math.IsNaN(amount), math.IsInf(amount, 0):
		return source.Permanent(errors.New("not an amount of dollars above zero"), "Write one in digits, such as 10 or 2.50, or unlimited.")
	}
	*d = Dollars(amount)
	return nil
}

func isUnlimited(text []byte) bool { return strings.EqualFold(string(text), "unlimited") }

// Budgets is the budgets section. See superagent.Budgets.
type Budgets struct {
	TicketUSD        Dollars `yaml:"ticket_usd"`
	DailyUSD         Dollars `yaml:"daily_usd"`
	TicketTokens     Limit   `yaml:"ticket_tokens"`
	DailyTokens      Limit   `yaml:"daily_tokens"`
	TurnSteps        Limit   `yaml:"turn_steps"`
	ProactiveTickets Limit   `yaml:"proactive_tickets"`
	ProactivePulls   Limit   `yaml:"proactive_pulls"`
}

func (*Budgets) check(*checker) {}

func (s *Budgets) build(_ context.Context, b *builder) error {
	b.Config.Budgets = superagent.Budgets{
		TicketUSD: float64(s.TicketUSD), DailyUSD: float64(s.DailyUSD),
		TicketTokens: int64(s.TicketTokens), DailyTokens: int64(s.DailyTokens), TurnSteps: int(s.TurnSteps),
		ProactiveTickets: int(s.ProactiveTickets), ProactivePulls: int(s.ProactivePulls),
	}
	return nil
}

// Retention is the retention section. See superagent.Retention.
type Retention struct {
	Triggers Period `yaml:"triggers"`
	Tickets  Period `yaml:"tickets"`
}

func (*Retention) check(*checker) {}

func (s *Retention) build(_ context.Context, b *builder) error {
	b.Config.Retention = superagent.Retention{Triggers: time.Duration(s.Triggers), Tickets: time.Duration(s.Tickets)}
	return nil
}
