package process

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/internal/suffix"
)

// maxNotes is how many different notes of its Runner an open workspace keeps.
const maxNotes = 50

// notes are what a Runner has had to say, each with when it last did.
type notes struct {
	mu    sync.Mutex
	texts []string
	last  map[string]time.Time
	// told is when since was last called.
	told time.Time
}

// add reports whether text is new.
func (n *notes) add(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, known := n.last[text]
	if !known {
		if len(n.texts) == maxNotes {
			return false
		}
		n.texts = append(n.texts, text)
	}
	if n.last == nil {
		n.last = map[string]time.Time{}
	}
	n.last[text] = time.Now()
	return !known
}

// since renders the notes made after t, and those that no command has shown
// since they were made, one to a line.
func (n *notes) since(t time.Time) (lines []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, text := range n.texts {
		if last := n.last[text]; !last.Before(t) || last.After(n.told) {
			lines = fmt.Appendf(lines, "\n[%s]\n", text)
		}
	}
	n.told = time.Now()
	return lines
}

// maxTail is how much of the end of a failed command's output is shown.
const maxTail = 4 << 10

// Tail keeps the end of what is written to it.
type Tail struct {
	suffix.Buffer
	// Redact, if set, hides secrets.
	Redact func(string) string
}

// Text redacts more than it returns, so that the cut can't expose half a secret.
func (t *Tail) Text() string {
	s := source.Visible(t.String())
	if t.Redact != nil {
		s = t.Redact(s)
	}
	if extra := len(s) - maxTail; extra > 0 {
		s = "…" + s[extra:]
	}
	return strings.TrimSpace(strings.ToValidUTF8(s, ""))
}
