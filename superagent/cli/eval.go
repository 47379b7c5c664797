package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/deliver/rehearse"
	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/internal/usd"
)

type evalFlags struct {
	modelFlags
	starter, json                          bool
	only, prompts, compare, record, replay string
	repeat, parallel, tolerate             int
}

// The exit statuses of eval, beside 0.
const (
	evalFailed ExitCode = 1
	evalUnable ExitCode = 2
)

func (a *App) evalCommand() *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use:   "eval [FILE|DIR]...",
		Short: "Test the policy and prompts on cases",
		Long: `Eval runs cases from YAML files against the configured model, policy and prompts.
With no file, it runs the built-in starter cases.

It exits 0 when the cases pass, 1 when some fail, and 2 when they can't be run.`,
		Example: "  " + a.Name + " eval cases/ --record cases/replies.json\n" +
			"  " + a.Name + " eval cases/ --replay cases/replies.json\n" +
			"  " + a.Name + " eval --starter cases/ --compare ./team-draft --repeat 3",
		RunE: func(cmd *cobra.Command, paths []string) error {
			err := a.eval(cmd.Context(), f, paths)
			if err != nil && !errors.Is(err, evalFailed) {
				fmt.Fprintf(a.Stderr, "%s: %s\n", a.Name, source.Visible(source.Explain(err)))
				return evalUnable
			}
			return err
		},
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.BoolVar(&f.starter, "starter", false, "run the built-in cases as well as the files")
	flags.StringVar(&f.only, "only", "", "run the cases whose name holds `TEXT`")
	flags.StringVar(&f.prompts, "prompts", "", "use the prompt files in `DIR`, not the configured ones")
	flags.StringVar(&f.compare, "compare", "", "also run with the prompt files in `DIR`, side by side; they decide the exit status")
	flags.StringVar(&f.record, "record", "", "keep the model's replies in `FILE`")
	flags.StringVar(&f.replay, "replay", "", "take the replies from `FILE`, with no model")
	flags.IntVar(&f.repeat, "repeat", 1, "run each case `N` times, to measure flakiness")
	flags.IntVar(&f.parallel, "parallel", evaltest.DefaultParallel, "make `N` model calls at once")
	flags.IntVar(&f.tolerate, "tolerate", 0, "exit 0 with up to `N` failed cases")
	flags.BoolVar(&f.json, "json", false, "print the results as JSON")
	cmd.MarkFlagsMutuallyExclusive("record", "replay")
	return cmd
}

// evalRun is one version of the prompts, and how it did.
type evalRun struct {
	Prompts string           `json:"prompts"`
	Version string           `json:"version"`
	Summary evaltest.Summary `json:"summary"`
	evaltest.Report
}

// maxRepeat bounds what a slip of the finger can cost.
const maxRepeat = 1000

func (a *App) eval(ctx context.Context, f evalFlags, paths []string) error {
	if f.repeat < 1 || f.repeat > maxRepeat || f.parallel < 1 {
		return fmt.Errorf("--repeat is from 1 to %d, and --parallel at least 1", maxRepeat)
	}
	file, err := a.Load(f.override)
	if err != nil {
		return err
	}
	cases, err := f.cases(paths)
	if err != nil {
		return err
	}
	runs, sets := []evalRun{{Prompts: "current"}}, make([]prompts.Set, 2)
	if sets[0], err = promptsAt(file, f.prompts); err == nil && f.compare != "" {
		runs = append(runs, evalRun{Prompts: f.compare})
		sets[1], err = promptsAt(file, f.compare)
	}
	if err != nil {
		return err
	}
	model, err := a.evalModel(ctx, file, f)
	if err != nil {
		return err
	}
	recording, recorded := model.(*evaltest.Recording)
	if recorded {
		recording.Router, recording.Worker = file.Eval.Model.Name, file.Workers.Model.Name
	}

	step, done := a.progress("cases", len(cases)*f.repeat*len(runs))
	for i := 0; i < len(runs) && err == nil; i++ {
		suite := evaltest.Suite{
			Policy: file.EffectivePolicy(), Prompts: sets[i], Evaluator: llm.NewEvaluator(model), Writer: rehearse.Writer{Model: model},
			Repeat: f.repeat, Parallel: f.parallel, Progress: step,
		}
		runs[i].Report, err = suite.Run(ctx, cases)
		runs[i].Version, runs[i].Summary = sets[i].Version(), runs[i].Report.Summary()
	}
	done()
	if err == nil && recorded {
		err = recording.Save()
	}
	switch {
	case err != nil:
		return err
	case f.json:
		err = printJSON(a, runs)
	default:
		err = a.printEval(runs)
	}
	if last := runs[len(runs)-1].Summary; err == nil && (last.Failed > f.tolerate || last.Unavailable > 0) {
		return evalFailed
	}
	return err
}

