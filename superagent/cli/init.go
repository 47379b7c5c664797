package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
	"github.com/superagent/superagent/superagent/integration"
)

type initFlags struct {
	runFlags
	yes bool
}

func (a *App) initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a first configuration file",
		Long: `Init asks a few questions, and writes a short ` + config.DefaultPath + `, or the file that
--config names. It never overwrites a file.

A flag answers its question. With --repo or --allow it asks only what it can't
suggest, and with --yes nothing. It never asks for a secret: it uses those in the
environment to look up your login, your chat and your id there.`,
		Example: "  " + a.Name + " init\n  " + a.Name + " init --yes --repo acme/kiln --allow mira-k\n" +
			"  " + a.Name + " init --yes --repo acme/kiln --allow mira-k --chat SERVICE --chat-group dev --chat-user mira@acme.example",
		Args:              takes(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.setUp(cmd, f) },
	}
	flags := cmd.Flags()
	f.register(a, flags)
	flags.String("chat", "", "also listen on the chat `SERVICE`: "+series(f.chatChoices(), "or"))
	flags.String("chat-group", "", "listen in the group or channel with this `NAME` or id")
	flags.String("chat-user", "", "let the person with this `NAME`, e-mail address or id ask in the chat")
	flags.String("chat-url", "", "use the chat service's API at `URL`")
	f.registerServices(func(integration.Flag) bool { return true })
	flags.BoolVarP(&f.yes, "yes", "y", false, "take every suggestion, and ask nothing")
	return cmd
}

// setup is one run of init. It is the [integration.Interview] of one service
// after another.
type setup struct {
	*App
	interview
	flags initFlags
	draft draft
	// service names the one whose questions are being asked.
	service string
	// path is the file to write, and kept reports that a secret was saved beside it.
	path string
	kept bool
}

func (a *App) setUp(cmd *cobra.Command, f initFlags) error {
	ctx, path := cmd.Context(), cmp.Or(a.configPath, config.DefaultPath)
	if _, err := os.Lstat(path); err == nil { // before any question is asked in vain
		return source.Permanent(exists(path), "Edit it, or name a new file with --config.")
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return source.Permanent(fmt.Errorf("the folder of %s: %w", path, err), "Create it first.")
	}
	defaults, err := a.loader().Parse(nil, f.modelFlags.override)
	if err != nil {
		return fmt.Errorf("check the flags: %w", err)
	}
	s := &setup{App: a, path: path, flags: f, draft: draft{StateDir: flagPath(f.stateDir), NoSandbox: f.noSandbox, BaseURL: defaults.Model.BaseURL}}
	s.interview = interview{cmd: cmd, in: bufio.NewScanner(a.Stdin), out: a.Stdout, brief: f.yes || f.anyList(), mute: f.yes}
	keyboard, ok := a.Stdin.(*os.File)
	s.piped = !ok || !term.IsTerminal(int(keyboard.Fd()))
	for _, step := range []func(context.Context) error{s.askServices, s.askModel, s.askChat} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	text, file, err := s.load()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if len(file.Integrations()) == 0 {
		return errors.New("no service was chosen, so nothing was written")
	}
	if err := writeNew(path, text, 0o644); err != nil {
		return err
	}
	s.sayNext(path, file)
	return nil
}

// anyList reports whether one of the Integrations' list flags was given.
func (f initFlags) anyList() bool {
	return slices.ContainsFunc(f.integrations, func(service integration.Integration) bool {
		return slices.ContainsFunc(service.Flags, func(flag integration.Flag) bool { return flag.List && len(f.values(flag.Name)) > 0 })
	})
}

// load returns the draft's text and, as proof that it loads, what it means.
func (s *setup) load() ([]byte, *config.File, error) {
	text, err := s.draft.render()
	if err != nil {
		return nil, nil, err
	}
	file, err := s.loader().Parse(text)
	return text, file, err
}

func (s *setup) Load() (integration.Section, integration.Env, error) {
	_, file, err := s.load()
	if mistake, ok := errors.AsType[*config.Error](err); ok {
		mistake.Line = 0 // of a file that nobody has seen
		return nil, integration.Env{}, mistake
	} else if err != nil {
		return nil, integration.Env{}, err
	}
	service := file.Integration(s.service)
	return service.Section, file.Env(service, s.BuildOptions()), nil
}

