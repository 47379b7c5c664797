package config

import (
	"cmp"
	"context"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// Fleet is the fleet section. Only superagent-fleet acts on it.
type Fleet struct {
	// Listen is where the daemon serves its nodes, and URL where they reach it.
	Listen    string `yaml:"listen"`
	URL       string `yaml:"url"`
	SecretEnv string `yaml:"secret_env"`
	// CertFile and KeyFile are the daemon's. CAFile is what nodes trust in place
	// of the system's authorities.
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	CAFile   string `yaml:"ca_file"`
	// AllowPlainHTTP permits the endpoint without TLS beyond loopback.
	AllowPlainHTTP bool `yaml:"allow_plain_http"`
	// Timeout is how long a node may be silent before its tickets move.
	Timeout Duration `yaml:"timeout"`
	// Slots is how many tickets one node takes at once.
	Slots    int      `yaml:"slots"`
	Temporal Temporal `yaml:"temporal"`
}

// Temporal is fleet.temporal.
type Temporal struct {
	Address   string `yaml:"address"`
	Namespace string `yaml:"namespace"`
	TaskQueue string `yaml:"task_queue"`
	// TLS is implied by any of the fields after it.
	TLS       bool   `yaml:"tls"`
	APIKeyEnv string `yaml:"api_key_env"`
	CertFile  string `yaml:"cert_file"`
	KeyFile   string `yaml:"key_file"`
	CAFile    string `yaml:"ca_file"`
}

const defaultFleetListen = "127.0.0.1:8789"

func (s *Fleet) check(c *checker) {
	t := &s.Temporal
	c.hostPort("fleet.listen", &s.Listen, defaultFleetListen)
	c.hostPort("fleet.temporal.address", &t.Address, "127.0.0.1:7233")
	c.url("fleet.url", &s.URL, "http://"+defaultFleetListen)
	c.variable("fleet.secret_env", &s.SecretEnv, "SUPERAGENT_FLEET_SECRET")
	c.variable("fleet.temporal.api_key_env", &t.APIKeyEnv, "")
	c.certificates("fleet", &s.CertFile, &s.KeyFile, &s.CAFile)
	c.certificates("fleet.temporal", &t.CertFile, &t.KeyFile, &t.CAFile)
	t.TLS = t.TLS || t.APIKeyEnv != "" || t.CertFile != "" || t.CAFile != ""
	if s.Slots < 0 {
		c.fail("fleet.slots", "it is negative", "Write how many tickets a node takes at once.")
	}
	if s.Timeout != 0 && time.Duration(s.Timeout) < time.Second {
		c.fail("fleet.timeout", "it is under a second", "Write a longer time, such as 30s.")
	}
}

func (c *checker) hostPort(key string, v *string, fallback string) {
	*v = cmp.Or(*v, fallback)
	_, port, _ := net.SplitHostPort(*v)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		c.fail(key, shown(*v)+" is not a host and a port", "Write host:port, such as "+fallback+".")
	}
}

func (c *checker) certificates(section string, cert, key, authority *string) {
	c.path(section+".cert_file", cert, "")
	c.path(section+".key_file", key, "")
	c.path(section+".ca_file", authority, "")
	if (*cert == "") != (*key == "") {
		c.fail(section+".cert_file", "a certificate and its key go together", "Set both cert_file and key_file.")
	}
}

func (s *Fleet) build(context.Context, *builder) error { return nil }

// FleetSecrets reads the secret that a daemon shares with its nodes, and Temporal's
// API key if the file names one.
func (f *File) FleetSecrets(opts Options) (shared, temporalKey string, err error) {
	return f.Fleet.secrets(f.newBuilder(opts))
}

func (s *Fleet) secrets(b *builder) (shared, temporalKey string, err error) {
	shared, err = b.secret("fleet.secret_env", s.SecretEnv, `one secret on the daemon and every node, such as from "openssl rand -hex 32"`)
	if name := s.Temporal.APIKeyEnv; err == nil && name != "" {
		temporalKey, err = b.secret("fleet.temporal.api_key_env", name, "Temporal's API key")
	}
	return shared, temporalKey, err
}

// NodeParts is what the workers section describes, with no engine around it.
type NodeParts struct {
	Executor   ticket.Executor
	Workspaces *workspace.Manager
	Mirror     *workspace.Mirror
	Runner     workspace.Runner
}

// Node builds only the workers, for a machine that works a daemon's tickets. It
// reads no secret but the fleet's, their model's key and their registries' tokens,
// and refuses a state directory that is a daemon's.
func (f *File) Node(opts Options) (*NodeParts, error) {
	if _, err := os.Stat(f.Database()); err == nil {
		return nil, f.origin.errorAt("state_dir", f.StateDir+" is a daemon's state", "Give the node a folder of its own, with --state-dir.")
	}
	if err := f.makeStateDir(); err != nil {
		return nil, err
	}
	b := f.newBuilder(opts)
	if _, _, err := f.Fleet.secrets(b); err != nil { // so that they are kept from workers
		return nil, err
	}
	mirror, err := f.Workers.mirror(b)
	if err != nil {
		return nil, err
	}
	executor, err := f.Workers.executor(b)
	if err != nil {
		return nil, err
	}
	return &NodeParts{Executor: executor, Workspaces: b.manager, Mirror: mirror, Runner: b.Runner}, nil
}
