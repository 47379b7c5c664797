package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// DefaultSlots is the default of [NodeConfig.Slots].
const DefaultSlots = 4

// pruneInterval is how often a node removes the directories that it no longer needs.
const pruneInterval = 10 * time.Minute

// NodeConfig configures a Node. All but the fields with a default are required.
type NodeConfig struct {
	// Client, Namespace, TaskQueue and Secret are as in the daemon's [Config].
	Client    client.Client
	Namespace string
	TaskQueue string
	Secret    string
	// URL is the daemon's endpoint. Plain HTTP is refused beyond loopback, unless
	// AllowPlainHTTP is set.
	URL            string
	AllowPlainHTTP bool
	// HTTPClient must set no Timeout. It defaults to http.DefaultClient.
	HTTPClient *http.Client

	// Executor does the work, in the directories of Workspaces.
	Executor   ticket.Executor
	Workspaces *workspace.Manager
	// Mirror is the node's own, and is filled from the daemon's.
	Mirror *workspace.Mirror
	// Dir holds the node's notes on its directories. It is made when first needed.
	Dir string

	// Slots is how many tickets the node takes at once, counting those that wait
	// for a background job. It defaults to DefaultSlots.
	Slots int
	// Name is shown in the daemon's log and in Temporal. It defaults to the
	// machine's name and the process's id.
	Name string
	// Logger discards if nil.
	Logger *slog.Logger
}

// Node works the tickets that a daemon's [Executor] hands out.
type Node struct {
	cfg  NodeConfig
	link link

	mu sync.Mutex
	// busy has a channel for each ticket whose directory is in use, which is
	// closed when it no longer is.
	busy map[string]chan struct{}
}

// NewNode returns a Node. It touches neither the network nor the disk.
func NewNode(cfg NodeConfig) (*Node, error) {
	u, err := url.Parse(cfg.URL)
	switch {
	case cfg.Client == nil, cfg.Executor == nil, cfg.Workspaces == nil, cfg.Mirror == nil, cfg.Dir == "":
		return nil, errors.New("temporal: Client, Executor, Workspaces, Mirror and Dir are required")
	case cfg.Slots < 0:
		return nil, errors.New("temporal: Slots is negative")
	case err != nil, u.Host == "", u.User != nil, u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("temporal: URL is not a web address without a login")
	case u.Scheme == "http" && !cfg.AllowPlainHTTP && !Loopback(u.Hostname()):
		return nil, source.Permanent(fmt.Errorf("the secret and the code would travel to %s unencrypted", u.Host), "Use https, or allow plain HTTP if the network is private.")
	}
	if err := checkSecret(cfg.Secret); err != nil {
		return nil, err
	}
	machine, _ := os.Hostname() // the process's id is name enough
	cfg.Name = cmp.Or(cfg.Name, fmt.Sprintf("%s/%d", machine, os.Getpid()))
	cfg.Namespace = cmp.Or(cfg.Namespace, DefaultNamespace)
	cfg.TaskQueue = cmp.Or(cfg.TaskQueue, DefaultTaskQueue)
	cfg.Slots = cmp.Or(cfg.Slots, DefaultSlots)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	web := *cmp.Or(cfg.HTTPClient, http.DefaultClient)
	web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Node{cfg: cfg, link: link{client: &web, url: strings.TrimRight(cfg.URL, "/"), secret: cfg.Secret}, busy: map[string]chan struct{}{}}, nil
}

