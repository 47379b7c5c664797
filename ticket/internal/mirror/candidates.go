package mirror

import (
	"context"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket/internal/git"
)

// maxVersions is how many of the base's earlier versions of a file are recognised.
const maxVersions = "1000"

// Candidates returns those of others that could hold the change from base to head,
// at a cost of four git commands. The rest have one of its files as the base has it,
// or once had it. A commit that the mirror lacks is a candidate.
func (m *Mirror) Candidates(ctx context.Context, repository, base, head string, others []string) (_ []string, err error) {
	defer git.Annotate(&err, "compare commits of", repository)
	r, err := m.existing(repository, append([]string{base, head}, others...)...)
	if err != nil {
		return nil, err
	}
	g := r.Git.WithEnv("GIT_LITERAL_PATHSPECS=1")
	fork, related, err := g.Ask(ctx, "merge-base", base, head)
	if err != nil || !related {
		return nil, err
	}
	changed, err := g.Run(ctx, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", fork, head)
	path, _, _ := strings.Cut(changed, "\x00")
	if err != nil || path == "" || strings.ContainsAny(path, "\r\n") { // no file to tell by
		return others, err
	}
	history, err := g.Run(ctx, "log", "--max-count="+maxVersions, "--format=", "--raw", "--no-abbrev", "--no-renames", "--root", "-m", fork, "--", path)
	if err != nil {
		return nil, err
	}
	earlier := map[string]bool{}
	for word := range strings.FieldsSeq(history) {
		earlier[word] = true
	}
	var questions []string
	for _, other := range others {
		questions = append(questions, other, other+":"+path)
	}
	answers, err := g.ReadingLines(questions...).Run(ctx, "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	var candidates []string
	for pair := range slices.Chunk(strings.Split(answers, "\n"), 2) {
		commit, unknown := strings.CutSuffix(pair[0], " missing")
		file := pair[len(pair)-1]
		if unknown || !earlier[file] && !strings.HasSuffix(file, " missing") {
			candidates = append(candidates, commit)
		}
	}
	return candidates, nil
}
