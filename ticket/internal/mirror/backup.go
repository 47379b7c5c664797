package mirror

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"path"
	"path/filepath"

	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

// PackUnpushed packs the commits that workers handed in to the repository in dir,
// and that no branch or tag has. A pack that is written into a repository under
// its name is taken in at the next fetch. A daemon may be using dir meanwhile.
func PackUnpushed(ctx context.Context, dir string) (map[string][]byte, error) {
	r := &Repo{Path: dir, Git: git.OnHost().WithEnv("GIT_DIR=" + dir)}
	packs := map[string][]byte{}
	for _, waiting := range r.incomingPacks() {
		pack, err := os.ReadFile(waiting)
		if err != nil {
			return nil, err
		}
		packs[path.Join(incomingDir, filepath.Base(waiting))] = pack
	}
	if !disk.Exists(filepath.Join(dir, "HEAD")) {
		return packs, nil
	}
	tips, err := r.Git.Run(ctx, "for-each-ref", "--format=%(objectname)", OwnRefs+"*/*")
	if err != nil || tips == "" {
		return packs, err
	}
	pushed, err := r.Git.Run(ctx, "for-each-ref", "--format=%(objectname)", git.Heads, git.Tags)
	if err != nil {
		return nil, err
	}
	var pack bytes.Buffer
	err = r.Git.ReadingLines(tips, "--not", pushed).Stream(ctx, &pack, "pack-objects", "--quiet", "--revs", "--stdout")
	packs[path.Join(incomingDir, rand.Text()+".pack")] = pack.Bytes()
	return packs, err
}