// Loopback reports whether a host's name or address is this machine's loopback.
func Loopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// Run works tickets until ctx ends, then stops its workers, whose tickets go on
// elsewhere. It first waits for Temporal and the daemon to answer, and returns an
// error if workers can't run here or the daemon refuses the secret.
func (n *Node) Run(ctx context.Context) error {
	if checker, ok := n.cfg.Executor.(ticket.Checker); ok {
		if err := checker.Check(ctx); err != nil {
			return err
		}
	}
	os.RemoveAll(n.scratch())
	for said := ""; ; {
		err := n.prune(ctx)
		if err == nil {
			err = reach(ctx, n.cfg.Client, n.cfg.Namespace)
		}
		if err == nil {
			break
		} else if source.IsPermanent(err) {
			return err
		}
		if text := source.Explain(err); text != said && ctx.Err() == nil {
			said = text
			n.cfg.Logger.Warn("waiting to start", "reason", text)
		}
		if !pause(ctx, time.Second) {
			return nil
		}
	}

	polling, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := worker.New(n.cfg.Client, n.cfg.TaskQueue, worker.Options{
		Identity: n.cfg.Name, DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: n.cfg.Slots,
		MaxHeartbeatThrottleInterval: time.Second, WorkerStopTimeout: 2 * time.Minute, OnFatalError: fail,
	})
	w.RegisterActivityWithOptions(func(ctx context.Context, j job) error { return n.activity(ctx, polling, j) }, activity.RegisterOptions{Name: activityName})
	if err := w.Start(); err != nil {
		return fmt.Errorf("poll Temporal: %w", err)
	}
	defer w.Stop()
	n.cfg.Logger.Info("taking tickets", "node", n.cfg.Name, "slots", n.cfg.Slots)
	for pause(polling, pruneInterval) {
		if err := n.prune(polling); err != nil && polling.Err() == nil {
			n.cfg.Logger.Warn("old directories could not be removed", "error", err)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("poll Temporal: %w", context.Cause(polling))
}

// errAbandoned is the only failure that reaches workflow history, since any other
// might quote the work.
var errAbandoned = errors.New("the node gave the ticket up: see its log")

// activity is one attempt at a job. It is given up when node ends.
func (n *Node) activity(ctx, node context.Context, j job) error {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	defer beating.Wait()
	defer cancel()
	defer context.AfterFunc(node, cancel)()
	beating.Go(func() {
		for pause(ctx, j.Timeout/8) {
			activity.RecordHeartbeat(ctx)
		}
	})
	err := n.attempt(ctx, claim{job: j, Generation: activity.GetInfo(ctx).Attempt, Node: n.cfg.Name})
	if err == nil {
		return nil
	}
	n.cfg.Logger.Warn("gave up a ticket", "ticket", j.Ticket, "reason", source.Explain(err))
	return errAbandoned
}

// occupy waits until nothing else uses the ticket's directory.
func (n *Node) occupy(ctx context.Context, id string) (leave func(), err error) {
	for {
		leave, other := n.tryOccupy(id)
		if leave != nil {
			return leave, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (n *Node) tryOccupy(id string) (leave func(), other <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if other := n.busy[id]; other != nil {
		return nil, other
	}
	left := make(chan struct{})
	n.busy[id] = left
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.busy, id)
		close(left)
	}, nil
}

// markFile names the lease under which the ticket's directory was last used.
func (n *Node) markFile(id string) string { return filepath.Join(n.cfg.Dir, "leases", id) }

func (n *Node) scratch() string { return filepath.Join(n.cfg.Dir, "scratch") }

// prune removes the directories of tickets that have moved or were discarded.
func (n *Node) prune(ctx context.Context) error {
	entries, err := os.ReadDir(n.markFile(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	held := map[string]string{}
	for _, entry := range entries {
		if id := entry.Name(); workspace.CheckID(id) == nil {
			if held[id], err = readMark(n.markFile(id)); err != nil {
				return err
			}
		}
	}
	asking, cancel := context.WithTimeout(ctx, rpcPatience)
	defer cancel()
	var stale []string
	if err := n.link.exchange(asking, pathStale, held, &stale); err != nil {
		return err
	}
	for _, id := range stale {
		if lease, ok := held[id]; ok {
			if err := n.remove(id, lease); err != nil {
				n.cfg.Logger.Warn("an old directory could not be removed", "ticket", id, "error", err)
			}
		}
	}
	return nil
}

// remove deletes a directory, unless it has been used since that lease.
func (n *Node) remove(id, lease string) error {
	leave, _ := n.tryOccupy(id)
	if leave == nil {
		return nil
	}
	defer leave()
	if now, err := readMark(n.markFile(id)); err != nil || now != lease {
		return err
	}
	if err := n.cfg.Workspaces.Remove(id); err != nil {
		return err
	}
	return os.Remove(n.markFile(id))
}
