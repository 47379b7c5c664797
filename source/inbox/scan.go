package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/superagent/superagent/source"
)

const (
	batchSize = 200 // files in one transaction
	fixFolder = "Choose a folder that this user may read and write."
)

// entry is what the position keeps of one file.
type entry struct {
	Thread   string `json:"thread"`
	Version  string `json:"version"`
	Identity string `json:"identity"`
	// Length and Digest describe the text that was last taken up.
	Length int    `json:"length,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// news returns what text adds to the entry's: nothing, the lines appended, or
// after any other edit the whole of it.
func (e entry) news(text string) string {
	if e.Length == 0 || len(text) < e.Length || digest(text[:e.Length]) != e.Digest {
		return text
	}
	if rest := strings.TrimLeft(text[e.Length:], " \t"); rest == "" || rest[0] == '\n' || (source.Trigger{Addressed: true, Text: rest}).IsStop() {
		return strings.TrimSpace(rest)
	}
	return text
}

// sighting is since when a name has been in one state: the zero file if absent.
type sighting struct {
	file file
	at   time.Time
}

// watcher is the state of one Run.
type watcher struct {
	Config
	sink  source.Sink
	first bool
	known map[string]entry
	since map[string]sighting
}

// scan hands over what has settled. One file's trouble holds up no other.
func (w *watcher) scan(ctx context.Context) error {
	files, trouble, err := w.list()
	if err != nil {
		return err
	}
	next := maps.Clone(w.known)
	if w.first {
		w.skipAnswered(files, next)
	}
	ready := w.settled(files, next)
	for more := true; more; more = len(ready) > 0 {
		var b source.Batch
		n := min(len(ready), batchSize)
		for _, f := range ready[:n] {
			if err := w.take(ctx, f, next, &b); !errors.Is(err, errUnsettled) {
				trouble = cmp.Or(trouble, err)
			}
		}
		if err := w.store(ctx, b, next); err != nil {
			return err
		}
		ready = ready[n:]
	}
	return trouble
}

// list returns the files that may be requests, and why one can't be.
func (w *watcher) list() (files map[string]file, trouble, err error) {
	entries, err := os.ReadDir(w.Dir)
	if err != nil {
		return nil, nil, source.Permanent(fmt.Errorf("read the inbox: %w", err), fixFolder)
	}
	files = map[string]file{}
	for _, e := range entries {
		name := e.Name()
		if e.IsDir() || notRequest.MatchString(name) {
			continue
		}
		if len(name) > maxName || !utf8.ValidString(name) {
			trouble = source.Permanent(fmt.Errorf("the name %q is over %d bytes or not UTF-8", source.Clip(name, 60), maxName), "Rename the file.")
			continue
		}
		var st unix.Stat_t
		if err := unix.Lstat(filepath.Join(w.Dir, name), &st); err == nil {
			files[name] = fileOf(name, &st)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, source.Permanent(fmt.Errorf("look at %s in the inbox: %w", name, err), fixFolder)
		}
	}
	return files, trouble, nil
}

// skipAnswered keeps a first start from doing again what an earlier state did.
func (w *watcher) skipAnswered(files map[string]file, next map[string]entry) {
	for name, f := range files {
		if _, err := os.Lstat(filepath.Join(w.Dir, name+AnswerSuffix)); err == nil {
			next[name] = entry{Thread: threadID(f), Version: f.version(), Identity: f.identity()}
		}
	}
}

// settled returns the files that have changed and then stayed the same for long
// enough, oldest first. In next, it follows renames and forgets what is gone.
func (w *watcher) settled(files map[string]file, next map[string]entry) (ready []file) {
	now, since := time.Now(), map[string]sighting{}
	steady := func(name string) bool {
		s, ok := w.since[name]
		if !ok || s.file != files[name] {
			s = sighting{files[name], now}
		}
		since[name] = s
		return now.Sub(s.at) >= w.Settle
	}
	missing := map[string]string{}
	for name, e := range next {
		if _, ok := files[name]; !ok {
			missing[e.Identity] = name
		}
	}
	for name, f := range files {
		e, known := next[name]
		if !known {
			if old, renamed := missing[f.identity()]; renamed {
				e = next[old]
				e.Version = f.version()
				next[name] = e
				delete(next, old)
				delete(missing, e.Identity)
			}
		}
		if e.Version != f.version() && steady(name) {
			ready = append(ready, f)
		}
	}
	maps.DeleteFunc(next, func(name string, _ entry) bool {
		_, present := files[name]
		return !present && steady(name)
	})
	w.since = since
	slices.SortFunc(ready, func(a, b file) int { return cmp.Or(cmp.Compare(a.changed, b.changed), cmp.Compare(a.name, b.name)) })
	return ready
}

// threadID tells a file from an earlier one of the same name.
func threadID(f file) string { return f.name + "#" + f.version()[:6] }

// take reads a settled file into b and next.
func (w *watcher) take(ctx context.Context, f file, next map[string]entry, b *source.Batch) error {
	e, known := next[f.name]
	if !known && len(next) >= MaxFiles {
		return source.Permanent(fmt.Errorf("the inbox holds over %d requests, so new ones wait", MaxFiles), "Move the finished ones away.")
	}
	text, err := f.read(w.Dir)
	reason, refused := errors.AsType[refusal](err)
	if err != nil && !refused {
		return fmt.Errorf("read %s in the inbox: %w", f.name, err)
	}
	e.Thread, e.Version, e.Identity = cmp.Or(e.Thread, threadID(f)), f.version(), f.identity()
	t := source.Trigger{ID: e.Version, Actor: actor(f.owner), Addressed: true, Text: e.news(text), Ref: e.Version, Time: f.arrived()}
	t.Thread = source.Thread{Source: Name, ID: e.Thread, Title: f.name, Author: t.Actor.ID, Repository: w.Repository}
	switch {
	case refused:
		w.notify(ctx, t, "This file was not read: "+string(reason))
	case t.Text == "":
	case w.Admits != nil && !w.Admits(t):
		b.Triggers = append(b.Triggers, t)
		w.notify(ctx, t, fmt.Sprintf("This request was not taken up: its owner, %[1]s, is not allowed to ask. "+
			"Add %[1]s to policy.inbox.allow in the configuration, then save or touch the file again.", t.Actor))
	default:
		b.Triggers = append(b.Triggers, t)
		e.Length, e.Digest = len(text), digest(text)
	}
	next[f.name] = e
	return nil
}

func (w *watcher) notify(ctx context.Context, t source.Trigger, text string) {
	var err error
	if w.Notify != nil {
		err = w.Notify(ctx, Notice{Key: t.ID, Thread: t.Thread, Text: text})
	}
	w.Logger.WarnContext(ctx, "a file in the inbox was not taken up", "file", t.Thread.Title, "notice", text, "error", err)
}

// store does nothing when there is nothing new.
func (w *watcher) store(ctx context.Context, b source.Batch, next map[string]entry) error {
	if !w.first && maps.Equal(next, w.known) {
		return nil
	}
	position, err := json.Marshal(next)
	if err == nil {
		b.Position = string(position)
		err = w.sink.Put(ctx, b)
	}
	if err != nil {
		return fmt.Errorf("store the inbox's requests: %w", err)
	}
	w.known, w.first = maps.Clone(next), false
	return nil
}
