package githubtest

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Ruleset is an active ruleset that nobody may bypass. Like [Protection], it
// binds tokens and not the Go API.
type Ruleset struct {
	// Branches are the patterns that it covers, as path.Match reads them. None means all.
	Branches []string
	// NoForcePushes keeps a branch's history from being rewritten.
	NoForcePushes bool
	// SignedCommits takes only commits signed with a key from [User.AddSigningKey].
	// Checking them needs ssh-keygen.
	SignedCommits bool
	// BranchName and CommitMessage are regular expressions that those must match.
	BranchName, CommitMessage string
	// Each of the rest also means that changes need a pull request.
	RequiredApprovals int
	RequiredChecks    []string
	// MergeQueue has merges wait for [Repo.RunMergeQueue].
	MergeQueue bool
}

// AddRuleset adds a ruleset.
func (r *Repo) AddRuleset(rules Ruleset) {
	defer r.s.write()()
	rules.Branches = slices.Clone(rules.Branches)
	rules.RequiredChecks = slices.Clone(rules.RequiredChecks)
	r.rulesets = append(r.rulesets, rules)
}

// AddSigningKey gives the account an SSH signing key, as a .pub file has it.
func (u *User) AddSigningKey(public string) {
	defer u.s.write()()
	// As on Enterprise Server, the private address also exists at the server's own host.
	for _, address := range []string{u.email(), strings.Replace(u.email(), "github.com", "127.0.0.1", 1)} {
		u.s.signers += address + " " + strings.TrimSpace(public) + "\n"
	}
}

func (r *Repo) rulesetsOf(branch string) []Ruleset {
	return filter(r.rulesets, func(rules Ruleset) bool {
		return len(rules.Branches) == 0 || slices.ContainsFunc(rules.Branches, func(pattern string) bool {
			matches, _ := path.Match(pattern, branch) // a malformed pattern covers nothing
			return matches
		})
	})
}

// ruled is what REST calls protected: any rule at all covers the branch.
func (r *Repo) ruled(branch string) bool { return r.protected(branch) || len(r.rulesetsOf(branch)) > 0 }

// demands adds up what a merge into a branch needs.
func (r *Repo) demands(branch string) Ruleset {
	p := r.protections[branch]
	all := Ruleset{RequiredApprovals: p.RequiredApprovals, RequiredChecks: p.RequiredChecks}
	for _, rules := range r.rulesetsOf(branch) {
		all.RequiredApprovals = max(all.RequiredApprovals, rules.RequiredApprovals)
		all.RequiredChecks = slices.Concat(all.RequiredChecks, rules.RequiredChecks)
		all.MergeQueue = all.MergeQueue || rules.MergeQueue
	}
	return all
}

func (rules Ruleset) needsPull() bool {
	return rules.RequiredApprovals > 0 || len(rules.RequiredChecks) > 0 || rules.MergeQueue
}

func (rules Ruleset) json() (list []object) {
	add := func(holds bool, kind string, parameters object) {
		rule := object{"type": kind}
		if parameters != nil {
			rule["parameters"] = parameters
		}
		if holds {
			list = append(list, rule)
		}
	}
	add(rules.NoForcePushes, "non_fast_forward", nil)
	add(rules.SignedCommits, "required_signatures", nil)
	add(rules.BranchName != "", "branch_name_pattern", object{"operator": "regex", "pattern": rules.BranchName, "negate": false})
	add(rules.CommitMessage != "", "commit_message_pattern", object{"operator": "regex", "pattern": rules.CommitMessage, "negate": false})
	add(rules.needsPull(), "pull_request", object{
		"required_approving_review_count": rules.RequiredApprovals, "dismiss_stale_reviews_on_push": false,
		"require_code_owner_review": false, "require_last_push_approval": false, "required_review_thread_resolution": false,
	})
	add(len(rules.RequiredChecks) > 0, "required_status_checks", object{
		"strict_required_status_checks_policy": false,
		"required_status_checks":               each(rules.RequiredChecks, func(name string) object { return object{"context": name} }),
	})
	add(rules.MergeQueue, "merge_queue", object{
		"check_response_timeout_minutes": 60, "grouping_strategy": "ALLGREEN", "max_entries_to_build": 5, "max_entries_to_merge": 5,
		"merge_method": "MERGE", "min_entries_to_merge": 1, "min_entries_to_merge_wait_minutes": 5,
	})
	return list
}

