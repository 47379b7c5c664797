// Package cli is the superagent command line, as a library. A binary is one call
// of [Main], whose [Options] can add services and commands, and change what the
// daemon is made of.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
	"github.com/superagent/superagent/superagent/integration"
)

// Options configures [Main]. The zero value is the superagent binary.
type Options struct {
	// Name is the program's name in help and messages. It defaults to "superagent".
	Name string
	// Args defaults, when nil, to the process's arguments.
	Args []string
	// Stdin, Stdout, Stderr and Getenv default to the process's own.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(name string) string

	// Integrations are the program's own services, beside the built-in ones.
	Integrations []integration.Integration
	// Commands returns more commands.
	Commands func(app *App) []*cobra.Command
	// Build replaces [config.File.Build] in the run command. It usually calls
	// that with an Executor of its own in opts, or adds to the Parts afterwards.
	Build func(ctx context.Context, file *config.File, opts config.Options) (*config.Parts, error)
	// Examine adds the program's own checks to the doctor command.
	Examine func(ctx context.Context, file *config.File, opts config.Options) []doctor.Result
}

// App is what commands share: the Options with their defaults, and the flags
// that every command has.
type App struct {
	Options
	configPath string
	stateDir   string // of the commands that speak to a daemon
	verbose    bool
	// customBuild reports that Options.Build was given, and so may add Sources.
	customBuild bool
}

// ExitCode is an error by which a command that has already said what it had to
// ends the program with this status.
type ExitCode int

func (c ExitCode) Error() string { return "exit status " + strconv.Itoa(int(c)) }

// Main runs one command and returns the program's exit status. The first SIGINT
// or SIGTERM cancels the command's context; a second ends the process at once.
// A process that has no PATH gets the system's usual one, as a shell would.
func Main(ctx context.Context, opts Options) int {
	if _, ok := os.LookupEnv("PATH"); !ok {
		_ = os.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin") // fails only for a malformed name
	}
	app := newApp(opts)
	ctx, release := app.cancelOnSignal(ctx)
	defer release()
	err := app.root().ExecuteContext(ctx)
	if code, ok := errors.AsType[ExitCode](err); ok {
		return int(code)
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return 1 // the interruption has been announced
	}
	if err != nil {
		app.complain(err)
		return 1
	}
	return 0
}

func (a *App) complain(err error) {
	fmt.Fprintf(a.Stderr, "%s: %s\n", a.Name, source.Visible(source.Explain(err)))
}

// misused points to a command's help.
func misused(cmd *cobra.Command, err error) error {
	return source.Permanent(err, fmt.Sprintf("See %q.", cmd.CommandPath()+" --help"))
}

// takes checks the number of a command's arguments. what names them.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return misused(cmd, fmt.Errorf("%s takes %s", cmd.Name(), what))
		}
		return nil
	}
}

func newApp(o Options) *App {
	o.Name = cmp.Or(o.Name, "superagent")
	o.Stdin = cmp.Or[io.Reader](o.Stdin, os.Stdin)
	o.Stdout = cmp.Or[io.Writer](o.Stdout, os.Stdout)
	o.Stderr = cmp.Or[io.Writer](o.Stderr, os.Stderr)
	o.Stdout, o.Stderr = serialized(o.Stdout, o.Stderr)
	if o.Args == nil {
		o.Args = os.Args[1:]
	}
	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
	customBuild := o.Build != nil
	if !customBuild {
		o.Build = func(ctx context.Context, f *config.File, opts config.Options) (*config.Parts, error) {
			return f.Build(ctx, opts)
		}
	}
	return &App{Options: o, customBuild: customBuild}
}

func (a *App) root() *cobra.Command {
	root := &cobra.Command{
		Use:           a.Name,
		Short:         "The policy and attention layer for coding agents",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(a.Args)
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(misused)
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "", "read the configuration from `FILE` (default "+config.DefaultPath+", if there is one)")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "write the detailed log to standard error")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml") // fails only without the flag
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Set up and run", a.demoCommand(), a.initCommand(), a.doctorCommand(), a.runCommand(), a.backupCommand())
	group("Look", a.statusCommand(), a.panelCommand(), a.ticketsCommand(), a.decisionsCommand(), a.explainCommand(), a.memoryCommand(), a.schedulesCommand())
	group("Steer", a.steerCommands()...)
	group("Test a policy", a.evalCommand(), a.replayCommand())
	root.AddCommand(a.versionCommand())
	if a.Commands != nil {
		root.AddCommand(a.Commands(a)...)
	}
	// Left alone, it answers an unknown shell with its help and success, which the shell then runs.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil && !completion.Runnable() {
		completion.Args = cobra.ArbitraryArgs
		completion.RunE = func(cmd *cobra.Command, _ []string) error {
			return misused(cmd, errors.New("completion takes bash, zsh, fish or powershell"))
		}
	}
	return root
}

func (a *App) loader() config.Loader { return config.Loader{Integrations: a.Integrations} }

// Load reads the file that --config names or else, if it exists, the default
// one. With neither, the result has only defaults and overrides, and no Path.
func (a *App) Load(overrides ...config.Override) (*config.File, error) {
	// Checked alone first, so that a bad flag is never blamed on a line of the file.
	bare, err := a.loader().Parse(nil, overrides...)
	file, fileErr := a.loader().Load(cmp.Or(a.configPath, config.DefaultPath), overrides...)
	if err != nil && fileErr != nil {
		return nil, fmt.Errorf("check the flags: %w", err)
	}
	if a.configPath == "" && errors.Is(fileErr, fs.ErrNotExist) {
		return bare, nil
	}
	return file, fileErr
}

// BuildOptions returns the environment and the logger for [config.File.Build].
func (a *App) BuildOptions() config.Options {
	opts := config.Options{Getenv: a.Getenv}
	if a.verbose {
		opts.Logger = slog.New(slog.NewTextHandler(a.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	return opts
}

func (a *App) cancelOnSignal(parent context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(parent)
	signals, released, done := make(chan os.Signal, 2), make(chan struct{}), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer close(done)
		for first := true; ; first = false {
			select {
			case <-released:
				return
			case s := <-signals:
				if !first {
					os.Exit(128 + int(s.(syscall.Signal)))
				}
				cancel()
				fmt.Fprintln(a.Stderr, "Stopping. A second signal exits at once.")
			}
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(released)
		<-done
		cancel()
	}
}
