package panel

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/superagent/superagent/superagent"
)

// shownTypes finds the constants whose values the pages show as words.
var shownTypes = map[string]string{
	"ticket": "Stage|End|Hold|Phase|Role", "deliver": "Kind|State|Rule", "store": "Fate|Mark", "source": "Kind", "eval": "Outcome", "policy": "Mode|Strength",
	"superagent/memory": "Kind",
}

func TestChineseIsComplete(t *testing.T) {
	wanted := slices.Concat(hints(MatchNothing), hints(MatchThreadOnly), []string{"events", "tickets", "merges"})
	collect := func(files fs.FS, glob, pattern string) {
		names, _ := fs.Glob(files, glob)
		for _, name := range names {
			text, err := fs.ReadFile(files, name)
			if err != nil {
				t.Fatal(err)
			}
			for _, m := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
				wanted = append(wanted, string(m[1]))
			}
		}
	}
	collect(web, "web/templates/*.html", `[{( ]t "([^"]+)"`)
	collect(os.DirFS("."), "render.go", `ph\.say\("([^"]+)"`)
	for dir, types := range shownTypes {
		collect(os.DirFS(filepath.Join("../..", dir)), "*.go", `(?m)^\t\w+ +(?:`+types+`) += "([^"]+)"`)
	}
	words, err := loadPhrases(superagent.Chinese)
	if err != nil {
		t.Fatal(err)
	}
	verbs := regexp.MustCompile(`%\w`)
	for _, english := range wanted {
		if chinese := words[english]; chinese == "" || !slices.Equal(verbs.FindAllString(english, -1), verbs.FindAllString(chinese, -1)) {
			t.Errorf("web/zh.json has %q for %q", chinese, english)
		}
	}
	for english := range words {
		if !slices.Contains(wanted, english) {
			t.Errorf("web/zh.json has %q, which nothing shows", english)
		}
	}
}

func TestNumber(t *testing.T) {
	for n, want := range map[int64]string{0: "0", 9999: "9999", 12_345: "12.3k", 999_999: "1M", 200_000_000: "200M"} {
		if got := number(n); got != want {
			t.Errorf("number(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestDiffKeepsLinesThatLookLikeHeaders(t *testing.T) {
	got := diffLines("diff --git a/q b/q\nindex 1..2\n--- a/q\n+++ b/q\n@@ -1 +1 @@\n--- old\n+++ new\n")
	want := []diffLine{{"file", "diff --git a/q b/q\n"}, {"hunk", "@@ -1 +1 @@\n"}, {"del", "--- old\n"}, {"add", "+++ new\n"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestDiffSpellsOutHiddenCharacters(t *testing.T) {
	got := diffLines("+if ok \u202e{ // é\r-forged\r\n")
	if want := []diffLine{{"add", "+if ok <U+202E>{ // é<U+000D>-forged\n"}}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestUnfold(t *testing.T) {
	got := unfold("Let me look.\nshell {\"command\":\"a \\u0026\\u0026\\nb\",\"wait\":20000000}\nbroken {")
	if want := "Let me look.\nshell\n  command: a &&\n    b\n  wait: 20000000\nbroken {"; got != want {
		t.Errorf("got %q", got)
	}
}
