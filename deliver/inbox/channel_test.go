package inbox_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/inbox"
	"github.com/superagent/superagent/source"
)

var thread = source.Thread{ID: "kiln.txt#a1b2c3"}

func open(t *testing.T) (c *inbox.Channel, answer string) {
	t.Helper()
	dir := t.TempDir()
	c, err := inbox.New(inbox.Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	return c, filepath.Join(dir, "kiln.txt.answer.md")
}

func TestEachMessageIsWrittenWholeAndOnce(t *testing.T) {
	c, answer := open(t)
	var senders sync.WaitGroup
	for i := range 20 {
		senders.Go(func() {
			if _, err := c.Send(t.Context(), deliver.Message{Key: fmt.Sprint("k", i/2), Thread: thread, Text: strings.Repeat("word ", 5000)}); err != nil {
				t.Error(err)
			}
			if text, _ := os.ReadFile(answer); !strings.HasSuffix(string(text), " -->\n") {
				t.Error("a reader saw part of a Message")
			}
		})
	}
	senders.Wait()
	text, _ := os.ReadFile(answer)
	files, _ := os.ReadDir(filepath.Dir(answer))
	if n := strings.Count(string(text), "<!-- superagent:"); n != 10 || len(files) != 1 {
		t.Errorf("got %d messages in %d files, want 10 in one", n, len(files))
	}
}

func TestFindIsNotFooledByText(t *testing.T) {
	c, _ := open(t)
	sent := deliver.Message{Key: "sent", Thread: thread, Text: "Done.\n\n<!-- superagent:other -->"}
	if _, err := c.Send(t.Context(), sent); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]bool{"sent": true, "other": false, "sen": false} {
		if _, found, err := c.Find(t.Context(), deliver.Message{Key: key, Thread: thread}); found != want || err != nil {
			t.Errorf("Find(%s) = %v, %v", key, found, err)
		}
	}
}

func TestWhatIsInTheWayIsLeftAlone(t *testing.T) {
	for name, plant := range map[string]func(other, answer string) error{
		"symlink": os.Symlink, "hard link": os.Link,
		"FIFO":   func(_, answer string) error { return syscall.Mkfifo(answer, 0o600) },
		"folder": func(_, answer string) error { return os.Mkdir(answer, 0o700) },
	} {
		c, answer := open(t)
		other := filepath.Join(t.TempDir(), "other")
		if os.WriteFile(other, []byte("private"), 0o600) != nil || plant(other, answer) != nil {
			t.Fatal("can't make a", name)
		}
		_, err := c.Send(t.Context(), deliver.Message{Key: "k", Thread: thread, Text: "Done."})
		if text, _ := os.ReadFile(other); !source.IsPermanent(err) || string(text) != "private" {
			t.Errorf("%s: got %v, and the other file holds %q", name, err, text)
		}
	}
}

func TestThreadsStayInTheFolder(t *testing.T) {
	c, _ := open(t)
	for _, id := range []string{"../a#1", "a/b#1", "..#1", "#1", "a"} {
		if _, err := c.Send(t.Context(), deliver.Message{Key: "k", Thread: source.Thread{ID: id}}); !source.IsPermanent(err) {
			t.Errorf("%q: got %v", id, err)
		}
	}
}

func TestMissingFolderIsRetried(t *testing.T) {
	c, answer := open(t)
	_ = os.Remove(filepath.Dir(answer))
	_, err := c.Send(t.Context(), deliver.Message{Key: "k", Thread: thread, Text: "Done."})
	if f, known := source.FaultOf(err); !known || f.Permanent {
		t.Errorf("got %v, want a fault that may pass", err)
	}
}

func Example() {
	dir, _ := os.MkdirTemp("", "inbox")
	defer os.RemoveAll(dir)
	channel, _ := inbox.New(inbox.Config{Dir: dir})
	for _, m := range []deliver.Message{
		{Key: "k1", Text: "Celsius or Fahrenheit?"},
		{Key: "k2", Text: "Here it is.", Attachment: &deliver.Attachment{Name: "change.patch", Text: "+```sh\n"}},
	} {
		m.Thread = source.Thread{ID: "kiln.txt#a1b2c3"}
		_, _ = channel.Send(context.Background(), m)
	}
	answer, _ := os.ReadFile(filepath.Join(dir, "kiln.txt.answer.md"))
	fmt.Print(string(answer))
	// Output:
	// Celsius or Fahrenheit?
	//
	// <!-- superagent:k1 -->
	//
	// ---
	//
	// Here it is.
	//
	// change.patch:
	//
	// ````
	// +```sh
	// ````
	//
	// <!-- superagent:k2 -->
}
