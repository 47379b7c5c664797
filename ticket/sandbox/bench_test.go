package sandbox_test

import (
	"testing"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// BenchmarkCommand's two results differ by what the sandbox adds to a command.
// The target is 15 ms.
func BenchmarkCommand(b *testing.B) {
	for _, name := range []string{"unconfined", "sandboxed"} {
		b.Run(name, func(b *testing.B) {
			w := plain(b)
			if w.repository("kiln"); name == "unconfined" {
				w.manager = must(workspace.NewManager(workspace.Config{Dir: w.state, Runner: workspace.Unconfined{}}))(b)
			}
			k := w.open("t")
			for b.Loop() {
				k.run(":")
			}
		})
	}
}

func BenchmarkOpen(b *testing.B) {
	w := plain(b)
	for b.Loop() {
		check(b, must(w.manager.Open(b.Context(), ticket.Assignment{Ticket: "t"}, nil))(b).Close())
	}
}
