package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/internal/demo"
	"github.com/superagent/superagent/ticket/sandbox"
)

type demoFlags struct {
	modelFlags
	once, scripted, noSandbox bool
}

func (a *App) demoCommand() *cobra.Command {
	var flags demoFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show a request becoming a pull request, with no account",
		Long: `Demo runs the real engine, store, worker, shell and git against a forge's test
server on this machine. A stranger is ignored, and a listed person's request
becomes a pull request. Then the panel stays open, with a box in which you write
to the agent. Nothing is left behind.

The model is scripted, costs nothing, and also acts out a day of work for the
panel. For a real one, pass --model, --base-url, --api-key-env or --config.`,
		Args: takes(0, 0, "no argument"),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.demo(cmd.Context(), flags) },
	}
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&flags.once, "once", false, "exit at the end, with status 0 only if the pull request holds the fix")
	cmd.Flags().BoolVar(&flags.scripted, "scripted", false, "use the scripted model even if other flags name a real one")
	cmd.Flags().BoolVar(&flags.noSandbox, "no-sandbox", false, "run the worker's commands with all of this user's access")
	return cmd
}

// demoModel returns the real model to use, or nil for the scripted one. A real
// one costs money, so only a flag asks for it: a key or a file that happens to
// be there does not.
func (a *App) demoModel(flags demoFlags) (*config.Model, error) {
	asked := flags.modelFlags != (modelFlags{}) || a.configPath != ""
	if flags.scripted || !asked {
		return nil, nil
	}
	file, err := a.Load(flags.override)
	if err != nil {
		return nil, err
	}
	return &file.Workers.Model, nil
}

func checkSandbox(ctx context.Context) error {
	s, err := sandbox.New(sandbox.Config{})
	if err != nil {
		return err
	}
	return s.Check(ctx)
}

func (a *App) demo(ctx context.Context, flags demoFlags) (err error) {
	model, err := a.demoModel(flags)
	if err = cmp.Or(err, findGit()); err != nil {
		return err
	}
	confined := !flags.noSandbox
	if confined {
		if err := checkSandbox(ctx); err != nil && (model != nil || !source.IsPermanent(err)) {
			return err
		} else if err != nil { // the script's commands are ours, so they need none
			confined = false
			fmt.Fprintf(a.Stdout, "The scripted demo goes on, but %s\n", source.Explain(err))
		}
	}
	stage, err := demo.Start(demo.Config{Model: model, Out: a.Stdout})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stage.Close()) }()
	file, err := config.Parse(nil, stage.Configure, func(f *config.File) { f.Workers.Sandbox = &confined })
	if err != nil {
		return err
	}
	opts := a.BuildOptions()
	opts.Getenv = stage.Getenv(a.Getenv)
	var link atomic.Value
	opts.Panel = config.PanelOptions{Demo: stage.Panel(), Listening: func(l string) { link.Store(l) }}
	parts, err := file.Build(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, parts.Close()) }()
	if !flags.once {
		if err := stage.PrepareDay(ctx, &parts.Config); err != nil {
			return err
		}
	}
	engine, err := parts.Engine()
	if err != nil {
		return err
	}
	stage.Introduce()
	a.warnUnconfined(parts)

	running, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	lines := a.printerFor(engine)
	var staged atomic.Bool // the day's failures are on purpose, and only for the panel
	go func() {
		defer stop()
		served <- serve(running, engine, func(e superagent.Event) {
			if !staged.Load() {
				lines.print(e)
			}
			stage.Observe(e)
		})
	}()
	err = stage.Play(running, parts.Runner)
	if err == nil && !flags.once {
		staged.Store(model == nil)
		err = stage.Day(running, engine)
		if address, ok := link.Load().(string); ok && err == nil && running.Err() == nil {
			fmt.Fprintln(a.Stdout, "\nThe request became a pull request, and the repository's test passes on it.")
			fmt.Fprintf(a.Stdout, "The panel and the test server stay up until you press Ctrl-C.\nRepository: %s\nPanel: %s\n", stage.CloneURL(), address)
			a.browse(running, address)
			<-running.Done()
		}
	}
	stop()
	return errors.Join(<-served, err)
}

// browse opens a link in the browser of a person at a terminal, if there is one.
func (a *App) browse(ctx context.Context, link string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	} else if a.Getenv("DISPLAY") == "" && a.Getenv("WAYLAND_DISPLAY") == "" {
		return
	}
	if in, ok := a.Stdin.(*os.File); !ok || !term.IsTerminal(int(in.Fd())) {
		return
	}
	// The link is printed too, so a failure costs nothing. The browser outlives the demo.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), opener, link)
	if cmd.Start() == nil {
		_ = cmd.Process.Release()
	}
}
