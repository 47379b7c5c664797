// Package fleet is the superagent-fleet command line: that of package cli, with a
// daemon that hands its tickets to nodes through Temporal, and the command that
// runs a node. It is a package of its own so that superagent doesn't link Temporal.
package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/cli"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
	"github.com/superagent/superagent/ticket/temporal"
)

// Main is [cli.Main] for a fleet. Name defaults to "superagent-fleet", and a Build
// in opts is given the fleet's Executor.
func Main(ctx context.Context, opts cli.Options) int {
	opts.Name = cmp.Or(opts.Name, "superagent-fleet")
	more, d := opts.Commands, daemon{inner: opts.Build}
	opts.Build = d.build
	others := opts.Examine
	opts.Examine = func(ctx context.Context, file *config.File, o config.Options) []doctor.Result {
		results := examine(ctx, file, o)
		if others != nil {
			results = append(results, others(ctx, file, o)...)
		}
		return results
	}
	opts.Commands = func(app *cli.App) []*cobra.Command {
		commands := []*cobra.Command{nodeCommand(app)}
		if more != nil {
			commands = append(commands, more(app)...)
		}
		return commands
	}
	defer d.close()
	return cli.Main(ctx, opts)
}

// daemon builds the engine's parts around a temporal.Executor.
type daemon struct {
	inner  func(context.Context, *config.File, config.Options) (*config.Parts, error)
	client client.Client
}

func (d *daemon) close() {
	if d.client != nil {
		d.client.Close()
	}
}

// executor also returns the secrets that it has read.
func (d *daemon) executor(file *config.File, opts config.Options) (_ *temporal.Executor, secrets []string, _ error) {
	s := file.Fleet
	secret, apiKey, err := file.FleetSecrets(opts)
	if err != nil {
		return nil, nil, err
	}
	if d.client, err = dial(s.Temporal, apiKey, opts.Logger); err != nil {
		return nil, nil, err
	}
	executor, err := temporal.New(temporal.Config{
		Client: d.client, Namespace: s.Temporal.Namespace, TaskQueue: s.Temporal.TaskQueue, Secret: secret,
		Dir: filepath.Join(file.StateDir, "fleet"), Timeout: time.Duration(s.Timeout), Logger: opts.Logger,
	})
	return executor, []string{secret, apiKey}, err
}

func (d *daemon) build(ctx context.Context, file *config.File, opts config.Options) (*config.Parts, error) {
	executor, secrets, err := d.executor(file, opts)
	if err != nil {
		return nil, err
	}
	listen, err := listener(file.Fleet)
	if err != nil {
		return nil, err
	}
	opts.Executor = executor
	var parts *config.Parts
	if d.inner != nil {
		parts, err = d.inner(ctx, file, opts)
	} else {
		parts, err = file.Build(ctx, opts)
	}
	if err != nil {
		return nil, err
	}
	parts.Config.Secrets.Add(secrets...)
	for _, v := range doctor.Variables(file) { // also those that only nodes use
		parts.Config.Secrets.Add(strings.TrimSpace(opts.Getenv(v.Name)))
	}
	const name = "fleet"
	parts.Config.Services = append(parts.Config.Services, superagent.Service{Name: name, Run: func(ctx context.Context, e *superagent.Engine) error {
		l, err := listen(ctx)
		if err != nil {
			return err
		}
		return executor.Serve(ctx, l, func(err error) { e.SetProblem(name, err) })
	}})
	return parts, nil
}

// listener checks how the endpoint is to be served, and returns what opens it.
func listener(s config.Fleet) (func(context.Context) (net.Listener, error), error) {
	var secure *tls.Config
	var err error
	if host, _, _ := net.SplitHostPort(s.Listen); s.CertFile != "" {
		if secure, err = tlsConfig(s.CertFile, s.KeyFile, ""); err != nil {
			return nil, err
		}
	} else if !s.AllowPlainHTTP && !temporal.Loopback(host) {
		return nil, source.Permanent(errors.New("fleet.listen is beyond loopback, so the secret and the code would travel unencrypted"),
			"Set fleet.cert_file and fleet.key_file or, on a private network, fleet.allow_plain_http.")
	}
	return func(ctx context.Context) (net.Listener, error) {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Listen)
		if err != nil {
			return nil, &source.Fault{Err: fmt.Errorf("listen for nodes: %w", err), Fix: "Free the port, or change fleet.listen."}
		}
		if secure != nil {
			l = tls.NewListener(l, secure)
		}
		return l, nil
	}, nil
}

// dial returns a client that connects when it is first used.
func dial(t config.Temporal, apiKey string, log *slog.Logger) (client.Client, error) {
	opts := client.Options{HostPort: t.Address, Namespace: t.Namespace, Logger: cmp.Or(log, slog.New(slog.DiscardHandler)).With("from", "temporal")}
	if apiKey != "" {
		opts.Credentials = client.NewAPIKeyStaticCredentials(apiKey)
	}
	if t.TLS {
		var err error
		if opts.ConnectionOptions.TLS, err = tlsConfig(t.CertFile, t.KeyFile, t.CAFile); err != nil {
			return nil, err
		}
	}
	return client.NewLazyClient(opts)
}
