package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
	"github.com/superagent/superagent/superagent/internal/usd"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/ticket"
)

// The exit codes of the status command.
const (
	healthy ExitCode = iota
	restartMayHelp
	failing
	incomplete
)

const (
	// statusPatience is how long a daemon gets to answer before it counts as hung.
	statusPatience = 30 * time.Second
	// maxNeeds is how many tickets, and how many stuck Messages, status lists.
	maxNeeds = 10
)

// report is what the status command prints.
type report struct {
	Code     ExitCode             `json:"exit_code"`
	Summary  string               `json:"summary"`
	Running  bool                 `json:"running"`
	Paused   bool                 `json:"paused"`
	Problems []superagent.Problem `json:"problems"`
	// Status has the rest of what a daemon says of itself, and is nil if none answered.
	*superagent.Status
	// Setup is what the set-up lacks.
	Setup       []doctor.Result             `json:"setup,omitempty"`
	NeedsPerson panel.List[panel.Ticket]    `json:"needs_person"`
	Undelivered panel.List[deliver.Message] `json:"undelivered"`
	Panel       string                      `json:"panel,omitempty"`

	link string // signs in to the Panel
}

func (a *App) statusCommand() *cobra.Command {
	var asJSON bool
	// Misuse must not read as "restart me" to a watchdog.
	misuse := func(cmd *cobra.Command, err error) error {
		a.complain(misused(cmd, err))
		return incomplete
	}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say what needs a person, and whether the daemon is healthy",
		Long: `Status says what needs a person, what is failing, and where the panel is. It exits with

  0  healthy
  1  a restart may help, or the daemon is not running
  2  something is failing, and a restart won't help
  3  the set-up is incomplete`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return misuse(cmd, errors.New("status takes no argument"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			r := a.status(cmd.Context())
			if !asJSON {
				a.printStatus(r)
			} else if err := printJSON(a, r); err != nil {
				return err
			}
			return r.Code
		},
	}
	cmd.SetFlagErrorFunc(misuse)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return a.forDaemon(cmd)
}

func (a *App) status(ctx context.Context) (r report) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	r.Problems, r.NeedsPerson.Items, r.Undelivered.Items = []superagent.Problem{}, []panel.Ticket{}, []deliver.Message{}
	file, err := a.locate()
	if err != nil {
		r.Setup = a.unconfigured(file, err)
		return r.judged(false)
	}
	client, err := file.PanelClient()
	if err == nil {
		var s superagent.Status
		if s, err = client.Status(ctx); err == nil {
			r.Status, r.Running, r.Paused = &s, s.Running, s.Paused
			r.link = client.Link()
			r.Panel = withoutCode(r.link)
			r.Problems = append([]superagent.Problem{}, s.Problems...)
			r.fail("records", r.readNeeds(ctx, client), false)
		}
	}
	down := errors.Is(err, panel.ErrNotRunning)
	if !down {
		r.fail("daemon", err, client != nil) // one that is there and doesn't answer
	}
	if down && file.Path() != "" {
		r.Setup = doctor.Gaps(file, a.doctorConfig()) // a running daemon has its own environment
	}
	if err := r.readRecords(ctx, file, down); !errors.Is(err, errNoRecords) {
		r.fail("database", err, errors.Is(err, sqlite.ErrOlder))
	} else if down && file.Path() == "" {
		r.Setup = []doctor.Result{{Check: "configuration", Verdict: doctor.Failed, Detail: "there is none, and " + err.Error(),
			Fix: "Run " + a.Name + " init, or name the daemon's files with --config or --state-dir."}}
	}
	return r.judged(down)
}

func (r *report) fail(subject string, err error, restart bool) {
	if f, _ := source.FaultOf(err); err != nil {
		r.Problems = append(r.Problems, superagent.Problem{Subject: subject, Error: err.Error(), Fix: f.Fix, Restart: restart, Since: time.Now()})
	}
}

func (r *report) readNeeds(ctx context.Context, q panel.Queries) (err error) {
	page := panel.Cursor{Limit: maxNeeds}
	if r.NeedsPerson, err = q.Tickets(ctx, panel.TicketFilter{Stage: panel.NeedsPerson, Cursor: page}); err != nil {
		return err
	}
	slices.SortStableFunc(r.NeedsPerson.Items, func(a, b panel.Ticket) int {
		return slices.Index(ticket.Stages(), a.Stage) - slices.Index(ticket.Stages(), b.Stage)
	})
	r.Undelivered, err = q.Messages(ctx, panel.MessageFilter{State: deliver.Stuck, Cursor: page})
	return err
}

