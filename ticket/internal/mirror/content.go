package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/policy/keyshape"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
)

const (
	// Objects are read in windows, which overlap by more than a private key is long.
	windowSize    = 64 << 10
	windowOverlap = 16 << 10
	// maxSearches bounds the searches of the base for one bundle.
	maxSearches = 200
)

// contentCheck looks in what commits add for what may not leave the machine.
type contentCheck struct {
	inspection
	checkText func(text string, held func(part string) bool) error
	window    []byte
	// searched has the answer of each search of the base, and failure the first error.
	searched map[string]bool
	failure  error
}

func (in inspection) newContentCheck(i ticket.Import) *contentCheck {
	overlap := windowOverlap
	for _, secret := range in.config.Secrets.Values() {
		overlap = max(overlap, len(secret))
	}
	return &contentCheck{inspection: in, checkText: i.CheckText, window: make([]byte, windowSize+overlap), searched: map[string]bool{}}
}

// named returns a path as a refusal may show it.
func (in inspection) named(path string) string {
	return source.Clip(keyshape.Redact(in.config.Secrets.Redact(path)), 200)
}

func (in inspection) refuseSecret(where string) error {
	return ticket.Refuse("%s holds a secret. %s", in.named(where), rewriteAdvice)
}

// checkObjects reads every new object, for its size and its text.
func (c *contentCheck) checkObjects(ctx context.Context) error {
	out, err := c.git.ReadingLines(c.span()...).Run(ctx, "rev-list", "--objects", "--stdin")
	if err != nil {
		return err
	}
	var hashes, paths []string
	for line := range strings.SplitSeq(out, "\n") {
		hash, path, _ := strings.Cut(line, " ")
		hashes = append(hashes, hash)
		paths = append(paths, path)
	}
	var total int64
	return c.git.EachObject(ctx, hashes, func(o git.Object) error {
		total += o.Size
		if total/MaxExpansion > c.config.MaxBundle {
			return RefuseSize(c.config.MaxBundle * MaxExpansion)
		}
		where := "A version of " + paths[o.Index]
		switch {
		case o.Kind == "commit":
			where = "The message or author of commit " + o.Hash[:12]
		case o.Kind == "tree":
			where = "A file name in /" + paths[o.Index]
		case o.Size > c.config.MaxBundle: // however well it packs, GitHub would refuse the push
			return ticket.Refuse("%s is over the limit of %d bytes for one file. %s", c.named(where), c.config.MaxBundle, rewriteAdvice)
		}
		return c.checkContent(ctx, where, o.Kind, o.Content)
	})
}

// checkContent checks one object of a kind that git has. where names it for the worker.
func (c *contentCheck) checkContent(ctx context.Context, where, kind string, content io.Reader) error {
	held := func(part string) bool { return c.baseHolds(ctx, part) }
	return c.eachWindow(content, func(text string) error {
		switch {
		case slices.ContainsFunc(c.config.Secrets.Values(), func(secret string) bool { return strings.Contains(text, secret) }):
			return c.refuseSecret(where)
		case kind == "tree": // checkPaths sees its new names
			return nil
		case kind == "commit", strings.Contains(text, "\x00"): // a message has its own check, and binary data no words
			return c.checkKeys(where, text, held)
		}
		return c.checkAdded(where, text, held)
	})
}

// checkPaths checks the paths that commits change. One that is there already,
// like the folders that lead to it, gives nothing away.
func (c *contentCheck) checkPaths(ctx context.Context, paths []string) error {
	var existing string
	held := func(part string) bool {
		if existing == "" {
			for _, commit := range c.known {
				out, err := c.git.Run(ctx, "ls-tree", "-r", "-z", "--name-only", commit)
				existing += out + "\x00"
				c.failure = cmp.Or(c.failure, err)
			}
		}
		return strings.Contains(existing, part)
	}
	for _, path := range paths {
		if c.config.Secrets.Redact(path) != path {
			return c.refuseSecret("The path " + path)
		}
		if err := c.checkAdded("The path "+path, path, held); err != nil {
			return err
		}
	}
	return nil
}

func (c *contentCheck) checkAdded(where, text string, held func(string) bool) error {
	if err := c.checkKeys(where, text, held); err != nil || c.checkText == nil {
		return err
	}
	if err := c.checkText(text, held); err != nil {
		return cmp.Or(c.failure, ticket.Refuse("%s is refused: %v %s", c.named(where), err, rewriteAdvice))
	}
	return nil
}

func (c *contentCheck) checkKeys(where, text string, held func(string) bool) error {
	for _, m := range keyshape.Find(text) {
		if !held(text[m.Start:m.End]) {
			return cmp.Or(c.failure, ticket.Refuse("%s holds what looks like %s. Take it out; a test can build such a value when it runs. %s",
				c.named(where), m.Kind, rewriteAdvice))
		}
	}
	return nil
}

// eachWindow streams r to visit in constant memory.
func (c *contentCheck) eachWindow(r io.Reader, visit func(text string) error) error {
	for kept := 0; ; kept = copy(c.window, c.window[windowSize:]) {
		n, err := io.ReadFull(r, c.window[kept:])
		last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !last {
			return err
		}
		if err := visit(string(c.window[:kept+n])); err != nil || last {
			return err
		}
	}
}

// asciiWord matches a stretch with no ASCII punctuation or space in it.
var asciiWord = regexp.MustCompile(`[0-9A-Za-z[:^ascii:]]+`)

// baseHolds reports whether one file that people already have holds each line of
// part, whatever stands between its words.
func (c *contentCheck) baseHolds(ctx context.Context, part string) bool {
	var patterns []string
	for line := range strings.Lines(part) {
		if words := asciiWord.FindAllString(line, -1); len(words) > 0 {
			patterns = append(patterns, strings.Join(words, "[^0-9A-Za-z]*"))
		}
	}
	key := strings.Join(patterns, "\n")
	held, known := c.searched[key]
	if known || len(c.searched) == maxSearches || len(c.known) == 0 {
		return held
	}
	args := slices.Concat([]string{"grep", "--quiet", "--all-match", "-E", "-f", "-"}, slices.Compact(slices.Clone(c.known)), []string{"--"})
	_, held, err := c.git.ReadingLines(patterns...).Ask(ctx, args...)
	c.failure = cmp.Or(c.failure, err)
	c.searched[key] = held
	return held
}
