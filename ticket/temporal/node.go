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

	"go.temporal.io/sdk/client"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// DefaultSlots is the default of [NodeConfig.Slots].
const DefaultSlots = 4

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
	// home is the node's own task queue.
	home   string
	intake *intake
	// suspect asks for the node to be examined now.
	suspect chan struct{}

	mu    sync.Mutex
	doors map[string]*door // by ticket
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
	return &Node{
		cfg: cfg, link: link{client: &web, url: strings.TrimRight(cfg.URL, "/"), secret: cfg.Secret},
		intake: newIntake(cfg.Slots), suspect: make(chan struct{}, 1), doors: map[string]*door{},
	}, nil
}

// Loopback reports whether a host's name or address is this machine's loopback.
func Loopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// door lets one user at a time into a ticket's directory.
type door struct {
	// users are inside, or on their way. It is guarded by Node.mu.
	users  int
	inside chan struct{}
}

// approach counts a user of the ticket's directory, until leave is called.
func (n *Node) approach(id string) (d *door, alone bool, leave func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if d = n.doors[id]; d == nil {
		d = &door{inside: make(chan struct{}, 1)}
		n.doors[id] = d
	}
	d.users++
	return d, d.users == 1, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if d.users--; d.users == 0 {
			delete(n.doors, id)
		}
	}
}

// through calls f once nobody else is inside.
func (d *door) through(ctx context.Context, f func() error) error {
	select {
	case d.inside <- struct{}{}:
		defer func() { <-d.inside }()
		return f()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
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
			if err := n.remove(ctx, id, lease); err != nil {
				n.cfg.Logger.Warn("an old directory could not be removed", "ticket", id, "error", err)
			}
		}
	}
	return nil
}

// remove deletes a directory, unless it has been used since that lease or is about to be.
func (n *Node) remove(ctx context.Context, id, lease string) error {
	d, alone, leave := n.approach(id)
	defer leave()
	if !alone {
		return nil
	}
	return d.through(ctx, func() error {
		if now, err := readMark(n.markFile(id)); err != nil || now != lease {
			return err
		}
		if err := n.cfg.Workspaces.Remove(id); err != nil {
			return err
		}
		return os.Remove(n.markFile(id))
	})
}
