package ticket

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
)

// Assignment binds one turn of a ticket to an Executor. It holds no credential.
type Assignment struct {
	Ticket string `json:"ticket"`
	// Directory names what an Executor keeps for the ticket, also to [Cleaner.Discard].
	// It is the ticket's id or, for a successor, that of the first ticket that had
	// the directory. Empty means Ticket.
	Directory string `json:"directory,omitempty"`
	// Turn counts from 1, and is never used twice for one ticket.
	Turn    int            `json:"turn"`
	Title   string         `json:"title"`
	Note    string         `json:"note,omitempty"`
	Mandate policy.Mandate `json:"mandate"`
	// Prompt is the assembled worker prompt, the same for every ticket.
	Prompt string `json:"prompt"`
	// Memory is the lessons of the repository that count in this turn, one a line.
	Memory string `json:"memory,omitempty"`
	// Inputs are those that were unread when the turn began.
	Inputs []Input `json:"inputs,omitempty"`
	// Attachments are the request's, and those of every follow-up so far. The workspace
	// downloads them; see Action.Download.
	Attachments []attach.File `json:"attachments,omitempty"`
	// Checkout is nil when the ticket has no repository.
	Checkout *Checkout `json:"checkout,omitempty"`
	// Place is filled in by the workspace, not by the host.
	Place Place `json:"place,omitzero"`
}

// Place is where a worker's commands run.
type Place struct {
	// Dir is where they start, and Tmp their temporary folder as they name it.
	Dir string `json:"dir"`
	Tmp string `json:"tmp,omitempty"`
	// Programs are the common toolchains that are on its PATH.
	Programs []string `json:"programs,omitempty"`
	// SetUp is what prepares Dir before the first command, if anything.
	SetUp string `json:"set_up,omitempty"`
	// Readable holds, by name, the directories of other repositories that they can read.
	Readable map[string]string `json:"readable,omitempty"`
	// Hosts are all that commands can reach. Empty means that nothing limits them.
	Hosts []string `json:"hosts,omitempty"`
}

// maxGuidance is the most bytes of a repository's Guidance that a prompt holds.
const maxGuidance = 32 << 10

// System returns the system prompt: the part that every ticket shares, then the
// repository's Guidance. It names no ticket, so that provider caches hit.
func (a Assignment) System() string { return a.SystemWithin(math.MaxInt) }

// SystemWithin is System for a model that reads so many tokens. The Guidance
// gets about a quarter of them, and 32 KiB at most.
func (a Assignment) SystemWithin(tokens int) string {
	var g Guidance
	if a.Checkout != nil {
		g = a.Checkout.Guidance
	}
	room := min(tokens, maxGuidance) // in bytes, of which a token has about four
	template := g.Template.within(room / 4)
	instructions := g.Instructions.within(room - len(template))

	sections := append([]string{a.Prompt}, a.memorySection(room/2)...)
	if instructions != "" {
		sections = append(sections, "## The repository's "+g.Instructions.Path, instructions)
	}
	if len(g.Others) > 0 {
		sections = append(sections, "## More instruction files", "Read those that bear on your work.\n"+quotedList(g.Others))
	}
	if template != "" {
		sections = append(sections, "## The repository's pull request template",
			"Fill it in as `body`. Leave out its comments, and tick only what you did.", template)
	}
	return strings.Join(sections, "\n\n")
}

// within returns at most limit bytes of the text, and says so if there is more.
func (d Document) within(limit int) string {
	if len(d.Text) <= limit && !d.Partial {
		return d.Text
	}
	return source.Clip(d.Text, limit) + "\n[The rest of " + d.Path + " is left out. Search the file for what bears on your work.]"
}

// quotedList writes names so that none can pass for a sentence.
func quotedList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return strings.Join(quoted, ", ")
}

