package acp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/internal/disk"
)

// Agent says how to start a program that speaks the protocol on its standard
// streams. Only Command is required.
//
// Args, Meta and the values of Env and Files may hold these placeholders. Written as
// {{json model}}, one becomes a quoted string, for JSON, TOML or YAML.
//
//	{{base_url}}        the gateway, as an OpenAI-compatible base URL
//	{{origin}}          the same without /v1, as Anthropic's clients take it
//	{{api}}             the wire to use: chat, responses or messages
//	{{api_key}}         a key that opens only the gateway, and only for this Run
//	{{model}}           the model's name
//	{{context_tokens}}  its context window
//	{{output_tokens}}   the room to keep for one reply
//	{{dir}}, {{home}}   the work directory and the private home
//	{{instructions}}    the system prompt and the ticket's brief
//
// Put {{instructions}} where the agent reads its standing instructions, and they
// survive its compactions. Otherwise they are sent in its first prompt.
type Agent struct {
	// Command is a path, or a name on the daemon's PATH.
	Command string
	Args    []string
	// Env adds to the workspace's environment. The agent's commands inherit it.
	Env map[string]string
	// Files are written before each start, by their paths under the private home.
	Files map[string]string
	// API is the only wire that the agent speaks. Without it, the agent is taken to
	// speak the model's.
	API llm.API
	// Meta is a JSON object, sent as _meta when a session is made or loaded.
	Meta string
	// Hide names top-level files and folders of a repository that the agent would
	// load and can't be told not to. A sparse checkout leaves them out.
	Hide []string
	// Install is the command that installs the agent, shown when it is missing.
	Install string
}

// With returns a copy of a that takes what other sets: Env and Files by key, Hide
// in addition, and the rest as a whole.
func (a Agent) With(other Agent) Agent {
	if other.Args != nil {
		a.Args = other.Args
	}
	return Agent{
		Command: cmp.Or(other.Command, a.Command), Install: cmp.Or(other.Install, a.Install),
		Args: slices.Clone(a.Args), Env: overlay(a.Env, other.Env), Files: overlay(a.Files, other.Files),
		Hide: slices.Concat(a.Hide, other.Hide), API: cmp.Or(other.API, a.API), Meta: cmp.Or(other.Meta, a.Meta),
	}
}

func overlay(below, above map[string]string) map[string]string {
	out := map[string]string{}
	maps.Copy(out, below)
	maps.Copy(out, above)
	return out
}

