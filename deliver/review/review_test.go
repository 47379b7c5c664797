package review_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/ticket"
)

const diff = "diff --git a/old.go b/kiln.go\n--- a/old.go\n+++ b/kiln.go\n" +
	"@@ -10,5 +10,8 @@ func fire() {\n" +
	" \tcheck(door)\n" +
	"-\tlock(door)\n" +
	"+\theat := read(probe) * 10\n" +
	"+\n" +
	"+\tif heat > limit {\n" +
	"+\t\treturn nil\n" +
	" \t}\n" +
	" \tcool()\n" +
	" \treturn nil\n" +
	"@@ -40 +43,4 @@\n" +
	"--- a/comment\n" +
	"+++ b/counter\n" +
	"+vent()\n" +
	"+vent()\n" +
	"+wait(10)\r\n" +
	"\\ No newline at end of file\n" +
	"--- /dev/null\n+++ \"b/\\347\\252\\221 a.py\"\t\n@@ -0,0 +1,2 @@\n+def f():\n+    go()\n" +
	"--- a/gone.txt\n+++ /dev/null\n@@ -1,9 +0,0 @@\n-the only copy\n"

func TestPlace(t *testing.T) {
	for _, tt := range []struct{ name, path, quote, suggestion, want, replacement string }{
		{"a line, without its tab", "kiln.go", "heat := read(probe) * 10", "heat := read(probe)", "kiln.go 0-11", "\theat := read(probe)"},
		{"part of a line", "kiln.go", "read(probe) * 10", "read(probe)", "kiln.go 0-11", "\theat := read(probe)"},
		{"part of a line, all rewritten", "kiln.go", "heat > limit", "if heat >= limit {", "kiln.go 0-13", "\tif heat >= limit {"},
		{"a range over a blank line", "./kiln.go", "heat := read(probe) * 10\r\nif heat > limit {", "if hot() {\n\tlog()", "kiln.go 11-13", "\tif hot() {\n\t\tlog()"},
		{"parts of lines", "kiln.go", "limit {\n return", "x", "kiln.go 13-14", ""},
		{"copied from the diff", "b/kiln.go", "```diff\n+\tif heat > limit {\n+\t\treturn nil\n```", "", "kiln.go 13-14", ""},
		{"added before context", "/work/kiln.go", "return nil", "return nil", "kiln.go 0-14", ""},
		{"context", "kiln.go", "cool()", "```go\ncool(fast)\n```", "kiln.go 0-16", "\tcool(fast)"},
		{"removed", "kiln.go", "lock(door)", "lock(door)", "kiln.go 0-11 removed", ""},
		{"after code like a header, with CRLF", "kiln.go", "wait(10)", "wait(1)", "kiln.go 0-46", "wait(1)"},
		{"twice", "kiln.go", "vent()", "", "kiln.go 0-0", ""},
		{"across hunks", "kiln.go", "return nil\n++ b/counter", "", "kiln.go 0-0", ""},
		{"not there", "kiln.go", "explode()", "", "kiln.go 0-0", ""},
		{"no quote", "kiln.go", " ", "", "kiln.go 0-0", ""},
		{"another file", "glaze.go", "cool()", "", "glaze.go 0-0", ""},
		{"a quoted path", "窑 a.py", "go()", "if ok:\n    go()", "窑 a.py 0-2", "    if ok:\n        go()"},
		{"a deleted file, in a diff that was cut", "gone.txt", "only copy", "", "gone.txt 0-1 removed", ""},
	} {
		c := review.Place(diff, []ticket.Finding{{Path: tt.path, Quote: tt.quote, Problem: "It fails.", Suggestion: tt.suggestion}})[0]
		got := fmt.Sprintf("%s %d-%d", c.Path, c.StartLine, c.Line)
		if c.Removed {
			got += " removed"
		}
		if got != tt.want || c.Suggestion != tt.replacement {
			t.Errorf("%s: got %s with %q, want %s with %q", tt.name, got, c.Suggestion, tt.want, tt.replacement)
		}
	}
}

func TestComposeLeavesOutRepeatsAndCountsWhatHasNoRoom(t *testing.T) {
	earlier := []review.Comment{{Path: "a", Line: 3, Code: "heat := read(probe)", Text: "Too hot."}}
	comments := []review.Comment{
		{Path: "a", Line: 9, Code: "\theat :=  read(probe)\n\tuse(heat)", Text: "In other words."},
		{Path: "a", Code: "x", Text: "too hot."},
		{Path: "b", Code: "heat := read(probe)", Text: "Too hot."},
	}
	for i := range 40 {
		c := review.Comment{Path: "a", Line: i + 1, Code: fmt.Sprint(i), Text: strings.Repeat("long ", 400)}
		comments = append(comments, c, c)
	}
	r, omitted := review.Compose("abc", comments, earlier)
	if len(r.Inline) != 5 || r.Others[0].Path != "b" || omitted.Repeats != 2 || omitted.Overflow == 0 || len(r.Comments())+omitted.Overflow != 41 {
		t.Errorf("%d inline, %d in the body, and %+v", len(r.Inline), len(r.Others), omitted)
	}
}

func ExampleList() {
	fmt.Println(review.List(review.Place(diff, []ticket.Finding{
		{Path: "kiln.go", Quote: "wait(10)", Problem: "Ten seconds outlast the caller's timeout.", Suggestion: "wait(1)"},
		{Path: "door.go", Quote: "open(`door`)", Problem: "Nothing locks it now."},
	})))
	// Output:
	// - `kiln.go:46`: Ten seconds outlast the caller's timeout.
	//
	//   ```
	//   wait(1)
	//   ```
	// - `door.go`, `open('door')`: Nothing locks it now.
}
