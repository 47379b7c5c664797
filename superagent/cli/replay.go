package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/internal/usd"
	"github.com/superagent/superagent/superagent/replay"
)

type replayFlags struct {
	runFlags
	since, prompts, export  string
	history, yes, dry, json bool
	parallel                int
}

// unasked is how many model calls a replay makes without asking first.
const unasked = 100

func (a *App) replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Try a policy on past events",
		Long: `Replay runs the configuration's policy and prompts over past events, and lists
what would be accepted and what changed. To try a candidate, copy the file, edit
the copy and name it with --config.

It writes nothing outward, and is safe beside a running daemon. It first says how
many model calls it will make, and asks before making over 100.`,
		Example: "  " + a.Name + " replay --config candidate.yaml\n" +
			"  " + a.Name + " replay --history --since 14d --export cases/history.yaml",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.replay(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	f.register(a, flags)
	_ = flags.MarkHidden("no-sandbox") // a replay runs no worker
	flags.StringVar(&f.since, "since", "7d", "go back this far in `TIME`")
	flags.BoolVar(&f.history, "history", false, "read the services' own history, not the stored events")
	flags.StringVar(&f.prompts, "prompts", "", "use the prompt files in `DIR`, not the configured ones")
	flags.StringVar(&f.export, "export", "", "write each assessed event to the new `FILE`, as an eval case")
	flags.IntVar(&f.parallel, "parallel", replay.DefaultParallel, "make `N` model calls at once")
	flags.BoolVarP(&f.yes, "yes", "y", false, "don't ask before calling the model")
	flags.BoolVar(&f.dry, "dry-run", false, "only say how many model calls it would make")
	flags.BoolVar(&f.json, "json", false, "print each outcome as JSON")
	return cmd
}

func (a *App) replay(ctx context.Context, f replayFlags) error {
	var age config.Duration
	if err := age.UnmarshalText([]byte(f.since)); err != nil {
		return fmt.Errorf("--since: %w", err)
	}
	if _, err := os.Lstat(f.export); err == nil {
		return fmt.Errorf("--export: %s exists already", f.export)
	}
	if _, err := os.Stat(filepath.Dir(f.export)); err != nil { // before any model call is paid for
		return fmt.Errorf("--export: %w", err)
	}
	file, err := a.Load(f.override)
	if err != nil {
		return err
	}
	plan, err := a.planReplay(ctx, file, f, time.Now().Add(-time.Duration(age)))
	if err != nil {
		return err
	}
	fmt.Fprintf(a.Stderr, "Events in the last %s: %d. Model calls to replay them: %d.\n", f.since, plan.Events, plan.Calls())
	if plan.Pruned > 0 {
		fmt.Fprintf(a.Stderr, "Left out because their text has been pruned: %d.\n", plan.Pruned)
	}
	if f.dry {
		return nil
	}
	if plan.Calls() > unasked && !f.yes {
		fmt.Fprint(a.Stderr, "Go on? [y/N] ")
		if answer, _ := bufio.NewReader(a.Stdin).ReadString('\n'); !strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y") {
			return source.Permanent(errors.New("no model call was made"), "Pass --yes to go on, or a shorter --since.")
		}
	}
	client, err := file.Client(file.Eval.Model, a.BuildOptions())
	if err != nil {
		return err
	}
	step, done := a.progress("events", plan.Calls())
	outcomes, err := plan.Run(ctx, llm.NewEvaluator(client), replay.Options{Parallel: f.parallel, Progress: step})
	if done(); err != nil {
		return err
	}
	if f.json {
		err = printJSON(a, outcomes)
	} else {
		a.printReplay(outcomes)
	}
	return errors.Join(err, a.exportOutcomes(f.export, outcomes), unanswered(outcomes))
}

func (a *App) planReplay(ctx context.Context, file *config.File, f replayFlags, since time.Time) (*replay.Plan, error) {
	set, err := promptsAt(file, f.prompts)
	if err != nil {
		return nil, err
	}
	if f.history {
		cfg, err := file.Adapters(a.BuildOptions())
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(cfg.Sources, hasHistory) {
			return nil, errNothingToWatch
		}
		return replay.FromSources(ctx, cfg.Sources, cfg.Policy, set, since, cfg.Secrets.Redact)
	}
	if _, err := os.Stat(file.Database()); err != nil {
		return nil, source.Permanent(fmt.Errorf("no event is stored in %s", file.StateDir), "Pass --history to read the repository's own past.")
	}
	db, err := sqlite.OpenReadOnly(ctx, file.Database())
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return replay.FromStore(ctx, db, file.EffectivePolicy(), set, since)
}

func hasHistory(s source.Source) bool {
	_, ok := s.(source.Archive)
	return ok
}

func (a *App) printReplay(outcomes []replay.Outcome) {
	var accepted, changed int
	var usage eval.Usage
	for _, o := range outcomes {
		usage = usage.Add(o.Decision.Usage)
		verdict := "no longer accepted"
		if o.Accepted {
			accepted++
			verdict = "accept"
		}
		if len(o.Decision.Rules) > 0 && o.Accepted {
			verdict += " by " + strings.Join(o.Decision.Rules, ", ")
		}
		if o.Changed {
			changed++
			verdict = "CHANGED from " + string(o.Was) + ": " + verdict
		}
		if t := o.Trigger; o.Accepted || o.Changed {
			fmt.Fprintf(a.Stdout, "%s  %s\n    %s: %s\n    %s\n", place(t.Thread), verdict,
				oneLine(t.Actor.String(), 80), oneLine(t.Body(), 120), oneLine(o.Decision.Reason, maxDetail))
		}
	}
	fmt.Fprintf(a.Stdout, "Would be accepted: %d. Changed: %d. Tokens used: %d. Cost: %s.\n", accepted, changed, usage.Total(), usd.Format(usage.USD))
}

// unanswered reports assessments that failed, which leave a replay incomplete.
func unanswered(outcomes []replay.Outcome) error {
	n, reason := 0, ""
	for _, o := range outcomes {
		if o.Decision.Outcome == eval.Unavailable {
			n, reason = n+1, o.Decision.Reason
		}
	}
	if n == 0 {
		return nil
	}
	return fmt.Errorf("the replay is incomplete, since %d assessments failed: %s", n, reason)
}

func (a *App) exportOutcomes(path string, outcomes []replay.Outcome) error {
	if path == "" {
		return nil
	}
	var cases []evaltest.Case
	for _, o := range outcomes {
		if !o.Decision.Gated && o.Decision.Outcome != eval.Unavailable {
			cases = append(cases, evaltest.CaseOf(o.Trigger.Thread.ID+" "+o.Trigger.ID, o.Candidate, o.Decision, false))
		}
	}
	return a.export(path, cases)
}
