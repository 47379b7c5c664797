package dialect_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/markdown/markdowntest"
)

var defused = map[string]string{
	"Reopens #11":                       "Reopens the issue #11",
	"Closes !12":                        "Closes the pull request !12",
	"closes: acme/glaze!3":              "closes the pull request: acme/glaze!3",
	"Implementing group/sub/kiln#4":     "Implementing the issue group/sub/kiln#4",
	"fixes issue #3":                    "fixes the issue #3",
	"Fixes bug #3 and #4":               "Fixes the bug #3 and #4",
	"Fixes #1, #19 and #20":             "Fixes #1, see #19 and #20",
	"wontfix #5":                        "wontfix the issue #5",
	"Done.\r\n/merge\r\n/Approve\n":     "Done.\r\n/\u200bmerge\r\n/\u200bApprove\n",
	"  /target_branch main":             "  /\u200btarget_branch main",
	"Fixes https://h/g/kiln/-/issues/2": "Fixes the issue https://h/g/kiln/-/issues/2",
	"Fixes https://h/git/a/b/pulls/2":   "Fixes the issue https://h/git/a/b/pulls/2",
}

func TestEveryKnownWordIsDefused(t *testing.T) {
	known := dialect.Known()
	for text, want := range defused {
		if got := known.Defuse(text, []string{"#1"}); got != want {
			t.Errorf("Defuse(%q) = %q, want %q", text, got, want)
		}
	}
	for _, text := range []string{"Fixes #1", "Fix it! #2 is next", "prefixes #2", "fixtures/a#2", "see /merge", "/merge/a.go", "/usr is full", "Fixes the #2"} {
		if got := known.Defuse(text, []string{"#1"}); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

type tracker struct{}

func (tracker) Dialect() dialect.Dialect {
	return dialect.Dialect{CI: []string{"ci/jobs/", "Build.cfg"}, Keywords: []string{"ships"}}
}

func TestAForgeStatesItsOwn(t *testing.T) {
	own := dialect.Of(tracker{})
	if acts := own.Acts("Ships #2, fixes #3\n/merge"); len(acts) != 1 || acts[0].Issue != "#2" {
		t.Errorf("the acts are %+v", acts)
	}
	for path, want := range map[string]bool{"ci/jobs/a": true, "CI/Jobs": true, "ci": true, "build.cfg": true, "ci/notes": false, "build.cfg.md": false} {
		if own.Configures(path) != want {
			t.Errorf("Configures(%q) is not %v", path, want)
		}
	}
	if plain := dialect.Of(nil); !slices.Contains(plain.PullRefs, "refs/merge-requests") || !slices.Contains(plain.Keywords, "reopens") {
		t.Errorf("a plain remote has %+v", plain)
	}
}

func FuzzDefuse(f *testing.F) {
	for text := range defused {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range []dialect.Dialect{dialect.GitHub(), dialect.Known()} {
			out := d.Defuse(text, nil)
			if acts := d.Acts(out); acts != nil {
				t.Fatalf("%q became %q, which still does %+v", text, out, acts)
			}
		}
	})
}

func FuzzCost(f *testing.F) {
	known := dialect.Known()
	markdowntest.Fuzz(f, func(text string) { known.Defuse(text, nil) })
}

func ExampleDialect_Defuse() {
	fmt.Println(dialect.Gitea().Defuse("Fixes #1, reopens #11.", []string{"#1"}))
	// Output: Fixes #1, reopens issue #11.
}
