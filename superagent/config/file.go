// Package config reads superagent.yaml, and builds from it everything that an
// engine is made of.
//
// [Load] is strict: each mistake is an [Error] with its line and its fix.
// [File.Build] returns [Parts], to which a program may add its own Sources or
// Executor before it calls [Parts.Engine]. While that engine runs, it follows
// edits to the file's policy and to the prompt files.
package config

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/integration"
)

// DefaultPath is the file that commands read when none is named.
const DefaultPath = "superagent.yaml"

// MaxFile is the size limit of a configuration file, in bytes.
const MaxFile = 256 << 10

// File is a checked configuration, with defaults filled in and paths made
// absolute. Get one from [Load] or [Parse], and change it through an [Override].
type File struct {
	// StateDir holds the database, the mirrors and the tickets' directories.
	StateDir string `yaml:"state_dir"`
	// PromptsDir holds the team's prompt files. Empty means the built-in ones.
	PromptsDir   string                 `yaml:"prompts_dir"`
	Acknowledge  superagent.Acknowledge `yaml:"acknowledge"`
	Language     superagent.Language    `yaml:"language"`
	Model        Model                  `yaml:"model"`
	Eval         Eval                   `yaml:"eval"`
	Repositories Repositories           `yaml:"repositories"`
	PullRequests PullRequests           `yaml:"pull_requests"`
	Schedules    Schedules              `yaml:"schedules"`
	Workers      Workers                `yaml:"workers"`
	Fleet        Fleet                  `yaml:"fleet"`
	Budgets      Budgets                `yaml:"budgets"`
	Retention    Retention              `yaml:"retention"`
	Policy       Policy                 `yaml:"policy"`
	Panel        Panel                  `yaml:"panel"`

	origin origin
	// integrations holds every Integration, whether or not the file sets it up.
	integrations []*Configured
}

// section is one top-level key that belongs to no Integration. To add one, give
// File a field and list it in sections.
type section interface {
	// check fills in defaults, normalizes values and reports mistakes. It reads
	// neither the environment nor the network.
	check(c *checker)
	// build adds the section's parts.
	build(ctx context.Context, b *builder) error
}

// sections are checked and built in this order, after the Integrations. Workers
// follows whatever reads a secret.
func (f *File) sections() []section {
	return []section{
		&f.Schedules,
		&f.Repositories,
		&f.PullRequests,
		&f.Eval,
		&f.Workers,
		&f.Fleet,
		&f.Budgets,
		&f.Retention,
		&f.Policy,
		&f.Panel,
	}
}

// Override changes a File after it is read and before it is checked, as a
// command-line flag does. It runs again on every reload.
type Override func(*File)

// origin is where a File came from, and what is needed to read it again.
type origin struct {
	name      string // as the user gave it; empty without a file
	path      string // absolute; empty without a file
	dir       string
	text      []byte
	overrides []Override
	loader    Loader
	lines     map[string]int // by key, such as "policy.rules[0].name"
}

// Loader reads files that may have sections for a program's own Integrations.
type Loader struct {
	// Integrations are added to the built-in ones. One that has the name of an
	// earlier one replaces it.
	Integrations []integration.Integration
}

// Load is [Loader.Load] with only the built-in Integrations.
func Load(path string, overrides ...Override) (*File, error) {
	return Loader{}.Load(path, overrides...)
}

// Parse is [Loader.Parse] with only the built-in Integrations.
func Parse(text []byte, overrides ...Override) (*File, error) {
	return Loader{}.Parse(text, overrides...)
}

// Load reads and checks the file at path. Relative paths in it start at its
// folder. The error joins one [*Error] for each mistake, or wraps
// [fs.ErrNotExist] if there is no such file.
func (l Loader) Load(path string, overrides ...Override) (*File, error) {
	abs, err := absolute(".", path)
	if err != nil {
		return nil, fmt.Errorf("read configuration %s: %w", path, err)
	}
	o := origin{name: path, path: abs, dir: filepath.Dir(abs), overrides: overrides, loader: l}
	if o.text, err = o.read(); err != nil {
		return nil, err
	}
	return o.parse()
}

// Parse is [Loader.Load] for text that is in no file. Relative paths start at the
// working directory. With no text, it gives the defaults and the overrides.
func (l Loader) Parse(text []byte, overrides ...Override) (*File, error) {
	return origin{dir: ".", text: text, overrides: overrides, loader: l}.parse()
}

// Path returns the absolute path of the file, or "" if it came from [Parse].
func (f *File) Path() string { return f.origin.path }

// Prompts reads the team's prompt files as they are now.
func (f *File) Prompts() (prompts.Set, error) { return f.readPrompts("prompts_dir", f.PromptsDir) }

func (f *File) readPrompts(key, dir string) (prompts.Set, error) {
	if dir == "" {
		return prompts.Set{}, nil
	}
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return prompts.Set{}, f.origin.errorAt(key, dir+" is not a folder", "Create it, or remove the key to use the built-in prompts.")
	}
	return prompts.LoadDir(dir)
}

// read returns the file's bytes, stopping just past the size limit.
func (o origin) read() ([]byte, error) {
	file, err := os.Open(o.path)
	if err != nil {
		return nil, fmt.Errorf("read configuration: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxFile+1))
	if err != nil {
		return nil, fmt.Errorf("read configuration: %w", err)
	}
	return text, nil
}

func (o origin) parse() (*File, error) {
	o.lines = map[string]int{}
	f := &File{origin: o}
	if err := f.addIntegrations(); err != nil {
		return nil, err
	}
	c := &checker{file: f, pairings: map[string]*string{}}
	if !decode(c, o.text) {
		return nil, c.err()
	}
	for _, override := range o.overrides {
		override(f)
	}
	c.path("state_dir", &f.StateDir, "state")
	c.path("prompts_dir", &f.PromptsDir, "")
	oneOf(c, "acknowledge", &f.Acknowledge, superagent.Reaction, superagent.Sentence)
	oneOf(c, "language", &f.Language, superagent.English, superagent.Chinese)
	f.Model.resolve(c, "model", defaultModel)
	for _, s := range f.integrations {
		s.check(c)
	}
	for _, s := range f.sections() {
		s.check(c)
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	return f, nil
}
