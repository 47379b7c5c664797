package config

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/panel"
)

// DefaultPanelListen is where the panel listens, if that is free and the file
// names no address.
const DefaultPanelListen = "127.0.0.1:8787"

// Panel is the panel section.
type Panel struct {
	// Listen is a loopback address. Port 0 is any free one. Empty means
	// DefaultPanelListen or, if that is taken, any free port.
	Listen string `yaml:"listen"`
}

// PanelOptions is what a program adds to the panel. The zero value is nothing.
type PanelOptions struct {
	// Listening is given a link that signs one browser in, once the panel works.
	Listening func(link string)
	// Demo is that of panel.Config.
	Demo *panel.Demo
}

func (s *Panel) check(c *checker) {
	if s.Listen == "" {
		return
	}
	host, port, err := net.SplitHostPort(s.Listen)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		c.fail("panel.listen", shown(s.Listen)+" is not a host and a port", `Write it like "`+DefaultPanelListen+`".`)
	} else if !panel.IsLoopback(host) {
		c.fail("panel.listen", "the panel listens on loopback only", `Use "127.0.0.1:`+port+`", and reach it from elsewhere through ssh -L.`)
	}
}

func (s *Panel) build(_ context.Context, b *builder) error {
	// The token is written only by the Service, when this process has the database.
	access, err := b.file.panelAccess()
	if errors.Is(err, fs.ErrNotExist) {
		access.Token = rand.Text()
	} else if err != nil {
		return err
	}
	b.Config.Secrets.Add(access.Token)
	b.Config.Services = append(b.Config.Services, superagent.Service{Name: "panel", Run: func(ctx context.Context, e *superagent.Engine) error {
		return s.serve(ctx, b, panel.Config{Engine: e, Token: access.Token, Demo: b.Panel.Demo, Logger: b.Logger})
	}})
	return nil
}

func (s *Panel) serve(ctx context.Context, b *builder, cfg panel.Config) error {
	handler, err := panel.New(cfg)
	if err != nil {
		return err
	}
	listener, err := s.listen(ctx, DefaultPanelListen)
	if err != nil {
		return source.Permanent(err, "Stop what uses that address, or change panel.listen.")
	}
	defer listener.Close()
	access := panelAccess{URL: "http://" + listener.Addr().String(), Token: cfg.Token}
	text, err := json.Marshal(access) //nolint:gosec // this private file is where the token is kept
	if err == nil {
		err = renameio.WriteFile(b.file.panelFile(), text, 0o600, renameio.WithStaticPermissions(0o600))
	}
	lock := b.file.panelLock()
	if err == nil {
		_, err = lock.TryLockContext(ctx, 10*time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("record the panel's address: %w", err)
	}
	defer lock.Close()
	cfg.Engine.SetProblem("panel", nil)
	if b.Panel.Listening != nil {
		b.Panel.Listening(panel.Link(access.URL, access.Token))
	}
	return handler.Serve(ctx, listener)
}

func (s *Panel) listen(ctx context.Context, usual string) (net.Listener, error) {
	var network net.ListenConfig
	listener, err := network.Listen(ctx, "tcp", cmp.Or(s.Listen, usual))
	if err != nil && s.Listen == "" {
		return network.Listen(ctx, "tcp", "127.0.0.1:0")
	}
	return listener, err
}

// panelAccess is what the state directory keeps of the panel.
type panelAccess struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

func (f *File) panelFile() string { return filepath.Join(f.StateDir, "panel.json") }

// panelLock is held while the panel listens. Without it the recorded port may be
// anyone's by now, and must not be sent the token.
func (f *File) panelLock() *flock.Flock { return flock.New(filepath.Join(f.StateDir, "panel.lock")) }

func (f *File) panelAccess() (access panelAccess, _ error) {
	text, err := os.ReadFile(f.panelFile())
	if err != nil {
		return access, fmt.Errorf("read the panel's token: %w", err)
	}
	if json.Unmarshal(text, &access) != nil || len(access.Token) < panel.MinToken {
		return access, source.Permanent(fmt.Errorf("%s holds no token", f.panelFile()), "Remove the file: the next start makes a new token.")
	}
	return access, nil
}

// PanelClient returns a Client of the daemon that runs on the file's state
// directory, or panel.ErrNotRunning. It needs no secret from the environment.
func (f *File) PanelClient() (*panel.Client, error) {
	lock := flock.New(f.panelLock().Path(), flock.SetFlag(os.O_RDONLY)) // so that asking creates nothing
	free, err := lock.TryRLock()
	if err = errors.Join(err, lock.Close()); free || errors.Is(err, fs.ErrNotExist) {
		return nil, panel.ErrNotRunning
	} else if err != nil {
		return nil, fmt.Errorf("look for the daemon: %w", err)
	}
	access, err := f.panelAccess()
	if err != nil {
		return nil, err
	}
	return panel.NewClient(panel.ClientConfig{URL: access.URL, Token: access.Token})
}