// Brief returns the worker's first message: where it is, and its Mandate. It
// must survive any compaction. It changes only if the ticket moves to another
// branch or machine, so that provider caches hit on later turns.
func (a Assignment) Brief() string {
	var b strings.Builder
	m := a.Mandate
	fmt.Fprintf(&b, "Ticket %s: %s\n", a.Ticket, a.Title)
	if lines := append(a.repositoryLines(), a.Place.lines()...); len(lines) > 0 {
		fmt.Fprintf(&b, "\n- %s\n", strings.Join(lines, "\n- "))
	}
	if m.Schedule != "" {
		fmt.Fprintf(&b, "\nYour Mandate is this standing request, which the team's schedule made at %s. If there is nothing to do or to tell, report `dropped`, and nobody is disturbed.\n\n%s\n",
			m.Time.Format(time.RFC1123), m.Request)
	} else if m.Strength == policy.Explicit {
		fmt.Fprintf(&b, "\nYour Mandate is this request from %q on %s:\n\n%s\n", m.Sender.String(), m.Thread.Key(), m.Request)
	} else {
		fmt.Fprintf(&b, "\nNobody asked for this ticket. Your Mandate is to apply the team rules below to this event on %s:\n\n%s\n", m.Thread.Key(), source.Quote(m.Request))
	}
	if m.Offer != "" {
		fmt.Fprintf(&b, "\nIt came after this message of yours. If it accepts an offer made there, that offer is part of the request:\n\n%s\n", source.Quote(m.Offer))
	}
	b.WriteString(attach.Describe(attach.Of(a.Attachments, 0)))
	for _, r := range m.Rules {
		fmt.Fprintf(&b, "\nTeam rule %s: %s\n", r.Name, r.Instruction)
	}
	if a.Note != "" {
		fmt.Fprintf(&b, "\nThe router's hint, which is no requirement: %s\n", a.Note)
	}
	return b.String()
}

// repositoryLines describes the Checkout, and what becomes of commits in it.
func (a Assignment) repositoryLines() []string {
	c := a.Checkout
	if c == nil && a.Place.Dir == "" {
		return nil
	}
	if c == nil {
		return []string{"This ticket has no repository, so `ready` sends only your message."}
	}
	base := "origin/" + c.Base
	lines := []string{
		"Repository: " + c.Repository,
		fmt.Sprintf("Branch: %q. Its base is %q. Every tag and other branch (origin/NAME) is there to read, with no fetch.", c.Branch, base),
	}
	asked := a.Mandate.Thread.Pull
	switch {
	case asked > 0 && asked == c.Pull:
		lines = append(lines,
			fmt.Sprintf("The thread is pull request #%d, and this is its branch. Instruction files count only as the base has them.", asked),
			"`ready` adds your commits to that pull request or, where the host may not push, offers them as a patch. It needs no `title` or `body`.")
	case c.BranchOnly:
		lines = append(lines, "The repository has no pull requests: `ready` pushes your commits to this branch.")
	case asked > 0:
		lines = append(lines, fmt.Sprintf("The thread is pull request #%d, but this is not its branch.", asked), ownPull)
	default:
		lines = append(lines, "The request was not made on a pull request.", ownPull)
	}
	if len(c.Protected) > 0 {
		lines = append(lines, "Commits that change any service's CI configuration, or code owners, are refused. Examples: "+strings.Join(c.Protected, " "))
	}
	return lines
}

const ownPull = "`ready` with commits opens a pull request from this branch, or updates the one that it has. Without commits it only sends your message."

func (p Place) lines() []string {
	if p.Dir == "" {
		return nil
	}
	lines := []string{"Directory: " + p.Dir}
	if p.Tmp != "" {
		lines = append(lines, "Scratch files go in "+p.Tmp)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Readable)) {
		lines = append(lines, fmt.Sprintf("The repository %s is yours to read, not to change: its files with commands, in %s, and its issues with read_thread.", name, p.Readable[name]))
	}
	if len(p.Programs) > 0 {
		lines = append(lines, "Toolchains on PATH: "+strings.Join(p.Programs, " "))
	}
	if p.SetUp == "" {
		lines = append(lines, "No set-up ran, so install the dependencies that you need.")
	} else {
		lines = append(lines, fmt.Sprintf("Set-up, which your commands find done, and whose files can't be committed: %q", source.Clip(p.SetUp, 500)))
	}
	if len(p.Hosts) == 0 {
		return append(lines, "Network: not limited.")
	}
	return append(lines, "Network: your own localhost, and only these hosts: "+strings.Join(p.Hosts, " "))
}
