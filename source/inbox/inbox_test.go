package inbox_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/inbox"
	"github.com/superagent/superagent/source/sourcetest"
)

func TestConformance(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
		t.Parallel()
		f := &folder{T: t, dir: t.TempDir()}
		return sourcetest.Harness{
			New: func() source.Source {
				s, err := inbox.New(inbox.Config{Dir: f.dir, PollInterval: 2 * time.Millisecond, Settle: 5 * time.Millisecond})
				f.must(err)
				return s
			},
			Emit:    func(text string) { f.write(".new", text); f.move(".new", text+".txt") },
			Backlog: true,
		}
	})
}

// folder runs a Source with its default intervals, on a bubble's clock.
type folder struct {
	*testing.T
	dir     string
	sink    sourcetest.Sink
	refuse  atomic.Bool
	notices chan inbox.Notice
	stop    func()
	read    int
}

func inFolder(t *testing.T, test func(*folder)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &folder{T: t, dir: t.TempDir(), notices: make(chan inbox.Notice, 100)}
		f.start()
		test(f)
	})
}

func (f *folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *folder) start() {
	s, err := inbox.New(inbox.Config{
		Dir: f.dir, Repository: "kiln",
		Admits: func(source.Trigger) bool { return !f.refuse.Load() },
		Notify: func(_ context.Context, n inbox.Notice) error { f.notices <- n; return nil },
	})
	f.must(err)
	ctx, cancel := context.WithCancel(f.Context())
	done := make(chan error)
	go func() { done <- s.Run(ctx, f.sink.Position(), &f.sink) }()
	f.stop = sync.OnceFunc(func() { cancel(); f.must(<-done) })
	f.Cleanup(f.stop)
	synctest.Wait()
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }
func (f *folder) write(name, text string) { f.must(os.WriteFile(f.path(name), []byte(text), 0o600)) }
func (f *folder) move(from, to string)    { f.must(os.Rename(f.path(from), f.path(to))) }

// touch sets a time that differs from the last, however coarse the kernel's clock.
func (f *folder) touch(name string) { f.must(os.Chtimes(f.path(name), time.Time{}, time.Now())) }

