package workspace

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket"
)

var coAuthor = regexp.MustCompile(`(?im)^co-authored-by:.*<(.+)>\s*$`)

// Credit implements [ticket.Mirror]. It follows first parents, so a merge keeps
// its others. Dates and committers stay; a signature can't.
func (m *Mirror) Credit(ctx context.Context, repository string, c ticket.Credit) (head string, err error) {
	defer annotate(&err, "credit reviewers in", repository)
	r, err := m.existing(repository, c.Head, c.Base)
	if err != nil {
		return "", err
	}
	commits, err := r.git.commits(ctx, c.Head, c.Base)
	if err != nil {
		return "", err
	}
	var parent string // the last commit's replacement, once there is one
	for _, old := range slices.Backward(rewritable(commits, c.Head, c.Agent)) {
		message, err := addTrailers(ctx, r.git, old, c.People)
		if err != nil {
			return "", err
		}
		if parent == "" && message == old.message {
			continue
		}
		parent, err = r.git.reading(strings.NewReader(old.rewritten(parent, message))).run(ctx, "hash-object", "-t", "commit", "-w", "--stdin")
		if err != nil {
			return "", err
		}
	}
	if parent == "" {
		return c.Head, nil
	}
	return parent, r.write(ctx, func() error { return r.keep(ctx, c.Ticket, "credited", parent) })
}

// rewritable returns the agent's commits from head down, as far as nobody has
// built on them. commits must list children first.
func rewritable(commits []commit, head string, agent ticket.Identity) []commit {
	var chain []commit
	fixed := map[string]bool{} // reached by a commit that stays as it is
	next := head
	for _, c := range commits {
		others := c.parents
		if c.hash == next && !fixed[c.hash] && strings.EqualFold(c.author, agent.Email) {
			if chain = append(chain, c); len(c.parents) > 0 {
				next, others = c.parents[0], c.parents[1:]
			}
		}
		for _, parent := range others {
			fixed[parent] = true
		}
	}
	return chain
}

// addTrailers returns c's message with those of people that it lacks.
func addTrailers(ctx context.Context, g git, c commit, people []ticket.Identity) (string, error) {
	credited := map[string]bool{"": true, strings.ToLower(c.author): true}
	for _, match := range coAuthor.FindAllStringSubmatch(c.message, -1) {
		credited[strings.ToLower(match[1])] = true
	}
	var trailers []string
	for _, p := range people {
		p = plainIdentity(p)
		if address := strings.ToLower(p.Email); !credited[address] {
			credited[address] = true
			trailers = append(trailers, "--trailer=Co-authored-by: "+p.Name+" <"+p.Email+">")
		}
	}
	if trailers == nil {
		return c.message, nil
	}
	out, err := g.readingLines(strings.TrimRight(c.message, "\r\n")).with("core.commentChar", "\x01").
		run(ctx, append([]string{"interpret-trailers", "--no-divider", "--if-exists=add"}, trailers...)...)
	return out + "\n", err
}

// plainIdentity removes what would break out of a "Name <address>" line.
func plainIdentity(id ticket.Identity) ticket.Identity {
	clean := func(s string) string {
		return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r <= ' ' || r == '<' || r == '>' }), " ")
	}
	return ticket.Identity{Name: clean(id.Name), Email: clean(id.Email)}
}

// rewritten returns c as an object with another message and, unless parent is
// empty, another first parent.
func (c commit) rewritten(parent, message string) string {
	var b strings.Builder
	for _, header := range c.headers {
		if parent != "" && strings.HasPrefix(header, "parent ") {
			header, parent = "parent "+parent, ""
		}
		if !strings.HasPrefix(header, "gpgsig") {
			b.WriteString(header + "\n")
		}
	}
	return b.String() + "\n" + message
}
