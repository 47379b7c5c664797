package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestSchedules(t *testing.T) {
	const good = `github: {repositories: [acme/kiln]}
schedules:
  - name: deps
    cron: "0 9 * * mon"
    zone: Europe/Berlin
    repository: Acme/Kiln
    request: Update the patch versions.
    report_to: ACME/kiln#12
`
	if s := mustParse(t, good).Schedules[0]; s.Repository != "acme/kiln" || s.ReportTo != "github:acme/kiln#12" {
		t.Errorf("got %+v", s)
	}
	for _, c := range []struct{ from, to, line, fix string }{
		{"0 9 * * mon", "0 25 * * mon", "line 4: schedules[0].cron", `such as "0 9 * * mon"`},
		{"Europe/Berlin", "Berlin", "line 5: schedules[0].zone", "such as Europe/Berlin"},
		{"Acme/Kiln", "acme/glaze", "line 6: schedules[0].repository", "Add it to"},
		{"Update the patch versions.", `""`, "line 7: schedules[0].request", "Write what"},
		{"ACME/kiln#12", "https://example.com/12", "line 8: schedules[0].report_to", "a colon"},
		{"#12\n", "#12\n  - {name: Deps, cron: '@daily', repository: acme/kiln, request: Go.}\n", "line 9: schedules[1].name", "Rename"},
	} {
		_, err := Parse([]byte(strings.Replace(good, c.from, c.to, 1)))
		if got := fmt.Sprint(err); !strings.HasPrefix(got, c.line) || !strings.Contains(got, c.fix) {
			t.Errorf("%s: got %v, want %q and %q", c.to, err, c.line, c.fix)
		}
	}
}
