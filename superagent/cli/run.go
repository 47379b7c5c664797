package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/ticket/workspace"
)

func (a *App) runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Watch for requests and work on them",
		Long: `Run watches for requests and works on them until it is interrupted. It prints
each request, question and result, and whatever is failing.

It reads a configuration file, flags, or both: a flag replaces its key in the
file. Secrets come from the environment: each service's token, and the model's key.`,
		Example: "  " + a.Name + " run --repo acme/kiln --allow mira-k\n" +
			"  " + a.Name + " run --repo acme/kiln --allow mira-k --base-url http://localhost:11434/v1 --model qwen3-coder\n" +
			"  " + a.Name + " run --config /etc/superagent.yaml",
		Args: takes(0, 0, "no argument"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := a.Load(flags.override)
			if err != nil {
				return err
			}
			return a.run(cmd.Context(), file)
		},
	}
	flags.register(a, cmd.Flags())
	return cmd
}

var errNothingToWatch = source.Permanent(errors.New("there is nothing to watch"),
	"Pass --repo OWNER/NAME and --allow LOGIN, or write a "+config.DefaultPath+" with the init command.")

func findGit() error {
	if _, err := exec.LookPath("git"); err != nil {
		return source.Permanent(errors.New("git is not on the PATH"), "Install git.")
	}
	return nil
}

func (a *App) run(ctx context.Context, file *config.File) (err error) {
	if !a.customBuild && len(file.Integrations()) == 0 {
		return errNothingToWatch
	}
	opts := a.BuildOptions()
	opts.Logger = cmp.Or(opts.Logger, newAdviser(a.Stderr))
	opts.Panel.Listening = a.printPanel
	parts, err := a.Build(ctx, file, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, parts.Close()) }()
	if len(parts.Config.Sources) == 0 {
		return errNothingToWatch
	}
	if err := findGit(); err != nil && len(parts.Config.Repositories) > 0 {
		return err
	}
	if err := a.checkModelKeys(ctx, file); err != nil {
		return err
	}
	engine, err := parts.Engine()
	if err != nil {
		return err
	}
	a.describe(file, parts)
	return serve(ctx, engine, a.printerFor(engine).print)
}

func (a *App) printerFor(engine *superagent.Engine) *printer {
	p := newPrinter(a.Stdout, a.Stderr, engine.Policy)
	p.quietProblems = a.verbose // the log has them
	return p
}

// serve runs the engine and shows its events until ctx ends.
func serve(ctx context.Context, engine *superagent.Engine, show func(superagent.Event)) error {
	events := engine.Events(context.WithoutCancel(ctx)) // to the end of Run, so that its last changes are printed
	result := make(chan error, 1)
	go func() { result <- engine.Run(ctx) }()
	for event := range events {
		show(event)
	}
	return <-result
}

// describe says what the daemon is about to do, and what is risky or missing.
func (a *App) describe(file *config.File, parts *config.Parts) {
	cfg := parts.Config
	var watched []string
	for _, s := range cfg.Sources {
		if service := file.Integration(s.Name()); service != nil && len(service.Repositories) > 0 {
			watched = append(watched, service.Repositories...)
		} else {
			watched = append(watched, s.Name())
		}
	}
	fmt.Fprintf(a.Stdout, "Watching %s in %s mode, with %s. State is in %s.\n",
		oneLine(strings.Join(watched, ", "), 500), cfg.Policy.EffectiveMode(), oneLine(file.Workers.Model.Name, 100), file.StateDir)
	for _, s := range cfg.Sources {
		fmt.Fprintln(a.Stdout, whoMayAsk(file, s.Name(), cfg.Policy.Sources[s.Name()]))
		if cfg.Channels[s.Name()] == nil {
			fmt.Fprintf(a.Stdout, "Nothing can be posted to %s, so its questions and results are printed here.\n", s.Name())
		}
	}
	a.warnUnconfined(parts)
}

// whoMayAsk says who may ask on a Source, and how.
func whoMayAsk(file *config.File, name string, access policy.Access) string {
	who := slices.Clone(access.Allow)
	for _, chat := range access.AllowChats {
		who = append(who, "the members of "+chat)
	}
	if len(who) == 0 {
		return fmt.Sprintf("Nobody on %[1]s is allowed to ask yet: add them to policy.%[1]s.allow.", name)
	}
	how := ""
	if service := file.Integration(name); service != nil && service.HowToAsk != "" {
		how = ": " + service.HowToAsk
	}
	return "On " + name + ", " + oneLine(strings.Join(who, ", "), 200) + " may ask" + how + "."
}

func (a *App) warnUnconfined(parts *config.Parts) {
	if _, ok := parts.Runner.(workspace.Unconfined); ok {
		fmt.Fprintln(a.Stdout, "Workers are unconfined: their commands can read and reach all that this user can.")
	}
}
