package cli

import (
	"strings"
	"testing"
)

func TestOnlyWarningsWithAFixArePrintedAndOnce(t *testing.T) {
	var out strings.Builder
	log := newAdviser(&out)
	for range 2 {
		log.Warn("a remote URL counts as public", "repository", "slip", "fix", "set repositories[0].private")
	}
	log.Warn("a model call will be retried", "error", "503")
	log.Error("a problem, which is printed as one", "fix", "wait")
	if want := "Note: a remote URL counts as public (slip). To change that: set repositories[0].private.\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}