// expect lets the folder settle, and checks the texts handed over since the last call.
func (f *folder) expect(want ...string) []source.Trigger {
	f.Helper()
	time.Sleep(2 * inbox.DefaultSettle)
	synctest.Wait()
	triggers := f.sink.Triggers()[f.read:]
	f.read += len(triggers)
	var got []string
	for _, t := range triggers {
		got = append(got, t.Text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.Fatalf("requests (-want +got):\n%s", diff)
	}
	return triggers
}

func (f *folder) expectNotice(part string) {
	f.Helper()
	if len(f.notices) != 1 {
		f.Fatalf("got %d notices, want one with %q", len(f.notices), part)
	}
	if n := <-f.notices; !strings.Contains(n.Text, part) {
		f.Fatalf("the notice %q lacks %q", n.Text, part)
	}
}

func TestChangesAreFollowUps(t *testing.T) {
	inFolder(t, func(f *folder) {
		f.write("fix #1.txt", "Fix the kiln.\n")
		first := f.expect("Fix the kiln.")[0]
		answer, err := inbox.AnswerName(first.Thread)
		if first.Actor.ID != fmt.Sprint(os.Getuid()) || !first.Addressed || first.Thread.Repository != "kiln" || answer != "fix #1.txt.answer.md" {
			f.Fatalf("got %+v, answered in %q, %v", first, answer, err)
		}
		for _, step := range []struct {
			content string
			want    []string
		}{
			{"Fix the kiln.\r\n\r\n", nil},
			{"Fix the kiln.\n\nIn Celsius.\n", []string{"In Celsius."}},
			{"Fix the oven.\n\nIn Celsius.\n\n", []string{"Fix the oven.\n\nIn Celsius."}},
			{"", nil},
			{"Fix the ov", []string{"Fix the ov"}},
			{"Fix the oven", []string{"Fix the oven"}},
			{"Fix the ovenstop\n", []string{"stop"}}, // echo stop >> a file with no last line end
			{"Fix the ovenstop\nstop\n", []string{"stop"}},
		} {
			f.write(".swap", step.content)
			f.move(".swap", "fix #1.txt")
			for _, next := range f.expect(step.want...) {
				if next.Thread.ID != first.Thread.ID {
					f.Fatalf("%q is on %s, want %s", next.Text, next.Thread.ID, first.Thread.ID)
				}
			}
		}
		f.touch("fix #1.txt")
		f.expect()
		f.move("fix #1.txt", "done.txt")
		f.expect()

		f.must(os.Remove(f.path("done.txt")))
		f.expect()
		f.write("fix #1.txt", "Another job.")
		if f.expect("Another job.")[0].Thread.ID == first.Thread.ID {
			f.Fatal("a new file with an old name continued the old Thread")
		}
	})
}

func TestEditorMovesTheFileAway(t *testing.T) {
	inFolder(t, func(f *folder) {
		f.write("a", "One.")
		f.expect("One.")
		f.move("a", "a~")
		time.Sleep(inbox.DefaultPollInterval)
		synctest.Wait()
		f.write("a", "One.\nTwo.")
		f.expect("Two.")
	})
}

func TestGrowingFileWaits(t *testing.T) {
	inFolder(t, func(f *folder) {
		for n := range 10 {
			f.write("slow.txt", strings.Repeat("x", n+1))
			time.Sleep(inbox.DefaultSettle * 9 / 10)
			synctest.Wait()
		}
		f.expect("xxxxxxxxxx")
	})
}

func TestFileOpenForWritingWaits(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	inFolder(t, func(f *folder) {
		w, err := os.Create(f.path("slow.txt"))
		f.must(err)
		fmt.Fprint(w, "Delete everything")
		f.write("other.txt", "Other.")
		f.expect("Other.")
		f.expect()
		fmt.Fprint(w, " in tmp/.")
		f.must(w.Close())
		f.expect("Delete everything in tmp/.")
	})
}

func TestNamesThatAreNoRequests(t *testing.T) {
	inFolder(t, func(f *folder) {
		for _, name := range strings.Fields(`a.txt.answer.md A.ANSWER.MD a.answer(1).md .a.swp .DS_Store a~ #a# ~$a.docx a.tmp a.TMP a.txt.tmp.123
			a.part a.crdownload a.bak 4913 sedX7ab2Q a.txt___jb_tmp___ Thumbs.db a.save.1`) {
			f.write(name, name)
		}
		f.must(os.Mkdir(f.path("done"), 0o700))
		f.write("done/a.txt", "Old.")
		f.write("answer.md", "Yes.")
		f.expect("Yes.")
		f.move("a.part", "需求.md")
		f.expect("a.part")
	})
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	inFolder(t, func(f *folder) {
		for i, raw := range []string{"a\r\né\r\n", "\xef\xbb\xbfa\né", "\xff\xfea\x00\r\x00\n\x00\xe9\x00"} {
			f.write(fmt.Sprint(i), raw)
			f.expect("a\né")
		}
	})
}

func TestBadFileGetsOneNotice(t *testing.T) {
	for name, c := range map[string]struct {
		create func(f *folder)
		notice string
	}{
		"Latin-1":   {func(f *folder) { f.write("bad", "caf\xe9") }, "not UTF-8"},
		"binary":    {func(f *folder) { f.write("bad", "a\x00b") }, "not plain text"},
		"large":     {func(f *folder) { f.write("bad", strings.Repeat("x", inbox.MaxRequest+1)) }, "over 256 KB"},
		"symlink":   {func(f *folder) { f.write(".x", "x"); f.must(os.Symlink(".x", f.path("bad"))) }, "a link"},
		"hard link": {func(f *folder) { f.write(".x", "x"); f.must(os.Link(f.path(".x"), f.path("bad"))) }, "a link"},
		"FIFO":      {func(f *folder) { f.must(syscall.Mkfifo(f.path("bad"), 0o600)) }, "special file"},
		"writable by all": {func(f *folder) {
			f.write("bad", "x")
			f.must(os.Chmod(f.path("bad"), 0o666))
			f.must(os.Chmod(f.dir, 0o755))
		}, "o-w"},
		"writable by all, in a group's folder": {func(f *folder) {
			f.write("bad", "x")
			f.must(os.Chmod(f.path("bad"), 0o606))
			f.must(os.Chmod(f.dir, 0o770))
		}, "chmod o-w"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, func(f *folder) {
				c.create(f)
				f.write("good", "Good.")
				f.expect("Good.")
				f.stop()
				f.start()
				f.expect()
				f.expectNotice(c.notice)
				f.write(".new", "Mended.")
				f.move(".new", "bad")
				f.expect("Mended.")
			})
		})
	}
}

