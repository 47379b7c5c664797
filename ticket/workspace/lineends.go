package workspace

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

// literal quotes a path for an attributes file: as a pattern, then as a C string.
var literal = strings.NewReplacer(`\`, `\\\\`, `*`, `\\*`, `?`, `\\?`, `[`, `\\[`, `"`, `\"`, "\n", `\n`)

// keepLineEnds turns off the conversion of files that were committed with CRLF
// although their attributes ask for LF in commits. Git takes those for changed
// even in a new clone, so every pull request would rewrite them. It returns
// their paths.
func (w *Workspace) keepLineEnds(ctx context.Context, g git.Client) ([]string, error) {
	if !w.has(".gitattributes") {
		return nil, nil
	}
	out, found, err := g.Ask(ctx, "grep", "--cached", "-z", "--files-with-matches", "-e", "\r$", "--",
		":(attr:text)", ":(attr:!text eol=lf)", ":(attr:!text eol=crlf)")
	if !found {
		return nil, err
	}
	paths := git.SplitZ(out)
	var rules []byte
	for _, path := range paths {
		rules = append(rules, `"/`+literal.Replace(path)+"\" -text\n"...)
	}
	return paths, w.inWork(func(root *os.Root) error { return disk.Put(root, ".git/info/attributes", rules) })
}

// checkOutAgain replaces files that were converted before keepLineEnds, and
// returns what the worker must know of them.
func (w *Workspace) checkOutAgain(ctx context.Context, g git.Client, paths []string) (notice string, err error) {
	if len(paths) == 0 {
		return "", nil
	}
	err = w.inWork(func(root *os.Root) (err error) {
		for _, path := range paths { // or git would take them for up to date
			err = errors.Join(err, root.Remove(path))
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return "These files were committed with line ends that .gitattributes forbids. So that they stay out of your change, .git/info/attributes " +
			"stops git from converting them. Empty that file only if the request is to normalize them." + list(paths),
		g.Reading(git.JoinZ(paths)).Do(ctx, "checkout-index", "--index", "-z", "--stdin")
}
