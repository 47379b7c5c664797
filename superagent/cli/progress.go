package cli

import (
	"encoding/json"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress shows a bar of total steps on standard error, if that is a terminal.
func (a *App) progress(what string, total int) (step, done func()) {
	if total == 0 || !isTerminal(a.Stderr) {
		return func() {}, func() {}
	}
	bar := progressbar.NewOptions(total, progressbar.OptionSetWriter(a.Stderr), progressbar.OptionSetDescription(what), progressbar.OptionShowCount(),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish())
	return func() { _ = bar.Add(1) }, func() { _ = bar.Clear() } // a bar that can't be drawn is no failure
}

// printJSON writes v to standard output as indented JSON.
func printJSON[T any](a *App, v T) error {
	encoder := json.NewEncoder(a.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}
