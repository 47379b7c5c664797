package mirror

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
)

var coAuthor = regexp.MustCompile(`(?im)^co-authored-by:.*<(.+)>\s*$`)

// Credit implements [ticket.Mirror]. It follows first parents, so a merge keeps
// its others. Dates and committers stay. With a signing key, it also signs the
// commits that the agent made of others' changes, as by a cherry-pick.
func (m *Mirror) Credit(ctx context.Context, repository string, c ticket.Credit) (head string, err error) {
	defer git.Annotate(&err, "credit and sign commits in", repository)
	if len(c.People) == 0 && m.signer == nil {
		return c.Head, nil
	}
	r, err := m.existing(repository, c.Head, c.Base)
	if err != nil {
		return "", err
	}
	commits, err := r.Git.Commits(ctx, c.Head, c.Base)
	if err != nil {
		return "", err
	}
	wrote := func(commit git.Commit) bool { return strings.EqualFold(commit.Author, c.Agent.Email) }
	signs := func(commit git.Commit) bool {
		return m.signer != nil && strings.EqualFold(commit.Committer, c.Agent.Email)
	}
	own := func(commit git.Commit) bool { return wrote(commit) || signs(commit) }
	var parent string // the last commit's replacement, once there is one
	for _, old := range slices.Backward(rewritable(commits, c.Head, own)) {
		message := old.Message
		if wrote(old) {
			message, err = addTrailers(ctx, r.Git, old, c.People)
		}
		object := rewritten(old, parent, message)
		if err == nil && signs(old) {
			object, err = m.signer.sign(object)
		}
		if err != nil {
			return "", err
		}
		if parent == "" && message == old.Message && (!signs(old) || object == strings.Join(old.Headers, "\n")+"\n\n"+message) {
			continue
		}
		parent, err = r.Git.Reading(strings.NewReader(object)).Run(ctx, "hash-object", "-t", "commit", "-w", "--stdin")
		if err != nil {
			return "", err
		}
	}
	if parent == "" {
		return c.Head, nil
	}
	return parent, r.Write(ctx, func() error { return r.setTicketRef(ctx, c.Ticket, "credited", parent) })
}

// rewritable returns the agent's commits from head down, as far as nobody has
// built on them. commits must list children first.
func rewritable(commits []git.Commit, head string, own func(git.Commit) bool) []git.Commit {
	var chain []git.Commit
	fixed := map[string]bool{} // reached by a commit that stays as it is
	next := head
	for _, c := range commits {
		others := c.Parents
		if c.Hash == next && !fixed[c.Hash] && own(c) {
			chain = append(chain, c)
			if len(c.Parents) > 0 {
				next, others = c.Parents[0], c.Parents[1:]
			}
		}
		for _, parent := range others {
			fixed[parent] = true
		}
	}
	return chain
}

// addTrailers returns c's message with those of people that it lacks.
func addTrailers(ctx context.Context, g git.Client, c git.Commit, people []ticket.Identity) (string, error) {
	credited := map[string]bool{"": true, strings.ToLower(c.Author): true}
	for _, match := range coAuthor.FindAllStringSubmatch(c.Message, -1) {
		credited[strings.ToLower(match[1])] = true
	}
	var trailers []string
	for _, p := range people {
		p = git.PlainIdentity(p)
		if address := strings.ToLower(p.Email); !credited[address] {
			credited[address] = true
			trailers = append(trailers, "--trailer=Co-authored-by: "+p.Name+" <"+p.Email+">")
		}
	}
	if trailers == nil {
		return c.Message, nil
	}
	out, err := g.ReadingLines(strings.TrimRight(c.Message, "\r\n")).With("core.commentChar", "\x01").
		Run(ctx, append([]string{"interpret-trailers", "--no-divider", "--if-exists=add"}, trailers...)...)
	return out + "\n", err
}

// rewritten returns c as an object with another message and, unless parent is
// empty, another first parent.
func rewritten(c git.Commit, parent, message string) string {
	var b strings.Builder
	for _, header := range c.Headers {
		if parent != "" && strings.HasPrefix(header, "parent ") {
			header, parent = "parent "+parent, ""
		}
		if !strings.HasPrefix(header, "gpgsig") {
			b.WriteString(header + "\n")
		}
	}
	return b.String() + "\n" + message
}