func (s *setup) Ask(ctx context.Context, q integration.Question) error {
	take := q.Take
	q.Take = func(answer string) error {
		before := s.draft
		err := take(answer)
		if err == nil {
			_, _, err = s.load()
		}
		if err != nil {
			s.draft = before
		}
		return err
	}
	return s.ask(ctx, q, s.Flag(q.Flag))
}

func (s *setup) Flag(name string) string { return strings.Join(s.flags.values(name), ",") }

func (s *setup) Set(key, value string) { s.write(key, yamlValue(value)) }

func (s *setup) SetList(key string, values []string) { s.write(key, yamlList(values)) }

func (s *setup) write(key, text string) {
	s.draft.Sections = with(s.draft.Sections, setting{s.service, key, text})
}

func (s *setup) Allow(people []string) { s.allow(people, "") }

func (s *setup) allow(people []string, comment string) {
	s.draft.Lists = with(s.draft.Lists, setting{s.service, "allow", yamlList(people) + yamlComment(comment)})
}

func (s *setup) Note(format string, args ...any) {
	fmt.Fprintln(s.Stdout, " ", oneLine(fmt.Sprintf(format, args...), maxCell))
}

// askServices puts the questions of each service that is no chat. A forge's flag
// chooses that forge, and spares the questions of the others.
func (s *setup) askServices(ctx context.Context) error {
	chosen := func(service integration.Integration) bool {
		return service.Forge != "" && slices.ContainsFunc(service.Flags, func(flag integration.Flag) bool { return s.Flag(flag.Name) != "" })
	}
	anyChosen := slices.ContainsFunc(s.flags.integrations, chosen)
	for _, service := range s.flags.integrations {
		if service.Init == nil || len(service.ChatChoices) > 0 || anyChosen && service.Forge != "" && !chosen(service) {
			continue
		}
		s.service = service.Name
		if err := service.Init(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// keyShape matches what is more likely a provider's key than a model's name.
var keyShape = regexp.MustCompile(`^sk-\S{16}|^[A-Za-z0-9]{32}`)

func (s *setup) askModel(ctx context.Context) error {
	usual, err := config.Parse(nil)
	if err != nil {
		return err
	}
	service := integration.Question{Text: "Which service runs the model?", Suggestion: usual.Model.BaseURL, Flag: "base-url"}
	service.Take = func(answer string) error {
		s.draft.BaseURL, s.draft.KeyEnv = answer, s.flags.keyEnv
		return nil
	}
	if err := s.Ask(ctx, service); err != nil {
		return err
	}
	_, file, err := s.load()
	if err != nil {
		return err
	}
	s.draft.KeyEnv = file.Model.APIKeyEnv
	name := integration.Question{Text: "What is the model called there?", Flag: "model", Take: func(answer string) error {
		if keyShape.MatchString(answer) {
			return errors.New("this looks like the key, which is never written down; give the model's name")
		}
		s.draft.Model = answer
		return nil
	}}
	if file.Model.BaseURL == usual.Model.BaseURL {
		name.Suggestion = usual.Model.Name
	}
	return s.Ask(ctx, name)
}

func (s *setup) sayNext(path string, file *config.File) {
	first := file.Integrations()[0]
	fmt.Fprintf(s.Stdout, "\nWrote %s, for %s. %s may ask for work, and the agent starts nothing unasked.\n\nNext:\n",
		path, cmp.Or(strings.Join(first.Repositories, ", "), first.Name), cmp.Or(strings.Join(file.Policy.Sources[first.Name].Allow, ", "), "Nobody"))
	steps := newTable(s.Stdout, "  ")
	if s.kept {
		steps.row(s.loadSecrets(), "# loads the secret that was saved")
	}
	for _, v := range doctor.Variables(file) {
		if s.Getenv(v.Name) == "" {
			steps.row("export "+v.Name+"=...", "# "+v.Holds)
		}
	}
	if file.Model.APIKeyEnv == config.OtherKeyEnv && s.Getenv(config.OtherKeyEnv) == "" {
		steps.row("export "+config.OtherKeyEnv+"=...", "# if "+file.Model.BaseURL+" needs a key")
	}
	steps.row(s.command("doctor"), "# checks everything, and says how to fix it")
	steps.row(s.command("run"), "# then "+cmp.Or(first.FirstRequest, first.HowToAsk, "make a request"))
	steps.flush()
}
