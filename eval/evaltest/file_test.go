package evaltest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/eval/evaltest"
)

func caseFile(name string) string {
	return "cases:\n  - name: " + name + "\n    thread: [{text: hi}]\n    expect: {decision: ignore}\n"
}

func namesOf(t *testing.T) func([]evaltest.Case, error) string {
	return func(cases []evaltest.Case, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, c := range cases {
			names = append(names, c.Name)
		}
		return strings.Join(names, " ")
	}
}

func TestNumbersStayAsWritten(t *testing.T) {
	got, err := evaltest.Parse([]byte(`cases:
  - name: 007
    chat: True
    tickets: [{id: 010, title: 1.10}]
    thread: [{from: 501, text: 0x1F}, {text: True}]
    expect: {decision: attach, ticket: "010", max_words: 30}
`))
	want := []evaltest.Case{{
		Name: "007", Chat: true, Tickets: []evaltest.Ticket{{ID: "010", Title: "1.10"}},
		Thread: []evaltest.Post{{From: "501", Text: "0x1F"}, {Text: "True"}},
		Expect: evaltest.Expect{Decision: "attach", Ticket: "010", MaxWords: 30},
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestDocumentsAndAliases(t *testing.T) {
	text := "---\n---\n" + caseFile("a") + "---\n# none yet\n---\n" + caseFile("b") + `---
cases:
- &c
  name: c
  thread: &thread
  - text: hi # a remark
  expect: {decision: ignore}
- {name: d, thread: *thread, expect: {decision: ignore}}
- name: e
  <<: *c
`
	if got := namesOf(t)(evaltest.Parse([]byte(text))); got != "a b c d e" {
		t.Errorf("read %q", got)
	}
}

func TestOddFilesAreRefusedByCause(t *testing.T) {
	var merges, keys, indents strings.Builder
	for i := range 200 {
		fmt.Fprintf(&merges, "  - &a%d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
		fmt.Fprintf(&keys, "k%d:\n- x\n", i)
		fmt.Fprintf(&indents, "%*scases:\n", i, "")
	}
	for _, c := range []struct{ text, want string }{
		{"cases:\n  - &a0 {name: x}\n" + merges.String(), "aliases expand to"},
		{"cases: &a [*a]", "holds or merges itself"},
		{keys.String(), "keys in a row"},
		{strings.Repeat("k", 10_000) + ": [" + strings.Repeat("x,", 10_000) + "]", "bytes long"},
		{"{" + strings.Repeat("k", 10_000) + ": [" + strings.Repeat("x,", 10_000) + "]}", "bytes long"},
		{indents.String(), "nested too deeply"},
		{"cases:\n" + strings.Repeat("- ", 10_000) + "x", "nested too deeply"},
		{"cases:\n- thread:\n  - text: please fix #12 now\n", "line 3: a # starts a comment"},
		{"agent:\u00a0tern\n" + caseFile("a"), "no-break"},
		{"```yaml\n" + caseFile("a") + "```\n", "code fence"},
		{"cases: [{name: a, name: b}]", "already set on line"},
		{caseFile("a") + "    name: b\n", "already set on line"},
		{caseFile("a") + "---\n" + caseFile("b") + "    label: b\n", `line 10: unknown field "label"`},
	} {
		if _, err := evaltest.Parse([]byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestCase84AliasesThatExpandToGigabytesAreRefused(t *testing.T) {
	long := strings.Repeat("x", 200<<10)
	many := func(item string) string { return strings.Repeat(item+", ", (200<<10)/(len(item)+2)) }
	for name, text := range map[string]string{
		"a long text":   "agent: &a " + long + "\ncases: [{name: a, expect: {contains: [" + many("*a") + "]}}]",
		"a block":       "agent: &a |\n  " + long + "\ncases: [{name: a, thread: [" + many("{text: *a}") + "]}]",
		"a tagged text": "agent: &a !!str " + long + "\ncases: [" + many("{name: *a}") + "]",
		"merges":        "cases: [&a {name: " + long + "}, " + many("{<<: *a}") + "]",
	} {
		if _, err := evaltest.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), "aliases expand to over 64 MiB") {
			t.Errorf("%s: got %.200v", name, err)
		}
	}
}

func TestAnAliasMeansTheLatestAnchorBeforeIt(t *testing.T) {
	const rest = ", thread: [{text: hi}], expect: {decision: ignore}}\n"
	text := "agent: &n one\ncases:\n- {name: *n" + rest + "- {name: &n two" + rest + "- {name: *n" + rest
	if got := namesOf(t)(evaltest.Parse([]byte(text))); got != "one two two" {
		t.Errorf("read %q", got)
	}
}

func TestLoadFollowsLinks(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"cases/a", "shared/b", "cases/.git/c"} {
		path := filepath.Join(dir, name+".yaml")
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(caseFile(filepath.Base(name))), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"link": "cases", "cases/more": "../shared", "shared/loop": "../cases"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	if got := namesOf(t)(evaltest.Load(filepath.Join(dir, "link"))); got != "a b" {
		t.Errorf("read %q", got)
	}
}

func TestMarshalFilesStaysWithinTheLimit(t *testing.T) {
	var cases []evaltest.Case
	for _, name := range []string{"a", "b", "c"} {
		cases = append(cases, evaltest.Case{Name: name, Thread: []evaltest.Post{{Text: "hi"}}, Expect: evaltest.Expect{Decision: "ignore"}})
	}
	files, err := evaltest.MarshalFiles(cases)
	if err != nil || len(files) != 1 || namesOf(t)(evaltest.Parse(files[0])) != "a b c" {
		t.Fatalf("got %q, %v", files, err)
	}
	cases[1].Thread[0].Text = strings.Repeat("x", evaltest.MaxFile-150)
	if files, err = evaltest.MarshalFiles(cases); err != nil || len(files) < 2 || len(files[0]) > evaltest.MaxFile {
		t.Fatalf("got %d files, %v", len(files), err)
	}
	if got := namesOf(t)(evaltest.Parse(files[len(files)-1])); got != "c" {
		t.Errorf("the last file holds %q", got)
	}
}
