package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
)

// maxAdvice bounds what is printed, and so what is remembered of it.
const maxAdvice = 200

// adviser is the log without --verbose. It prints only the warnings that name
// their fix, such as a default that holds something back, and each of them once.
type adviser struct {
	out io.Writer

	mu    sync.Mutex
	given map[string]bool
}

func newAdviser(out io.Writer) *slog.Logger {
	return slog.New(&adviser{out: out, given: map[string]bool{}})
}

func (a *adviser) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelWarn }

func (a *adviser) WithAttrs([]slog.Attr) slog.Handler { return a }

func (a *adviser) WithGroup(string) slog.Handler { return a }

func (a *adviser) Handle(_ context.Context, r slog.Record) error {
	var fix string
	var subjects []string
	for attr := range r.Attrs {
		if attr.Key == "fix" {
			fix = attr.Value.String()
		} else {
			subjects = append(subjects, attr.Value.String())
		}
	}
	line := oneLine(fmt.Sprintf("Note: %s (%s). To change that: %s.", r.Message, strings.Join(subjects, ", "), fix), 1000)
	a.mu.Lock()
	defer a.mu.Unlock()
	if fix == "" || a.given[line] || len(a.given) == maxAdvice {
		return nil
	}
	a.given[line] = true
	_, err := fmt.Fprintln(a.out, line)
	return err
}
