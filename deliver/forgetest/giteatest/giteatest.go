// Package giteatest starts a real Gitea for a test: on loopback, offline, with
// SQLite, and as an ordinary user. A start takes seconds, so share one.
package giteatest

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver/forgetest"
)

// Variable names the gitea program. Without it, and with none on PATH, [Start] skips the test.
const Variable = "SUPERAGENT_TEST_GITEA"

// Password is every account's.
const Password = "password-for-tests"

// PageSize is the most items in a page: few, so that tests soon fill one.
const PageSize = 10

const settings = `RUN_USER = %s
WORK_PATH = %s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
DOMAIN = 127.0.0.1
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[api]
MAX_RESPONSE_ITEMS = %d
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
[log]
LEVEL = Error
`

// Server is a running Gitea. It ends with the test that started it.
type Server struct {
	// URL is that of its front page.
	URL string
	// Admin is the site's administrator.
	Admin forgetest.Account

	t            testing.TB
	program, dir string
	user         *user.User
	credential   *syscall.Credential
	web          *exec.Cmd
}

// Start starts a Gitea that has no account but the administrator's.
func Start(t testing.TB) *Server {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv(Variable), "gitea"))
	if err != nil && os.Getenv(Variable) == "" {
		t.Skip("this needs the gitea program: run .ci/setup gitea, or set " + Variable)
	}
	s := &Server{t: t, program: program}
	s.must(err)
	s.dir, err = os.MkdirTemp("", "giteatest-") // another user can't enter t.TempDir
	s.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(s.dir) })
	s.chooseUser()

	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	s.must(err)
	port := l.Addr().(*net.TCPAddr).Port
	defer l.Close()
	s.URL = fmt.Sprint("http://127.0.0.1:", port)
	s.write("app.ini", fmt.Appendf(nil, settings, s.user.Username, s.dir, port, s.URL, PageSize))
	s.run("migrate")
	s.run("admin", "user", "create", "--admin", "--username", "operator", "--email", "operator@example.com", "--password", Password, "--must-change-password=false")
	s.Admin = s.Token(t, "operator", "all")

	s.must(l.Close())
	t.Cleanup(func() {
		s.Kill()
		if t.Failed() {
			t.Logf("Gitea's log:\n%s", s.log())
		}
	})
	s.Restart()
	return s
}

// chooseUser has Gitea, which refuses to run as root, run as nobody there.
func (s *Server) chooseUser() {
	var err error
	s.user, err = user.Current()
	s.must(err)
	if os.Geteuid() != 0 {
		return
	}
	s.user, err = user.Lookup("nobody")
	s.must(err)
	uid, uidErr := strconv.Atoi(s.user.Uid)
	gid, gidErr := strconv.Atoi(s.user.Gid)
	s.must(cmp.Or(uidErr, gidErr, os.Chown(s.dir, uid, gid)))
	s.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	// The program may be in a folder that only root can enter. A process that
	// this one starts meanwhile would inherit a file that is open for writing.
	own := filepath.Join(s.dir, "gitea")
	s.must(exec.CommandContext(s.t.Context(), "cp", s.program, own).Run())
	s.must(os.Chmod(own, 0o755))
	s.program = own
}

func (s *Server) write(name string, content []byte) {
	path := filepath.Join(s.dir, name)
	s.must(os.WriteFile(path, content, 0o600))
	if s.credential != nil {
		s.must(os.Chown(path, int(s.credential.Uid), int(s.credential.Gid)))
	}
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("Gitea: %v", err)
	}
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.program, append([]string{"--config", filepath.Join(s.dir, "app.ini")}, args...)...)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "USER=" + s.user.Username, "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.credential, Setpgid: true}
	return cmd
}

func (s *Server) run(args ...string) {
	s.t.Helper()
	if out, err := s.command(args...).CombinedOutput(); err != nil {
		s.t.Fatalf("gitea %s: %v\n%s", args[0], err, out)
	}
}

func (s *Server) log() []byte {
	text, _ := os.ReadFile(filepath.Join(s.dir, "output")) // it is only for a message
	return text[max(len(text)-8<<10, 0):]
}

// Kill ends Gitea with SIGKILL, and then whatever it had started.
func (s *Server) Kill() {
	if s.web != nil {
		_ = syscall.Kill(-s.web.Process.Pid, syscall.SIGKILL) // it may have ended
		_ = s.web.Wait()                                      // it was killed
		s.web = nil
	}
}

// Restart starts Gitea after [Server.Kill], at the same URL, and waits until it answers.
func (s *Server) Restart() {
	s.t.Helper()
	output, err := os.OpenFile(filepath.Join(s.dir, "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	s.must(err)
	defer output.Close()
	web := s.command("web")
	web.Stdout, web.Stderr = output, output
	s.must(web.Start())
	s.web = web
	deadline := time.Now().Add(3 * time.Minute)
	for s.Admin.Try(s.t.Context(), http.MethodGet, "/user", nil, nil) != nil {
		if time.Now().After(deadline) || bytes.Contains(s.log(), []byte("[F]")) {
			s.t.Fatal("Gitea didn't start")
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Token returns an account with a new token that has these scopes.
func (s *Server) Token(t testing.TB, login string, scopes ...string) forgetest.Account {
	t.Helper()
	name := fmt.Sprint("token-", time.Now().UnixNano())
	out, err := s.command("admin", "user", "generate-access-token", "--raw", "--username", login, "--token-name", name, "--scopes", strings.Join(scopes, ",")).Output()
	words := strings.Fields(string(out))
	if err != nil || len(words) == 0 {
		t.Fatalf("make a token for %s: %v\n%s", login, err, out)
	}
	return forgetest.Account{API: s.URL + "/api/v1", Token: words[len(words)-1], Gitea: true}
}

// User makes an account. Its token has the scopes that the agent needs, and no more.
func (s *Server) User(t testing.TB, login string) forgetest.Account {
	t.Helper()
	s.Do(t, http.MethodPost, "/admin/users", forgetest.JSON{"username": login, "email": login + "@example.com", "password": Password, "must_change_password": false}, nil)
	return s.Token(t, login, "write:repository", "write:issue", "read:user")
}

// Do makes a request to the API as the administrator.
func (s *Server) Do(t testing.TB, method, path string, body forgetest.JSON, out any) {
	t.Helper()
	if err := s.Admin.Try(t.Context(), method, path, body, out); err != nil {
		t.Fatalf("%s %s: %v", method, path, err)
	}
}

// Repo makes "owner/name", with a first commit on main, and the organization that
// owns it if there is none. The writers are logins.
func (s *Server) Repo(t testing.TB, repository string, private bool, writers ...string) {
	t.Helper()
	owner, name, _ := strings.Cut(repository, "/")
	if s.Admin.Try(t.Context(), http.MethodGet, "/orgs/"+owner, nil, nil) != nil {
		s.Do(t, http.MethodPost, "/orgs", forgetest.JSON{"username": owner}, nil)
	}
	s.Do(t, http.MethodPost, "/orgs/"+owner+"/repos", forgetest.JSON{"name": name, "private": private, "auto_init": true, "default_branch": "main"}, nil)
	for _, login := range writers {
		s.Do(t, http.MethodPut, "/repos/"+repository+"/collaborators/"+login, forgetest.JSON{"permission": "write"}, nil)
	}
}
