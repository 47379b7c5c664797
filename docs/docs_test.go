// Package docs_test keeps the manual true to the code.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/superagent/config"
)

// page is what a Markdown file holds that can go stale.
type page struct {
	links, anchors []string
	samples        map[string][]string // by language
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func read(t *testing.T, path string) page {
	t.Helper()
	raw, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p := page{samples: map[string][]string{}}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(raw))
	err = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			title := notInAnchor.ReplaceAllString(strings.ToLower(string(n.Lines().Value(raw))), "")
			p.anchors = append(p.anchors, strings.ReplaceAll(title, " ", "-"))
		case *ast.FencedCodeBlock:
			language := string(n.Language(raw))
			p.samples[language] = append(p.samples[language], string(n.Lines().Value(raw)))
		}
		return ast.WalkContinue, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func pages(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	guide, err := filepath.Glob("guide/*.md")
	if err != nil || len(guide) == 0 {
		t.Fatalf("the guide has no pages: %v", err)
	}
	return append(slices.Concat(paths, guide), "../README.md", "../CHANGELOG.md")
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, path := range pages(t) {
		for _, link := range read(t, path).links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(read(t, target).anchors, anchor) {
				t.Errorf("%s: the link %s is broken", path, link)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	links := read(t, "../README.md").links
	for _, path := range pages(t) {
		if !strings.HasPrefix(path, "..") && !slices.Contains(links, "docs/"+path) {
			t.Errorf("the README doesn't link to %s", path)
		}
	}
}

// A Go sample is an excerpt of a file that is compiled, so it can't drift.
func TestGoSamplesAreExcerpts(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	var code strings.Builder
	err := filepath.WalkDir("..", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && path != ".." && strings.HasPrefix(d.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) != ".go":
			return nil
		}
		raw, err := os.ReadFile(path)
		code.WriteString(squeeze(string(raw)))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pages(t) {
		for _, sample := range read(t, path).samples["go"] {
			if !strings.Contains(code.String(), squeeze(sample)) {
				t.Errorf("%s: this sample is in no Go file:\n%s", path, sample)
			}
		}
	}
}

func TestYAMLSamplesLoad(t *testing.T) {
	for _, path := range pages(t) {
		for _, sample := range read(t, path).samples["yaml"] {
			_, err := config.Parse([]byte(sample))
			if strings.Contains("\n"+sample, "\ncases:") {
				_, err = evaltest.Parse([]byte(sample))
			}
			if err != nil {
				t.Errorf("%s: %v, in:\n%s", path, err, sample)
			}
		}
	}
}