func listRules(c *call) reply {
	var list []object
	if p, found := c.repo.protections[c.name]; found {
		list = Ruleset{RequiredApprovals: p.RequiredApprovals, RequiredChecks: p.RequiredChecks}.json()
	}
	for _, rules := range c.repo.rulesetsOf(c.name) {
		list = append(list, rules.json()...)
	}
	return ok(page(c, list, func(rule object) object {
		return with(rule, object{"ruleset_source_type": "Repository", "ruleset_source": c.repo.fullName(), "ruleset_id": c.repo.id})
	}))
}

// rulesEnv tells the pre-receive hook the rules of a push's first ref. Only the
// hook can see the new commits. It takes the lock.
func (r *Repo) rulesEnv(u RefUpdate) []string {
	defer r.s.read()()
	branch := strings.TrimPrefix(u.Ref, "refs/heads/")
	env := []string{"GITHUBTEST_RULES_URL=" + r.htmlURL() + "/rules?ref=" + u.Ref}
	var broken string
	for _, rules := range r.rulesetsOf(branch) {
		if rules.NoForcePushes {
			env = append(env, "GITHUBTEST_NO_FORCE=1")
		}
		if rules.SignedCommits {
			env = append(env, "GITHUBTEST_SIGNERS=# allowed signers\n"+r.s.signers)
		}
		if rules.CommitMessage != "" {
			env = append(env, "GITHUBTEST_MESSAGE="+rules.CommitMessage)
		}
		if fits, _ := regexp.MatchString(rules.BranchName, branch); !fits {
			broken = cmp.Or(broken, "Branch name must match a given regex pattern: "+rules.BranchName)
		}
		if rules.needsPull() {
			broken = cmp.Or(broken, "Changes must be made through a pull request.")
		}
	}
	return append(env, "GITHUBTEST_BROKEN="+broken)
}

// rulesHook is the part of the pre-receive hook that enforces rulesets on $old,
// $new and $ref, in the form of GitHub's GH013.
const rulesHook = `
	violate() {
		printf 'error: GH013: Repository rule violations found for %s.\nReview all repository rules at %s\n\n- %s\n\n' "$ref" "$GITHUBTEST_RULES_URL" "$1" >&2
		exit 1
	}
	[ -z "$GITHUBTEST_BROKEN" ] || violate "$GITHUBTEST_BROKEN"
	if [ -n "$GITHUBTEST_NO_FORCE" ] && git cat-file -e "$old" 2>/dev/null && ! git merge-base --is-ancestor "$old" "$new"; then
		violate "Cannot force-push to this branch"
	fi
	if [ -n "$GITHUBTEST_SIGNERS$GITHUBTEST_MESSAGE" ]; then
		signers=$(mktemp "$HOME/signers.XXXXXX")
		for commit in $(git rev-list "$new" --not --all); do
			if [ -n "$GITHUBTEST_SIGNERS" ]; then
				printf '%s\n' "$GITHUBTEST_SIGNERS" | grep -F "$(git log -1 --format=%ce "$commit") " >"$signers"
				git -c gpg.ssh.allowedSignersFile="$signers" verify-commit "$commit" 2>/dev/null ||
					violate "Commits must have verified signatures."
			fi
			git log -1 --format=%B "$commit" | grep -Eq -e "$GITHUBTEST_MESSAGE" ||
				violate "Commit message must match a given regex pattern: $GITHUBTEST_MESSAGE"
		done
	fi
`
