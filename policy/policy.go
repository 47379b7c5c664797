// Package policy decides who may ask. It holds the gate, the [Mandate] that an
// accepted request grants, and the test of whether that Mandate still stands.
// The rules are pure functions of plain values: no model, store or network.
package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
)

// Mode says what becomes of work that nobody asked the agent for.
type Mode string

// The modes.
const (
	Off     Mode = "off"     // not admitted
	Observe Mode = "observe" // assessed and recorded, nothing more; the default
	Auto    Mode = "auto"    // accepted when an enabled rule matches
)

// Strength is how much a Trigger may ask for. It is also the value of a cell
// of the admission table.
type Strength string

// The strengths, weakest first.
const (
	Ignore   Strength = "ignore"
	Inferred Strength = "inferred"
	Explicit Strength = "explicit"
)

// Followups says whose messages wake a ticket's worker.
type Followups string

// The choices for Followups.
const (
	Team   Followups = "team" // listed people and team members; the default
	Anyone Followups = "anyone"
)

// Rule is a kind of work that the team lets the agent take up unasked.
type Rule struct {
	Name string `json:"name"`
	// Instruction is shown to the router, and to the worker when it matches.
	Instruction string `json:"instruction"`
	Disabled    bool   `json:"disabled,omitempty"`
	// Silent leaves the Thread alone: the pull request is the only output.
	Silent bool `json:"silent,omitempty"`
	// Reviewers are asked to review the pull request once it is ready.
	Reviewers []string `json:"reviewers,omitempty"`
}

// Row is one row of an admission table. An empty cell has its default.
type Row struct {
	// ListedUnaddressed is Inferred (the default) or Ignore.
	ListedUnaddressed Strength `json:"listed_unaddressed,omitempty"`
	// UnlistedAddressed is Ignore (the default), Inferred or Explicit.
	UnlistedAddressed Strength `json:"unlisted_addressed,omitempty"`
	// UnlistedUnaddressed is Ignore (the default) or Inferred.
	UnlistedUnaddressed Strength `json:"unlisted_unaddressed,omitempty"`
}

// Access is one Source's lists and admission table. Lists hold logins where
// the Source has them, matched without case, and ids elsewhere.
type Access struct {
	// Allow lists the people who may ask.
	Allow []string `json:"allow,omitempty"`
	// AllowChats lists chats, or a forge's teams, whose members may ask. The engine adds them to
	// Allow at start and on demand.
	AllowChats []string `json:"allow_chats,omitempty"`
	// Bots lists the bots whose messages are inferred candidates.
	Bots []string `json:"bots,omitempty"`
	// ReviewBots lists bots that run on ordinary accounts.
	ReviewBots []string `json:"review_bots,omitempty"`
	// Admission has a row for each receiving scope that departs from the
	// defaults.
	Admission map[string]Row `json:"admission,omitempty"`
	// Pins binds a lower-case login to the id that held it when it was first
	// resolved. The engine keeps it; it is no part of the version.
	Pins map[string]string `json:"-"`
}

// Policy is everything that decides who may ask for what. The zero value
// admits nobody. Treat a Policy as immutable once it is in use.
type Policy struct {
	Mode      Mode      `json:"mode"`
	Rules     []Rule    `json:"rules,omitempty"`
	Followups Followups `json:"followups"`
	// Sources has an entry for each Source that is listened to, by name.
	Sources map[string]Access `json:"sources,omitempty"`
	// Schedules names those that may ask, in any mode. The engine adds its own.
	Schedules []string `json:"schedules,omitempty"`
}

// EffectiveMode returns the mode with its default applied.
func (p Policy) EffectiveMode() Mode { return cmp.Or(p.Mode, Observe) }

// Enabled returns the rules that are switched on.
func (p Policy) Enabled() []Rule {
	return slices.DeleteFunc(slices.Clone(p.Rules), func(r Rule) bool { return r.Disabled })
}

// AnyoneMayAsk reports whether some Source takes someone's explicit request.
func (p Policy) AnyoneMayAsk() bool {
	for _, a := range p.Sources {
		if len(a.Allow)+len(a.AllowChats) > 0 {
			return true
		}
		for _, row := range a.Admission {
			if row.UnlistedAddressed == Explicit {
				return true
			}
		}
	}
	return false
}

