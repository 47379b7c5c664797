package config

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket/workspace"
)

// maxSigningKey is far above the size of any SSH key, in bytes.
const maxSigningKey = 64 << 10

// PullRequests is the pull_requests section.
type PullRequests struct {
	// ChecksWait is how long CI gets to show up on a pushed commit.
	ChecksWait Duration `yaml:"checks_wait"`
	// IgnoreChecks and BranchPrefix are those of superagent.Config.
	IgnoreChecks []string `yaml:"ignore_checks"`
	BranchPrefix string   `yaml:"branch_prefix"`
	// SigningKeyFile holds the private SSH key with which the host signs what it pushes.
	SigningKeyFile string `yaml:"signing_key_file"`
}

func (s *PullRequests) check(c *checker) {
	s.BranchPrefix = cmp.Or(strings.TrimSpace(s.BranchPrefix), life.DefaultBranchPrefix)
	if notInBranch.MatchString(s.BranchPrefix + "t1") {
		c.fail("pull_requests.branch_prefix", shown(s.BranchPrefix)+" can't start a branch's name", "Write one such as bot/ or feature/agent-.")
	}
	for i := range s.IgnoreChecks {
		s.IgnoreChecks[i] = strings.TrimSpace(s.IgnoreChecks[i])
		if s.IgnoreChecks[i] == "" {
			c.fail(index("pull_requests.ignore_checks", i), "it is empty", `Write a check's name, or a pattern such as "policy/*".`)
		}
	}
	c.path("pull_requests.signing_key_file", &s.SigningKeyFile, "")
}

func (s *PullRequests) build(_ context.Context, b *builder) (err error) {
	b.Config.Timing.ChecksAppear = time.Duration(s.ChecksWait)
	b.Config.IgnoreChecks = s.IgnoreChecks
	b.Config.BranchPrefix = s.BranchPrefix
	b.signingKey, err = b.file.SigningKey()
	return err
}

// SigningKey reads and checks pull_requests.signing_key_file. It is nil without one.
func (f *File) SigningKey() ([]byte, error) {
	if f.PullRequests.SigningKeyFile == "" {
		return nil, nil
	}
	key, err := readSigningKey(f.PullRequests.SigningKeyFile)
	if err != nil {
		return nil, f.origin.errorAt("pull_requests.signing_key_file", err.Error(), `Name the private half of a key made with: ssh-keygen -t ed25519 -N "" -f id_ed25519`)
	}
	return key, nil
}

func readSigningKey(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	key, err := io.ReadAll(io.LimitReader(file, maxSigningKey))
	if err != nil {
		return nil, err
	}
	return key, workspace.CheckSigningKey(key)
}
