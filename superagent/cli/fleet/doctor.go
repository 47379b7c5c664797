package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
)

// examine checks the fleet's settings, then Temporal, then the nodes.
func examine(ctx context.Context, file *config.File, opts config.Options) []doctor.Result {
	var d daemon
	defer d.close()
	if _, err := listener(file.Fleet); err != nil {
		return doctor.Failures("fleet", err)
	}
	executor, _, err := d.executor(file, opts)
	if err != nil {
		return doctor.Failures("fleet", err)
	}
	if err := executor.Check(ctx); err != nil {
		return append(doctor.Failures("temporal", err), doctor.Result{Check: "nodes", Verdict: doctor.Skipped, Detail: "needs temporal"})
	}
	t := file.Fleet.Temporal
	results := []doctor.Result{{Check: "temporal", Verdict: doctor.OK, Detail: t.Address + " answers, and has the namespace"}}
	nodes, err := executor.Nodes(ctx)
	if err == nil && len(nodes) == 0 {
		err = source.Permanent(errors.New("none takes tickets"), "Start the daemon, then a node with its address, secret and task queue. One that runs already logs why it takes none.")
	}
	if err != nil {
		return append(results, doctor.Failures("nodes", err)...)
	}
	return append(results, doctor.Result{Check: "nodes", Verdict: doctor.OK, Detail: fmt.Sprintf("%d taking tickets: %s", len(nodes), strings.Join(nodes, ", "))})
}