// Validate reports every value that the Policy can't have.
func (p Policy) Validate() error {
	errs := []error{
		oneOf("mode", p.Mode, Off, Observe, Auto),
		oneOf("followups", p.Followups, Team, Anyone),
	}
	seen := map[string]bool{}
	for i, r := range p.Rules {
		switch {
		case r.Name == "":
			errs = append(errs, fmt.Errorf("rule %d has no name", i+1))
		case seen[r.Name]:
			errs = append(errs, fmt.Errorf("two rules are named %q", r.Name))
		case strings.TrimSpace(r.Instruction) == "":
			errs = append(errs, fmt.Errorf("rule %q has no instruction", r.Name))
		}
		seen[r.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(p.Sources)) {
		table := p.Sources[name].Admission
		for _, scope := range slices.Sorted(maps.Keys(table)) {
			if err := table[scope].Validate(); err != nil {
				errs = append(errs, fmt.Errorf("%s.admission.%s: %w", name, scope, err))
			}
		}
	}
	return errors.Join(errs...)
}

// Validate reports a cell with a value that it can't have.
func (r Row) Validate() error {
	return errors.Join(
		oneOf("listed_unaddressed", r.ListedUnaddressed, Inferred, Ignore),
		oneOf("unlisted_addressed", r.UnlistedAddressed, Ignore, Inferred, Explicit),
		oneOf("unlisted_unaddressed", r.UnlistedUnaddressed, Ignore, Inferred),
	)
}

func oneOf[T ~string](key string, v T, allowed ...T) error {
	if v == "" || slices.Contains(allowed, v) {
		return nil
	}
	return fmt.Errorf("%s is %q; use one of %q", key, v, allowed)
}

func (r Row) withDefaults() Row {
	return Row{cmp.Or(r.ListedUnaddressed, Inferred), cmp.Or(r.UnlistedAddressed, Ignore), cmp.Or(r.UnlistedUnaddressed, Ignore)}
}

// Canonical returns the Policy as indented JSON in which equal policies read
// alike, whatever the order of their lists. Letter case is kept, since an id,
// unlike a login, is matched in its own.
func (p Policy) Canonical() string {
	list := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	c := Policy{Mode: p.EffectiveMode(), Rules: p.Rules, Followups: cmp.Or(p.Followups, Team), Sources: map[string]Access{}}
	c.Schedules = list(p.Schedules)
	for name, a := range p.Sources {
		table := map[string]Row{}
		for scope, row := range a.Admission {
			if row = row.withDefaults(); row != (Row{}).withDefaults() {
				table[scope] = row
			}
		}
		c.Sources[name] = Access{Allow: list(a.Allow), AllowChats: list(a.AllowChats), Bots: list(a.Bots), ReviewBots: list(a.ReviewBots), Admission: table}
	}
	text, _ := json.MarshalIndent(c, "", "  ") // strings, slices and maps of them always encode
	return string(text)
}

// Version is a hash of the mode, rules, lists and tables.
func (p Policy) Version() string {
	sum := sha256.Sum256([]byte(p.Canonical()))
	return hex.EncodeToString(sum[:6])
}

// Unpinned returns the lower-case list entries that have no pin yet.
func (a Access) Unpinned() []string {
	var logins []string
	for _, entry := range slices.Concat(a.Allow, a.Bots, a.ReviewBots) {
		if login := strings.ToLower(entry); a.Pins[login] == "" && !slices.Contains(logins, login) {
			logins = append(logins, login)
		}
	}
	return logins
}

func (a Access) has(list []string, who source.Actor) bool {
	return who.ID != "" && slices.ContainsFunc(list, func(entry string) bool {
		if who.Login == "" {
			return entry == who.ID
		}
		if id := a.Pins[strings.ToLower(entry)]; id != "" {
			return id == who.ID
		}
		return strings.EqualFold(entry, who.Login)
	})
}

// Names reports whether any of the lists has an entry for login.
func (a Access) Names(login string) bool {
	is := func(entry string) bool { return strings.EqualFold(entry, login) }
	return slices.ContainsFunc(a.Allow, is) || slices.ContainsFunc(a.Bots, is) || slices.ContainsFunc(a.ReviewBots, is)
}
