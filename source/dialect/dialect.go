// Package dialect describes what a forge acts on by itself: the files that it
// runs, the refs that strangers can write, and the words that do something when
// they are posted or pushed. The host's guards read it.
package dialect

import (
	"slices"
	"strings"
)

// Dialect is one forge's, or the union of several.
type Dialect struct {
	// CI are the paths that configure its CI. A folder's ends in "/".
	CI []string
	// PullRefs are the prefixes of the refs that hold pull requests, such as "refs/pull".
	PullRefs []string
	// Keywords act on the issue or pull request that is named after them. They
	// are single words, in lower case.
	Keywords []string
	// Loose reports that a keyword also reaches over a word such as "issue", and
	// on through a list: "fixes issues #1, #2 and kiln#3".
	Loose bool
	// Commands act when a line starts with "/" and one of them. They are in lower case.
	Commands []string
}

// Speaker is a deliver.Forge that states its Dialect.
type Speaker interface {
	Dialect() Dialect
}

// Of returns the Dialect of a deliver.Forge. For one that states none, and for
// the nil of a plain git remote, it is [Known].
func Of(forge any) Dialect {
	if s, ok := forge.(Speaker); ok {
		return s.Dialect()
	}
	return Known()
}

const (
	closing      = "close closes closed fix fixes fixed resolve resolves resolved "
	reopening    = "reopen reopens reopened "
	progressives = "closing fixing resolving "
)

// GitHub returns GitHub's. The commands are Prow's, which obeys any account with write access.
func GitHub() Dialect {
	return Dialect{
		CI: []string{".github/workflows/"}, PullRefs: []string{"refs/pull"}, Keywords: strings.Fields(closing),
		Commands: strings.Fields("approve close hold lgtm ok-to-test override reopen unhold"),
	}
}

// Gitea returns that of Gitea and Forgejo, with the keywords that they come with.
func Gitea() Dialect {
	return Dialect{
		CI:       []string{".gitea/workflows/", ".forgejo/workflows/", ".github/workflows/"},
		PullRefs: []string{"refs/pull"}, Keywords: strings.Fields(closing + reopening),
	}
}

// GitLab returns GitLab's. The commands are its quick actions.
func GitLab() Dialect {
	return Dialect{
		CI: []string{".gitlab-ci.yml"}, PullRefs: []string{"refs/merge-requests"}, Loose: true,
		Keywords: strings.Fields(closing + progressives + "implement implements implemented implementing"),
		Commands: strings.Fields(`add_email approve assign assign_reviewer award blocked_by blocks cc clone close confidential
			copy_metadata create_merge_request done draft due duplicate epic estimate invite_email iteration label labels link lock
			merge milestone move promote publish react ready reassign reassign_reviewer rebase relabel relate remove_due_date
			remove_estimate remove_label remove_milestone remove_reviewer reopen request_review reviewer run_pipeline severity spend
			spend_time submit_review subscribe tag target_branch title todo unapprove unassign unassign_reviewer unlabel unlink unlock
			unsubscribe weight`),
	}
}

// Bitbucket returns Bitbucket's.
func Bitbucket() Dialect {
	return Dialect{
		CI: []string{"bitbucket-pipelines.yml"}, PullRefs: []string{"refs/pull-requests"}, Loose: true,
		Keywords: strings.Fields(closing + progressives + reopening + "reopening hold holds holding wontfix invalidate invalidates invalidated invalidating"),
	}
}

// Known returns the union of the dialects in this package.
func Known() Dialect { return Join(GitHub(), Gitea(), GitLab(), Bitbucket()) }

// Join returns a Dialect in which whatever acts in one of these does.
func Join(dialects ...Dialect) Dialect {
	var all Dialect
	for _, d := range dialects {
		all.CI = union(all.CI, d.CI)
		all.PullRefs = union(all.PullRefs, d.PullRefs)
		all.Keywords = union(all.Keywords, d.Keywords)
		all.Commands = union(all.Commands, d.Commands)
		all.Loose = all.Loose || d.Loose
	}
	return all
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Configures reports whether a repository's path is one of CI, in any letter
// case. A folder matches by itself too, since a link in its place would change
// what it holds.
func (d Dialect) Configures(path string) bool {
	path = strings.ToLower(path)
	return slices.ContainsFunc(d.CI, func(ci string) bool {
		ci = strings.ToLower(ci)
		folder := strings.HasSuffix(ci, "/")
		return path == ci || strings.HasPrefix(ci, path+"/") || folder && strings.HasPrefix(path, ci)
	})
}