// readRecords adds what only the database has: the lists that a running daemon
// goes by, or how one that is down was left.
func (r *report) readRecords(ctx context.Context, file *config.File, down bool) error {
	db, err := openRecords(ctx, file)
	if err != nil {
		return err
	}
	defer db.Close()
	if !down {
		inForce, err := lastPolicy(ctx, db)
		r.Setup = doctor.Askers(inForce)
		return err
	}
	if err := db.Check(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	state, err := db.State(ctx)
	r.Paused = state.Paused
	return cmp.Or(err, r.readNeeds(ctx, panel.NewReader(db)))
}

// judged returns the report with its Code and Summary.
func (r *report) judged(down bool) report {
	switch {
	case len(r.Setup) > 0:
		r.Code, r.Summary = incomplete, "The set-up is incomplete."
		if down {
			r.Summary = "Not running, and the set-up is incomplete."
		}
	case slices.ContainsFunc(r.Problems, func(p superagent.Problem) bool { return p.Restart }):
		r.Code, r.Summary = restartMayHelp, "Something is failing, and a restart may help."
	case !r.Running && len(r.Problems) > 0:
		r.Code, r.Summary = failing, "The state directory can't be used, and a restart won't help."
	case !r.Running:
		r.Code, r.Summary = restartMayHelp, "Not running."
	case len(r.Problems)+len(r.Undelivered.Items) > 0:
		r.Code, r.Summary = failing, "Something is failing, and a restart won't help."
	default:
		r.Code, r.Summary = healthy, "Healthy."
	}
	return *r
}

func (a *App) printStatus(r report) {
	if len(r.NeedsPerson.Items)+len(r.Undelivered.Items) > 0 {
		fmt.Fprintln(a.Stdout, "Needs a person")
		a.printNeeds(r)
		fmt.Fprintln(a.Stdout)
	}
	fmt.Fprintln(a.Stdout, r.Summary)
	if r.Code == restartMayHelp && len(r.Problems) == 0 {
		fmt.Fprintf(a.Stdout, "  Start its service, or %s run. If it doesn't stay up, %[1]s doctor says why.\n", a.Name)
	}
	for _, gap := range r.Setup {
		a.printFault(gap.Check, gap.Detail, gap.Fix)
	}
	told := map[string]bool{} // a bad token fails every repository
	for _, p := range r.Problems {
		if cause := lastClause(p.Error) + p.Fix; told[cause] {
			a.printFault(p.Subject, "for the same reason", "")
		} else {
			told[cause] = true
			a.printFault(p.Subject, p.Error, p.Fix)
		}
	}
	if r.Status != nil && r.Stuck > 0 {
		a.printFault("messages", count(r.Stuck, "message")+" could not be sent; see above", "")
	}
	if r.Paused {
		fmt.Fprintln(a.Stdout, "Paused. To go on:", a.command("resume"))
	}
	if r.Status == nil {
		return
	}
	fmt.Fprintf(a.Stdout, "Watching %s in %s mode, with %d of %d workers busy. %s\n", strings.Join(r.Sources, ", "), r.Mode, r.Working, r.Slots, load(r.Status))
	a.printPanel(r.link)
}

func (a *App) printFault(subject, detail, fix string) {
	fmt.Fprintln(a.Stdout, " ", faultLine(subject, detail))
	if fix != "" {
		fmt.Fprintln(a.Stdout, "    Fix:", oneLine(fix, maxCell))
	}
}

// printNeed prints one thing that needs a person, and what they can do.
func (a *App) printNeed(head, text string, steps ...string) {
	fmt.Fprintln(a.Stdout, " ", head)
	if text = oneLine(text, maxDetail); text != "" {
		fmt.Fprintln(a.Stdout, "    >", text)
	}
	for _, step := range steps {
		fmt.Fprintln(a.Stdout, "   ", oneLine(step, maxCell))
	}
}

func (a *App) printStuck(m deliver.Message) {
	a.printNeed(fmt.Sprintf("unsent %s  %s  %s", m.Kind, place(m.Thread), oneLine(m.Reason, maxCell)), m.Text+" "+m.Link,
		"Remove the cause, then: "+a.command("retry", m.Key), "Or give it up: "+a.command("stop", m.Key))
}

func (a *App) printNeeds(r report) {
	for _, t := range r.NeedsPerson.Items {
		says := cmp.Or(string(t.Hold), t.Message)
		if t.Stage == ticket.StageReview {
			says = ""
		}
		a.printNeed(fmt.Sprintf("%s  %s  %s  %s", t.Stage, t.ID, place(t.Mandate.Thread), oneLine(t.Title, maxDetail)), says, a.nextStep(t))
	}
	if r.NeedsPerson.Next != 0 {
		fmt.Fprintln(a.Stdout, "  There are more:", a.command("tickets", "--stage", string(panel.NeedsPerson)))
	}
	for _, m := range r.Undelivered.Items {
		a.printStuck(m)
	}
	if r.Undelivered.Next != 0 {
		fmt.Fprintln(a.Stdout, "  More unsent messages follow once these are dealt with. The panel lists them all.")
	}
}

// load sums up the work in hand.
func load(s *superagent.Status) string {
	live := 0
	for _, n := range s.Stages {
		live += n
	}
	text := count(live, "live ticket")
	if s.Queued > 0 {
		text += ", " + count(s.Queued, "event") + " to assess"
	}
	if s.Unsent > 0 {
		text += ", " + count(s.Unsent, "message") + " to send"
	}
	spent := usd.Format(s.USD)
	if s.USDBudget > 0 {
		spent += " of " + usd.Format(s.USDBudget)
	}
	return fmt.Sprintf("%s, and %s (%s) in the last day.", text, count(int(s.Tokens), "token"), spent)
}
