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
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/token"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/prompts/safeyaml"
	"github.com/superagent/superagent/source"
)

// MaxFile is the most bytes that one file of cases may have.
const MaxFile = 16 << 20

// file is the YAML form. Its agent and rules are defaults for each of its cases.
type file struct {
	Agent string `yaml:"agent,omitempty"`
	Rules []Rule `yaml:"rules,omitempty"`
	Cases []Case `yaml:"cases"`
}

// Load reads cases from YAML files, and from the .yaml and .yml files in
// folders. It follows symbolic links, reads a folder once, and passes over
// hidden names. Unknown keys are errors, and so is finding no case.
func Load(paths ...string) ([]Case, error) {
	var l loader
	for _, path := range paths {
		l.visit(path, true)
	}
	if err := errors.Join(l.errs...); err != nil || len(l.cases) > 0 {
		return l.cases, err
	}
	return nil, fmt.Errorf("no case was found in %s", strings.Join(paths, ", "))
}

type loader struct {
	cases   []Case
	errs    []error
	folders []fs.FileInfo
}

// visit reads a folder, or a file that is YAML or was named by the caller.
func (l *loader) visit(path string, named bool) {
	ext := strings.ToLower(filepath.Ext(path))
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		if slices.ContainsFunc(l.folders, func(seen fs.FileInfo) bool { return os.SameFile(seen, info) }) {
			return
		}
		entries, err := os.ReadDir(path)
		l.folders, l.errs = append(l.folders, info), append(l.errs, err)
		for _, e := range entries {
			if !strings.HasPrefix(e.Name(), ".") {
				l.visit(filepath.Join(path, e.Name()), false)
			}
		}
	case !named && ext != ".yaml" && ext != ".yml":
	case err != nil:
		l.errs = append(l.errs, err)
	default:
		more, err := loadFile(path)
		if l.cases = append(l.cases, more...); err != nil {
			l.errs = append(l.errs, fmt.Errorf("%s: %w", path, err))
		}
	}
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
	bodies, err := safeyaml.Parser{MaxKeys: 100, MaxAliased: 64 << 20, Token: keepAsWritten}.Parse(text)
	if err != nil {
		return nil, err
	}
	var cases []Case
	var errs []error
	for _, body := range bodies {
		var f file
		if err := yaml.NodeToValue(body, &f, yaml.Strict()); err != nil {
			return nil, safeyaml.Explain(err, text)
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
	return cases, errors.Join(errs...)
}

var issueNumber = regexp.MustCompile(`^\d`)

// keepAsWritten makes a number text, so that 007 and 1.10 stay what they are. The
// decoder still reads it as a number where it needs one. It refuses a message
// that YAML would cut short at an issue's number.
func keepAsWritten(t *token.Token) error {
	isText := func(t *token.Token) bool {
		return t != nil && t.Prev != nil && t.Prev.Type == token.MappingValueType && t.Prev.Prev != nil &&
			(t.Prev.Prev.Value == "text" || t.Prev.Prev.Value == "situation")
	}
	switch t.Type {
	case token.IntegerType, token.BinaryIntegerType, token.OctetIntegerType, token.HexIntegerType, token.FloatType, token.InfinityType, token.NanType:
		t.Type = token.StringType
	case token.BoolType:
		if isText(t) {
			t.Type = token.StringType
		}
	case token.CommentType:
		if isText(t.Prev) && t.Prev.Type == token.StringType && t.Prev.Position.Line == t.Position.Line && issueNumber.MatchString(t.Value) {
			return &safeyaml.Error{Line: t.Position.Line, Problem: "a # starts a comment, which cuts the text short", Fix: "Put it in quotes."}
		}
	}
	return nil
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

// MarshalFiles is [Marshal] for any number of cases: it returns one file or
// more, each within [MaxFile] unless a single case is not.
func MarshalFiles(cases []Case) ([][]byte, error) {
	const head = "cases:\n"
	files := [][]byte{[]byte(head)}
	for i := range cases {
		text, err := Marshal(cases[i : i+1])
		if err != nil {
			return nil, err
		}
		if last := &files[len(files)-1]; i == 0 || len(*last)+len(text) <= MaxFile {
			*last = append(*last, text[len(head):]...)
		} else {
			files = append(files, text)
		}
	}
	return files, nil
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
