package cli

import (
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/superagent/superagent/source"
)

// oneLine makes someone else's text safe inside a line of ours: no escape
// sequence, line break or hidden character, and at most limit bytes.
func oneLine(text string, limit int) string {
	return source.Clip(strings.Join(strings.Fields(source.Visible(text)), " "), limit)
}

// block makes someone else's text safe below a line of ours. Each of its lines
// is indented and marked, so that none can pass for the program's.
func block(text string) string {
	const indent = "\n          "
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return indent + strings.ReplaceAll(source.Quote(text), "\n", indent)
}

// serialized returns writers that goroutines may share, also when both are one.
func serialized(stdout, stderr io.Writer) (io.Writer, io.Writer) {
	mu := &sync.Mutex{}
	return lockedWriter{mu, stdout}, lockedWriter{mu, stderr}
}

type lockedWriter struct {
	mu *sync.Mutex
	w  io.Writer
}

func (l lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

// isTerminal reports whether a person reads what is written to w as it comes.
func isTerminal(w io.Writer) bool {
	locked, _ := w.(lockedWriter)
	f, ok := locked.w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
