package ticket_test

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket"
)

func TestBriefSaysWhatBecomesOfCommits(t *testing.T) {
	for _, tt := range []struct {
		asked    int
		checkout *ticket.Checkout
		want     string
	}{
		{0, nil, "has no repository"},
		{0, &ticket.Checkout{}, "was not made on a pull request"},
		{0, &ticket.Checkout{BranchOnly: true}, "has no pull requests"},
		{7, &ticket.Checkout{Pull: 7}, "#7, and this is its branch"},
		{7, &ticket.Checkout{Pull: 8}, "#7, but this is not its branch"},
	} {
		a := ticket.Assignment{Checkout: tt.checkout, Place: ticket.Place{Dir: "/t1"}}
		a.Mandate.Thread.Pull = tt.asked
		if got := a.Brief(); !strings.Contains(got, tt.want) {
			t.Errorf("%q lacks %q", got, tt.want)
		}
	}
}

func TestPromptsStayTheSameForCaches(t *testing.T) {
	guidance := ticket.Guidance{Instructions: ticket.Document{Path: "CLAUDE.md", Text: "Use tabs."}}
	first := ticket.Assignment{Ticket: "t1", Turn: 1, Place: ticket.Place{Dir: "/t1"}, Checkout: &ticket.Checkout{Branch: "t1", Guidance: guidance}}
	later := first
	later.Turn = 2
	later.Checkout = &ticket.Checkout{Branch: "t1", Guidance: guidance, Pull: 9, Head: "abc"}
	other := ticket.Assignment{Ticket: "t2", Place: ticket.Place{Dir: "/t2"}, Checkout: &ticket.Checkout{Branch: "t2", Guidance: guidance}}
	if first.Brief() != later.Brief() || first.System() != other.System() {
		t.Errorf("they differ:\n%s\n%s\n%s\n%s", first.Brief(), later.Brief(), first.System(), other.System())
	}
}

func TestGuidanceHasOneLimit(t *testing.T) {
	long := strings.Repeat("Mind the glaze.\n", 4000)
	a := ticket.Assignment{Checkout: &ticket.Checkout{Guidance: ticket.Guidance{
		Instructions: ticket.Document{Path: "AGENTS.md", Text: long},
		Template:     ticket.Document{Path: "PULL_REQUEST_TEMPLATE", Text: long},
	}}}
	for limit, system := range map[int]string{32 << 10: a.System(), 8000: a.SystemWithin(8000)} {
		if len(system) < limit || len(system) > limit+400 || strings.Count(system, "is left out") != 2 {
			t.Errorf("the prompt has %d bytes, for a limit of %d", len(system), limit)
		}
	}
}