// Validate reports the first mistake in a. It doesn't look for the program.
func (a Agent) Validate() error {
	if a.Command == "" {
		return errors.New("the agent has no command")
	}
	for name := range a.Env {
		if name == "" || strings.ContainsAny(name, "= \x00") {
			return fmt.Errorf("%q can't be a variable's name", source.Clip(name, 80))
		}
	}
	for name := range a.Files {
		if !filepath.IsLocal(name) || filepath.Clean(name) == "." || strings.HasPrefix(name, "~") {
			return fmt.Errorf("the file %q is not a relative path within the agent's home", source.Clip(name, 80))
		}
	}
	if a.API != "" && !slices.Contains(slices.Collect(maps.Values(wires)), a.API) {
		return fmt.Errorf("the agent's API is %q; it must be %s, %s or %s", a.API, llm.Chat, llm.Responses, llm.Messages)
	}
	if _, err := a.meta(settings{}); err != nil {
		return err
	}
	known := settings{}.values()
	for _, name := range a.placeholders() {
		if _, ok := known[name]; !ok {
			return fmt.Errorf("{{%s}} is not a placeholder: they are %s", source.Clip(name, 80), strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	}
	return nil
}

// Installation returns what a sandbox must let the agent read, as absolute
// paths: its program or, if npm installed that, the enclosing node_modules and
// its own Node. It is empty if the program is missing.
func (a Agent) Installation() []string {
	paths, _ := a.program() // Check reports the error
	for i, path := range paths {
		if prefix, _, ok := strings.Cut(path, "/node_modules/"); ok {
			paths[i] = prefix + "/node_modules"
		}
	}
	return slices.Compact(paths)
}

// program returns the start of the agent's command line, as real paths. A script
// is run by the node beside its command, if there is one: that is the Node that
// it was installed with, and the one on PATH may be too old for it.
func (a Agent) program() ([]string, error) {
	command, err := exec.LookPath(a.Command)
	var path string
	if err == nil {
		path, err = realPath(command)
	}
	if err != nil {
		fix := "Install it"
		if a.Install != "" {
			fix += " with `" + a.Install + "`"
		}
		return nil, source.Permanent(fmt.Errorf("find the agent: %w", err), fix+", or give its full path, then restart.")
	}
	node, err := realPath(filepath.Join(filepath.Dir(command), "node"))
	if err == nil && slices.Contains([]string{".js", ".mjs", ".cjs"}, filepath.Ext(path)) {
		return []string{node, path}, nil
	}
	return []string{path}, nil
}

func realPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// meta returns Meta as the protocol's library takes it.
func (a Agent) meta(s settings) (meta sdk.Meta, err error) {
	if a.Meta == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(s.expand(a.Meta)), &meta); err != nil {
		return nil, fmt.Errorf("the agent's Meta is not a JSON object: %w", err)
	}
	return meta, nil
}

func (a Agent) name() string { return filepath.Base(a.Command) }

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{ *(json +)?(\w+) *\}\}`) })

// placeholders returns the names of those that a uses.
func (a Agent) placeholders() (names []string) {
	for _, text := range slices.Concat(a.Args, []string{a.Meta}, slices.Collect(maps.Values(a.Env)), slices.Collect(maps.Values(a.Files))) {
		for _, match := range placeholder().FindAllStringSubmatch(text, -1) {
			names = append(names, match[2])
		}
	}
	return names
}

// settings is what one Run puts in the placeholders.
type settings struct {
	origin, token, dir, home, instructions string
	model                                  string
	api                                    llm.API
	// outputTokens is zero unless it was configured.
	contextTokens, outputTokens int
}

const maxOutputTokens = 16384

func (s settings) values() map[string]string {
	return map[string]string{
		"base_url": s.origin + "/v1", "origin": s.origin, "api": string(s.api),
		"api_key": s.token, "dir": s.dir, "home": s.home, "instructions": s.instructions,
		"model": s.model, "context_tokens": strconv.Itoa(s.contextTokens),
		"output_tokens": strconv.Itoa(cmp.Or(s.outputTokens, min(maxOutputTokens, s.contextTokens/4))),
	}
}

// expand makes one pass, so that a placeholder in a request stays text.
func (s settings) expand(text string) string {
	values := s.values()
	return placeholder().ReplaceAllStringFunc(text, func(found string) string {
		match := placeholder().FindStringSubmatch(found)
		if match[1] == "" {
			return values[match[2]]
		}
		quoted, _ := json.Marshal(values[match[2]]) // a string always encodes
		return string(quoted)
	})
}

// prepare writes the agent's files, and returns its command line and variables.
func (a Agent) prepare(s settings) (args, env []string, err error) {
	args, err = a.program()
	if err != nil {
		return nil, nil, err
	}
	home, err := os.OpenRoot(s.home)
	if err != nil {
		return nil, nil, fmt.Errorf("open the agent's home: %w", err)
	}
	defer home.Close()
	for name, text := range a.Files {
		// An earlier turn may have left a link or a pipe in the file's place.
		err := cmp.Or(home.MkdirAll(filepath.Dir(name), 0o700), home.RemoveAll(name))
		if err == nil {
			err = home.WriteFile(name, []byte(s.expand(text)), 0o600)
		}
		if err == nil {
			err = disk.Adopt(home, name)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("write the agent's file %s: %w", name, err)
		}
	}
	for _, arg := range a.Args {
		args = append(args, s.expand(arg))
	}
	for name, value := range a.Env {
		env = append(env, name+"="+s.expand(value))
	}
	return args, env, nil
}
