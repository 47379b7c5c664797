package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/integration"
	"github.com/superagent/superagent/superagent/panel"
)

// modelFlags choose the model. Each replaces its key in the file's model section.
type modelFlags struct{ name, baseURL, keyEnv string }

func (m *modelFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&m.name, "model", "", "use the model called `NAME`")
	flags.StringVar(&m.baseURL, "base-url", "", "use the model service at `URL`")
	flags.StringVar(&m.keyEnv, "api-key-env", "", "read the model's key from the variable `NAME` (default: the provider's usual one, or "+config.OtherKeyEnv+")")
}

func (m *modelFlags) override(f *config.File) {
	if m.baseURL != "" && f.Model.BaseURL != m.baseURL {
		f.Model.BaseURL = m.baseURL
		f.Model.APIKeyEnv, f.Model.Headers = "", nil // the file's secrets are for the file's service
	}
	f.Model.Name = cmp.Or(m.name, f.Model.Name)
	f.Model.APIKeyEnv = cmp.Or(m.keyEnv, f.Model.APIKeyEnv)
}

// runFlags let the daemon run without a file. Each replaces its key in the file.
type runFlags struct {
	modelFlags
	stateDir  string
	noSandbox bool

	set          *pflag.FlagSet
	integrations []integration.Integration
}

func (r *runFlags) register(a *App, flags *pflag.FlagSet) {
	r.set = flags
	r.integrations = a.loader().All()
	r.registerServices(func(f integration.Flag) bool { return f.Set != nil || f.Allow })
	flags.StringVar(&r.stateDir, "state-dir", "", "keep the database and checkouts in `DIR` (default ./state)")
	flags.BoolVar(&r.noSandbox, "no-sandbox", false, "run workers' commands with all of this user's access")
	r.modelFlags.register(flags)
}

// registerServices adds the Integrations' flags that are wanted. Two may share one.
func (r *runFlags) registerServices(wanted func(integration.Flag) bool) {
	for _, service := range r.integrations {
		for _, f := range service.Flags {
			switch {
			case !wanted(f), r.set.Lookup(f.Name) != nil:
			case f.List:
				r.set.StringSlice(f.Name, nil, f.Usage)
			default:
				r.set.String(f.Name, "", f.Usage)
			}
		}
	}
}

// values returns what the named flag was given.
func (r *runFlags) values(name string) []string {
	flag := r.set.Lookup(name)
	if flag == nil || flag.Value.String() == "" {
		return nil
	}
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return slices.Clone(list.GetSlice())
	}
	return []string{flag.Value.String()}
}

func (r *runFlags) override(f *config.File) {
	r.modelFlags.override(f)
	for _, service := range r.integrations {
		for _, flag := range service.Flags {
			switch values := r.values(flag.Name); {
			case len(values) == 0:
			case flag.Allow:
				f.Policy.Allow(service.Name, values...)
			case flag.Set != nil:
				flag.Set(f.Integration(service.Name).Section, values)
			}
		}
	}
	f.StateDir = cmp.Or(flagPath(r.stateDir), f.StateDir)
	if r.noSandbox {
		f.Workers.Sandbox = new(false)
	}
}

// flagPath has a flag's path start at the working directory, not at the file's.
func flagPath(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" && !strings.HasPrefix(path, "~") {
		return abs
	}
	return path
}

// listFlags are those of a command that prints a page of records.
type listFlags struct {
	panel.Cursor
	json bool
}

func (l *listFlags) register(flags *pflag.FlagSet) {
	flags.IntVarP(&l.Limit, "limit", "n", pageSize, "list at most `N`, up to "+strconv.Itoa(panel.MaxLimit))
	flags.Int64Var(&l.Before, "before", 0, "continue from `CURSOR`, which the last page gave")
	flags.BoolVar(&l.json, "json", false, "print JSON")
}

const pageSize = 25
