package temporal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc/codes"

	"github.com/superagent/superagent/source"
)

// Serve answers nodes on l, drives the workflows, and ends those of an earlier
// daemon that no Run has taken over after twice the Timeout. Any TLS is l's. When
// ctx ends, it closes l and returns as soon as the Runs have.
//
// health, if not nil, is called every so often with what keeps tickets from being
// worked, or with nil.
func (e *Executor) Serve(ctx context.Context, l net.Listener, health func(error)) error {
	if health == nil {
		health = func(error) {}
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	server := &http.Server{
		Handler: e.endpoint(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(e.cfg.Logger.Handler(), slog.LevelDebug),
	}
	var serving sync.WaitGroup
	var failure error
	serving.Go(func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			failure = fmt.Errorf("serve the nodes: %w", err)
			fail(failure)
		}
	})

	began := time.Now()
	var driver worker.Worker
	var quit atomic.Bool // as a driver does when its namespace has long been missing
	for wait := time.Duration(0); pause(ctx, wait); {
		err := e.Check(ctx)
		if err == nil && (driver == nil || quit.Swap(false)) {
			driver, err = e.drive(func(error) { quit.Store(true) })
		}
		wait = time.Second
		if err == nil {
			wait = e.cfg.Timeout
			err = e.survey(ctx, time.Since(began) >= 2*e.cfg.Timeout)
		}
		if ctx.Err() == nil {
			health(err)
		}
	}

	// Stopping workers still have last words to record.
	for deadline := time.Now().Add(e.cfg.Timeout + 3*rpcPatience); e.busy() && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	if driver != nil {
		driver.Stop()
	}
	answering, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = server.Shutdown(answering) // a call whose answer is cut off costs its worker an interruption
	_ = server.Close()
	serving.Wait()
	return failure
}

// drive starts the Temporal worker for the workflows. Nodes run only activities.
func (e *Executor) drive(onQuit func(error)) (worker.Worker, error) {
	w := worker.New(e.cfg.Client, e.cfg.TaskQueue, worker.Options{LocalActivityWorkerOnly: true, OnFatalError: onQuit})
	w.RegisterWorkflowWithOptions(turn, workflow.RegisterOptions{Name: workflowName})
	if err := w.Start(); err != nil {
		return nil, fmt.Errorf("poll Temporal: %w", err)
	}
	return w, nil
}

func (e *Executor) busy() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.runs) > 0
}

// reach returns an error, with its fix, unless Temporal serves the namespace.
func reach(ctx context.Context, c client.Client, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, rpcPatience)
	defer cancel()
	_, err := c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
	if err == nil {
		return nil
	}
	fix, status := `Check its address and TLS settings, or start one with "temporal server start-dev".`, serviceerror.ToStatus(err)
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		fix = fmt.Sprintf(`Create it with "temporal operator namespace create -n %s".`, namespace)
	} else if status.Code() == codes.Unauthenticated || status.Code() == codes.PermissionDenied {
		fix = fmt.Sprintf("Check the API key or the client certificate, and that it may use the namespace %s.", namespace)
	}
	return &source.Fault{Err: fmt.Errorf("reach Temporal: %s", strings.TrimSuffix(status.Message(), ".")), Fix: fix}
}
