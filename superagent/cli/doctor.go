package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
)

func (a *App) doctorCommand() *cobra.Command {
	var (
		flags   runFlags
		asJSON  bool
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, and say how to fix what is wrong",
		Long: `Doctor checks the configuration, the secrets, each repository, login and chat, the
models, git, the sandbox and the state directory. It exits with 1 if a check fails.

It posts and pushes nothing, and is safe beside a running daemon. It makes two small
model calls. Give it the environment and the flags that run gets.`,
		Args:              takes(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return misused(cmd, errors.New("--timeout must be above zero"))
			}
			file, err := a.Load(flags.override)
			results := a.unconfigured(file, err)
			if results == nil {
				cfg := a.doctorConfig()
				cfg.Timeout = timeout
				results = doctor.Run(cmd.Context(), file, cfg)
			}
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			if !asJSON {
				a.printChecks(results)
			} else if err := printJSON(a, results); err != nil {
				return err
			}
			if !doctor.Passed(results) {
				return ExitCode(1)
			}
			return nil
		},
	}
	flags.register(a, cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().DurationVar(&timeout, "timeout", doctor.DefaultTimeout, "give each check this much `TIME`")
	return cmd
}

func (a *App) doctorConfig() doctor.Config {
	return doctor.Config{Getenv: a.Getenv, Logger: a.BuildOptions().Logger, MoreSources: a.customBuild, Examine: a.Examine}
}

// unconfigured describes a file that is missing or failed to load, or is nil.
func (a *App) unconfigured(file *config.File, err error) []doctor.Result {
	missing := doctor.Result{Check: "configuration", Verdict: doctor.Failed, Fix: "Write one with: " + a.command("init")}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		missing.Detail = "there is no " + a.configPath
	case err != nil:
		return doctor.Failures(missing.Check, err)
	case file.Path() == "" && len(file.Integrations()) == 0:
		missing.Detail = "there is no " + config.DefaultPath + " here"
		missing.Fix = "Write one with " + a.Name + " init, name one with --config, or pass the flags that run gets."
	default:
		return nil
	}
	return []doctor.Result{missing}
}

func (a *App) printChecks(results []doctor.Result) {
	rows := newTable(a.Stdout, "")
	for _, r := range results {
		verdict := string(r.Verdict)
		if r.Verdict == doctor.Failed {
			verdict = "FAILED"
		}
		rows.row(verdict, r.Check, r.Detail)
		if r.Fix != "" {
			rows.row("", "", "Fix: "+r.Fix)
		}
	}
	rows.flush()
	if doctor.Passed(results) {
		fmt.Fprintln(a.Stdout, "\nThe set-up works.")
		return
	}
	toFix := slices.DeleteFunc(slices.Clone(results), func(r doctor.Result) bool { return r.Verdict != doctor.Failed || r.Fix == "" })
	fmt.Fprintf(a.Stdout, "\n%s to fix. Then run doctor again.\n", count(len(toFix), "thing"))
}
