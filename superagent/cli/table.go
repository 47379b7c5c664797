package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"
)

// table aligns rows of cells. Any cell may hold someone else's text. Put what may
// be long or wide, such as a title, last.
type table struct {
	w      *tabwriter.Writer
	indent string
}

// maxCell bounds one cell, in bytes.
const maxCell = 2000

func newTable(w io.Writer, indent string) table {
	return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), indent}
}

func (t table) row(cells ...string) {
	for i := range cells {
		cells[i] = oneLine(cells[i], maxCell)
	}
	fmt.Fprintln(t.w, t.indent+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

// field is a row of a name and a value, and is left out without a value.
func (t table) field(name, value string) {
	if strings.TrimSpace(value) != "" {
		t.row(name, value)
	}
}

func (t table) flush() { _ = t.w.Flush() } // as with every other line printed

// more says how to get the next page, if there is one.
func (a *App) more(next int64) {
	if next != 0 {
		fmt.Fprintf(a.Stderr, "There are more: add --before %d.\n", next)
	}
}

// section prints a heading and someone's text, if there is any.
func (a *App) section(heading, text string) {
	if quoted := block(text); quoted != "" {
		fmt.Fprintln(a.Stdout, "\n"+heading+strings.ReplaceAll(quoted, "\n          ", "\n  "))
	}
}

func when(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

// count returns "1 ticket" or "2 tickets".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

var plainWord = regexp.MustCompile(`^[\w./:@=-]+$`)

// shellWord quotes text for a command line that a person will copy.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
