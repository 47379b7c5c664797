package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/workspace"
)

// DefaultUser is the user and group id of commands under root. No distribution
// gives it to anyone, and a container's range of ids has it.
const DefaultUser = 65530

// findUser returns who commands run as.
func findUser(name string) (disk.Owner, error) {
	if !isRoot() {
		return disk.Self(), nil
	}
	id, err := strconv.ParseUint(cmp.Or(name, strconv.Itoa(DefaultUser)), 10, 31)
	if err == nil {
		return disk.Owner{UID: int(id), GID: int(id)}, nil
	}
	found, err := user.Lookup(name)
	if err != nil {
		return disk.Owner{}, fmt.Errorf("the workers' user: %w", err)
	}
	uid, badUser := strconv.Atoi(found.Uid)
	gid, badGroup := strconv.Atoi(found.Gid)
	return disk.Owner{UID: uid, GID: gid}, cmp.Or(badUser, badGroup)
}

// isRoot is false for an ordinary user whom a user namespace merely calls root.
func isRoot() bool {
	table, _ := os.ReadFile("/proc/self/uid_map") // without it there is no sandbox
	ids := strings.Fields(string(table))
	alias := len(ids) == 3 && ids[1] != "0" && ids[2] == "1"
	return os.Geteuid() == 0 && !alias
}

// changesUser reports that commands run as someone other than the daemon.
func (s *Sandbox) changesUser() bool { return s.user.UID != os.Geteuid() }

// giveDirectories hands a workspace to the user of its commands. One that they
// have never run in may be root's throughout.
func (s *Sandbox) giveDirectories(l workspace.Layout) error {
	dirs := []string{l.Work, l.Home, l.Tmp}
	for _, layer := range l.Layers {
		dirs = append(dirs, layer.Shared, layer.Own)
	}
	for _, dir := range dirs {
		if err := s.user.Give(dir); err != nil {
			return fmt.Errorf("give %s to user %d: %w", dir, s.user.UID, err)
		}
	}
	return nil
}

// identity returns bubblewrap's options for the user of a command, and the start
// of its command line. Under root, bubblewrap stays root so as to reach what it
// mounts, and setpriv gives that up for good before anything else runs.
func (c *cell) identity() (options, prefix []string) {
	if !c.sandbox.changesUser() {
		return []string{"--unshare-user", "--cap-drop", "ALL"}, nil
	}
	options = []string{"--cap-drop", "ALL"}
	for _, name := range []string{"CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP", "CAP_DAC_READ_SEARCH"} {
		options = append(options, "--cap-add", name)
	}
	who := c.sandbox.user
	return options, []string{
		c.setpriv, "--reuid=" + strconv.Itoa(who.UID), "--regid=" + strconv.Itoa(who.GID),
		"--clear-groups", "--inh-caps=-all", "--bounding-set=-all", "--",
	}
}

// unreadable returns those of paths that the user of commands may not read.
func (s *Sandbox) unreadable(paths []string) (closed []string) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !s.changesUser() {
			continue
		}
		owner, mode := disk.OwnerOf(info), info.Mode()
		if mode&0o004 == 0 && owner.UID != s.user.UID && (owner.GID != s.user.GID || mode&0o040 == 0) {
			closed = append(closed, path)
		}
	}
	return closed
}
