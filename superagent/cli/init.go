package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
)

type initFlags struct {
	runFlags
	chat, chatURL, appID, group, user string
	yes                               bool
}

// lookupTime bounds each of init's calls to a service.
const lookupTime = 30 * time.Second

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
			"  " + a.Name + " init --yes --repo acme/kiln --allow mira-k --chat slack --chat-group dev --chat-user mira@acme.example",
		Args:              takes(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.setUp(cmd, f) },
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringVar(&f.chat, "chat", "", "also listen on the chat `SERVICE`: feishu, lark or slack")
	flags.StringVar(&f.appID, "chat-app", "", "use the Feishu or Lark app with this `ID`")
	flags.StringVar(&f.group, "chat-group", "", "listen in the group or channel with this `NAME` or id")
	flags.StringVar(&f.user, "chat-user", "", "let the person with this `NAME`, e-mail address or id ask in the chat")
	flags.StringVar(&f.chatURL, "chat-url", "", "use the chat service's API at `URL`")
	flags.BoolVarP(&f.yes, "yes", "y", false, "take every suggestion, and ask nothing")
	return cmd
}

// setup is one run of init.
type setup struct {
	*App
	interview
	flags initFlags
	draft draft
	// file is what the draft means, once it has a repository.
	file *config.File
}

func (a *App) setUp(cmd *cobra.Command, f initFlags) error {
	ctx, path := cmd.Context(), cmp.Or(a.configPath, config.DefaultPath)
	if _, err := os.Lstat(path); err == nil { // before any question is asked in vain
		return source.Permanent(exists(path), "Edit it, or name a new file with --config.")
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return source.Permanent(fmt.Errorf("the folder of %s: %w", path, err), "Create it first.")
	}
	defaults, err := config.Parse(nil, func(file *config.File) {
		f.modelFlags.override(file)
		file.GitHub.APIURL = f.apiURL
	})
	if err != nil {
		return fmt.Errorf("check the flags: %w", err)
	}
	s := &setup{App: a, flags: f, draft: draft{APIURL: f.apiURL, StateDir: flagPath(f.stateDir), NoSandbox: f.noSandbox, BaseURL: defaults.Model.BaseURL}}
	s.interview = interview{cmd: cmd, in: bufio.NewScanner(a.Stdin), out: a.Stdout, brief: f.yes || len(f.repos)+len(f.allow) > 0, mute: f.yes}
	keyboard, ok := a.Stdin.(*os.File)
	s.piped = !ok || !term.IsTerminal(int(keyboard.Fd()))
	for _, step := range []func(context.Context) error{s.askRepository, s.askLogin, s.askModel, s.askChat} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	text, file, err := s.draft.render()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if err := writeNew(path, text, 0o644); err != nil {
		return err
	}
	s.sayNext(path, file)
	return nil
}

// amend changes the draft, unless it would then no longer load.
func (s *setup) amend(change func(*draft)) error {
	next := s.draft
	change(&next)
	_, file, err := next.render()
	if err == nil {
		s.draft, s.file = next, file
	}
	return err
}

func items(answer string) []string { return strings.Fields(strings.ReplaceAll(answer, ",", " ")) }

func (s *setup) askRepository(ctx context.Context) error {
	q := question{text: "Which GitHub repository, as OWNER/NAME?", flag: "repo", given: strings.Join(s.flags.repos, ",")}
	q.take = func(answer string) error {
		err := s.amend(func(d *draft) { d.Repositories = items(answer) })
		if err == nil {
			s.draft.Repositories = s.file.GitHub.Repositories // without the rest of a URL
		}
		return err
	}
	// The remote is suggested only if it is on the configured GitHub.
	if remote := gitRemote(ctx); q.given == "" && remote != "" && q.take(remote) == nil {
		q.suggestion = s.draft.Repositories[0]
	}
	return s.ask(ctx, q)
}

// gitRemote returns the address of the working directory's remote, without any
// password, or "".
func gitRemote(ctx context.Context) string {
	out, err := exec.CommandContext(ctx, "git", "ls-remote", "--get-url").Output()
	remote := strings.TrimSpace(string(out))
	if err != nil || !strings.Contains(remote, ":") { // a path
		return ""
	}
	if u, err := url.Parse(remote); err == nil && u.Host != "" {
		return u.Hostname() + u.Path
	}
	return remote
}

