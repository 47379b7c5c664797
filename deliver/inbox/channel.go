// Package inbox answers the requests of source/inbox. The Messages on a request
// collect in one Markdown file beside it, oldest first.
package inbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/inbox"
)

// MaxAnswer is the size in bytes past which an answer file takes no more.
const MaxAnswer = 64 << 20

// Config configures a [Channel].
type Config struct {
	// Dir is the Source's folder, and is required.
	Dir string
}

// Channel writes answer files. It replaces each in one step, so a reader never
// sees part of a Message. It is safe for concurrent use.
type Channel struct {
	dir string
	mu  sync.Mutex
}

var (
	_ deliver.Channel = (*Channel)(nil)
	_ deliver.Finder  = (*Channel)(nil)
)

// New returns a Channel. It touches no file.
func New(cfg Config) (*Channel, error) {
	if cfg.Dir == "" {
		return nil, errors.New("inbox: Config.Dir is required")
	}
	return &Channel{dir: cfg.Dir}, nil
}

// Send adds m to its request's answer file, unless its Key is there already.
func (c *Channel) Send(_ context.Context, m deliver.Message) (deliver.Receipt, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	path, text, err := c.read(m.Thread)
	if err != nil {
		return deliver.Receipt{}, err
	}
	if !strings.Contains(text, marker(m.Key)) {
		if text != "" {
			text += "\n---\n\n"
		}
		if err := replace(path, text+render(m)); err != nil {
			return deliver.Receipt{}, fault(path, err)
		}
	}
	return deliver.Receipt{Ref: m.Key}, nil
}

// Find looks for m's Key in its request's answer file.
func (c *Channel) Find(_ context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	_, text, err := c.read(m.Thread)
	if err != nil || !strings.Contains(text, marker(m.Key)) {
		return deliver.Receipt{}, false, err
	}
	return deliver.Receipt{Ref: m.Key}, true, nil
}

// Notify writes one of the Source's Notices as an answer. It is safe to repeat.
func (c *Channel) Notify(ctx context.Context, n inbox.Notice) error {
	_, err := c.Send(ctx, deliver.Message{Key: n.Key, Kind: deliver.Notice, Thread: n.Thread, Text: n.Text})
	return err
}

func marker(key string) string { return "\n<!-- superagent:" + key + " -->" }

func render(m deliver.Message) string {
	parts := []string{deliver.Inert(m.Text, deliver.Allowed{}), m.Link}
	if a := m.Attachment; a != nil {
		longest, run := 2, 0
		for _, r := range a.Text {
			if run++; r != '`' {
				run = 0
			}
			longest = max(longest, run)
		}
		fence := strings.Repeat("`", longest+1)
		parts = append(parts, a.Name+":", fence+"\n"+strings.TrimSuffix(a.Text, "\n")+"\n"+fence)
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n\n") + "\n" + marker(m.Key) + "\n"
}

var errNotAnswer = fmt.Errorf("a link, a special file or a file over %d MB has its name", MaxAnswer>>20)

// read returns a Thread's answer so far. It follows no link, or whoever can
// write to the folder could have any of this user's files copied there.
func (c *Channel) read(t source.Thread) (path, text string, err error) {
	name, err := inbox.AnswerName(t)
	if err != nil {
		return "", "", err
	}
	path = filepath.Join(c.dir, name)
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return path, "", nil
	} else if err != nil {
		return "", "", fault(path, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", "", fault(path, err)
	}
	if st, ok := info.Sys().(*syscall.Stat_t); !ok || st.Nlink > 1 || !info.Mode().IsRegular() || info.Size() > MaxAnswer {
		return "", "", fault(path, errNotAnswer)
	}
	raw, err := io.ReadAll(io.LimitReader(f, MaxAnswer))
	if err != nil {
		return "", "", fault(path, err)
	}
	return path, string(raw), nil
}

// replace leaves it to the umask and the folder who may read the answer.
func replace(path, text string) error {
	dir := filepath.Dir(path)
	temp := filepath.Join(dir, "."+rand.Text()+".tmp")
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // the asker may be another account
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	_, err = f.WriteString(text)
	if err := cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	if d, err := os.Open(dir); err == nil {
		_, _ = d.Sync(), d.Close() // not every file system can sync a folder
	}
	return nil
}

func fault(path string, err error) error {
	inTheWay := errors.Is(err, errNotAnswer) || errors.Is(err, syscall.ELOOP)
	err = fmt.Errorf("write the answer %s: %w", path, err)
	if inTheWay {
		return source.Permanent(err, "Move that file away, then resend the message.")
	}
	return &source.Fault{Err: err, Fix: "Check that the folder exists, has room, and that this user may write to it."}
}
