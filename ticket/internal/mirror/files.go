package mirror

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket/internal/git"
)

// maxFile is how much of a file ReadFiles reads.
const maxFile = 4 << 20

// ReadFiles calls visit with the first 4 MiB of each of the paths that is a
// file in the commit.
func (m *Mirror) ReadFiles(ctx context.Context, repository, commit string, paths []string, visit func(path, content string)) (err error) {
	defer git.Annotate(&err, "read files of", repository)
	r, err := m.existing(repository)
	if err != nil {
		return err
	}
	if err := git.CheckHashes(commit); err != nil {
		return err
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !fs.ValidPath(name) || strings.ContainsAny(name, "\x00\r\n") })
	names := make([]string, len(paths))
	for i, name := range paths {
		names[i] = commit + ":" + name
	}
	return r.Git.EachObject(ctx, names, func(o git.Object) error {
		if o.Kind != "blob" {
			return nil
		}
		content, err := io.ReadAll(io.LimitReader(o.Content, maxFile))
		visit(paths[o.Index], string(content))
		return err
	})
}
