// Package demo is the world that "superagent demo" runs in: a GitHub test server
// with one small repository, the people who write there, and a scripted model.
// The agent itself is the real one, built from a configuration like any other.
package demo

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/integration/github"
	"github.com/superagent/superagent/ticket/workspace"
)

//go:embed kiln
var kiln embed.FS

const (
	repository = "acme/kiln"
	agent      = "tern"
	listed     = "mira-k"
	colleague  = "oskar9"
	stranger   = "drifter77"
	tokenEnv   = "DEMO_GITHUB_TOKEN"
)

// Config configures a Stage.
type Config struct {
	// Model is a real model to use. Nil means the scripted one.
	Model *config.Model
	// Out gets the narration.
	Out io.Writer
}

// Stage is the running servers, and a temporary folder for all state.
type Stage struct {
	cfg      Config
	dir      string
	github   *githubtest.Server
	repo     *githubtest.Repo
	scripted *llmtest.Server
	runner   workspace.Runner
	// events holds what Play waits for. It is never full in a demo's few steps.
	events chan superagent.Event
	// played is set once the first request's story has been told.
	played atomic.Bool
}

// Start starts the servers. The caller must Close the Stage.
func Start(cfg Config) (_ *Stage, err error) {
	s := &Stage{cfg: cfg, events: make(chan superagent.Event, 4096)}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("set up the demo: %w", err), s.Close())
		}
	}()
	files, err := repositoryFiles()
	if err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "superagent-demo-"); err != nil {
		return nil, err
	}
	if s.github, err = githubtest.New(githubtest.Config{Dir: s.dir}); err != nil {
		return nil, err
	}
	writers := []*githubtest.User{s.github.User(agent), s.github.User(listed), s.github.User(colleague)}
	if s.repo, err = s.github.CreateRepo(githubtest.RepoConfig{Name: repository, Files: files, Writers: writers}); err != nil {
		return nil, err
	}
	if cfg.Model == nil {
		s.scripted, err = llmtest.Start(llmtest.Config{Script: script()})
	}
	return s, err
}

func repositoryFiles() (map[string]string, error) {
	files := map[string]string{}
	err := fs.WalkDir(kiln, "kiln", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		text, err := kiln.ReadFile(path)
		files[d.Name()] = string(text)
		return err
	})
	return files, err
}

// Configure is the config.Override that points an agent at the Stage.
func (s *Stage) Configure(f *config.File) {
	f.StateDir = filepath.Join(s.dir, "state")
	*f.Integration(github.Name).Section.(*github.Section) = github.Section{
		APIURL: s.github.URL(), TokenEnv: tokenEnv, Repositories: []string{repository}, PollInterval: config.Duration(250 * time.Millisecond),
	}
	f.Panel.Listen = "127.0.0.1:0"
	f.Policy.Allow(github.Name, listed)
	if s.scripted != nil {
		f.Model = config.Model{BaseURL: s.scripted.URL, Name: llmtest.ModelName}
	} else {
		f.Model = *s.cfg.Model
	}
}

// Getenv returns the environment env with the agent's token for the Stage.
func (s *Stage) Getenv(env func(string) string) func(string) string {
	return func(name string) string {
		if name == tokenEnv {
			return s.github.User(agent).Token()
		}
		return env(name)
	}
}

// CloneURL is the demo repository's git remote.
func (s *Stage) CloneURL() string { return s.repo.CloneURL() }

// Close stops the servers and removes all state. Stop the agent first.
func (s *Stage) Close() (err error) {
	if s.scripted != nil {
		s.scripted.Close()
	}
	if s.github != nil {
		err = s.github.Close()
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}
