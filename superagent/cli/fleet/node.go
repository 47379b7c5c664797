package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/cli"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/ticket/temporal"
	"github.com/superagent/superagent/ticket/workspace"
)

func nodeCommand(app *cli.App) *cobra.Command {
	var stateDir, url string
	var slots int
	cmd := &cobra.Command{
		Use:   "node",
		Short: "Work a daemon's tickets on this machine",
		Long: `Node takes tickets from Temporal and works them until it is interrupted, after
which they go on elsewhere.

It reads the model, workers and fleet sections, so the daemon's file will do. It
needs the fleet's secret and the workers' model key, and no forge or chat token.`,
		Example: "  " + app.Name + " node --url https://daemon.example.com:8789 --slots 8",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if stateDir != "" { // a flag's path starts at the working directory, not at the file's
				if stateDir, err = filepath.Abs(stateDir); err != nil {
					return err
				}
			}
			file, err := app.Load(func(f *config.File) {
				f.StateDir, f.Fleet.URL, f.Fleet.Slots = cmp.Or(stateDir, f.StateDir), cmp.Or(url, f.Fleet.URL), cmp.Or(slots, f.Fleet.Slots)
			})
			if err != nil {
				return err
			}
			return runNode(cmd.Context(), app, file)
		},
	}
	cmd.Flags().StringVar(&stateDir, "state-dir", "", "keep mirrors and checkouts in `DIR` (default ./state)")
	cmd.Flags().StringVar(&url, "url", "", "reach the daemon at `URL`")
	cmd.Flags().IntVar(&slots, "slots", 0, fmt.Sprintf("work `N` tickets at once (default %d)", temporal.DefaultSlots))
	return cmd
}

func runNode(ctx context.Context, app *cli.App, file *config.File) error {
	s, opts := file.Fleet, app.BuildOptions()
	secret, apiKey, err := file.FleetSecrets(opts)
	if err != nil {
		return err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 64}
	defer transport.CloseIdleConnections()
	if transport.TLSClientConfig, err = tlsConfig("", "", s.CAFile); err != nil {
		return err
	}
	client, err := dial(s.Temporal, apiKey, opts.Logger)
	if err != nil {
		return err
	}
	defer client.Close()
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.NewTextHandler(app.Stderr, nil)))
	parts, err := file.Node(opts)
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(file.StateDir, "node.lock"))
	defer lock.Close()
	if ok, err := lock.TryLock(); !ok {
		return cmp.Or(err, source.Permanent(errors.New("another node uses "+file.StateDir), "Give each a folder of its own, with --state-dir."))
	}
	node, err := temporal.NewNode(temporal.NodeConfig{
		Client: client, Namespace: s.Temporal.Namespace, TaskQueue: s.Temporal.TaskQueue, Secret: secret,
		URL: s.URL, AllowPlainHTTP: s.AllowPlainHTTP, HTTPClient: &http.Client{Transport: transport},
		Executor: parts.Executor, Workspaces: parts.Workspaces, Mirror: parts.Mirror, Dir: filepath.Join(file.StateDir, "node"),
		Slots: s.Slots, Logger: opts.Logger,
	})
	if err != nil {
		return err
	}
	if _, ok := parts.Runner.(workspace.Unconfined); ok {
		opts.Logger.Warn("workers are unconfined: their commands can read and reach all that this user can, the fleet's secret included")
	}
	return node.Run(ctx)
}