func TestRefusedRequestCanBeMadeAgain(t *testing.T) {
	inFolder(t, func(f *folder) {
		f.refuse.Store(true)
		f.write("a", "Fix it.")
		f.expect("Fix it.")
		f.expectNotice("policy.inbox.allow")
		f.refuse.Store(false)
		f.expect()
		f.touch("a")
		f.expect("Fix it.")
	})
}

func TestDowntimeAndOldTimes(t *testing.T) {
	inFolder(t, func(f *folder) {
		f.write("a", "One.")
		f.expect("One.")
		f.stop()
		f.write("a", "One.\nTwo.")
		f.write(".old", "From 1999.")
		f.must(os.Chtimes(f.path(".old"), time.Time{}, time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)))
		f.move(".old", "b")
		f.start()
		if late := f.expect("Two.", "From 1999.")[1]; late.Time.Year() == 1999 {
			f.Error("the request is dated by its modification, not its arrival")
		}
	})
}

func TestFirstStartSkipsWhatWasAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &folder{T: t, dir: t.TempDir()}
		f.write("a", "Old.")
		f.write("a.answer.md", "Done.")
		f.write("b", "Waiting.")
		f.start()
		f.expect("Waiting.")
	})
}

func TestManyFilesAndOneBadName(t *testing.T) {
	inFolder(t, func(f *folder) {
		f.write(strings.Repeat("n", 250), "No room for an answer.")
		for i := range 450 {
			f.write(fmt.Sprint(i), "Same.")
		}
		f.expect(slices.Repeat([]string{"Same."}, 450)...)
		if err := f.sink.Parts()["folder"]; err == nil || !strings.Contains(source.Explain(err), "Rename") {
			f.Errorf("health: %v", err)
		}
	})
}

func TestMissingFolderForgetsNothing(t *testing.T) {
	inFolder(t, func(f *folder) {
		f.write("a", "One.")
		f.expect("One.")
		f.must(os.Rename(f.dir, f.dir+".away"))
		if f.expect(); f.sink.Parts()["folder"] == nil {
			f.Error("a missing folder is healthy")
		}
		f.must(os.Rename(f.dir+".away", f.dir))
		if f.expect(); f.sink.Parts()["folder"] != nil {
			f.Error("the folder is back, and unhealthy")
		}
	})
}

func Example() {
	dir, _ := os.MkdirTemp("", "inbox")
	defer os.RemoveAll(dir)
	_ = os.WriteFile(filepath.Join(dir, ".draft"), []byte("Fix the kiln.\r\n"), 0o600)
	_ = os.Rename(filepath.Join(dir, ".draft"), filepath.Join(dir, "kiln.txt"))

	src, _ := inbox.New(inbox.Config{Dir: dir, PollInterval: time.Millisecond, Settle: time.Millisecond})
	var sink sourcetest.Sink
	ctx, cancel := context.WithCancel(context.Background())
	var run sync.WaitGroup
	run.Go(func() { _ = src.Run(ctx, "", &sink) })
	_ = sink.Wait(ctx, func() bool { return len(sink.Triggers()) > 0 })
	cancel()
	run.Wait()

	request := sink.Triggers()[0]
	answer, _ := inbox.AnswerName(request.Thread)
	fmt.Println(request.Text, "->", answer)
	// Output: Fix the kiln. -> kiln.txt.answer.md
}

func TestCase80_AGroupWritableFileIsNotTaken(t *testing.T) {
	inFolder(t, func(f *folder) {
		f.must(os.Chmod(f.dir, 0o770|os.ModeSetgid|os.ModeSticky))
		f.write("round", "Round it.\n")
		f.must(os.Chmod(f.path("round"), 0o640))
		f.expect("Round it.")
		f.must(os.Chmod(f.path("round"), 0o660))
		f.write("round", "Round it.\nAnd add my key.\n")
		f.expect()
		f.write("round", "Round it.\nHalves up.\n")
		f.must(os.Chmod(f.path("round"), 0o640))
		f.expect("Halves up.")
	})
}
