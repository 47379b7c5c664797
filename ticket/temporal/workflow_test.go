package temporal

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"
)

func TestWhereATurnIsOffered(t *testing.T) {
	for name, c := range map[string]struct {
		answers []error // the last is repeated
		want    string  // h for the node that has the directory, a for any
		fails   bool
	}{
		"at home":           {[]error{nil}, "h", false},
		"home is full":      {[]error{errDeclined, nil}, "ha", false},
		"home is lost":      {[]error{errAbandoned, nil}, "ha", false},
		"it kills nodes":    {[]error{errAbandoned}, "h" + strings.Repeat("a", maxAttempts), true},
		"many turn it down": {append(slices.Repeat([]error{errDeclined}, 20), nil), "h" + strings.Repeat("a", 20), false},
	} {
		var suite testsuite.WorkflowTestSuite
		suite.SetLogger(slog.New(slog.DiscardHandler))
		env := suite.NewTestWorkflowEnvironment()
		env.SetTestTimeout(time.Minute)
		got := ""
		env.RegisterActivityWithOptions(func(ctx context.Context, _ job) error {
			answer := c.answers[min(len(got), len(c.answers)-1)]
			if activity.GetInfo(ctx).TaskQueue == "home" {
				got += "h"
			} else {
				got += "a"
			}
			return answer
		}, activity.RegisterOptions{Name: activityName})
		env.ExecuteWorkflow(turn, job{Home: "home", Timeout: time.Minute})
		if err := env.GetWorkflowError(); got != c.want || (err != nil) != c.fails {
			t.Errorf("%s: offered to %q, and ended with %v", name, got, err)
		}
	}
}
