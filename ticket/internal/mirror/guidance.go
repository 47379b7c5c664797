package mirror

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
)

const (
	// maxDocument is how much of one file is read. It is more than a prompt takes.
	maxDocument = 64 << 10
	// maxOthers is how many further files are named, and maxCandidates how many
	// are considered.
	maxOthers     = 50
	maxCandidates = 10_000
)

// Each list is in order of preference.
var (
	instructionPaths = patterns(`agents\.md`, `claude\.md`, `\.github/copilot-instructions\.md`)
	templatePaths    = patterns(
		`\.github/pull_request_template`+textExtension,
		`pull_request_template`+textExtension,
		`docs/pull_request_template`+textExtension,
		`\.(forgejo|gitea)/pull_request_template`+textExtension)
	otherPaths = patterns(
		`(\.github/|docs/)?contributing(\.(md|markdown|txt|rst|adoc))?`,
		`(\.github/|docs/)?pull_request_template/[^/]+`,
		`.+/(agents|claude)\.md`,
		`\.github/instructions/.+\.instructions\.md`)

	templateChoice = otherPaths[1]
	vendored       = regexp.MustCompile(`(^|/)(node_modules|vendor)/`)
	// guidanceHint quickly passes over most of a large tree.
	guidanceHint = []string{"agents.", "claude.", "instructions.", "contributing", "pull_request_template"}
)

const textExtension = `(\.(md|markdown|txt))?`

// patterns compiles expressions that match a whole path, in any letter case.
func patterns(expressions ...string) []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(expressions))
	for i, expression := range expressions {
		compiled[i] = regexp.MustCompile(`(?i)^(` + expression + `)$`)
	}
	return compiled
}

// matching returns the paths that match, those of the first pattern first.
func matching(paths []string, wanted ...*regexp.Regexp) []string {
	var found []string
	for _, pattern := range wanted {
		for _, name := range paths {
			if pattern.MatchString(name) {
				found = append(found, name)
			}
		}
	}
	return found
}

// candidates takes a tree's paths, each ended by NUL, and keeps those that may
// hold guidance.
type candidates struct {
	paths []string
	rest  []byte
}

func (c *candidates) Write(p []byte) (int, error) {
	c.rest = append(c.rest, p...)
	for {
		name, rest, complete := bytes.Cut(c.rest, []byte{0})
		if !complete {
			return len(p), nil
		}
		c.rest = rest
		lower := strings.ToLower(string(name))
		hinted := slices.ContainsFunc(guidanceHint, func(hint string) bool { return strings.Contains(lower, hint) })
		if hinted && len(c.paths) < maxCandidates && !vendored.MatchString(lower) && !strings.ContainsAny(lower, "\r\n") {
			c.paths = append(c.paths, string(name))
		}
	}
}

// guidance reads what a tree tells its contributors.
func (r *Repo) guidance(ctx context.Context, tree string) (ticket.Guidance, error) {
	var g ticket.Guidance
	var found candidates
	err := r.Git.Stream(ctx, &found, "ls-tree", "-r", "-z", "--name-only", tree)
	if err != nil {
		return g, err
	}
	slices.SortStableFunc(found.paths, func(a, b string) int {
		return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/"))
	})

	g.Instructions, err = r.firstDocument(ctx, tree, matching(found.paths, instructionPaths...), shown)
	if err != nil {
		return g, err
	}
	templates := matching(found.paths, templatePaths...)
	if choices := matching(found.paths, templateChoice); len(choices) == 1 {
		templates = append(templates, choices...)
	}
	// Whoever opens a pull request reads the template's comments, so they stay.
	g.Template, err = r.firstDocument(ctx, tree, templates, func(content []byte) string {
		return strings.TrimSpace(source.Visible(string(content)))
	})
	g.Others = others(found.paths, g.Template.Path)
	return g, err
}

// others picks the files that are only named. A folder's CLAUDE.md gives way to
// its AGENTS.md, as the root's does.
func others(paths []string, template string) []string {
	hasAgents := map[string]bool{}
	for _, name := range paths {
		if strings.EqualFold(path.Base(name), "AGENTS.md") {
			hasAgents[path.Dir(name)] = true
		}
	}
	named := slices.DeleteFunc(matching(paths, otherPaths...), func(name string) bool {
		return name == template || strings.EqualFold(path.Base(name), "CLAUDE.md") && hasAgents[path.Dir(name)]
	})
	return named[:min(len(named), maxOthers)]
}

// firstDocument returns the first of a tree's paths that has any text.
func (r *Repo) firstDocument(ctx context.Context, tree string, paths []string, text func([]byte) string) (ticket.Document, error) {
	names := make([]string, len(paths))
	for i, name := range paths {
		names[i] = tree + ":" + name
	}
	var first ticket.Document
	err := r.Git.EachObject(ctx, names, func(o git.Object) error {
		if o.Kind != "blob" || first.Text != "" {
			return nil
		}
		content, err := io.ReadAll(io.LimitReader(o.Content, maxDocument))
		if shownText := r.Git.Redact(text(content)); shownText != "" {
			first = ticket.Document{Path: paths[o.Index], Text: shownText, Partial: o.Size > maxDocument}
		}
		return err
	})
	return first, err
}
