package superagenttest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// Files holds the text of files by their paths. In a change, empty text deletes
// the file.
type Files map[string]string

// with returns the files after a change.
func (f Files) with(change Files) Files {
	next := Files{}
	maps.Copy(next, f)
	maps.Copy(next, change)
	maps.DeleteFunc(next, func(_, text string) bool { return text == "" })
	return next
}

// commit has one parent at most, so every history is a straight line.
type commit struct {
	parent  string
	files   Files
	byAgent bool
	credits []string // the addresses of its co-authors
}

// history holds commits by their hashes.
type history map[string]commit

func hash[T commit | Files](value T) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", value))
	return fmt.Sprintf("%x", sum[:20])
}

func (h history) add(c commit) string {
	id := hash(c)
	h[id] = c
	return id
}

// line returns head and its ancestors, newest first.
func (h history) line(head string) (ids []string) {
	for id := head; id != ""; id = h[id].parent {
		ids = append(ids, id)
	}
	return ids
}

func (h history) reaches(head, id string) bool { return slices.Contains(h.line(head), id) }

// mergeBase returns the newest commit that both reach.
func (h history) mergeBase(a, b string) commit {
	for _, id := range h.line(a) {
		if h.reaches(b, id) {
			return h[id]
		}
	}
	return commit{}
}

// change returns what head has changed since it left base.
func (h history) change(base, head string) Files {
	before, after := h.mergeBase(base, head).files, h[head].files
	change := Files{}
	for path := range before.with(after) {
		if before[path] != after[path] {
			change[path] = after[path]
		}
	}
	return change
}

// conflict reports whether both have changed one file, and differently.
func (h history) conflict(a, b string) bool {
	theirs := h.change(b, a)
	for path, text := range h.change(a, b) {
		other, changed := theirs[path]
		if changed && other != text {
			return true
		}
	}
	return false
}
