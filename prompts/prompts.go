// Package prompts holds the built-in prompts, and merges a team's own sections
// into them. Prompts carry judgement only: what a program can check is
// enforced by the host, whatever a model makes of these.
package prompts

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

//go:embed *.md
var builtin embed.FS

// MaxFile is the size limit of one prompt file, in bytes.
const MaxFile = 256 << 10

// Set is a team's prompts. An empty field keeps the built-in text, so the zero
// value is ready to use.
type Set struct {
	// Communication, Scope and Delivery are the sections that teams edit. The
	// built-in prompts refer to them by heading.
	Communication string `json:"communication,omitempty"`
	Scope         string `json:"scope,omitempty"`
	Delivery      string `json:"delivery,omitempty"`
	// Router, Stop and Worker replace the built-in prompts themselves.
	Router string `json:"router,omitempty"`
	Stop   string `json:"stop,omitempty"`
	Worker string `json:"worker,omitempty"`
}

// Load reads communication.md, scope.md, delivery.md, router.md, stop.md and
// worker.md, each optional and in any letter case, from the top of dir. Any other
// Markdown file but a README is an error, since it is probably a typo.
func Load(dir fs.FS) (Set, error) {
	var s Set
	fields := map[string]*string{
		"communication.md": &s.Communication, "scope.md": &s.Scope, "delivery.md": &s.Delivery,
		"router.md": &s.Router, "stop.md": &s.Stop, "worker.md": &s.Worker,
	}
	entries, err := fs.ReadDir(dir, ".")
	if err != nil {
		return Set{}, fmt.Errorf("read prompts: %w", err)
	}
	seen := map[string]string{}
	for _, e := range entries {
		name := strings.ToLower(e.Name())
		field, known := fields[name]
		_, disguised := fields[strings.TrimSuffix(name, ".txt")]
		switch {
		case !known && !disguised && (path.Ext(name) != ".md" || name == "readme.md" || name[0] == '.'):
			continue
		case !known:
			return Set{}, fmt.Errorf("prompt file %s is not used: name it communication.md, scope.md, delivery.md, router.md, stop.md or worker.md", e.Name())
		case seen[name] != "":
			return Set{}, fmt.Errorf("prompt files %s and %s are the same section: remove one", seen[name], e.Name())
		}
		seen[name] = e.Name()
		raw, err := fs.ReadFile(dir, e.Name())
		if err != nil {
			return Set{}, fmt.Errorf("read prompts: %w", err)
		}
		if len(raw) > MaxFile {
			return Set{}, fmt.Errorf("prompt file %s is over %d KiB", e.Name(), MaxFile>>10)
		}
		if *field, err = Text(raw); err != nil {
			return Set{}, fmt.Errorf("prompt file %s: %w", e.Name(), err)
		}
		*field = strings.TrimSpace(*field)
	}
	return s, nil
}

// LoadDir is [Load] for a folder on disk.
func LoadDir(dir string) (Set, error) {
	s, err := Load(os.DirFS(dir))
	if err != nil {
		return Set{}, fmt.Errorf("%s: %w", dir, err)
	}
	return s, nil
}

// RouterPrompt returns the router's whole system prompt.
func (s Set) RouterPrompt() string {
	return pick(s.Router, "router.md") +
		section("Ticket scope", s.Scope, "scope.md") +
		section("Communication", s.Communication, "communication.md")
}

// StopPrompt returns the router's whole system prompt for a follow-up, of which the
// only question is whether it calls the work off.
func (s Set) StopPrompt() string { return pick(s.Stop, "stop.md") }

// WorkerPrompt returns the worker's whole system prompt.
func (s Set) WorkerPrompt() string {
	return pick(s.Worker, "worker.md") +
		section("Ticket scope", s.Scope, "scope.md") +
		section("Delivery requirements", s.Delivery, "delivery.md") +
		section("Communication", s.Communication, "communication.md")
}

// Version is a hash of the assembled prompts.
func (s Set) Version() string {
	sum := sha256.Sum256([]byte(s.RouterPrompt() + "\x00" + s.StopPrompt() + "\x00" + s.WorkerPrompt()))
	return hex.EncodeToString(sum[:6])
}

// section puts a text under its heading, unless the team wrote that heading.
func section(heading, team, file string) string {
	text := pick(team, file)
	if first, rest, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#") && strings.EqualFold(strings.Trim(first, "# "), heading) {
		text = strings.TrimSpace(rest)
	}
	return "\n\n## " + heading + "\n\n" + text
}

func pick(team, file string) string {
	if team != "" {
		return team
	}
	text, _ := builtin.ReadFile(file) // embedded, so it is there
	return strings.TrimSpace(string(text))
}
