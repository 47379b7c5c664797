package superagent

import (
	"fmt"
	"strings"

	"github.com/superagent/superagent/ticket"
)

// watchForLoop shows the turn's detector an entry. A loop earns the worker a
// warning. If the same one comes back, the turn ends and the ticket is blocked.
func (x *tx) watchForLoop(r *turn, entry ticket.Entry) {
	entry.Call = x.e.clean(entry.Call)
	found, ok := r.loops.Observe(entry)
	if !ok {
		return
	}
	t := x.edit(r.id)
	if t == nil || !t.Live() || t.Stuck() || r.going(t) != nil {
		return
	}
	calls := "`" + strings.ReplaceAll(found.Calls[0], "`", "'") + "`"
	if len(found.Calls) > 1 {
		calls += ", …"
	}
	if !found.Again {
		x.note(t, "The worker was warned that it keeps repeating %s.", calls)
		x.input(t, ticket.Input{Kind: ticket.Notice, Text: found.Warning()})
		return
	}
	x.take(r, anyInput)
	x.halt(t, ticket.Blocked, fmt.Sprintf(x.e.words.loop, calls))
	x.closeTurn(r, t)
	x.after = append(x.after, func() { r.cut(ticket.ErrHalted) })
}