func (s *setup) note(format string, args ...any) {
	fmt.Fprintln(s.Stdout, " ", oneLine(fmt.Sprintf(format, args...), maxCell))
}

func (s *setup) askLogin(ctx context.Context) error {
	q := question{text: "Who may ask for work? Give your own GitHub login.", flag: "allow", given: strings.Join(s.flags.allow, ",")}
	hub, self := s.signIn(ctx)
	if self.Kind == source.Person && q.given == "" {
		q.suggestion = self.Login
		s.note("%s is a token of %s, so the agent will write as %[2]s.", s.file.GitHub.TokenEnv, self.Login)
	}
	q.take = func(answer string) error {
		if err := s.amend(func(d *draft) { d.Allow = items(answer) }); err != nil {
			return err
		}
		s.draft.Allow = s.file.Policy.Sources[config.GitHubSource].Allow
		if len(s.draft.Allow) == 0 {
			return fmt.Errorf("%q is not a login", answer)
		}
		lookup, cancel := context.WithTimeout(ctx, lookupTime)
		defer cancel()
		for i := 0; hub != nil && i < len(s.draft.Allow); i++ {
			if _, err := hub.Resolve(lookup, s.draft.Allow[i]); github.Gone(err) {
				s.draft.Allow = nil
				return fmt.Errorf("GitHub has no account %s", items(answer)[i])
			}
		}
		return nil
	}
	return s.ask(ctx, q)
}

// signIn returns a connection to GitHub, or nil if there is no token that works.
func (s *setup) signIn(ctx context.Context) (hub *github.Source, self source.Actor) {
	if s.Getenv(s.file.GitHub.TokenEnv) == "" {
		return nil, self
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	hub, err := doctor.GitHub(ctx, s.file, s.doctorConfig())
	if err == nil {
		self, err = hub.Client().Self(ctx)
	}
	if err != nil {
		s.note("Logins can't be looked up: %s", advice(err))
		return nil, self
	}
	return hub, self
}

// keyShape matches what is more likely a provider's key than a model's name.
var keyShape = regexp.MustCompile(`^sk-\S{16}|^[A-Za-z0-9]{32}`)

func (s *setup) askModel(ctx context.Context) error {
	usual, err := config.Parse(nil)
	if err != nil {
		return err
	}
	if err := s.ask(ctx, question{
		text: "Which OpenAI-compatible service runs the model?", suggestion: usual.Model.BaseURL, flag: "base-url", given: s.flags.baseURL,
		take: func(answer string) error {
			return s.amend(func(d *draft) { d.BaseURL, d.KeyEnv = answer, s.flags.keyEnv })
		},
	}); err != nil {
		return err
	}
	s.draft.KeyEnv = s.file.Model.APIKeyEnv
	name := question{text: "What is the model called there?", flag: "model", given: s.flags.name, take: func(answer string) error {
		if keyShape.MatchString(answer) {
			return errors.New("this looks like the key, which is never written down; give the model's name")
		}
		return s.amend(func(d *draft) { d.Model = answer })
	}}
	if s.file.Model.BaseURL == usual.Model.BaseURL {
		name.suggestion = usual.Model.Name
	}
	return s.ask(ctx, name)
}

func (s *setup) sayNext(path string, file *config.File) {
	fmt.Fprintf(s.Stdout, "\nWrote %s, for %s. %s may ask for work, and the agent starts nothing unasked.\n\nNext:\n",
		path, strings.Join(s.draft.Repositories, ", "), strings.Join(s.draft.Allow, ", "))
	steps := newTable(s.Stdout, "  ")
	for _, v := range doctor.Variables(file) {
		if s.Getenv(v.Name) == "" {
			steps.row("export "+v.Name+"=...", "# "+v.Holds)
		}
	}
	if file.Model.APIKeyEnv == config.OtherKeyEnv && s.Getenv(config.OtherKeyEnv) == "" {
		steps.row("export "+config.OtherKeyEnv+"=...", "# if "+file.Model.BaseURL+" needs a key")
	}
	steps.row(s.command("doctor"), "# checks everything, and says how to fix it")
	steps.row(s.command("run"), "# then comment on an issue: /superagent fix this")
	steps.flush()
}
