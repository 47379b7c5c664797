package panel

import (
	"fmt"
	"net/http"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// metrics writes Prometheus's text format. No label holds anyone's text.
func (p *Panel) metrics(w http.ResponseWriter, r *http.Request) {
	s, err := p.engine.Status(r.Context())
	var d day
	if err == nil {
		d, err = p.read.lastDay(r.Context())
	}
	if err != nil {
		http.Error(w, err.Error(), p.statusOf(r, err))
		return
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	declare := func(name, help string) {
		fmt.Fprintf(w, "# HELP superagent_%[1]s %[2]s\n# TYPE superagent_%[1]s gauge\n", name, help)
	}
	bit := map[bool]int64{true: 1}
	for _, g := range []struct {
		name, help string
		value      int64
	}{
		{"running", "Whether the engine runs.", bit[s.Running]},
		{"paused", "Whether the operator has paused it.", bit[s.Paused]},
		{"problems", "Things that are failing now.", int64(len(s.Problems))},
		{"slots", "Workers that may run at once.", int64(s.Slots)},
		{"slots_used", "Workers that are running.", int64(s.Working)},
		{"triggers_queued", "Triggers that wait to be assessed.", int64(s.Queued)},
		{"messages_unsent", "Messages that wait to be sent.", int64(s.Unsent)},
		{"messages_stuck", "Messages that need the operator.", int64(s.Stuck)},
		{"daily_token_budget", "Tokens allowed in 24 hours, or -1 for any number.", s.TokenBudget},
	} {
		declare(g.name, g.help)
		fmt.Fprintf(w, "superagent_%s %d\n", g.name, g.value)
	}
	declare("daily_budget_usd", "Dollars allowed in 24 hours, or -1 for any amount.")
	fmt.Fprintf(w, "superagent_daily_budget_usd %g\n", s.USDBudget)
	declare("last_day_cost_usd", "Dollars spent on models in the last 24 hours.")
	fmt.Fprintf(w, "superagent_last_day_cost_usd %g\n", s.USD)
	declare("tickets", "Live tickets.")
	for _, stage := range ticket.Stages() {
		if stage != ticket.StageEnded {
			fmt.Fprintf(w, "superagent_tickets{stage=%q} %d\n", stage, s.Stages[stage])
		}
	}
	declare("last_day", "What happened in the last 24 hours, counted by the hour.")
	for _, m := range []store.Metric{store.Events, store.Opened, store.Proactive, store.Merges, store.Notifications, store.HeldBack, store.Tokens} {
		fmt.Fprintf(w, "superagent_last_day{metric=%q} %d\n", m, d.total(m))
	}
}