func (f evalFlags) cases(paths []string) (cases []evaltest.Case, err error) {
	if len(paths) > 0 {
		if cases, err = evaltest.Load(paths...); err != nil {
			return nil, err
		}
	}
	if f.starter || len(paths) == 0 {
		starter, err := evaltest.Starter()
		if err != nil {
			return nil, err
		}
		cases = append(cases, starter...)
	}
	return slices.DeleteFunc(cases, func(c evaltest.Case) bool { return !strings.Contains(c.Name, f.only) }), nil
}

// promptsAt reads the prompt files in dir or, without one, the configured ones.
func promptsAt(file *config.File, dir string) (prompts.Set, error) {
	if dir == "" {
		return file.Prompts()
	}
	return prompts.LoadDir(dir)
}

// byRole sends a request with tools to the workers' model, and any other to the
// router's.
type byRole struct{ router, worker llm.Model }

func (m byRole) Complete(ctx context.Context, r llm.Request) (llm.Response, error) {
	if len(r.Tools) > 0 {
		return m.worker.Complete(ctx, r)
	}
	return m.router.Complete(ctx, r)
}

// evalModel returns what answers the cases. It is a Recording with --record or --replay.
func (a *App) evalModel(ctx context.Context, file *config.File, f evalFlags) (llm.Model, error) {
	if f.replay != "" {
		return evaltest.Replay(f.replay)
	}
	router, routerErr := file.Client(file.Eval.Model, a.BuildOptions())
	worker, workerErr := file.Client(file.Workers.Model, a.BuildOptions())
	if err := cmp.Or(routerErr, workerErr); err != nil {
		return nil, err
	}
	if err := router.Ping(ctx); err != nil { // one clear message, rather than one for each case
		return nil, err
	}
	if f.record != "" {
		return evaltest.Record(f.record, byRole{router, worker})
	}
	return byRole{router, worker}, nil
}

// printStale says each cause once, with the cases that it fails.
func (a *App) printStale(results []evaltest.Result) {
	cases := map[string][]string{}
	for _, r := range results {
		if why := r.Stale(); why != "" {
			cases[why] = append(cases[why], r.Name)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(cases)) {
		fmt.Fprintf(a.Stdout, "STALE  %s\n       %s: %s\n\n", oneLine(why, maxCell), count(len(cases[why]), "case"), oneLine(strings.Join(cases[why], ", "), maxDetail))
	}
}

func (a *App) printEval(runs []evalRun) error {
	last := runs[len(runs)-1]
	a.printStale(last.Results)
	for i, r := range last.Results {
		verdict := "FAIL"
		switch before := runs[0].Results[i].Passed(); {
		case r.Passed() && !before:
			fmt.Fprintf(a.Stdout, "FIXED  %s\n", oneLine(r.Name, maxDetail))
			continue
		case r.Passed(), r.Stale() != "":
			continue
		case before:
			verdict = "BROKE"
		case r.Flaky():
			verdict = "FLAKY"
		}
		text := r.Explain()
		if !a.verbose && last.Summary.Failed > 1 {
			text, _, _ = strings.Cut(text, "\nPrompt:\n")
		}
		fmt.Fprintf(a.Stdout, "%-5s  %s: %s\n\n", verdict, oneLine(r.Name, maxDetail), strings.ReplaceAll(source.Visible(text), "\n", "\n       "))
	}
	if !a.verbose && last.Summary.Failed > 1 {
		fmt.Fprint(a.Stdout, "To see a failure's prompt, pass --only NAME or --verbose.\n\n")
	}

	percent := func(share float64, ok bool) string {
		if !ok {
			return "-"
		}
		return fmt.Sprintf("%.1f%%", 100*share)
	}
	columns := [][]string{{"Prompts", "Passed", "Flaky", "Precision of accepts", "Recall of accepts", "Wrong stops", "No answer", "Tokens", "Cost"}}
	for _, r := range runs {
		s := r.Summary
		about := ""
		if s.Usage.Estimated {
			about = "about "
		}
		columns = append(columns, []string{
			oneLine(r.Prompts, 40) + " (" + r.Version + ")", fmt.Sprintf("%d of %d", s.Passed, s.Passed+s.Failed), fmt.Sprint(s.Flaky),
			percent(s.Precision()), percent(s.Recall()), fmt.Sprint(s.WrongStops), fmt.Sprint(s.Unavailable),
			about + fmt.Sprint(s.Usage.Total()), about + usd.Format(s.Usage.USD),
		})
	}
	table := tabwriter.NewWriter(a.Stdout, 0, 0, 3, ' ', 0)
	for row := range columns[0] {
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = column[row]
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
