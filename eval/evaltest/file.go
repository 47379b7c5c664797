package evaltest

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
)

// Limits on one file of cases.
const (
	MaxFile  = 16 << 20
	maxDepth = 32
)

// file is the YAML form. Its agent and rules are defaults for each of its cases.
type file struct {
	Agent string `yaml:"agent,omitempty"`
	Rules []Rule `yaml:"rules,omitempty"`
	Cases []Case `yaml:"cases"`
}

// Load reads cases from YAML files, and from the .yaml and .yml files in
// folders. Unknown keys are errors, and so is finding no case.
func Load(paths ...string) ([]Case, error) {
	var cases []Case
	var errs []error
	for _, root := range paths {
		errs = append(errs, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
			ext := strings.ToLower(filepath.Ext(path))
			if err != nil || d.IsDir() || path != root && (ext != ".yaml" && ext != ".yml" || strings.HasPrefix(d.Name(), ".")) {
				return err
			}
			more, err := loadFile(path)
			if cases = append(cases, more...); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", path, err))
			}
			return nil
		}))
	}
	if err := errors.Join(errs...); err != nil || len(cases) > 0 {
		return cases, err
	}
	return nil, fmt.Errorf("no case was found in %s", strings.Join(paths, ", "))
}

func loadFile(path string) ([]Case, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, MaxFile+1))
	if err != nil {
		return nil, err
	}
	return Parse(raw)
}

// Parse reads one file's cases. It returns the good ones along with an error
// for each that is not.
func Parse(raw []byte) ([]Case, error) {
	if len(raw) > MaxFile {
		return nil, fmt.Errorf("the file is over %d MiB; split it", MaxFile>>20)
	}
	text, err := prompts.Text(raw)
	if err != nil {
		return nil, err
	}
	depth := 0
	for _, t := range lexer.Tokenize(text) {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
		if depth > maxDepth {
			return nil, fmt.Errorf("line %d: brackets are nested too deeply", t.Position.Line)
		}
	}
	var cases []Case
	var errs []error
	for decoder := yaml.NewDecoder(strings.NewReader(text), yaml.Strict()); ; {
		var f file
		if err := decoder.Decode(&f); errors.Is(err, io.EOF) {
			return cases, errors.Join(errs...)
		} else if err != nil {
			return nil, explain(err, text)
		}
		for i, c := range f.Cases {
			c.Agent = strings.TrimPrefix(cmp.Or(c.Agent, f.Agent), "@")
			if c.Rules == nil {
				c.Rules = f.Rules
			}
			if c = c.lowered(); c.Validate() != nil {
				errs = append(errs, fmt.Errorf("case %d (%q): %w", i+1, c.Name, c.Validate()))
				continue
			}
			cases = append(cases, c)
		}
	}
}

func explain(err error, text string) error {
	e, ok := errors.AsType[yaml.Error](err)
	if !ok {
		return err
	}
	line, hint := e.GetToken().Position.Line, ""
	switch lines := strings.Split(text, "\n"); {
	case line < 1 || line > len(lines):
	case strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t"):
		hint = "; indent with spaces, not tabs"
	case strings.Contains(e.GetMessage(), "'@'"):
		hint = "; put text that starts with @ in quotes"
	}
	return fmt.Errorf("line %d: %s%s", line, e.GetMessage(), hint)
}

// lowered returns the Case with its fixed words in lower case.
func (c Case) lowered() Case {
	c.Expect.Decision = eval.Outcome(strings.ToLower(string(c.Expect.Decision)))
	c.Expect.Status, c.Source = strings.ToLower(c.Expect.Status), strings.ToLower(c.Source)
	for i, p := range c.Thread {
		switch from := strings.ToLower(p.From); from {
		case Listed, Stranger, Bot, CI, Agent:
			p.From = from
		}
		p.From = strings.TrimPrefix(p.From, "@")
		p.Kind, p.Event = source.ActorKind(strings.ToLower(string(p.Kind))), source.Kind(strings.ToLower(string(p.Event)))
		c.Thread[i] = p
	}
	return c
}

// Marshal returns cases as a file that [Parse] reads.
func Marshal(cases []Case) ([]byte, error) {
	// JSON's quoting is the one that holds any text exactly.
	return yaml.MarshalWithOptions(file{Cases: cases}, yaml.IndentSequence(true), yaml.CustomMarshaler(func(s string) ([]byte, error) {
		return yaml.MarshalWithOptions(s, yaml.JSON())
	}))
}

//go:embed starter/*.yaml
var starter embed.FS

// Starter returns the built-in cases, in English and Chinese. They are
// model-labelled, use the stand-ins, and bring their own rules, so they run
// under any team's policy.
func Starter() ([]Case, error) {
	var cases []Case
	err := fs.WalkDir(starter, "starter", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		raw, err := starter.ReadFile(path)
		if err != nil {
			return err
		}
		more, err := Parse(raw)
		cases = append(cases, more...)
		return err
	})
	return cases, err
}
